//! Publishing, the timestamp jobs that lead to it, and reopening what was published.

use diesel::prelude::*;
use serde_json::{Value, json};

use super::{
    Event, Revision, Standing,
    claims::{self, CloseReason},
    lifecycle::{credited, no_payload},
    standing::{permit, standing},
};
use crate::{
    base::{Error, Id, Json, Result, text},
    domain::{
        catalog::{Delivery, DeliveryState},
        db::{
            Read, Tx,
            schema::{delivery_states, transitions},
            sql::among,
        },
    },
};

pub fn publish(tx: &mut Tx, id: &Id<Delivery>, job: Option<&str>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Published)?;
    release(tx, &standing, text::optional("jobId", job, text::NAME)?.as_deref())?;
    standing.afterwards(tx)
}

/// Notes a job that was launched. It logs nothing.
pub fn record_job(tx: &mut Tx, id: &Id<Delivery>, job: &str) -> Result<Delivery> {
    let (standing, job) = job_on(tx, id, job)?;
    if standing.delivery.current_state() == DeliveryState::Catalogued {
        let message = format!("\"{}\" is CATALOGUED, so it has no jobs. Request it first.", standing.slug());
        return Err(Error::conflict("WRONG_STATE", message).with("state", "CATALOGUED"));
    }
    add_job(tx, standing.slug(), &job)?;
    standing.afterwards(tx)
}

/// A job's success publishes a marked delivery and regenerates a published one. Anything else, and a
/// repeat, changes nothing.
pub fn complete_job(tx: &mut Tx, id: &Id<Delivery>, job: &str) -> Result<Delivery> {
    let (standing, job) = job_on(tx, id, job)?;
    if has_completed(tx, standing.slug(), &job)? {
        return Ok(standing.delivery);
    }
    if standing.allows(Event::Published) {
        release(tx, &standing, Some(&job))?;
    } else if standing.allows(Event::Regenerated) {
        credited(tx, |tx| standing.advance(tx, Event::Regenerated, None, json!({ "job_id": job })))?;
        add_job(tx, standing.slug(), &job)?;
    }
    standing.afterwards(tx)
}

pub fn unpublish(tx: &mut Tx, id: &Id<Delivery>, reason: &str) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Unpublished)?;
    standing.advance(tx, Event::Unpublished, Some(text::required_reason(reason)?), no_payload())?;
    set_revision(tx, standing.slug(), None)?;
    standing.afterwards(tx)
}

pub fn unlock(tx: &mut Tx, id: &Id<Delivery>, reason: Option<&str>) -> Result<Delivery> {
    let standing = permit(tx, id, Event::Unlocked)?;
    standing.advance(tx, Event::Unlocked, text::optional_reason(reason)?, no_payload())?;
    let revision = Revision {
        unlocked_from_state: DeliveryState::Released,
        unlocked_at: tx.now(),
        unlocked_by_hf_id: tx.viewer().subject(),
        original_assignee_hf_id: None,
    };
    set_revision(tx, standing.slug(), Some(revision))?;
    standing.afterwards(tx)
}

fn job_on(read: &mut Read, id: &Id<Delivery>, job: &str) -> Result<(Standing, String)> {
    read.viewer().may_run_pipeline()?;
    Ok((standing(read, &id.key()?)?, text::required("jobId", job, text::NAME)?))
}

fn release(tx: &mut Tx, standing: &Standing, job: Option<&str>) -> Result<()> {
    let logged = credited(tx, |tx| standing.advance(tx, Event::Published, None, json!({ "job_id": job })))?;
    claims::close(tx, standing.slug(), CloseReason::Published, &logged)?;
    set_revision(tx, standing.slug(), None)?;
    job.map_or(Ok(()), |job| add_job(tx, standing.slug(), job))
}

fn has_completed(read: &mut Read, slug: &str, job: &str) -> Result<bool> {
    let completions = transitions::table
        .filter(transitions::slug.eq(slug))
        .filter(among(transitions::event, &[Event::Published.name(), Event::Regenerated.name()]));
    Ok(read.all::<Json<Value>>(completions.select(transitions::payload))?.iter().any(|row| row.0["job_id"] == job))
}

fn add_job(tx: &mut Tx, slug: &str, job: &str) -> Result<()> {
    let row = delivery_states::table.find(slug);
    let Json(mut jobs): Json<Vec<String>> = tx.value(row.select(delivery_states::timestamps_job_ids))?;
    if !jobs.iter().any(|known| known == job) {
        jobs.push(job.to_owned());
        diesel::update(row).set(delivery_states::timestamps_job_ids.eq(Json(jobs))).execute(tx.conn())?;
    }
    Ok(())
}

fn set_revision(tx: &mut Tx, slug: &str, revision: Option<Revision>) -> Result<()> {
    let note = delivery_states::revision_in_progress.eq(revision.map(Json));
    diesel::update(delivery_states::table.find(slug)).set(note).execute(tx.conn())?;
    Ok(())
}
