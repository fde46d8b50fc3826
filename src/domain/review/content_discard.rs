//! Discarding a delivery together with its files.
//!
//! The files are another service's, so the transaction only resets the delivery and leaves a clean-up for a worker to
//! do. Until the worker reports that it is done, the delivery cannot be undiscarded: new work on it would be deleted.

use diesel::prelude::*;

use super::{
    Event, ReviewContext,
    claims::{self, CloseReason},
    cleanup::{CleanupStatus, set_status_unchecked},
    context::load_context,
    jobs,
    layout::{Layout, cleanups, unsupported},
    lifecycle::{no_payload, set_discarded_unchecked},
    notices, quality,
    requests::{RequestStatus, StoredRequest},
};
use crate::{
    base::{Id, Result, Timestamp, text},
    domain::{
        capability::Capability,
        catalog::Delivery,
        db::{Read, Tx, schema::delivery_states},
        releases,
        staleness::Track,
    },
};

impl ReviewContext {
    pub fn may_discard_content(&self, read: &mut Read) -> Result<()> {
        Event::ContentDiscarded.check_caller(&self.viewer)?;
        if !Layout::of(read)?.has_cleanups {
            return Err(unsupported("the clean-up of discarded content", 30));
        }
        match self.cleanup {
            Some(CleanupStatus::Pending | CleanupStatus::Failed | CleanupStatus::Completed) => Ok(()),
            Some(CleanupStatus::Restored) | None => self.check(Event::ContentDiscarded),
        }
    }
}

/// Calling again puts a failed clean-up back in the queue, and otherwise changes nothing.
pub fn discard_content(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let owner = tx.viewer().actor_holding(Capability::ReciterDiscardContent)?.subject.clone();
    let context = load_context(tx, &id.key()?)?;
    context.may_discard_content(tx)?;
    let reason = text::required_reason(reason)?;
    match context.cleanup {
        Some(CleanupStatus::Pending | CleanupStatus::Completed) => {}
        Some(CleanupStatus::Failed) => set_status_unchecked(tx, context.slug(), CleanupStatus::Pending, None)?,
        Some(CleanupStatus::Restored) | None => {
            reset(tx, &context, &reason)?;
            let row = (
                cleanups::slug.eq(context.slug()),
                cleanups::status.eq(CleanupStatus::Pending),
                cleanups::requested_at.eq(tx.now()),
                cleanups::requested_by.eq(owner),
                cleanups::reason.eq(reason),
            );
            diesel::replace_into(cleanups::table).values(row).execute(tx.conn())?;
        }
    }
    context.reload_delivery(tx)
}

/// Clears all that refers to the files: jobs, rating, claim, pending request and ledger rows.
fn reset(tx: &mut Tx, context: &ReviewContext, reason: &str) -> Result<()> {
    let slug = context.slug();
    let log_row_id = context.record_event(tx, Event::ContentDiscarded, Some(reason.to_owned()), no_payload())?;
    set_discarded_unchecked(tx, slug, Some(reason))?;
    jobs::outdate_all_unchecked(tx, slug)?;
    let cleared = (
        delivery_states::last_save_at.eq(None::<Timestamp>),
        delivery_states::timestamps_job_ids.eq("[]"),
        delivery_states::revision_in_progress.eq(None::<String>),
    );
    diesel::update(delivery_states::table.find(slug)).set(cleared).execute(tx.conn())?;
    quality::store_unchecked(tx, slug, None)?;
    claims::close_unchecked(tx, slug, CloseReason::ContentDiscarded, &log_row_id)?;
    context.tell_holder(
        tx,
        Event::ContentDiscarded,
        &log_row_id,
        "what you were reviewing was discarded",
        Some(reason.to_owned()),
    )?;
    if let Some(mut request) = StoredRequest::pending_for_unchecked(tx, slug)? {
        request.resolve_unchecked(tx, RequestStatus::Discarded, Some(reason.to_owned()))?;
        notices::request_refused(
            tx,
            &request,
            context.notification(Event::ContentDiscarded, &log_row_id, "your request was discarded"),
        )?;
    }
    for track in [Track::Timestamps, Track::Dataset] {
        releases::supersede_unchecked(tx, track, slug)?;
    }
    Ok(())
}
