//! Submitting and steering runs, and the calls that workers make.

use async_graphql::{Context, Object, SimpleObject};

use super::path_prefix::path_prefix;
use crate::{
    base::Id,
    domain::{
        ingest::{self, UrlInput},
        library::{MediaItem, MediaItemFilter},
        runs::{
            self, ItemsRun, Lease, LeaseState, ResultInput, Run, RunFilter, RunOptions, RunsChanged, SegmentInput,
            Submitted,
        },
    },
    graphql::{
        runtime::{Outcome, or_refuse, write},
        schema::library::{begin_disk_work, library_of, load_packs_if},
    },
};

/// What a change to a run returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RunPayload {
    /// The run afterwards.
    run: Run,
}

/// What asking for work returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RunLeasePayload {
    /// Null if no run is ready.
    lease: Option<Lease>,
    /// With no lease: whether runs that match are yet to be prepared, so that it is worth asking again shortly.
    more_coming: bool,
}

#[derive(Default)]
pub struct RunMutation;

#[Object]
impl RunMutation {
    /// Adds a run for a file under the media root, and an item if the path is new. Maintainers and owners.
    /// CONFLICT with ITEM_TRASHED, ITEM_PURGED, IN_OPERATION, NAME_VARIANT, SIDECAR_INVALID,
    /// UNKNOWN_PACK or RULES_CLASH.
    async fn media_submit_path(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root.")] path: String,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
    ) -> Outcome<Submitted> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let seen = or_refuse!(ingest::look_at_path(&library, &caller, path).await);
        write(ctx, move |tx| ingest::submit_path(tx, &library, seen, &options.unwrap_or_default())).await
    }

    /// Adds an item, and a run that begins by fetching its file. Maintainers and owners. CONFLICT with
    /// SUBMISSION_TAKEN if the id was used for something else.
    async fn media_submit_url(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "What to fetch.")] input: UrlInput,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
    ) -> Outcome<Submitted> {
        let library = or_refuse!(library_of(ctx));
        let packs = or_refuse!(load_packs_if(ctx, true).await);
        write(ctx, move |tx| ingest::submit_url(tx, &library, packs, input, &options.unwrap_or_default())).await
    }

    /// Adds a run with the settings and the sidecar as they are now. Sending it twice adds one. Maintainers and
    /// owners. CONFLICT with NOT_LATEST_RUN, with RUN_LEASED if a run to replace has a worker, or as for `mediaSubmitPath`.
    async fn media_item_rerun(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The recording.")] id: Id<MediaItem>,
        #[graphql(desc = "Its latest run. Null if it has had none.")] latest_run_id: Option<Id<Run>>,
        #[graphql(desc = "For this run alone.")] options: Option<RunOptions>,
        #[graphql(desc = "Cancel its runs that no worker has taken.", default)] replace: bool,
    ) -> Outcome<Submitted> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let seen = or_refuse!(runs::look_at_item(&library, &caller, &id).await);
        write(ctx, move |tx| runs::rerun(tx, seen, latest_run_id.as_ref(), &options.unwrap_or_default(), replace)).await
    }

    /// Gives a run to each of up to 10,000 active recordings that has neither a result nor a run under way.
    /// Maintainers and owners. CONFLICT with TOO_MANY_ITEMS.
    async fn media_items_run(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Which recordings. `{}` is all of them.")] filter: MediaItemFilter,
        #[graphql(desc = "For these runs alone.")] options: Option<RunOptions>,
        #[graphql(desc = "Also those that have a result, and replace the runs that no worker has taken.", default)]
        again: bool,
    ) -> Outcome<ItemsRun> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let seen = or_refuse!(runs::look_at_items(&library, &caller, &filter).await);
        write(ctx, move |tx| runs::run_items(tx, seen, &options.unwrap_or_default(), again)).await
    }

    /// Cancels up to 10,000 unfinished runs. Maintainers and owners. CONFLICT with TOO_MANY_ITEMS.
    async fn runs_cancel(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Which runs. `{}` is all of them.")] filter: RunFilter,
    ) -> Outcome<RunsChanged> {
        write(ctx, move |tx| runs::cancel_runs(tx, &filter)).await
    }

    /// Queues up to 10,000 failed runs again, if each is its recording's latest. Maintainers and owners. CONFLICT with
    /// TOO_MANY_ITEMS.
    async fn runs_requeue(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Which runs. `{}` is all of them.")] filter: RunFilter,
    ) -> Outcome<RunsChanged> {
        write(ctx, move |tx| runs::requeue_runs(tx, filter)).await
    }

    /// Takes a run back from its worker and makes it ready for another. Maintainers and owners. CONFLICT with
    /// RUN_NOT_LEASED.
    async fn run_revoke_lease(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The run.")] id: Id<Run>,
    ) -> Outcome<RunPayload> {
        write(ctx, move |tx| Ok(RunPayload { run: runs::revoke_lease(tx, &id)? })).await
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

    /// Takes the oldest ready run for `--lease-time`, which is six hours by default. Tokens of the scope WORKER,
    /// maintainers and owners.
    async fn run_lease(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Only a run of these recordings. If none is ready, a queued one is prepared next.")]
        filter: Option<MediaItemFilter>,
    ) -> Outcome<RunLeasePayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let leasable = or_refuse!(runs::find_leasable(&library, &caller, filter).await);
        let prefix = path_prefix(ctx);
        write(ctx, move |tx| {
            let lease = runs::take_lease(tx, &leasable)?.map(|lease| lease.served_under(&prefix));
            Ok(RunLeasePayload { lease, more_coming: leasable.more_coming })
        })
        .await
    }

    /// Makes a lease last `--lease-time` from now. CONFLICT with LEASE_LOST.
    async fn run_renew_lease(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The lease's `runId`.")] id: Id<Run>,
        #[graphql(desc = "The lease's token.")] token: String,
    ) -> Outcome<LeaseState> {
        let library = or_refuse!(library_of(ctx));
        write(ctx, move |tx| runs::renew_lease(tx, &library, &id, &token)).await
    }

    /// Sends segments ahead of `runComplete`, for a result that is too large for one request. The same part again
    /// changes nothing, and all parts are dropped if the lease ends. CONFLICT with LEASE_LOST or PART_DIFFERS.
    async fn run_add_result_part(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The lease's `runId`.")] id: Id<Run>,
        #[graphql(desc = "The lease's token.")] token: String,
        #[graphql(desc = "Its place in the result, from 1 to 1,000. Parts may arrive in any order.")] number: i32,
        #[graphql(desc = "Up to 24 MB in all parts together.")] segments: Vec<SegmentInput>,
    ) -> Outcome<LeaseState> {
        write(ctx, move |tx| runs::add_result_part(tx, &id, &token, number, &segments)).await
    }

    /// Stores a worker's result, with the run's frozen corrections applied. The same result again changes nothing.
    /// CONFLICT with LEASE_LOST, PART_MISSING or RESULT_DIFFERS.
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
