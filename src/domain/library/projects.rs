//! Groups of folders that share a vocabulary and corrections.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::{dsl::exists, prelude::*};
use serde_json::json;

use super::lists::{self, StoredLists};
use crate::{
    base::{Entity, Error, Id, Json, Page, PageRequest, Result, text},
    domain::{
        audit::{Changes, Entry},
        db::{
            Read, Tx, keyset,
            schema::{media_folders, media_projects},
            sql::among,
            update_changed_columns,
        },
        viewer::Role,
    },
    media::corrections::{Rule, RuleInput},
};

const LONGEST_DESCRIPTION: usize = 2000;

/// A group of folders. Each list that it sets replaces that of a folder's pack and the global one.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_projects, treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Project {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    /// No two projects share one.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Terms for workers. Null inherits, and an empty list means none.
    pub vocabulary: Option<Json<Vec<String>>>,
    /// Rules for results. Null inherits, and an empty list means none.
    pub corrections: Option<Json<Vec<Rule>>>,
}

impl Entity for Project {
    const TYPE: &str = "Project";
    const NOUN: &str = "project";
    type Key = String;
}

pub fn projects(read: &mut Read, page: &PageRequest) -> Result<Page<Project>> {
    read.viewer().may_read(Role::Maintainer)?;
    let query = media_projects::table.into_boxed().select(Project::as_select());
    keyset!(read, page, query, media_projects::name as String, false, |project: &Project| project.name.clone())
}

pub fn count_projects(read: &mut Read) -> Result<i64> {
    read.viewer().may_read(Role::Maintainer)?;
    read.value(media_projects::table.count())
}

/// Null below maintainer.
pub fn project(read: &mut Read, key: &str) -> Result<Option<Project>> {
    super::find_if_visible(read, key, get_project)
}

/// A list that cannot be read is empty here, so that its project can still be renamed, mended or deleted.
pub(super) fn get_project(read: &mut Read, key: &str) -> Result<Project> {
    let found = read.leniently(|read| read.one(media_projects::table.find(key).select(Project::as_select())))?;
    found.ok_or_else(|| Error::not_found(Project::NOUN, &*Project::id_of(&key.into())))
}

pub fn projects_by_key(read: &mut Read, keys: &[String]) -> Result<HashMap<String, Arc<Project>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let found: Vec<Project> =
        read.all(media_projects::table.filter(among(media_projects::id, keys)).select(Project::as_select()))?;
    Ok(found.into_iter().map(|project| (project.key.clone(), Arc::new(project))).collect())
}

/// A project to create.
#[derive(InputObject)]
pub struct ProjectInput {
    /// Up to 200 characters, and no other project's.
    pub name: String,
    /// Up to 2,000 characters.
    pub description: Option<String>,
    /// Up to 500 terms of up to 120 characters. Null inherits, and an empty list means none.
    pub vocabulary: Option<Vec<String>>,
    /// Up to 256 rules. Null inherits, and an empty list means none.
    pub corrections: Option<Vec<RuleInput>>,
}

pub fn create_project(tx: &mut Tx, input: ProjectInput) -> Result<Project> {
    tx.viewer().may_act(Role::Maintainer)?;
    let project = Project {
        name: text::required("name", &input.name, text::NAME)?,
        description: description(input.description)?,
        vocabulary: input.vocabulary.map(lists::typed_vocabulary).transpose()?,
        corrections: input.corrections.map(|rules| lists::typed_corrections(tx, rules)).transpose()?,
        key: super::new_id(tx.random()),
    };
    ensure_name_is_free(tx, &project)?;
    diesel::insert_into(media_projects::table).values(&project).execute(tx.conn())?;
    Entry::new("media.project_created")
        .payload(json!({ "project_id": project.key, "name": project.name }))
        .append(tx)?;
    Ok(project)
}

/// Changes to a project. A field that is left out is kept.
#[derive(Default, InputObject)]
pub struct ProjectPatch {
    /// Up to 200 characters. It cannot be cleared.
    pub name: MaybeUndefined<String>,
    /// Up to 2,000 characters. Null clears it.
    pub description: MaybeUndefined<String>,
    /// Up to 500 terms of up to 120 characters. Null inherits, and an empty list means none.
    pub vocabulary: MaybeUndefined<Vec<String>>,
    /// Up to 256 rules. Null inherits, and an empty list means none.
    pub corrections: MaybeUndefined<Vec<RuleInput>>,
}

pub fn update_project(tx: &mut Tx, id: &Id<Project>, patch: ProjectPatch) -> Result<Project> {
    tx.viewer().may_act(Role::Maintainer)?;
    let stored = get_project(tx, &id.key()?)?;
    let row = media_projects::table.find(&stored.key);
    let texts: StoredLists = tx.value(row.select((media_projects::vocabulary, media_projects::corrections)))?;
    let replaced = texts.unreadable_among(&patch.vocabulary, &patch.corrections);
    let mut project = stored.clone();
    let mut changes = Changes::default();
    changes.required("name", &mut project.name, patch.name, |name| text::required("name", &name, text::NAME))?;
    changes.optional("description", &mut project.description, patch.description, description)?;
    changes.optional("vocabulary", &mut project.vocabulary, patch.vocabulary, |terms| {
        terms.map(lists::typed_vocabulary).transpose()
    })?;
    changes.optional("corrections", &mut project.corrections, patch.corrections, |rules| {
        rules.map(|rules| lists::typed_corrections(tx, rules)).transpose()
    })?;
    if let Some(text) = replaced.vocabulary {
        changes.replace_unreadable("vocabulary", text, &project.vocabulary);
        diesel::update(row).set(media_projects::vocabulary.eq(&project.vocabulary)).execute(tx.conn())?;
    }
    if let Some(text) = replaced.corrections {
        changes.replace_unreadable("corrections", text, &project.corrections);
        diesel::update(row).set(media_projects::corrections.eq(&project.corrections)).execute(tx.conn())?;
    }
    if let Some(patch) = changes.into_patch() {
        ensure_name_is_free(tx, &project)?;
        update_changed_columns!(
            tx, media_projects.find(&project.key), &stored => &project,
            Project { name, description, vocabulary, corrections } never { key }
        )?;
        Entry::new("media.project_edited").payload(json!({ "project_id": project.key, "patch": patch })).append(tx)?;
    }
    Ok(project)
}

/// Returns how many folders it frees.
pub fn delete_project(tx: &mut Tx, id: &Id<Project>) -> Result<i64> {
    tx.viewer().may_act(Role::Maintainer)?;
    let project = get_project(tx, &id.key()?)?;
    let freed = tx.value(media_folders::table.filter(media_folders::project_id.eq(&project.key)).count())?;
    diesel::delete(media_projects::table.find(&project.key)).execute(tx.conn())?;
    Entry::new("media.project_deleted")
        .payload(json!({ "project_id": project.key, "name": project.name }))
        .append(tx)?;
    Ok(freed)
}

fn description(typed: Option<String>) -> Result<Option<String>> {
    text::optional("description", typed.as_deref(), LONGEST_DESCRIPTION)
}

fn ensure_name_is_free(read: &mut Read, project: &Project) -> Result<()> {
    let named = media_projects::table.filter(media_projects::name.eq(&project.name));
    if read.value(diesel::select(exists(named.filter(media_projects::id.ne(&project.key)))))? {
        let message = format!("A project is named {} already. Choose another name.", text::excerpt(&project.name));
        return Err(Error::conflict("NAME_TAKEN", message));
    }
    Ok(())
}
