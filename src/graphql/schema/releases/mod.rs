use async_graphql::{Context, Object, SimpleObject};

use crate::{
    base::{Id, Timestamp},
    domain::{
        catalog::Delivery,
        releases::{
            self, DatasetPublishInput, Recorded, Release, ReleaseCut, ReleaseInput, ReleasePreview, ReleaseSection,
            ReleaseStatus,
        },
    },
    graphql::runtime::{Listing, Outcome, connection, paged, read, write},
};

connection!(ReleaseStatusConnection, ReleaseStatusEdge, ReleaseStatus);

#[derive(Default)]
pub struct ReleaseQuery;

#[Object]
impl ReleaseQuery {
    /// The deliveries that are marked ready or published, by slug, with what each needs next.
    /// Maintainers, owners and pipelines.
    async fn release_statuses(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Only those that need this.")] section: Option<ReleaseSection>,
    ) -> Outcome<ReleaseStatusConnection> {
        let list = |read: &mut _, page: &_| releases::statuses(read, section, page).map(Listing::counted);
        Some(paged(ctx, (first, after, last, before), list).await)
    }

    /// The newest GitHub release. Null before the first. Maintainers, owners and pipelines.
    async fn latest_release(&self, ctx: &Context<'_>) -> Outcome<Release> {
        read(ctx, releases::latest_release).await.transpose()
    }

    /// How many deliveries in the dataset are stale only by a catalogue edit. Maintainers, owners and pipelines.
    async fn dataset_catalog_edit_count(&self, ctx: &Context<'_>) -> Outcome<i64> {
        Some(read(ctx, releases::count_catalog_edits).await)
    }

    /// What a GitHub release that was cut now would hold. Owners and pipelines.
    async fn release_preview(&self, ctx: &Context<'_>) -> Outcome<ReleasePreview> {
        Some(read(ctx, releases::preview).await)
    }
}

/// What recording a refresh of the dataset's catalogue returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct CatalogRefreshPayload {
    /// How many deliveries in the dataset are no longer stale.
    cleared_count: usize,
}

#[derive(Default)]
pub struct ReleaseMutation;

#[Object]
impl ReleaseMutation {
    /// Records that a job put a delivery into the dataset. A repeat changes nothing. Pipelines and owners.
    /// CONFLICT with NOT_RELEASABLE.
    async fn delivery_record_dataset_publish(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "The job, and the revision that it made.")] input: DatasetPublishInput,
    ) -> Outcome<Recorded> {
        write(ctx, move |tx| releases::record_dataset_publish(tx, &id, &input)).await
    }

    /// Records that a delivery's timestamps were mended without a job, as a new version. `recorded` is false if it has
    /// none. A repeat makes another version. Pipelines and owners.
    async fn delivery_record_timestamps_refresh(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery.")] id: Id<Delivery>,
        #[graphql(desc = "When. Now, if left out.")] produced_at: Option<Timestamp>,
        #[graphql(desc = "The chapters that changed.")] chapters: Option<Vec<i32>>,
        #[graphql(desc = "Why, for the log. Up to 1,000 characters.")] reason: Option<String>,
    ) -> Outcome<Recorded> {
        write(ctx, move |tx| releases::record_timestamps_refresh(tx, &id, produced_at, chapters, reason.as_deref()))
            .await
    }

    /// Records that the dataset's catalogue was written afresh, which clears its CATALOG_EDIT marks. Pipelines and owners.
    async fn dataset_record_catalog_refresh(&self, ctx: &Context<'_>) -> Outcome<CatalogRefreshPayload> {
        write(ctx, |tx| Ok(CatalogRefreshPayload { cleared_count: releases::record_catalog_refresh(tx)? })).await
    }

    /// Records a GitHub release, which supersedes the others. A repeat changes nothing. Pipelines and owners.
    /// CONFLICT with VERSION_CHANGED, or with NOT_RELEASABLE and the `slug`.
    async fn release_record_cut(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The release, and the job that cut it.")] input: ReleaseInput,
    ) -> Outcome<ReleaseCut> {
        write(ctx, move |tx| releases::record_cut(tx, &input)).await
    }
}
