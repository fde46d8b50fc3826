//! A run's row, and the changes that people make to it.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, SimpleObject};
use diesel::{prelude::*, sqlite::Sqlite};
use serde_json::{Value, json};

use crate::{
    base::{Entity, Error, Id, Json, Page, PageRequest, Result, Timestamp},
    domain::{
        audit::Entry,
        db::{
            Read, Tx, keyset,
            schema::media_runs,
            sql::{among, grouped},
        },
        library::{self, CONFIG_VERSION, Config, MediaItem, Provenance, RunStatus},
        viewer::Role,
    },
};

/// One pass of a recording through preparation and a worker. Maintainers and owners.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, AsChangeset, SimpleObject)]
#[diesel(table_name = media_runs, treat_none_as_null = true, treat_none_as_default_value = false)]
#[graphql(complex)]
pub struct Run {
    #[graphql(skip)]
    #[diesel(skip_insertion, skip_update)]
    pub seq: i64,
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    #[graphql(skip)]
    pub media_item_id: String,
    /// How far it has come.
    pub status: RunStatus,
    /// The text as it was stored, since an imported one is kept byte for byte.
    #[graphql(skip)]
    #[diesel(column_name = domain_pack, skip_update)]
    pub(super) snapshot: Option<String>,
    /// Where its settings came from. Null for an imported run.
    pub provenance: Option<Json<Provenance>>,
    /// The recording's sidecar as it was when the run was submitted. Null if there was none.
    pub sidecar: Option<Json<Value>>,
    /// Notes from the request, or else from the sidecar.
    pub operator_notes: Option<String>,
    /// The most people who speak in it. Null if unknown, or if `numSpeakers` is known.
    pub max_speakers: Option<i32>,
    /// How many people speak in it. Null if unknown.
    pub num_speakers: Option<i32>,
    #[graphql(skip)]
    pub(super) rerun_of: Option<String>,
    /// How often it has been leased since it was queued. When the fifth lease expires it fails.
    pub attempts: i32,
    #[graphql(skip)]
    pub(super) lease_hash: Option<String>,
    /// When its lease runs out. Null unless it is LEASED.
    pub lease_expires_at: Option<Timestamp>,
    /// The SHA-256 of the bytes that it was prepared from, in hex.
    pub input_sha256: Option<String>,
    /// The length of its prepared audio.
    pub duration_seconds: Option<f64>,
    /// Why it failed, such as `source_missing` or `unsupported_format`. Null unless it is FAILED.
    pub error_code: Option<String>,
    /// The cause in words. Null unless it is FAILED.
    pub error_message: Option<String>,
    /// When it was submitted.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
}

impl Entity for Run {
    const TYPE: &str = "Run";
    const NOUN: &str = "run";
    type Key = String;
}

/// Why a run stops.
#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub code: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl Run {
    pub(super) fn new(tx: &Tx, item: &MediaItem, snapshot: Option<String>) -> Self {
        Self {
            seq: 0,
            key: library::new_id(tx.random()),
            media_item_id: item.key.clone(),
            status: RunStatus::Queued,
            snapshot,
            provenance: None,
            sidecar: None,
            operator_notes: None,
            max_speakers: None,
            num_speakers: None,
            rerun_of: None,
            attempts: 0,
            lease_hash: None,
            lease_expires_at: None,
            input_sha256: None,
            duration_seconds: None,
            error_code: None,
            error_message: None,
            created_at: tx.now(),
            updated_at: tx.now(),
        }
    }

    pub(super) fn insert(mut self, tx: &mut Tx) -> Result<Self> {
        self.seq =
            diesel::insert_into(media_runs::table).values(&self).returning(media_runs::seq).get_result(tx.conn())?;
        Ok(self)
    }

    /// Saves the run with this status. A lease's token outlives it only as the proof of who completed the run.
    pub(super) fn enter(&mut self, tx: &mut Tx, status: RunStatus) -> Result<()> {
        (self.status, self.updated_at) = (status, tx.now());
        self.lease_expires_at = self.lease_expires_at.filter(|_| status == RunStatus::Leased);
        self.lease_hash = self.lease_hash.take().filter(|_| matches!(status, RunStatus::Leased | RunStatus::Completed));
        diesel::update(media_runs::table.find(&self.key)).set(&*self).execute(tx.conn())?;
        Ok(())
    }

    pub(super) fn fail(&mut self, tx: &mut Tx, Failure { code, message }: Failure) -> Result<()> {
        (self.error_code, self.error_message) = (Some(code.into()), Some(message));
        self.enter(tx, RunStatus::Failed)
    }

    /// `None` if it has no snapshot, or one that this release cannot read.
    pub fn snapshot_config(&self) -> Option<Config> {
        let text = self.snapshot.as_deref().filter(|text| text.trim_start().starts_with('{'))?;
        let config: Config = serde_json::from_str(text).ok()?;
        config.config_resolution_version.is_none_or(|version| version == CONFIG_VERSION).then_some(config)
    }

    pub fn audio_route(&self) -> String {
        format!("/media/{}", self.key)
    }

    pub fn peaks_route(&self) -> String {
        format!("/media/{}/peaks", self.key)
    }
}

/// Narrows the runs.
#[derive(Debug, Clone, Default, InputObject)]
pub struct RunFilter {
    /// Only runs with this status.
    pub status: Option<RunStatus>,
}

fn matching(read: &Read, filter: &RunFilter) -> Result<media_runs::BoxedQuery<'static, Sqlite>> {
    read.viewer().may_read(Role::Maintainer)?;
    let all = media_runs::table.into_boxed();
    Ok(match filter.status {
        Some(status) => all.filter(media_runs::status.eq(status)),
        None => all,
    })
}

pub fn runs(read: &mut Read, filter: &RunFilter, page: &PageRequest) -> Result<Page<Run>> {
    let query = matching(read, filter)?.select(Run::as_select());
    keyset!(read, page, query, media_runs::seq as i64, false, |run: &Run| run.seq)
}

pub fn count_runs(read: &mut Read, filter: &RunFilter) -> Result<i64> {
    read.value(matching(read, filter)?.count())
}

/// Null below maintainer.
pub fn run(read: &mut Read, key: &str) -> Result<Option<Run>> {
    library::find_if_visible(read, key, get_run)
}

/// Whoever asks.
pub(super) fn get_run(read: &mut Read, key: &str) -> Result<Run> {
    let found = read.one(media_runs::table.find(key).select(Run::as_select()))?;
    found.ok_or_else(|| Error::not_found(Run::NOUN, &*Run::id_of(&key.into())))
}

/// Oldest first, whoever asks.
pub(super) fn runs_of(read: &mut Read, items: &[String]) -> Result<Vec<Run>> {
    let theirs = media_runs::table.filter(among(media_runs::media_item_id, items));
    read.all(theirs.order(media_runs::seq).select(Run::as_select()))
}

pub fn runs_by_item(read: &mut Read, items: &[String]) -> Result<HashMap<String, Arc<Vec<Run>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    Ok(grouped(runs_of(read, items)?, |run| run.media_item_id.clone()))
}

/// Cancelling it again changes nothing.
pub fn cancel_run(tx: &mut Tx, id: &Id<Run>) -> Result<Run> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut run = get_run(tx, &id.key()?)?;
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

/// Gives a failed run another go, with the snapshot that it has.
pub fn requeue_run(tx: &mut Tx, id: &Id<Run>) -> Result<Run> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut run = get_run(tx, &id.key()?)?;
    if run.status != RunStatus::Failed {
        let message =
            format!("This run is {}, and only a failed one can be requeued. Rerun its item instead.", run.status);
        return Err(Error::conflict("RUN_NOT_FAILED", message));
    }
    library::get_item(tx, &run.media_item_id)?.ensure_in_service(tx)?;
    (run.attempts, run.error_code, run.error_message) = (0, None, None);
    run.enter(tx, RunStatus::Queued)?;
    Entry::new("media.run_requeued").payload(json!({ "run_id": run.key })).append(tx)?;
    Ok(run)
}
