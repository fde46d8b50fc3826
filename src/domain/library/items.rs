//! Recordings. Relations point at an item's id, whatever becomes of its file.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{Enum, InputObject, SimpleObject};
use diesel::{
    dsl::{count_star, exists, sql},
    prelude::*,
    sql_types::Text,
    sqlite::Sqlite,
};
use serde_json::json;

use super::{
    Folder, Library,
    journal::in_operation,
    paths::{CurrentPath, RootPath, SourcePath},
    settings,
};
use crate::{
    base::{Digest, Entity, Error, Id, Page, PageRequest, Result, SafeInt, Timestamp, search_form, stored_enum, text},
    domain::{
        audit::Entry,
        catalog::Delivery,
        db::{
            Read, Tx, keyset,
            schema::media_items,
            sql::{among, grouped, matches_search},
            update_changed_columns,
        },
        viewer::Role,
    },
};

const MOST_AT_ONCE: usize = 10_000;

stored_enum! {
    /// How an item came by its settings folder.
    pub enum Membership {
        /// From where its file lay. A move may change it.
        Path,
        /// Someone chose it, or chose none. It is never worked out from the path again unless asked.
        Explicit,
    }
}

stored_enum! {
    /// What the last look at an item's bytes found.
    pub enum Integrity {
        /// They match the stored hash.
        Ok,
        /// They differ from the stored hash.
        Changed,
        /// No file is at the current path.
        Missing,
        /// The file could not be read.
        Unreadable,
        /// There is no hash to compare them with.
        Unhashed,
    }
}

/// A recording in the media library. Maintainers and owners.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_items, treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct MediaItem {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    /// Where it was acquired, relative to the media root. It never changes, and says nothing of where the file is now.
    /// A later recording that is acquired at the same place has `#2`, `#3` and so on added.
    pub source_path: SourcePath,
    /// Where the file is now, relative to the media root. Null before a download lands, after a purge and once retired.
    pub current_path: Option<CurrentPath>,
    #[graphql(skip)]
    pub media_folder_id: Option<String>,
    /// How it came by its settings folder.
    pub membership: Membership,
    /// The SHA-256 of its bytes in hex, once known. It helps to find damage and copies; two items may share one.
    pub sha256: Option<String>,
    /// What the last look at its bytes found.
    pub integrity: Integrity,
    /// The address that it was fetched from, if it was.
    pub source_url: Option<String>,
    /// The UUID under which it was uploaded or fetched, if it was.
    pub submission_id: Option<String>,
    /// The file's size, once known.
    pub size_bytes: Option<SafeInt>,
    /// The length of its decoded audio, once a run has been prepared.
    pub duration_seconds: Option<f64>,
    #[graphql(skip)]
    pub delivery_slug: Option<String>,
    /// Which chapter of its delivery it holds, from 1 to 114.
    pub chapter: Option<i32>,
    /// Which verse of that chapter it holds. Null for a whole chapter.
    pub verse: Option<i32>,
    /// When the library first saw it.
    pub created_at: Timestamp,
    /// When it was put in the trash. Null if it is not there.
    pub trashed_at: Option<Timestamp>,
    /// When its files were deleted for good. Null if they were not.
    pub purged_at: Option<Timestamp>,
    /// When it was given up, because its file had gone or became another item's. Null if it was not.
    pub retired_at: Option<Timestamp>,
    /// Whether the bucket holds these bytes.
    pub in_bucket: bool,
    /// When the file had last changed, as of the last look at it.
    #[graphql(skip)]
    pub file_changed_at: Option<Timestamp>,
    #[graphql(skip)]
    pub kept_sidecar: Option<Vec<u8>>,
}

impl Entity for MediaItem {
    const TYPE: &str = "MediaItem";
    const NOUN: &str = "media item";
    type Key = String;
}

impl MediaItem {
    /// An item that is acquired at `path`, whose bytes may be yet to come.
    pub(in crate::domain) fn new(tx: &Tx, path: &RootPath) -> Self {
        Self {
            key: super::new_ordered_id(tx.random(), tx.now()),
            source_path: SourcePath::acquired_at(path),
            current_path: None,
            media_folder_id: None,
            membership: Membership::Path,
            sha256: None,
            integrity: Integrity::Unhashed,
            source_url: None,
            submission_id: None,
            size_bytes: None,
            duration_seconds: None,
            delivery_slug: None,
            chapter: None,
            created_at: tx.now(),
            trashed_at: None,
            purged_at: None,
            verse: None,
            retired_at: None,
            in_bucket: false,
            file_changed_at: None,
            kept_sidecar: None,
        }
    }

    /// Takes note of bytes that were just read. A hash is filled in, and never replaced.
    pub(in crate::domain) fn observe(&mut self, digest: &Digest) {
        if *self.sha256.get_or_insert_with(|| digest.sha256.clone()) == digest.sha256 {
            self.integrity = Integrity::Ok;
            self.size_bytes = Some(digest.size.into());
        } else {
            self.integrity = Integrity::Changed;
        }
    }

    pub(in crate::domain) fn insert(&mut self, tx: &mut Tx, library: &Library) -> Result<()> {
        settings::keep_library_id(tx, library)?;
        let place = self.source_path.clone();
        let mut count = 1;
        while tx.value(diesel::select(exists(
            media_items::table.filter(media_items::source_path.eq(self.source_path.clone())),
        )))? {
            count += 1;
            self.source_path = place.numbered(count);
        }
        diesel::insert_into(media_items::table).values(&*self).execute(tx.conn())?;
        Ok(())
    }

    pub(in crate::domain) fn save(&self, tx: &mut Tx) -> Result<()> {
        let stored = get_item_unchecked(tx, &self.key)?;
        update_changed_columns!(
            tx, media_items.find(&self.key), &stored => self,
            MediaItem {
                current_path, media_folder_id, membership, sha256, integrity, source_url, submission_id, size_bytes,
                duration_seconds, delivery_slug, chapter, verse, trashed_at, purged_at, retired_at, in_bucket,
                file_changed_at, kept_sidecar,
            } never { key, source_path, created_at }
        )
    }

    /// Takes the settings of the folder that holds `path`, unless someone has chosen its folder.
    pub(in crate::domain) fn place_at(&mut self, path: RootPath, folder: Option<&Folder>) {
        if self.membership == Membership::Path {
            self.media_folder_id = folder.map(|folder| folder.key.clone());
        }
        self.current_path = Some(CurrentPath::placed_at(path));
    }

    /// Frees its path. Its runs and their results stay.
    pub(in crate::domain) fn retire(&mut self, tx: &mut Tx) -> Result<()> {
        let payload = json!({ "media_id": self.key, "path": self.current_path.take() });
        self.retired_at = Some(tx.now());
        self.save(tx)?;
        Entry::new("media.retired").payload(payload).append(tx).map(drop)
    }

    /// The log row which says that its file is no longer at `from`, but at its current path.
    pub(in crate::domain) fn relink_entry(&self, from: Option<&CurrentPath>) -> Entry {
        let patch = json!({ "current_path": { "from": from, "to": self.current_path } });
        Entry::new("media.relinked").payload(json!({ "media_id": self.key, "patch": patch }))
    }

    /// Whether its file can be downloaded again.
    pub(in crate::domain) fn is_download(&self) -> bool {
        self.source_url.is_some() && self.submission_id.is_some()
    }

    /// For a log line.
    pub(in crate::domain) fn label(&self) -> String {
        self.current_path.as_ref().map_or_else(|| self.source_path.to_string(), ToString::to_string)
    }

    /// The name that its file has, or last had.
    pub fn file_name(&self) -> String {
        self.label().rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// Refuses an item that is purged, retired, in the trash or in an operation.
    pub(in crate::domain) fn ensure_in_service(&self, read: &mut Read) -> Result<()> {
        if self.purged_at.is_some() {
            return Err(Error::conflict("ITEM_PURGED", "This recording was purged. Add its file again."));
        }
        if self.retired_at.is_some() {
            return Err(Error::conflict("ITEM_RETIRED", "This recording was retired. Relink it to its file first."));
        }
        if self.trashed_at.is_some() {
            return Err(Error::conflict("ITEM_TRASHED", "This recording is in the trash. Restore it first."));
        }
        self.ensure_at_rest(read)
    }

    pub(in crate::domain) fn ensure_at_rest(&self, read: &mut Read) -> Result<()> {
        if in_operation(read, std::slice::from_ref(&self.key))?.is_empty() {
            return Ok(());
        }
        Err(Error::conflict("IN_OPERATION", "This recording's file is being moved. Try again when that is done."))
    }
}

/// Where an item is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum MediaItemState {
    /// Not in the trash, purged or retired.
    Active,
    /// In the trash, and not purged.
    Trashed,
    /// Its files are gone for good.
    Purged,
    /// It has no file, and was given up.
    Retired,
}

/// Narrows the media items. An item must meet every condition given.
#[derive(Clone, Default, InputObject)]
pub struct MediaItemFilter {
    /// Part of the source path or of the current path, ignoring case and Arabic vowel signs. Up to 200 characters.
    pub search: Option<String>,
    /// Only items that take this folder's settings.
    pub settings_folder_id: Option<Id<Folder>>,
    /// Only items that are linked to this delivery.
    pub delivery_id: Option<Id<Delivery>>,
    /// Only items whose bytes were last found so.
    pub integrity: Option<Integrity>,
    /// Only items in this state.
    pub state: Option<MediaItemState>,
    /// Only items with this hash.
    pub sha256: Option<String>,
    /// Only items whose files are now beneath this directory, which is relative to the media root.
    pub directory: Option<String>,
    /// Only items that hold this chapter, or a verse of it.
    pub chapter: Option<i32>,
    /// Only items whose bytes the bucket holds, or lacks.
    pub in_bucket: Option<bool>,
}

type ItemQuery = media_items::BoxedQuery<'static, Sqlite>;

/// Those of `items` that are not in the trash, purged or retired.
pub(in crate::domain) fn active_items(items: ItemQuery) -> ItemQuery {
    let is_kept = media_items::purged_at.is_null().and(media_items::retired_at.is_null());
    items.filter(media_items::trashed_at.is_null().and(is_kept))
}

/// Those of `items` that have one of `hashes`. The index holds only a hash's start, and SQLite uses it only for a
/// query that repeats its expression.
fn items_with_hashes(items: ItemQuery, hashes: &[String]) -> ItemQuery {
    let starts = Vec::from_iter(hashes.iter().filter_map(|hash| hash.get(..6)));
    items.filter(among(sql::<Text>("substr(sha256, 1, 6)"), &starts)).filter(among(media_items::sha256, hashes))
}

pub(in crate::domain) fn matching_items(read: &Read, filter: &MediaItemFilter) -> Result<ItemQuery> {
    read.viewer().may_read(Role::Maintainer)?;
    matching_items_unchecked(filter)
}

pub(in crate::domain) fn matching_items_unchecked(filter: &MediaItemFilter) -> Result<ItemQuery> {
    let mut query = media_items::table.into_boxed();
    if let Some(search) = text::optional("search", filter.search.as_deref(), text::NAME)? {
        let needle = search_form(&search);
        let acquired = matches_search(media_items::source_path.nullable(), needle.clone());
        query = query.filter(acquired.or(matches_search(media_items::current_path, needle)));
    }
    if let Some(folder) = &filter.settings_folder_id {
        query = query.filter(media_items::media_folder_id.eq(folder.key()?));
    }
    if let Some(delivery) = &filter.delivery_id {
        query = query.filter(media_items::delivery_slug.eq(delivery.key()?));
    }
    if let Some(integrity) = filter.integrity {
        query = query.filter(media_items::integrity.eq(integrity));
    }
    if let Some(sha256) = &filter.sha256 {
        query = items_with_hashes(query, &[sha256.to_ascii_lowercase()]);
    }
    if let Some(directory) = &filter.directory
        && let Some((first, end)) = RootPath::typed("directory", directory)?.bounds_of_contents()
    {
        query = query.filter(media_items::current_path.gt(first)).filter(media_items::current_path.lt(end));
    }
    if let Some(chapter) = filter.chapter {
        query = query.filter(media_items::chapter.eq(chapter));
    }
    if let Some(in_bucket) = filter.in_bucket {
        query = query.filter(media_items::in_bucket.eq(in_bucket));
    }
    let trashed = media_items::trashed_at;
    let purged = media_items::purged_at;
    Ok(match filter.state {
        None => query,
        Some(MediaItemState::Active) => active_items(query),
        Some(MediaItemState::Retired) => query.filter(media_items::retired_at.is_not_null()),
        Some(MediaItemState::Trashed) => query.filter(trashed.is_not_null().and(purged.is_null())),
        Some(MediaItemState::Purged) => query.filter(purged.is_not_null()),
    })
}

pub fn items(read: &mut Read, filter: &MediaItemFilter, page: &PageRequest) -> Result<Page<MediaItem>> {
    let query = matching_items(read, filter)?.select(MediaItem::as_select());
    keyset!(read, page, query, media_items::source_path as String, false, |item: &MediaItem| item.source_path.clone())
}

/// The active items that match, by current path, for a call that acts on all of them in one transaction.
pub(in crate::domain) fn items_to_act_on(read: &mut Read, filter: &MediaItemFilter) -> Result<Vec<MediaItem>> {
    let matching = active_items(matching_items(read, filter)?).order(media_items::current_path);
    let items: Vec<MediaItem> = read.first(MOST_AT_ONCE + 1, matching.select(MediaItem::as_select()))?;
    if items.len() > MOST_AT_ONCE {
        return Err(Error::conflict(
            "TOO_MANY_ITEMS",
            "That is over 10,000 recordings. Take a part of them at a time.",
        ));
    }
    Ok(items)
}

pub fn count_items(read: &mut Read, filter: &MediaItemFilter) -> Result<i64> {
    read.value(matching_items(read, filter)?.count())
}

/// Null below maintainer.
pub fn item(read: &mut Read, key: &str) -> Result<Option<MediaItem>> {
    super::find_if_visible(read, key, get_item_unchecked)
}

pub(in crate::domain) fn get_item_unchecked(read: &mut Read, key: &str) -> Result<MediaItem> {
    let found = read.one(media_items::table.find(key).select(MediaItem::as_select()))?;
    found.ok_or_else(|| Error::not_found(MediaItem::NOUN, &*MediaItem::id_of(&key.into())))
}

pub(in crate::domain) fn item_submitted_as(read: &mut Read, submission_id: &str) -> Result<Option<MediaItem>> {
    read.one(media_items::table.filter(media_items::submission_id.eq(submission_id)).select(MediaItem::as_select()))
}

pub fn items_by_key(read: &mut Read, keys: &[String]) -> Result<HashMap<String, Arc<MediaItem>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let found: Vec<MediaItem> =
        read.all(media_items::table.filter(among(media_items::id, keys)).select(MediaItem::as_select()))?;
    Ok(found.into_iter().map(|item| (item.key.clone(), Arc::new(item))).collect())
}

/// Items that have the same bytes. The library never merges them.
#[derive(Clone, SimpleObject)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct DuplicateSet {
    /// The hash that they share.
    pub sha256: String,
}

/// The hashes that several items with files share.
pub fn duplicate_sets(read: &mut Read) -> Result<Vec<DuplicateSet>> {
    read.viewer().may_read(Role::Maintainer)?;
    let hashed =
        media_items::table.filter(media_items::sha256.is_not_null().and(media_items::current_path.is_not_null()));
    let shared = hashed.group_by(media_items::sha256).having(count_star().gt(1)).select(media_items::sha256);
    Ok(read.all::<Option<String>>(shared)?.into_iter().flatten().map(|sha256| DuplicateSet { sha256 }).collect())
}

pub fn items_by_hash(read: &mut Read, hashes: &[String]) -> Result<HashMap<String, Arc<Vec<MediaItem>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let theirs =
        items_with_hashes(media_items::table.into_boxed(), hashes).filter(media_items::current_path.is_not_null());
    let found: Vec<MediaItem> = read.all(theirs.order(media_items::source_path).select(MediaItem::as_select()))?;
    Ok(grouped(found, |item| item.sha256.clone().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::db::query_plan;

    #[test]
    fn items_are_found_by_hash_through_the_index() {
        let items = items_with_hashes(media_items::table.into_boxed(), &[]).order(media_items::source_path);
        let plan = query_plan(&items.filter(media_items::current_path.is_not_null()));
        assert!(plan[0].starts_with("SEARCH media_items USING INDEX ix_media_items_sha256_start"), "{plan:#?}");
    }
}
