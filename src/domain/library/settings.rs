//! The library's one row of settings.

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::prelude::*;
use serde_json::json;

use super::{
    Library, PacksSeen, config,
    lists::{self, StoredLists},
    progress::Task,
};
use crate::{
    base::{Error, Json, Result},
    domain::{
        access::Caller,
        audit::{Changes, Entry},
        db::{Read, Tx, schema::media_settings, update_changed_columns},
        viewer::Role,
    },
    media::corrections::{Rule, RuleInput},
};

/// The media library as a whole.
#[derive(Debug, Clone, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_settings, treat_none_as_default_value = false)]
#[graphql(complex, name = "Library", crate = "crate::base::engine")]
pub struct LibrarySettings {
    #[graphql(skip)]
    library_id: Option<String>,
    /// Terms that follow the default pack's, for items that neither a project nor a pack gives any.
    pub vocabulary: Json<Vec<String>>,
    /// Rules that follow the default pack's, for items that neither a project nor a pack gives any.
    pub corrections: Json<Vec<Rule>>,
    /// Whether folders are scanned by the timer.
    pub watch: bool,
}

pub(in crate::domain) fn global_settings_unchecked(read: &mut Read) -> Result<LibrarySettings> {
    Ok(read.one(media_settings::table.select(LibrarySettings::as_select()))?.unwrap_or_default())
}

pub fn settings(read: &mut Read) -> Result<LibrarySettings> {
    read.viewer().may_read(Role::Maintainer)?;
    global_settings_unchecked(read)
}

/// The row, which is made if need be. A list that cannot be read is empty here, so that it can still be mended.
fn settings_to_edit(tx: &mut Tx) -> Result<LibrarySettings> {
    let defaults = (media_settings::id.eq(1), LibrarySettings::default());
    tx.incidentally(|tx| {
        Ok(diesel::insert_or_ignore_into(media_settings::table).values(defaults).execute(tx.conn())?)
    })?;
    tx.leniently(global_settings_unchecked)
}

fn save(tx: &mut Tx, stored: &LibrarySettings, edited: &LibrarySettings) -> Result<()> {
    update_changed_columns!(
        tx, media_settings.find(1), stored => edited,
        LibrarySettings { library_id, vocabulary, corrections, watch } never {}
    )
}

/// The id in the root's marker, and whether the root was last on the data directory's file system.
pub(super) fn stored_root(read: &mut Read) -> Result<(Option<String>, Option<bool>)> {
    let columns = (media_settings::library_id, media_settings::root_is_local);
    Ok(read.one(media_settings::table.select(columns))?.unwrap_or_default())
}

/// Lets a later start on an empty disk know whether the root went with the old one.
pub(super) fn note_where_root_is(tx: &mut Tx, library: &Library) -> Result<()> {
    if library.root_is_local.is_some() && stored_root(tx)?.1 != library.root_is_local {
        settings_to_edit(tx)?;
        let noted = media_settings::root_is_local.eq(library.root_is_local);
        diesel::update(media_settings::table).set(noted).execute(tx.conn())?;
    }
    Ok(())
}

fn library_id(read: &mut Read) -> Result<Option<String>> {
    Ok(read.one::<Option<String>>(media_settings::table.select(media_settings::library_id))?.flatten())
}

/// Ties the library to its root's marker. From then on no start marks a root.
pub(super) fn keep_library_id(tx: &mut Tx, library: &Library) -> Result<()> {
    if library_id(tx)?.is_some() {
        return Ok(());
    }
    library.in_use.set(()).ok();
    let stored = settings_to_edit(tx)?;
    save(tx, &stored, &LibrarySettings { library_id: Some(library.root.library_id().into()), ..stored.clone() })
}

/// Changes to the global settings. A field that is left out is kept, and none can be null.
#[derive(Default, InputObject)]
pub struct LibraryPatch {
    /// Up to 500 terms of up to 120 characters.
    pub vocabulary: MaybeUndefined<Vec<String>>,
    /// Up to 256 rules, which must not clash with the default pack's.
    pub corrections: MaybeUndefined<Vec<RuleInput>>,
    /// Whether folders are scanned by the timer.
    pub watch: MaybeUndefined<bool>,
}

pub fn update_settings(tx: &mut Tx, packs: PacksSeen, patch: LibraryPatch) -> Result<LibrarySettings> {
    tx.viewer().may_act(Role::Owner)?;
    let stored = settings_to_edit(tx)?;
    let row = media_settings::table.find(1);
    let texts: StoredLists =
        tx.value(row.select((media_settings::vocabulary.nullable(), media_settings::corrections.nullable())))?;
    let replaced = texts.unreadable_among(&patch.vocabulary, &patch.corrections);
    let mut settings = stored.clone();
    let mut changes = Changes::default();
    changes.required("vocabulary", &mut settings.vocabulary, patch.vocabulary, lists::typed_vocabulary)?;
    changes.required("corrections", &mut settings.corrections, patch.corrections, |rules| {
        let rules = lists::typed_corrections(tx, rules)?;
        config::global_corrections(packs.get()?.default_pack(), &rules.0).map(|_| rules)
    })?;
    changes.required("watch", &mut settings.watch, patch.watch, Ok)?;
    if let Some(text) = replaced.vocabulary {
        changes.replace_unreadable("vocabulary", text, &settings.vocabulary);
        diesel::update(row).set(media_settings::vocabulary.eq(&settings.vocabulary)).execute(tx.conn())?;
    }
    if let Some(text) = replaced.corrections {
        changes.replace_unreadable("corrections", text, &settings.corrections);
        diesel::update(row).set(media_settings::corrections.eq(&settings.corrections)).execute(tx.conn())?;
    }
    if let Some(patch) = changes.into_patch() {
        save(tx, &stored, &settings)?;
        Entry::new("media.settings_edited").payload(json!({ "patch": patch })).append(tx)?;
    }
    Ok(settings)
}

/// Declares the directory that is at the root's path now to be this library's.
pub async fn adopt_root(library: &Library, caller: &Caller) -> Result<LibrarySettings> {
    library.read_as(caller, |read| read.viewer().may_act(Role::Owner).map(drop)).await?;
    let marking = library.clone();
    tokio::task::spawn_blocking(move || marking.root.mark()).await.map_err(Error::internal)?.map_err(|cause| {
        Error::unavailable(format!("The media root cannot be marked: {cause}. It must be a writable directory."))
    })?;
    library.read(global_settings_unchecked).await
}

pub fn tasks_under_way(read: &mut Read, library: &Library) -> Result<Vec<Task>> {
    read.forbid_reuse();
    Ok(library.tasks.under_way())
}
