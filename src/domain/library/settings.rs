//! The library's one row of settings.

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::prelude::*;
use serde_json::json;

use super::{Library, config, lists, progress::Task};
use crate::{
    base::{Error, Json, Result},
    domain::{
        access::Caller,
        audit::{Changes, Entry},
        db::{Read, Tx, schema::media_settings},
        viewer::Role,
    },
    media::corrections::{Rule, RuleInput},
};

/// The media library as a whole.
#[derive(Debug, Clone, Default, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_settings, treat_none_as_default_value = false)]
#[graphql(complex, name = "Library")]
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

/// Whoever asks.
pub(in crate::domain) fn global_settings(read: &mut Read) -> Result<LibrarySettings> {
    Ok(read.one(media_settings::table.select(LibrarySettings::as_select()))?.unwrap_or_default())
}

pub fn settings(read: &mut Read) -> Result<LibrarySettings> {
    read.viewer().may_read(Role::Maintainer)?;
    global_settings(read)
}

fn save(tx: &mut Tx, settings: &LibrarySettings) -> Result<()> {
    diesel::replace_into(media_settings::table).values((media_settings::id.eq(1), settings)).execute(tx.conn())?;
    Ok(())
}

pub(super) fn library_id(read: &mut Read) -> Result<Option<String>> {
    Ok(read.one::<Option<String>>(media_settings::table.select(media_settings::library_id))?.flatten())
}

/// Ties the library to its root's marker. From then on no start marks a root.
pub(super) fn keep_library_id(tx: &mut Tx, library: &Library) -> Result<()> {
    if library_id(tx)?.is_some() {
        return Ok(());
    }
    library.in_use.set(()).ok();
    let settings = LibrarySettings { library_id: Some(library.root.library_id().into()), ..global_settings(tx)? };
    save(tx, &settings)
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

pub fn update_settings(tx: &mut Tx, library: &Library, patch: LibraryPatch) -> Result<LibrarySettings> {
    tx.viewer().may_act(Role::Owner)?;
    let mut settings = global_settings(tx)?;
    let mut changes = Changes::default();
    changes.required("vocabulary", &mut settings.vocabulary, patch.vocabulary, lists::typed_vocabulary)?;
    changes.required("corrections", &mut settings.corrections, patch.corrections, |rules| {
        let rules = lists::typed_corrections(tx, rules)?;
        config::global_corrections(library.packs()?.default_pack(), &rules.0).map(|_| rules)
    })?;
    changes.required("watch", &mut settings.watch, patch.watch, Ok)?;
    if let Some(patch) = changes.into_patch() {
        save(tx, &settings)?;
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
    library.read(global_settings).await
}

pub fn root_is_available(read: &mut Read, library: &Library) -> Result<bool> {
    read.forbid_reuse();
    Ok(library.root.mounted().is_ok())
}

pub fn tasks_under_way(read: &mut Read, library: &Library) -> Result<Vec<Task>> {
    read.forbid_reuse();
    Ok(library.tasks.under_way())
}
