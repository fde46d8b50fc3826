//! Recordings. Relations point at an item's id, whatever becomes of its file.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{Enum, InputObject, SimpleObject};
use diesel::{dsl::count_star, prelude::*, sqlite::Sqlite};
use serde_json::json;

use super::{
    Folder, Library,
    operations::in_operation,
    paths::{CurrentPath, RootPath, SourcePath},
    settings,
};
use crate::{
    base::{Digest, Entity, Error, Id, Page, PageRequest, Result, SafeInt, Timestamp, search_form, stored_enum, text},
    domain::{
        audit::Entry,
        catalog::{self, Delivery},
        db::{
            Read, Tx, keyset,
            schema::media_items,
            sql::{among, grouped, matches_search},
        },
        viewer::Role,
    },
};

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
#[derive(Debug, Clone, Queryable, Selectable, Insertable, AsChangeset, SimpleObject)]
#[diesel(table_name = media_items, treat_none_as_null = true, treat_none_as_default_value = false)]
#[graphql(complex)]
pub struct MediaItem {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    /// Where it was acquired, relative to the media root. It never changes, and says nothing of where the file is now.
    #[diesel(skip_update)]
    pub source_path: SourcePath,
    /// Where the file is now, relative to the media root. Null before a download lands and after a purge.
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
    /// When the library first saw it.
    pub created_at: Timestamp,
    /// When it was put in the trash. Null if it is not there.
    pub trashed_at: Option<Timestamp>,
    /// When its files were deleted for good. Null if they were not.
    pub purged_at: Option<Timestamp>,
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
            key: super::new_id(tx.random()),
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
        }
    }

    /// Takes note of bytes that were just read. A hash is filled in, and never replaced.
    pub(in crate::domain) fn observe(&mut self, digest: &Digest) {
        if *self.sha256.get_or_insert_with(|| digest.sha256.clone()) == digest.sha256 {
            (self.integrity, self.size_bytes) = (Integrity::Ok, Some(digest.size.into()));
        } else {
            self.integrity = Integrity::Changed;
        }
    }

    pub(in crate::domain) fn insert(&self, tx: &mut Tx, library: &Library) -> Result<()> {
        settings::keep_library_id(tx, library)?;
        diesel::insert_into(media_items::table).values(self).execute(tx.conn())?;
        Ok(())
    }

    pub(in crate::domain) fn save(&self, tx: &mut Tx) -> Result<()> {
        diesel::update(media_items::table.find(&self.key)).set(self).execute(tx.conn())?;
        Ok(())
    }

    /// Refuses an item that is purged, in the trash or in an operation.
    pub(in crate::domain) fn ensure_in_service(&self, read: &mut Read) -> Result<()> {
        if self.purged_at.is_some() {
            return Err(Error::conflict("ITEM_PURGED", "This recording was purged. Add it again under another name."));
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
    /// Neither in the trash nor purged.
    Active,
    /// In the trash, and not purged.
    Trashed,
    /// Its files are gone for good.
    Purged,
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
}

fn matching(read: &Read, filter: &MediaItemFilter) -> Result<media_items::BoxedQuery<'static, Sqlite>> {
    read.viewer().may_read(Role::Maintainer)?;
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
        query = query.filter(media_items::sha256.eq(sha256.to_ascii_lowercase()));
    }
    let (trashed, purged) = (media_items::trashed_at, media_items::purged_at);
    Ok(match filter.state {
        None => query,
        Some(MediaItemState::Active) => query.filter(trashed.is_null().and(purged.is_null())),
        Some(MediaItemState::Trashed) => query.filter(trashed.is_not_null().and(purged.is_null())),
        Some(MediaItemState::Purged) => query.filter(purged.is_not_null()),
    })
}

pub fn items(read: &mut Read, filter: &MediaItemFilter, page: &PageRequest) -> Result<Page<MediaItem>> {
    let query = matching(read, filter)?.select(MediaItem::as_select());
    keyset!(read, page, query, media_items::source_path as String, false, |item: &MediaItem| item.source_path.clone())
}

pub fn count_items(read: &mut Read, filter: &MediaItemFilter) -> Result<i64> {
    read.value(matching(read, filter)?.count())
}

/// Null below maintainer.
pub fn item(read: &mut Read, key: &str) -> Result<Option<MediaItem>> {
    super::find_if_visible(read, key, get_item)
}

/// Whoever asks.
pub(in crate::domain) fn get_item(read: &mut Read, key: &str) -> Result<MediaItem> {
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
#[graphql(complex)]
pub struct DuplicateSet {
    /// The hash that they share.
    pub sha256: String,
}

/// The hashes that several items with files share.
pub fn duplicate_sets(read: &mut Read) -> Result<Vec<DuplicateSet>> {
    read.viewer().may_read(Role::Maintainer)?;
    let hashed = media_items::table.filter(media_items::sha256.is_not_null().and(media_items::purged_at.is_null()));
    let shared = hashed.group_by(media_items::sha256).having(count_star().gt(1)).select(media_items::sha256);
    Ok(read.all::<Option<String>>(shared)?.into_iter().flatten().map(|sha256| DuplicateSet { sha256 }).collect())
}

pub fn items_by_hash(read: &mut Read, hashes: &[String]) -> Result<HashMap<String, Arc<Vec<MediaItem>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let theirs = media_items::table.filter(among(media_items::sha256, hashes)).filter(media_items::purged_at.is_null());
    let found: Vec<MediaItem> = read.all(theirs.order(media_items::source_path).select(MediaItem::as_select()))?;
    Ok(grouped(found, |item| item.sha256.clone().unwrap_or_default()))
}

/// Sets the catalogue link, or clears it.
pub fn link_item(
    tx: &mut Tx,
    id: &Id<MediaItem>,
    delivery: Option<&Id<Delivery>>,
    chapter: Option<i32>,
) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut item = get_item(tx, &id.key()?)?;
    let slug = match delivery {
        Some(delivery) => {
            let slug = delivery.key()?;
            Some(catalog::delivery(tx, &slug)?.ok_or_else(|| Error::not_found(Delivery::NOUN, &slug))?.slug)
        }
        None => None,
    };
    if chapter.is_some_and(|chapter| slug.is_none() || !(1..=114).contains(&chapter)) {
        return Err(Error::invalid("chapter", "must be from 1 to 114, and needs a delivery."));
    }
    if (&item.delivery_slug, item.chapter) == (&slug, chapter) {
        return Ok(item);
    }
    if slug.is_some() && item.trashed_at.is_some() {
        // A purge is admitted only for an item without a link, which must then stay so.
        item.ensure_at_rest(tx)?;
    }
    if slug.is_some() && item.purged_at.is_some() {
        item.ensure_in_service(tx)?;
    }
    (item.delivery_slug, item.chapter) = (slug, chapter);
    item.save(tx)?;
    let payload = json!({ "media_id": item.key, "delivery": item.delivery_slug, "chapter": chapter });
    Entry::new("media.linked").payload(payload).append(tx)?;
    Ok(item)
}
