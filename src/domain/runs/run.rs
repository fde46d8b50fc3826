//! A run's row, and the lists of runs.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, SimpleObject};
use diesel::{
    dsl::{exists, not},
    prelude::*,
    sqlite::Sqlite,
};
use serde_json::Value;

use super::RunStatus;
use crate::{
    base::{Entity, Error, Json, Page, PageRequest, Result, Timestamp},
    domain::{
        db::{
            ROW_UNREADABLE, Read, Tx, keyset,
            schema::{media_items, media_result_parts, media_runs},
            sql::{among, grouped},
            update_changed_columns,
        },
        library::{self, CONFIG_VERSION, Config, MediaItem, MediaItemFilter, Provenance},
        viewer::Role,
    },
};

/// One pass of a recording through preparation and a worker. Maintainers and owners.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_runs, treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Run {
    #[graphql(skip)]
    #[diesel(skip_insertion)]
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
    #[diesel(column_name = domain_pack)]
    pub(in crate::domain) snapshot: Option<String>,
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
    pub(in crate::domain) rerun_of: Option<String>,
    /// How often it has been leased since it was queued. When the fifth lease expires it fails.
    pub attempts: i32,
    #[graphql(skip)]
    pub(in crate::domain) lease_hash: Option<String>,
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
    /// What is odd about its audio or its sidecar, though not enough to stop it.
    pub warnings: Json<Vec<String>>,
    /// A worker has asked for it, so it is prepared before the others.
    #[graphql(skip)]
    pub(in crate::domain) is_wanted: bool,
}

impl Entity for Run {
    const TYPE: &str = "Run";
    const NOUN: &str = "run";
    type Key = String;
}

/// Why a run stops.
#[derive(Debug, Clone)]
pub(in crate::domain) struct Failure {
    pub code: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl Run {
    pub(in crate::domain) fn new(tx: &Tx, item: &MediaItem, snapshot: Option<String>) -> Self {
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
            warnings: Json(Vec::new()),
            is_wanted: false,
        }
    }

    pub(in crate::domain) fn insert(mut self, tx: &mut Tx) -> Result<Self> {
        self.seq =
            diesel::insert_into(media_runs::table).values(&self).returning(media_runs::seq).get_result(tx.conn())?;
        Ok(self)
    }

    /// Saves the run with this status. A lease's token outlives it only as the proof of who completed the run.
    pub(in crate::domain) fn enter(&mut self, tx: &mut Tx, status: RunStatus) -> Result<()> {
        if self.status == RunStatus::Leased && status != RunStatus::Leased {
            let parts = media_result_parts::table.filter(media_result_parts::run_id.eq(&self.key));
            diesel::delete(parts).execute(tx.conn())?;
        }
        self.status = status;
        self.updated_at = tx.now();
        self.is_wanted &= matches!(status, RunStatus::Queued | RunStatus::Preparing);
        self.lease_expires_at = self.lease_expires_at.filter(|_| status == RunStatus::Leased);
        self.lease_hash = self.lease_hash.take().filter(|_| matches!(status, RunStatus::Leased | RunStatus::Completed));
        let stored = tx.leniently(|read| get_run_unchecked(read, &self.key))?;
        update_changed_columns!(
            tx, media_runs.find(&self.key), &stored => &*self,
            Run {
                status, attempts, lease_hash, lease_expires_at, input_sha256, duration_seconds, error_code,
                error_message, updated_at, warnings, is_wanted,
            } never {
                seq, key, media_item_id, snapshot, provenance, sidecar, operator_notes, max_speakers, num_speakers,
                rerun_of, created_at,
            }
        )
    }

    pub(in crate::domain) fn fail(&mut self, tx: &mut Tx, Failure { code, message }: Failure) -> Result<()> {
        let recording = tx.leniently(|read| library::get_item_unchecked(read, &self.media_item_id))?.label();
        tracing::warn!(?recording, run = self.key, code, cause = ?message, "a run failed");
        self.error_code = Some(code.into());
        self.error_message = Some(message);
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

/// Narrows the runs. A run must meet every condition given.
#[derive(Clone, Default, InputObject)]
pub struct RunFilter {
    /// Only runs with this status.
    pub status: Option<RunStatus>,
    /// Only runs that failed with this code.
    pub error_code: Option<String>,
    /// Only runs of the recordings that this lets through.
    pub media_item: Option<MediaItemFilter>,
    /// Only the latest run of each recording.
    #[graphql(default)]
    pub latest_only: bool,
}

pub(super) type RunQuery = media_runs::BoxedQuery<'static, Sqlite>;

pub(super) fn matching(read: &Read, filter: &RunFilter) -> Result<RunQuery> {
    read.viewer().may_read(Role::Maintainer)?;
    let mut query = of_items_unchecked(filter.media_item.as_ref())?;
    if let Some(status) = filter.status {
        query = query.filter(media_runs::status.eq(status));
    }
    if let Some(code) = &filter.error_code {
        query = query.filter(media_runs::error_code.eq(code.clone()));
    }
    if filter.latest_only {
        let later = diesel::alias!(media_runs as later);
        let of_the_same_item = later.filter(later.field(media_runs::media_item_id).eq(media_runs::media_item_id));
        query = query.filter(not(exists(of_the_same_item.filter(later.field(media_runs::seq).gt(media_runs::seq)))));
    }
    Ok(query)
}

pub(super) fn of_items_unchecked(filter: Option<&MediaItemFilter>) -> Result<RunQuery> {
    let all = media_runs::table.into_boxed();
    let Some(filter) = filter else { return Ok(all) };
    Ok(all.filter(media_runs::media_item_id.eq_any(library::matching_items_unchecked(filter)?.select(media_items::id))))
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
    library::find_if_visible(read, key, get_run_unchecked)
}

/// A run that is next in a queue. If it or its item cannot be read it fails, so that it holds up no other.
pub(in crate::domain) fn get_or_fail_run(tx: &mut Tx, key: &str) -> Result<Option<Run>> {
    match get_run_unchecked(tx, key).and_then(|run| library::get_item_unchecked(tx, &run.media_item_id).map(|_| run)) {
        Err(refusal) if refusal.has_reason(ROW_UNREADABLE) => {
            let failed = (
                media_runs::status.eq(RunStatus::Failed),
                media_runs::error_code.eq("row_unreadable"),
                media_runs::error_message.eq(refusal.message),
            );
            diesel::update(media_runs::table.find(key)).set(failed).execute(tx.conn())?;
            Ok(None)
        }
        loaded => loaded.map(Some),
    }
}

pub(in crate::domain) fn get_run_unchecked(read: &mut Read, key: &str) -> Result<Run> {
    let found = read.one(media_runs::table.find(key).select(Run::as_select()))?;
    found.ok_or_else(|| Error::not_found(Run::NOUN, &*Run::id_of(&key.into())))
}

/// Oldest first.
pub(in crate::domain) fn runs_of_unchecked(read: &mut Read, items: &[String]) -> Result<Vec<Run>> {
    let theirs = media_runs::table.filter(among(media_runs::media_item_id, items));
    read.all(theirs.order(media_runs::seq).select(Run::as_select()))
}

pub fn runs_by_item(read: &mut Read, items: &[String]) -> Result<HashMap<String, Arc<Vec<Run>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    Ok(grouped(runs_of_unchecked(read, items)?, |run| run.media_item_id.clone()))
}

/// The status of one of an item's runs that has any of `statuses`.
pub(in crate::domain) fn status_among(
    read: &mut Read,
    item: &str,
    statuses: &[RunStatus],
) -> Result<Option<RunStatus>> {
    let theirs: Vec<RunStatus> =
        read.all(media_runs::table.filter(media_runs::media_item_id.eq(item)).select(media_runs::status))?;
    Ok(theirs.into_iter().find(|status| statuses.contains(status)))
}
