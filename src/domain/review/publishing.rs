//! Publishing, the timestamp jobs that lead to it, and reopening what was published.

use diesel::prelude::*;
use serde_json::json;

use super::{
    Event, ReviewContext, Revision,
    claims::{self, CloseReason},
    context::{authorize, load_context},
    jobs::{self, JobOutcome},
    lifecycle::{as_system_if_pipeline, no_payload},
};
use crate::{
    base::{Error, Id, Json, Result, text},
    domain::{
        catalog::{Delivery, DeliveryState},
        db::{Read, Tx, schema::delivery_states},
        releases::NewTimestamps,
    },
};

pub fn publish(tx: &mut Tx, id: &Id<Delivery>, job: Option<&str>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Published)?;
    let job = text::optional("jobId", job, text::NAME)?;
    if let Some(job) = &job
        && jobs::is_outdated_unchecked(tx, context.slug(), job)?
    {
        let message = "That job was recorded before this review was marked ready. Launch another.";
        return Err(Error::conflict("OUTDATED_JOB", message));
    }
    publish_and_close_claim(tx, &context, job.as_deref(), &[])?;
    context.reload_delivery(tx)
}

/// Notes a job that was launched. It logs nothing.
pub fn record_job(tx: &mut Tx, id: &Id<Delivery>, job: &str) -> Result<Delivery> {
    let (context, job) = context_for_job(tx, id, job)?;
    if context.delivery.current_state() == DeliveryState::Catalogued {
        let message = format!("\"{}\" is CATALOGUED, so it has no jobs. Request it first.", context.slug());
        return Err(Error::conflict("WRONG_STATE", message).with("state", "CATALOGUED"));
    }
    jobs::add_unchecked(tx, context.slug(), &job)?;
    context.reload_delivery(tx)
}

/// A job's success publishes a marked delivery and regenerates a published one. Anything else changes nothing.
pub fn complete_job(
    tx: &mut Tx,
    id: &Id<Delivery>,
    job: &str,
    chapters: Option<Vec<i32>>,
) -> Result<(Delivery, JobOutcome)> {
    let (context, job) = context_for_job(tx, id, job)?;
    let chapters = NewTimestamps::checked_chapters("affectedChapters", chapters)?;
    let outcome = if jobs::has_succeeded_unchecked(tx, context.slug(), &job)? {
        JobOutcome::Repeat
    } else if jobs::is_outdated_unchecked(tx, context.slug(), &job)? {
        JobOutcome::Outdated
    } else if context.allows(Event::Published) {
        publish_and_close_claim(tx, &context, Some(&job), &chapters)?;
        JobOutcome::Published
    } else if context.allows(Event::Regenerated) {
        record_timestamps(tx, &context, Event::Regenerated, Some(&job), &chapters)?;
        JobOutcome::Regenerated
    } else {
        JobOutcome::NotReady
    };
    Ok((context.reload_delivery(tx)?, outcome))
}

pub fn unpublish(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Unpublished)?;
    context.record_event(tx, Event::Unpublished, Some(text::required_reason(reason)?), no_payload())?;
    set_revision(tx, context.slug(), None)?;
    context.reload_delivery(tx)
}

pub fn unlock(tx: &mut Tx, id: &Id<Delivery>, reason: Option<&str>) -> Result<Delivery> {
    let context = authorize(tx, id, Event::Unlocked)?;
    context.record_event(tx, Event::Unlocked, text::optional_reason(reason)?, no_payload())?;
    let revision = Revision {
        unlocked_from_state: DeliveryState::Released,
        unlocked_at: tx.now(),
        unlocked_by_hf_id: tx.viewer().subject(),
        original_assignee_hf_id: None,
    };
    set_revision(tx, context.slug(), Some(revision))?;
    context.reload_delivery(tx)
}

fn context_for_job(read: &mut Read, id: &Id<Delivery>, job: &str) -> Result<(ReviewContext, String)> {
    read.viewer().may_run_pipeline()?;
    Ok((load_context(read, &id.key()?)?, text::required("jobId", job, text::NAME)?))
}

fn publish_and_close_claim(tx: &mut Tx, context: &ReviewContext, job: Option<&str>, chapters: &[i32]) -> Result<()> {
    let log_row_id = record_timestamps(tx, context, Event::Published, job, chapters)?;
    claims::close_unchecked(tx, context.slug(), CloseReason::Published, &log_row_id)?;
    set_revision(tx, context.slug(), None)
}

/// Logs the event and gives the ledger its row. Returns the log row's id, which is the version where no job is named.
fn record_timestamps(
    tx: &mut Tx,
    context: &ReviewContext,
    event: Event,
    job: Option<&str>,
    chapters: &[i32],
) -> Result<String> {
    let log_row_id = as_system_if_pipeline(tx, |tx| context.record_event(tx, event, None, json!({ "job_id": job })))?;
    let timestamps =
        NewTimestamps { version: job.unwrap_or(&log_row_id), job_id: job, produced_at: tx.now(), chapters };
    timestamps.record_unchecked(tx, context.slug())?;
    if let Some(job) = job {
        jobs::note_success_unchecked(tx, context.slug(), job)?;
    }
    Ok(log_row_id)
}

fn set_revision(tx: &mut Tx, slug: &str, revision: Option<Revision>) -> Result<()> {
    let note = delivery_states::revision_in_progress.eq(revision.map(Json));
    diesel::update(delivery_states::table.find(slug)).set(note).execute(tx.conn())?;
    Ok(())
}
