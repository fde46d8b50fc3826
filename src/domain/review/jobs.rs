//! The timestamp jobs that a delivery has had.
//!
//! A job works on the segments as they were when it was launched. The list of a delivery's jobs holds no times, so each
//! time that a review is marked ready, the jobs recorded until then are noted as outdated. Their success changes nothing.

use async_graphql::Enum;
use diesel::{dsl::exists, prelude::*};
use serde_json::Value;

use super::Event;
use crate::{
    base::{Json, Result},
    domain::{
        db::{
            Read, Tx,
            schema::{delivery_states, outdated_jobs, transitions},
            sql::among,
        },
        releases,
    },
};

/// What a job's success did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum JobOutcome {
    /// It published the delivery.
    Published,
    /// It replaced the timestamps of a published delivery.
    Regenerated,
    /// Nothing: its success had been recorded already.
    Repeat,
    /// Nothing: it was recorded before the latest mark-ready, so it worked on older segments.
    Outdated,
    /// Nothing: the delivery is neither published, nor public and marked ready.
    NotReady,
}

fn recorded(read: &mut Read, slug: &str) -> Result<Vec<String>> {
    let jobs = delivery_states::table.find(slug).select(delivery_states::timestamps_job_ids);
    Ok(read.one::<Json<Vec<String>>>(jobs)?.unwrap_or_default().0)
}

pub(super) fn add_unchecked(tx: &mut Tx, slug: &str, job: &str) -> Result<()> {
    let mut jobs = recorded(tx, slug)?;
    if !jobs.iter().any(|known| known == job) {
        jobs.push(job.to_owned());
        let list = delivery_states::timestamps_job_ids.eq(Json(jobs));
        diesel::update(delivery_states::table.find(slug)).set(list).execute(tx.conn())?;
    }
    Ok(())
}

pub(super) fn note_success_unchecked(tx: &mut Tx, slug: &str, job: &str) -> Result<()> {
    let stamp = delivery_states::last_job_finished_at.eq(tx.now());
    diesel::update(delivery_states::table.find(slug)).set(stamp).execute(tx.conn())?;
    add_unchecked(tx, slug, job)
}

pub(super) fn outdate_all_unchecked(tx: &mut Tx, slug: &str) -> Result<()> {
    for job in recorded(tx, slug)? {
        let row = (outdated_jobs::slug.eq(slug), outdated_jobs::job_id.eq(job));
        diesel::insert_or_ignore_into(outdated_jobs::table).values(row).execute(tx.conn())?;
    }
    Ok(())
}

pub(super) fn is_outdated_unchecked(read: &mut Read, slug: &str, job: &str) -> Result<bool> {
    read.value(diesel::select(exists(outdated_jobs::table.find((slug, job)))))
}

/// The log knows of the jobs that succeeded before there was a ledger.
pub(super) fn has_succeeded_unchecked(read: &mut Read, slug: &str, job: &str) -> Result<bool> {
    let completions = transitions::table
        .filter(transitions::slug.eq(slug))
        .filter(among(transitions::event, &[Event::Published.name(), Event::Regenerated.name()]));
    let payloads: Vec<Json<Value>> = read.all(completions.select(transitions::payload))?;
    Ok(payloads.iter().any(|payload| payload.0["job_id"] == job)
        || releases::has_timestamps_version_unchecked(read, slug, job)?)
}
