//! Moving, trashing, restoring and purging recordings.

use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use super::{begin_disk_work, end_disk_work, handle::after_commit};
use crate::{
    base::{Entity, Id, Result},
    domain::{
        library::{
            self, MediaItem,
            journal::{self, Operation, OperationFile},
        },
        operations::{self, DirectoryOutcome, Request},
    },
    graphql::runtime::{Outcome, batch, batch_required, connection, or_refuse, write},
};

connection!(MediaOperationConnection, MediaOperationEdge, Operation);

#[ComplexObject]
impl Operation {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The recording, as it is now.
    async fn media_item(&self, ctx: &Context<'_>) -> Result<Arc<MediaItem>> {
        batch_required(ctx, library::items_by_key, self.media_id.clone()).await
    }

    /// What a purge deletes. For the other kinds, the sidecar and anything that had to stay behind.
    async fn files(&self, ctx: &Context<'_>) -> Result<Arc<Vec<OperationFile>>> {
        Ok(batch(ctx, journal::files_by_operation, self.key.clone()).await?.unwrap_or_default())
    }
}

pub struct MediaOperationPayload {
    operation: Operation,
}

/// An operation after one attempt at it. It has taken effect if `operation.state` is `COMPLETED`.
#[Object(crate = "crate::base::engine")]
impl MediaOperationPayload {
    /// The operation. One that met a fault has an `errorCode`.
    async fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The recording afterwards.
    async fn media_item(&self, ctx: &Context<'_>) -> Result<Arc<MediaItem>> {
        batch_required(ctx, library::items_by_key, self.operation.media_id.clone()).await
    }

    /// One for each file that is still where it was, such as a sidecar that could not follow.
    async fn warnings(&self, ctx: &Context<'_>) -> Result<Vec<String>> {
        warnings(ctx, &self.operation).await
    }
}

async fn warnings(ctx: &Context<'_>, operation: &Operation) -> Result<Vec<String>> {
    let files = batch(ctx, journal::files_by_operation, operation.key.clone()).await?.unwrap_or_default();
    Ok(files.iter().filter_map(OperationFile::warning).collect())
}

/// A move after one attempt at it. It has taken effect if `operation.state` is `COMPLETED`.
#[derive(SimpleObject)]
#[graphql(name = "MediaItemPayload", crate = "crate::base::engine")]
pub struct MediaItemMovePayload {
    /// The move. One that met a fault has an `errorCode`.
    operation: Operation,
    /// The recording afterwards.
    media_item: Arc<MediaItem>,
    /// One for each file that is still where it was, such as a sidecar that could not follow.
    warnings: Vec<String>,
    /// Whether the recording now takes another folder's settings than before, or none.
    settings_folder_changed: bool,
}

/// Plans an operation and makes the first attempt. Also returns the item as it was before.
async fn operate(ctx: &Context<'_>, id: Id<MediaItem>, request: Request) -> Outcome<(Operation, MediaItem)> {
    let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
    let survey = or_refuse!(operations::survey(&library, &caller, id, request).await);
    let (planned, before) = or_refuse!(write(ctx, |tx| operations::plan(tx, survey)).await?);
    Some(operations::carry_out(&library, planned).await.map(|operation| (operation, before)).map_err(after_commit))
}

async fn payload_of(ctx: &Context<'_>, id: Id<MediaItem>, request: Request) -> Outcome<MediaOperationPayload> {
    Some(operate(ctx, id, request).await?.map(|(operation, _)| MediaOperationPayload { operation }))
}

async fn operate_on_directory(
    ctx: &Context<'_>,
    path: &str,
    destination: Option<&str>,
    rehome: bool,
    dry_run: bool,
) -> Outcome<DirectoryOutcome> {
    let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
    let survey = or_refuse!(operations::survey_directory(&library, &caller, path, destination, rehome).await);
    if dry_run {
        return Some(Ok(survey.into_dry_run()));
    }
    let plan = or_refuse!(write(ctx, |tx| operations::plan_directory(tx, survey)).await?);
    Some(operations::carry_out_directory(&library, plan).await.map_err(after_commit))
}

#[derive(Default)]
pub struct MediaOperationMutation;

#[Object]
impl MediaOperationMutation {
    /// Moves a recording's file and its sidecar, replacing nothing. Its id, runs and results stay. Maintainers and
    /// owners. `CONFLICT` with the reason `DESTINATION_EXISTS`, `PATH_TAKEN`, `FILE_MISSING`, `ITEM_TRASHED`,
    /// `IN_OPERATION`, or `RUN_UNFINISHED` while a run is queued or being prepared, unless the server has
    /// `--prepare-ahead`.
    async fn media_item_move(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
        #[graphql(desc = "Its new path, with the file's name, relative to the media root. Directories are made.")]
        destination: String,
        #[graphql(desc = "Take the destination's settings folder even if one was chosen explicitly.", default)]
        rehome: bool,
    ) -> Outcome<MediaItemMovePayload> {
        let (operation, before) =
            or_refuse!(operate(ctx, id, Request::Move { to: destination, rehome, overtakes_runs: false }).await?);
        let media_item = or_refuse!(batch_required(ctx, library::items_by_key, before.key).await.map_err(after_commit));
        let settings_folder_changed = media_item.media_folder_id != before.media_folder_id;
        let warnings = or_refuse!(warnings(ctx, &operation).await.map_err(after_commit));
        Some(Ok(MediaItemMovePayload { operation, media_item, warnings, settings_folder_changed }))
    }

    /// Moves a recording's file to the trash, where it stays until it is restored or purged. Its runs still play.
    /// Maintainers and owners. `CONFLICT` with the reason `RUN_UNFINISHED` while any run is.
    async fn media_item_trash(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
    ) -> Outcome<MediaOperationPayload> {
        payload_of(ctx, id, Request::Trash).await
    }

    /// Moves a recording back to where it was trashed from. Maintainers and owners. `CONFLICT` with the reason
    /// `NOT_TRASHED`, or `DESTINATION_EXISTS` or `PATH_TAKEN` and the `path` that is in the way.
    async fn media_item_restore(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "A recording in the trash.")] id: Id<MediaItem>,
        #[graphql(desc = "Another path for it, as when its old name has been taken.")] destination: Option<String>,
    ) -> Outcome<MediaOperationPayload> {
        payload_of(ctx, id, Request::Restore { to: destination }).await
    }

    /// Deletes a trashed or retired recording's file, sidecar and prepared audio for good. The item, its runs and
    /// their results remain. Owners. `CONFLICT` with the reason `NOT_TRASHED`, or `ITEM_LINKED` while it is linked to
    /// a delivery.
    async fn media_item_purge(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "A trashed or retired recording.")] id: Id<MediaItem>,
    ) -> Outcome<MediaOperationPayload> {
        payload_of(ctx, id, Request::Purge).await
    }

    /// Moves up to 10,000 recordings under a directory, with their sidecars. If one would be refused, none moves. After
    /// a crash the rest follow by themselves. Maintainers and owners. `CONFLICT` as for `mediaItemMove`, though runs do
    /// not hinder it.
    async fn media_directory_move(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root.")] path: String,
        #[graphql(desc = "The directory's new path. It may exist already.")] destination: String,
        #[graphql(desc = "Take the destination's settings folder even if one was chosen explicitly.", default)]
        rehome: bool,
        #[graphql(desc = "Only check it, and give the warnings.", default)] dry_run: bool,
    ) -> Outcome<DirectoryOutcome> {
        operate_on_directory(ctx, &path, Some(&destination), rehome, dry_run).await
    }

    /// Trashes up to 10,000 recordings under a directory. If one would be refused, none is trashed. Maintainers and
    /// owners. `CONFLICT` as for `mediaItemTrash`.
    async fn media_directory_trash(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root.")] path: String,
        #[graphql(desc = "Only check it, and give the warnings.", default)] dry_run: bool,
    ) -> Outcome<DirectoryOutcome> {
        operate_on_directory(ctx, &path, None, false, dry_run).await
    }

    /// Gives up an unfinished operation, which then has the `errorCode` `cancelled`. One that has finished is returned
    /// as it is. Maintainers and owners. `CONFLICT` with the reason `OPERATION_APPLIED` if only finishing it is safe.
    async fn media_operation_cancel(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The operation.")] id: Id<Operation>,
    ) -> Outcome<MediaOperationPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let cancelled = operations::cancel(&library, &caller, &id).await;
        end_disk_work(ctx, &library, cancelled.map(|operation| MediaOperationPayload { operation }))
    }

    /// Makes another attempt at an operation now, rather than at its `nextAttemptAt`. One that is completed or has
    /// failed is returned as it is. Maintainers and owners.
    async fn media_operation_retry(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The operation.")] id: Id<Operation>,
    ) -> Outcome<MediaOperationPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let retried = operations::retry(&library, &caller, &id).await;
        end_disk_work(ctx, &library, retried.map(|operation| MediaOperationPayload { operation }))
    }
}
