//! Runs: submitting them, reading them, and the calls that workers make.

use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object, SimpleObject};

use super::{
    connection::{Listing, connection, paged},
    library_access::{begin_disk_work, write_library},
    session::{Outcome, batch, batch_required, or_refuse, write},
};
use crate::{
    base::{Entity, Id, Result},
    domain::{
        library::{self, Artifact, ArtifactKind, Config, MediaItem},
        runs::{self, Lease, LeaseState, ResultInput, Run, RunFilter, RunOptions, RunResult, Submitted, UrlInput},
    },
};

connection!(RunConnection, RunEdge, Run);

async fn artifacts(ctx: &Context<'_>, run: &Run) -> Result<Arc<Vec<Artifact>>> {
    Ok(batch(ctx, library::artifacts_by_run, run.key.clone()).await?.unwrap_or_default())
}

async fn url_if_kept(ctx: &Context<'_>, run: &Run, kind: ArtifactKind, url: String) -> Outcome<String> {
    let is_kept = |artifact: &Artifact| artifact.kind == kind && artifact.reclaimed_at.is_none();
    or_refuse!(artifacts(ctx, run).await).iter().any(is_kept).then_some(Ok(url))
}

#[ComplexObject]
impl Run {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The recording.
    async fn media_item(&self, ctx: &Context<'_>) -> Result<Arc<MediaItem>> {
        batch_required(ctx, library::items_by_key, self.media_item_id.clone()).await
    }

    /// Its settings as they were frozen. Null for an imported run without a snapshot that can be read.
    async fn frozen_config(&self) -> Option<Config> {
        self.snapshot_config()
    }

    /// A path on this server, once the audio is prepared. Null again once it is reclaimed or purged.
    async fn audio_url(&self, ctx: &Context<'_>) -> Outcome<String> {
        url_if_kept(ctx, self, ArtifactKind::PreprocessedAudio, self.audio_route()).await
    }

    /// A path on this server that gives the waveform's peaks, once the audio is prepared. Null again once it is purged.
    async fn peaks_url(&self, ctx: &Context<'_>) -> Outcome<String> {
        url_if_kept(ctx, self, ArtifactKind::WaveformPeaks, self.peaks_route()).await
    }

    /// The files that were made for it.
    async fn artifacts(&self, ctx: &Context<'_>) -> Result<Arc<Vec<Artifact>>> {
        artifacts(ctx, self).await
    }

    /// What its worker found. Null until it is COMPLETED.
    async fn result(&self, ctx: &Context<'_>) -> Outcome<Arc<RunResult>> {
        batch(ctx, runs::results_by_run, self.key.clone()).await.transpose()
    }
}

#[derive(Default)]
pub struct RunQuery;

#[Object]
impl RunQuery {
    /// Runs, oldest first. Maintainers and owners.
    async fn runs(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which to list.")] filter: Option<RunFilter>,
    ) -> Outcome<RunConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| {
            Ok(Listing::new(runs::runs(read, &filter, page)?, move |read| runs::count_runs(read, &filter)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}

/// What a change to a run returns.
#[derive(SimpleObject)]
pub struct RunPayload {
    /// The run afterwards.
    run: Run,
}

/// What asking for work returns.
#[derive(SimpleObject)]
pub struct RunLeasePayload {
    /// Null if no run is ready.
    lease: Option<Lease>,
}

#[derive(Default)]
pub struct RunMutation;

#[Object]
impl RunMutation {
    /// Adds a run for a file under the media root, and an item if the path is new. Maintainers and owners.
    /// CONFLICT with ITEM_TRASHED, ITEM_PURGED, IN_OPERATION, PATH_RETIRED, NAME_VARIANT, SIDECAR_INVALID,
    /// UNKNOWN_PACK or RULES_CLASH.
    async fn media_submit_path(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root.")] path: String,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
    ) -> Outcome<Submitted> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let seen = or_refuse!(runs::look_at_path(&library, &caller, path).await);
        write(ctx, move |tx| runs::submit_path(tx, &library, seen, &options.unwrap_or_default())).await
    }

    /// Adds an item, and a run that begins by fetching its file. Maintainers and owners. CONFLICT with
    /// SUBMISSION_TAKEN if the id was used for something else.
    async fn media_submit_url(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What to fetch.")] input: UrlInput,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
    ) -> Outcome<Submitted> {
        write_library(ctx, |tx, library| runs::submit_url(tx, library, input, &options.unwrap_or_default())).await
    }

    /// Adds a run with the settings and the sidecar as they are now. Sending it twice adds one. Maintainers and
    /// owners. CONFLICT with NOT_LATEST_RUN, or as for `mediaSubmitPath`.
    async fn media_item_rerun(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
        #[graphql(desc = "Its latest run.")] latest_run_id: Id<Run>,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
    ) -> Outcome<Submitted> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let seen = or_refuse!(runs::look_at_item(&library, &caller, &id).await);
        write(ctx, move |tx| runs::rerun(tx, seen, &latest_run_id, &options.unwrap_or_default())).await
    }

    /// Stops an unfinished run for good, and ends its lease. Maintainers and owners. CONFLICT with RUN_FINISHED.
    async fn run_cancel(&self, ctx: &Context<'_>, #[graphql(desc = "The run.")] id: Id<Run>) -> Outcome<RunPayload> {
        write(ctx, move |tx| Ok(RunPayload { run: runs::cancel_run(tx, &id)? })).await
    }

    /// Queues a failed run again, with the settings that it froze. Maintainers and owners. CONFLICT with
    /// RUN_NOT_FAILED, ITEM_TRASHED, ITEM_PURGED or IN_OPERATION.
    async fn run_requeue(&self, ctx: &Context<'_>, #[graphql(desc = "The run.")] id: Id<Run>) -> Outcome<RunPayload> {
        write(ctx, move |tx| Ok(RunPayload { run: runs::requeue_run(tx, &id)? })).await
    }

    /// Takes the oldest ready run for six hours. Tokens of the scope WORKER, maintainers and owners.
    async fn run_lease(&self, ctx: &Context<'_>) -> Outcome<RunLeasePayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let leasable = or_refuse!(runs::find_leasable(&library, &caller).await);
        write(ctx, move |tx| Ok(RunLeasePayload { lease: runs::take_lease(tx, &library, &leasable)? })).await
    }

    /// Makes a lease last six hours from now. CONFLICT with LEASE_LOST.
    async fn run_renew_lease(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The lease's `runId`.")] id: Id<Run>,
        #[graphql(desc = "The lease's token.")] token: String,
    ) -> Outcome<LeaseState> {
        write(ctx, move |tx| runs::renew_lease(tx, &id, &token)).await
    }

    /// Stores a worker's result, with the run's frozen corrections applied. The same result again changes nothing.
    /// CONFLICT with LEASE_LOST or RESULT_DIFFERS.
    async fn run_complete(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The lease's `runId`.")] id: Id<Run>,
        #[graphql(desc = "The lease's token.")] token: String,
        #[graphql(desc = "What the worker found.")] result: ResultInput,
    ) -> Outcome<LeaseState> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let result = or_refuse!(runs::correct_result(&library, &caller, &id, &token, result).await);
        write(ctx, move |tx| runs::store_result(tx, &id, &token, &result)).await
    }

    /// Gives a run up as failed, with the code `worker_failed`. CONFLICT with LEASE_LOST.
    async fn run_fail(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The lease's `runId`.")] id: Id<Run>,
        #[graphql(desc = "The lease's token.")] token: String,
        #[graphql(desc = "What went wrong. Up to 2,000 characters.")] message: String,
    ) -> Outcome<LeaseState> {
        write(ctx, move |tx| runs::fail_lease(tx, &id, &token, &message)).await
    }
}
