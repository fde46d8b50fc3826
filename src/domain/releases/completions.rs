//! What jobs report when they have finished, apart from a GitHub release.

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde_json::{Map, Value, json};

use super::{
    editions::{self, NewTimestamps},
    preview::releasable,
};
use crate::{
    base::{Error, Id, Json, Result, Timestamp, text},
    domain::{
        access::{Policy, acting_as_unchecked},
        audit::Entry,
        catalog::{Delivery, get_delivery},
        db::{Tx, schema::per_recitation_releases as rows},
        staleness::{StaleReason, Track},
        viewer::{Actor, RELEASE_JOB, SYSTEM},
    },
};

pub(super) const LONGEST_JSON: usize = 100_000;

/// What a job says of itself.
#[derive(InputObject)]
pub struct ReleaseJobInput {
    /// The job's id. Up to 200 characters.
    job_id: String,
    /// The subject of whoever launched it. Up to 200 characters.
    launched_by: Option<String>,
    /// The web address of what it published.
    external_uri: Option<String>,
    /// The revision of the catalogue that it read. Up to 200 characters.
    source_catalog_rev: Option<String>,
    /// What its checks found, as an object of up to 100,000 characters.
    validation_summary: Option<async_graphql::Json<Map<String, Value>>>,
}

/// A [`ReleaseJobInput`] as it is stored.
pub(super) struct ReleaseJob {
    pub id: String,
    pub launched_by: Option<String>,
    pub external_uri: Option<String>,
    pub source_catalog_rev: Option<String>,
    pub validation_summary: Option<Json<Map<String, Value>>>,
}

impl ReleaseJobInput {
    pub(super) fn checked(&self) -> Result<ReleaseJob> {
        text::bounded_json("validationSummary", &self.validation_summary, LONGEST_JSON)?;
        Ok(ReleaseJob {
            id: text::required("jobId", &self.job_id, text::NAME)?,
            launched_by: text::optional("launchedBy", self.launched_by.as_deref(), text::NAME)?,
            external_uri: text::web_address("externalUri", self.external_uri.as_deref())?,
            source_catalog_rev: text::optional("sourceCatalogRev", self.source_catalog_rev.as_deref(), text::NAME)?,
            validation_summary: self.validation_summary.as_ref().map(|summary| Json(summary.0.clone())),
        })
    }
}

impl ReleaseJob {
    /// Appends the row as the Python service does, with the launcher in place of the actor's login.
    pub fn log(&self, tx: &mut Tx, entry: Entry) -> Result<()> {
        let actor = Actor { login: Some(SYSTEM.into()), ..Actor::synthetic(RELEASE_JOB) };
        let launched = Actor { login: self.launched_by.clone().or(actor.login.clone()), ..actor.clone() };
        // The outer actor makes the user row, which must not take a launcher's name for good.
        acting_as_unchecked(tx, actor, |tx| acting_as_unchecked(tx, launched, |tx| entry.append(tx))).map(drop)
    }
}

/// A finished job that put one delivery into the dataset.
#[derive(InputObject)]
pub struct DatasetPublishInput {
    /// The dataset's revision afterwards. Up to 200 characters. The job's id stands in if it is left out.
    revision: Option<String>,
    #[graphql(flatten)]
    job: ReleaseJobInput,
}

/// What a job's report on one delivery returns.
#[derive(SimpleObject)]
#[graphql(name = "LedgerPayload", crate = "crate::base::engine")]
pub struct Recorded {
    /// The delivery.
    delivery: Delivery,
    /// False if the ledger was left as it was.
    recorded: bool,
}

/// A repeat changes nothing.
pub fn record_dataset_publish(tx: &mut Tx, id: &Id<Delivery>, input: &DatasetPublishInput) -> Result<Recorded> {
    tx.viewer().may_run_pipeline()?;
    let delivery = get_delivery(tx, &id.key()?)?;
    let job = input.job.checked()?;
    let version = text::optional("revision", input.revision.as_deref(), text::NAME)?.unwrap_or_else(|| job.id.clone());
    if editions::has_version_unchecked(tx, Track::Dataset, &delivery.slug, &version)? {
        return Ok(Recorded { delivery, recorded: false });
    }
    let timestamps = editions::current_unchecked(tx, Track::Timestamps, std::slice::from_ref(&delivery.slug))?;
    releasable(&delivery, timestamps.get(&delivery.slug), &Policy::current(tx)?.public_audience())?;

    editions::supersede_unchecked(tx, Track::Dataset, &delivery.slug)?;
    let row = (
        rows::track.eq(Track::Dataset),
        rows::slug.eq(&delivery.slug),
        rows::version.eq(&version),
        rows::produced_at.eq(tx.now()),
        rows::produced_by.eq(RELEASE_JOB),
        rows::produced_by_job_id.eq(&job.id),
        rows::launched_by.eq(&job.launched_by),
        rows::external_uri.eq(&job.external_uri),
        rows::source_catalog_rev.eq(&job.source_catalog_rev),
        rows::validation_summary.eq(&job.validation_summary),
    );
    diesel::insert_into(rows::table).values(row).execute(tx.conn())?;
    let entry = Entry::new("released").about(&delivery.slug).reason(Some("hf_publish".into()));
    job.log(tx, entry.payload(json!({ "track": Track::Dataset, "version": version, "job_id": job.id })))?;
    Ok(Recorded { delivery, recorded: true })
}

/// For timestamps that were mended without a job. They are a new version, so that the next release takes them.
pub fn record_timestamps_refresh(
    tx: &mut Tx,
    id: &Id<Delivery>,
    produced_at: Option<Timestamp>,
    chapters: Option<Vec<i32>>,
    reason: Option<&str>,
) -> Result<Recorded> {
    tx.viewer().may_run_pipeline()?;
    let delivery = get_delivery(tx, &id.key()?)?;
    let chapters = NewTimestamps::checked_chapters("chapters", chapters)?;
    let payload = json!({ "chapters": chapters, "reason": text::optional_reason(reason)? });
    let produced_at = produced_at.unwrap_or_else(|| tx.now());
    if produced_at > tx.now() {
        return Err(Error::invalid("producedAt", "is in the future. Leave it out for now."));
    }
    if editions::current_unchecked(tx, Track::Timestamps, std::slice::from_ref(&delivery.slug))?.is_empty() {
        return Ok(Recorded { delivery, recorded: false });
    }
    let state = delivery.current_state();
    let entry = Entry::new("reciter.ts_refreshed").about(&delivery.slug).states(Some(state), state).payload(payload);
    let log_row_id = acting_as_unchecked(tx, Actor::synthetic(SYSTEM), |tx| entry.append(tx))?;
    NewTimestamps { version: &log_row_id, job_id: None, produced_at, chapters: &chapters }
        .record_unchecked(tx, &delivery.slug)?;
    Ok(Recorded { delivery, recorded: true })
}

/// The dataset's catalogue has been written afresh. Returns how many of its rows that brought up to date.
pub fn record_catalog_refresh(tx: &mut Tx) -> Result<usize> {
    tx.viewer().may_run_pipeline()?;
    let mended = editions::on_track(Track::Dataset)
        .filter(rows::superseded_at.is_null())
        .filter(rows::stale_reason.eq(StaleReason::CatalogEdit));
    let cleared = (rows::stale_since.eq(None::<Timestamp>), rows::stale_reason.eq(None::<StaleReason>));
    Ok(diesel::update(mended).set(cleared).execute(tx.conn())?)
}
