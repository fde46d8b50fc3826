//! Reading the media library.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{ComplexObject, Context, ID, Object};

use super::{MediaOperationConnection, library_of};
use crate::{
    base::{Entity, Result},
    domain::{
        catalog::{self, Delivery},
        ingest::{self, Preflight},
        library::{
            self, DuplicateSet, EffectiveConfig, Folder, Library, LibrarySettings, MediaItem, MediaItemFilter, Preview,
            Project, Task,
            bucket::{self, BucketCopy},
        },
        runs::{self, Run, RunStatus},
    },
    graphql::{
        runtime::{Listing, Outcome, batch, batch_required, connection, or_refuse, page_among, paged, read},
        schema::runs::RunConnection,
    },
    media::packs::Pack,
};

connection!(MediaItemConnection, MediaItemEdge, MediaItem);
connection!(ProjectConnection, ProjectEdge, Project);
connection!(DuplicateSetConnection, DuplicateSetEdge, DuplicateSet);

#[ComplexObject]
impl MediaItem {
    /// Opaque and permanent. It outlives moves, the trash and a purge.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The folder whose settings apply, which need not be where the file is. Null if there is none.
    async fn settings_folder(&self, ctx: &Context<'_>) -> Outcome<Arc<Folder>> {
        batch(ctx, library::folders_by_key, self.media_folder_id.clone()?).await.transpose()
    }

    /// The delivery that it belongs to, if any. This has no say in its settings.
    async fn delivery(&self, ctx: &Context<'_>) -> Outcome<Arc<Delivery>> {
        batch(ctx, catalog::deliveries_by_slug, self.delivery_slug.clone()?).await.transpose()
    }

    /// What a new run would freeze. It has the error that a submission would, such as for a faulty sidecar.
    async fn effective_config(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "A domain pack to name for the run.")] pack: Option<String>,
    ) -> Outcome<EffectiveConfig> {
        let preview = async {
            let asked = Preview { item: self.key.clone(), pack };
            let previews = batch_required(ctx, library::previews, asked.clone()).await?;
            previews.resolve(&library_of(ctx)?, &asked).await
        };
        Some(preview.await)
    }

    /// Oldest first.
    async fn runs(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<RunConnection> {
        let runs = batch(ctx, runs::runs_by_item, self.key.clone()).await?;
        page_among(ctx, (first, after, last, before), runs, |run| run.seq)
    }

    /// The newest of its runs that has a result. Null if none has.
    async fn latest_completed_run(&self, ctx: &Context<'_>) -> Outcome<Run> {
        let runs = or_refuse!(batch(ctx, runs::runs_by_item, self.key.clone()).await)?;
        runs.iter().rfind(|run| run.status == RunStatus::Completed).cloned().map(Ok)
    }

    /// Its moves, trashings, restores and purges, oldest first.
    async fn operations(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Result<MediaOperationConnection> {
        let all = batch(ctx, library::journal::operations_by_item, self.key.clone()).await?.unwrap_or_default();
        // The list only ever grows at its end, so a place in it is a lasting cursor.
        let places: HashMap<_, _> = all.iter().map(|operation| &operation.key).zip(0_u32..).collect();
        page_among(ctx, (first, after, last, before), Some(all.clone()), |operation| {
            places.get(&operation.key).copied()
        })
    }
}

#[ComplexObject]
impl DuplicateSet {
    /// The items, by source path. Purged and retired ones are left out.
    async fn media_items(&self, ctx: &Context<'_>) -> Result<Arc<Vec<MediaItem>>> {
        Ok(batch(ctx, library::items_by_hash, self.sha256.clone()).await?.unwrap_or_default())
    }
}

#[ComplexObject]
impl Folder {
    /// Opaque and permanent. Registering the path again gives another.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The project that it is in, if any.
    async fn project(&self, ctx: &Context<'_>) -> Outcome<Arc<Project>> {
        batch(ctx, library::projects_by_key, self.project_id.clone()?).await.transpose()
    }
}

#[ComplexObject]
impl Project {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// Its folders, by path.
    async fn folders(&self, ctx: &Context<'_>) -> Result<Arc<Vec<Folder>>> {
        Ok(batch(ctx, library::folders_by_project, self.key.clone()).await?.unwrap_or_default())
    }
}

/// For a field that looks at the disk, so that its answer is never reused.
async fn library_for_query(ctx: &Context<'_>) -> Result<Library> {
    read(ctx, |read| {
        read.forbid_reuse();
        library_of(ctx)
    })
    .await
}

#[ComplexObject]
impl LibrarySettings {
    /// Whether the media root is there and marked as this library's. While it is not, no file is touched.
    async fn root_available(&self, ctx: &Context<'_>) -> Result<bool> {
        Ok(library_for_query(ctx).await?.root_problem().await.is_none())
    }

    /// The domain packs on the server's disk, by name. CONFLICT with PACK_UNREADABLE if one has a fault.
    async fn packs(&self, ctx: &Context<'_>) -> Outcome<Vec<Pack>> {
        let library = or_refuse!(library_for_query(ctx).await);
        Some(library.packs().await.map(|packs| packs.iter().cloned().collect()))
    }

    /// How far recordings have been copied to the bucket. Null if the server runs without `--media-in-bucket`.
    async fn bucket_copy(&self, ctx: &Context<'_>) -> Outcome<BucketCopy> {
        read(ctx, |read| bucket::bucket_copy(read, &library_of(ctx)?)).await.transpose()
    }

    /// The verifications, backfills and restores that are under way.
    async fn tasks(&self, ctx: &Context<'_>) -> Result<Vec<Task>> {
        read(ctx, |read| library::tasks_under_way(read, &library_of(ctx)?)).await
    }
}

#[derive(Default)]
pub struct LibraryQuery;

#[Object]
impl LibraryQuery {
    /// The media library's global settings and condition. Maintainers and owners.
    async fn library(&self, ctx: &Context<'_>) -> Outcome<LibrarySettings> {
        Some(read(ctx, library::settings).await)
    }

    /// Recordings, by source path, with the trashed, purged and retired ones unless filtered. Maintainers and owners.
    async fn media_items(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which to list.")] filter: Option<MediaItemFilter>,
    ) -> Outcome<MediaItemConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| {
            Ok(Listing::new(library::items(read, &filter, page)?, move |read| library::count_items(read, &filter)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// Sets of recordings that have the same bytes, by hash. Maintainers and owners.
    async fn media_duplicates(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<DuplicateSetConnection> {
        let list =
            |read: &mut _, page: &_| Listing::of_all(library::duplicate_sets(read)?, page, |set| set.sha256.clone());
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// The registered folders, by path: 10,000 at most. Maintainers and owners.
    async fn folders(&self, ctx: &Context<'_>) -> Outcome<Vec<Folder>> {
        Some(read(ctx, library::folders).await)
    }

    /// The projects, by name. Maintainers and owners.
    async fn projects(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
    ) -> Outcome<ProjectConnection> {
        let list = |read: &mut _, page: &_| Ok(Listing::new(library::projects(read, page)?, library::count_projects));
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// What `folderImport` would stumble on. It changes nothing. Maintainers and owners.
    async fn folder_preflight(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The text of a legacy list, as `folderImport` takes it.")] json: String,
    ) -> Outcome<Preflight> {
        let library = or_refuse!(library_of(ctx));
        let permission = or_refuse!(read(ctx, ingest::may_preflight).await);
        let legacy = or_refuse!(ingest::survey_for_preflight(&library, permission, json).await);
        Some(read(ctx, |read| ingest::preflight(read, legacy)).await)
    }
}
