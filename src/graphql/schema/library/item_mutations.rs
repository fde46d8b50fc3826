//! Changing the media library's items and settings.

use async_graphql::{Context, Object, SimpleObject};

use super::{begin_disk_work, end_disk_work, load_packs_if};
use crate::{
    base::Id,
    domain::{
        catalog::Delivery,
        ingest::{self, ScanSummary},
        library::{
            self, Checked, DirectoryLinked, Folder, LibraryPatch, LibrarySettings, MediaItem,
            bucket::{self, Restored},
        },
        operations::{self, DuplicatesResolved},
    },
    graphql::runtime::{Outcome, or_refuse, write},
};

/// What a change to a recording returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct MediaItemEditPayload {
    /// The recording afterwards.
    pub media_item: MediaItem,
}

/// What a change to several recordings returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct MediaItemsPayload {
    /// The recordings afterwards, in the order given.
    media_items: Vec<MediaItem>,
}

/// What a change to the library as a whole returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct LibraryPayload {
    /// The library afterwards.
    library: LibrarySettings,
}

#[derive(Default)]
pub struct LibraryMutation;

#[Object]
impl LibraryMutation {
    /// Changes the global settings. Owners only. CONFLICT with RULES_CLASH if the rules clash with the default pack's.
    async fn library_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What to change.")] patch: LibraryPatch,
    ) -> Outcome<LibraryPayload> {
        let packs = or_refuse!(load_packs_if(ctx, patch.corrections.is_value()).await);
        write(ctx, |tx| Ok(LibraryPayload { library: library::update_settings(tx, packs, patch)? })).await
    }

    /// Marks the directory that is now at the media root's path as this library's. Owners only.
    async fn library_adopt_root(&self, ctx: &Context<'_>) -> Outcome<LibraryPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        Some(library::adopt_root(&library, &caller).await.map(|library| LibraryPayload { library }))
    }

    /// Makes an item for each new recording in the registered folders, follows renames, and notes files that have gone
    /// or changed. It answers when the pass ends. Repeat it while it reports a cap. Maintainers and owners.
    async fn library_scan(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Only report what the pass would do.", default)] dry_run: bool,
    ) -> Outcome<ScanSummary> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        end_disk_work(ctx, &library, ingest::scan(&library, &caller, dry_run).await)
    }

    /// Hashes each file that has no hash, committing as it goes. Maintainers and owners.
    async fn library_backfill_hashes(&self, ctx: &Context<'_>) -> Outcome<Checked> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        end_disk_work(ctx, &library, library::backfill_hashes(&library, &caller).await)
    }

    /// Reads every file and sets its item's `integrity`, committing as it goes. No hash changes.
    /// Maintainers and owners.
    async fn library_verify(&self, ctx: &Context<'_>) -> Outcome<Checked> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        end_disk_work(ctx, &library, library::verify(&library, &caller).await)
    }

    /// Fetches every recording that is only in the bucket. Maintainers and owners. CONFLICT with NOT_IN_BUCKET if the
    /// server runs without `--media-in-bucket`.
    async fn library_restore(&self, ctx: &Context<'_>) -> Outcome<Restored> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        end_disk_work(ctx, &library, bucket::restore_all(&library, &caller).await)
    }

    /// Chooses which folder's settings these recordings take from now on. No file moves, and no scan or move undoes
    /// the choice. Maintainers and owners.
    async fn media_items_assign(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 recordings.")] ids: Vec<Id<MediaItem>>,
        #[graphql(desc = "The folder. Null chooses none.")] settings_folder_id: Option<Id<Folder>>,
    ) -> Outcome<MediaItemsPayload> {
        write(ctx, move |tx| {
            Ok(MediaItemsPayload { media_items: library::assign_items(tx, &ids, settings_folder_id.as_ref())? })
        })
        .await
    }

    /// Says which delivery, chapter and verse a recording holds. Maintainers and owners.
    async fn media_item_link(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
        #[graphql(desc = "The delivery. Null takes the link away.")] delivery_id: Option<Id<Delivery>>,
        #[graphql(desc = "From 1 to 114, or null if unknown.")] chapter: Option<i32>,
        #[graphql(desc = "A verse of that chapter, or null for all of it.")] verse: Option<i32>,
    ) -> Outcome<MediaItemEditPayload> {
        write(ctx, move |tx| {
            Ok(MediaItemEditPayload { media_item: library::link_item(tx, &id, delivery_id.as_ref(), chapter, verse)? })
        })
        .await
    }

    /// Links the recordings under a directory to a delivery, reading each chapter and verse from the file's name.
    /// Maintainers and owners.
    async fn media_directory_link(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root. Its subdirectories count too.")] path: String,
        #[graphql(desc = "The delivery.")] delivery_id: Id<Delivery>,
        #[graphql(desc = "Only report how the names would be read.", default)] dry_run: bool,
    ) -> Outcome<DirectoryLinked> {
        write(ctx, move |tx| library::link_directory(tx, &path, &delivery_id, dry_run)).await
    }

    /// Gives up a recording whose file has gone or been overwritten, and frees its path. Unfinished runs are cancelled,
    /// and results stay. Relinking brings it back. Maintainers and owners. CONFLICT with NOT_MISSING.
    async fn media_item_retire(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
    ) -> Outcome<MediaItemEditPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let fileless = or_refuse!(operations::look_before_retiring(&library, &caller, &id).await);
        write(ctx, move |tx| Ok(MediaItemEditPayload { media_item: operations::retire_item(tx, fileless)? })).await
    }

    /// Undoes duplicates that renamed files became: the missing item takes the file, and the duplicate is retired.
    /// With no ids it takes each missing item that has exactly one duplicate. Maintainers and owners. With ids,
    /// CONFLICT with NOT_MISSING or HASH_MISMATCH.
    async fn media_duplicates_resolve(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The item to keep, whose file is missing.")] id: Option<Id<MediaItem>>,
        #[graphql(desc = "The item that has its file.")] duplicate_id: Option<Id<MediaItem>>,
        #[graphql(desc = "Only report what would be resolved.", default)] dry_run: bool,
    ) -> Outcome<DuplicatesResolved> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let pairs = or_refuse!(operations::look_at_duplicates(&library, &caller, id, duplicate_id).await);
        write(ctx, move |tx| operations::resolve_duplicates(tx, pairs, dry_run)).await
    }

    /// Follows a rename that was made outside the library. Maintainers and owners. CONFLICT with NOT_MISSING,
    /// PATH_TAKEN, HASH_MISMATCH, or UNHASHED if there is no hash and the names differ in more than their composition.
    async fn media_item_relink(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "A recording whose file is missing, or a retired one.")] id: Id<MediaItem>,
        #[graphql(desc = "Where the file is now, relative to the media root.")] path: String,
    ) -> Outcome<MediaItemEditPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let hashed = or_refuse!(library::hash_replacement(&library, &caller, &id, &path).await);
        write(ctx, move |tx| Ok(MediaItemEditPayload { media_item: library::relink_item(tx, hashed)? })).await
    }

    /// Replaces a recording's hash with that of its file as it is now, and logs both. Maintainers and owners.
    async fn media_item_accept_bytes(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
        #[graphql(desc = "Why, for the log: 10 to 1,000 characters.")] reason: String,
    ) -> Outcome<MediaItemEditPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let hashed = or_refuse!(library::hash_item(&library, &caller, &id).await);
        write(ctx, move |tx| Ok(MediaItemEditPayload { media_item: library::accept_bytes(tx, &hashed, &reason)? }))
            .await
    }
}
