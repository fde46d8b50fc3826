//! The changes that people make to runs, one at a time or by filter.

use async_graphql::SimpleObject;
use diesel::prelude::*;
use serde_json::json;

use super::{
    Run, RunFilter, RunStatus, get_run_unchecked,
    prepare::SOURCE_MISSING,
    run::{RunQuery, matching},
    runs_of_unchecked,
};
use crate::{
    base::{Code, Error, Id, Result},
    domain::{
        audit::Entry,
        db::{Tx, schema::media_runs, sql::among},
        library,
        viewer::Role,
    },
};

const MOST_AT_ONCE: usize = 10_000;

/// What changing runs by filter did.
#[derive(Default, SimpleObject)]
#[graphql(name = "RunsChangePayload", crate = "crate::base::engine")]
pub struct RunsChanged {
    /// How many runs were changed.
    changed_count: usize,
    /// How many were left, because their recordings are in the trash, purged, retired or being moved.
    skipped_count: usize,
}

/// Cancelling it again changes nothing.
pub fn cancel_run(tx: &mut Tx, id: &Id<Run>) -> Result<Run> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut run = get_run_unchecked(tx, &id.key()?)?;
    match run.status {
        RunStatus::Cancelled => {}
        RunStatus::Completed | RunStatus::Failed => {
            return Err(Error::conflict("RUN_FINISHED", format!("This run has {} already.", run.status)));
        }
        _ => {
            run.enter(tx, RunStatus::Cancelled)?;
            Entry::new("media.run_cancelled").payload(json!({ "run_id": run.key })).append(tx)?;
        }
    }
    Ok(run)
}

/// For an item that is given up, or gets a run in their place. The caller logs why.
pub(in crate::domain) fn cancel_unfinished(tx: &mut Tx, item: &str) -> Result<()> {
    let runs = runs_of_unchecked(tx, &[item.into()])?;
    let mut unfinished = runs.into_iter().filter(|run| RunStatus::UNFINISHED.contains(&run.status));
    unfinished.try_for_each(|mut run| run.enter(tx, RunStatus::Cancelled))
}

/// Gives a failed run another go, with the snapshot that it has.
pub fn requeue_run(tx: &mut Tx, id: &Id<Run>) -> Result<Run> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut run = get_run_unchecked(tx, &id.key()?)?;
    if run.status != RunStatus::Failed {
        let message =
            format!("This run is {}, and only a failed one can be requeued. Rerun its item instead.", run.status);
        return Err(Error::conflict("RUN_NOT_FAILED", message));
    }
    requeue(tx, &mut run)?;
    Entry::new("media.run_requeued").payload(json!({ "run_id": run.key })).append(tx)?;
    Ok(run)
}

fn requeue(tx: &mut Tx, run: &mut Run) -> Result<()> {
    library::get_item_unchecked(tx, &run.media_item_id)?.ensure_in_service(tx)?;
    run.attempts = 0;
    run.error_code = None;
    run.error_message = None;
    run.enter(tx, RunStatus::Queued)
}

/// A run that failed only because its file had been renamed goes on once the file is found.
pub(in crate::domain) fn requeue_after_relink(tx: &mut Tx, item: &str) -> Result<()> {
    let theirs = media_runs::table.filter(media_runs::media_item_id.eq(item)).order(media_runs::seq.desc());
    match tx.one::<(String, Option<String>)>(theirs.select((media_runs::id, media_runs::error_code)))? {
        Some((key, Some(code))) if code == SOURCE_MISSING => {
            let mut run = get_run_unchecked(tx, &key)?;
            requeue(tx, &mut run)
        }
        _ => Ok(()),
    }
}

/// Takes a run back from its worker, for the next one that asks. It does not count as an attempt.
pub fn revoke_lease(tx: &mut Tx, id: &Id<Run>) -> Result<Run> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut run = get_run_unchecked(tx, &id.key()?)?;
    if run.status != RunStatus::Leased {
        return Err(Error::conflict("RUN_NOT_LEASED", format!("This run is {}, so no worker holds it.", run.status)));
    }
    run.attempts -= 1;
    run.enter(tx, RunStatus::Ready)?;
    Entry::new("media.lease_revoked").payload(json!({ "run_id": run.key })).append(tx)?;
    Ok(run)
}

pub fn cancel_runs(tx: &mut Tx, filter: &RunFilter) -> Result<RunsChanged> {
    tx.viewer().may_act(Role::Maintainer)?;
    let unfinished = matching(tx, filter)?.filter(among(media_runs::status, &RunStatus::UNFINISHED));
    change_all(tx, unfinished, "media.runs_cancelled", |tx, run| run.enter(tx, RunStatus::Cancelled))
}

/// A failure that a later run of the same recording has made up for stays as it is.
pub fn requeue_runs(tx: &mut Tx, filter: RunFilter) -> Result<RunsChanged> {
    tx.viewer().may_act(Role::Maintainer)?;
    let latest = matching(tx, &RunFilter { latest_only: true, ..filter })?;
    change_all(tx, latest.filter(media_runs::status.eq(RunStatus::Failed)), "media.runs_requeued", requeue)
}

fn change_all(
    tx: &mut Tx,
    runs: RunQuery,
    event: &'static str,
    change: fn(&mut Tx, &mut Run) -> Result<()>,
) -> Result<RunsChanged> {
    let keys: Vec<String> = tx.first(MOST_AT_ONCE + 1, runs.select(media_runs::id))?;
    if keys.len() > MOST_AT_ONCE {
        return Err(Error::conflict("TOO_MANY_ITEMS", "That is over 10,000 runs. Narrow the filter."));
    }
    let mut outcome = RunsChanged::default();
    for key in keys {
        match get_run_unchecked(tx, &key).and_then(|mut run| change(tx, &mut run)) {
            Ok(()) => outcome.changed_count += 1,
            Err(refusal) if refusal.code == Code::Conflict => outcome.skipped_count += 1,
            Err(failure) => return Err(failure),
        }
    }
    if outcome.changed_count > 0 {
        Entry::new(event).payload(json!({ "count": outcome.changed_count })).append(tx)?;
    }
    Ok(outcome)
}
