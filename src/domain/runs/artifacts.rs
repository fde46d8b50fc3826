//! The files that are made from a recording for one run. They are found by their rows, never by the item's path.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::{dsl::not, prelude::*};
use serde_json::Value;

use super::RunStatus;
use crate::{
    base::{Json, Result, SafeInt, Timestamp, stored_enum},
    domain::{
        db::{
            Read, Tx,
            schema::{media_artifacts, media_runs},
            sql::{among, grouped},
        },
        library::{
            new_id,
            paths::{ARTIFACTS, RootPath},
        },
    },
};

stored_enum! {
    /// What an artifact holds.
    pub enum ArtifactKind {
        /// The recording as a WAV file: 16,000 Hz, one channel, 16 bits.
        PreprocessedAudio,
        /// Up to 2,000 levels to draw a waveform from, as JSON.
        WaveformPeaks,
    }
}

impl ArtifactKind {
    pub const ALL: [Self; 2] = [Self::PreprocessedAudio, Self::WaveformPeaks];

    pub fn path_for(self, run_id: &str) -> RootPath {
        RootPath::root().join(ARTIFACTS).join(run_id).join(match self {
            Self::PreprocessedAudio => "normalized.wav",
            Self::WaveformPeaks => "peaks.json",
        })
    }
}

/// A file that was made for a run.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_artifacts, treat_none_as_default_value = false)]
#[graphql(crate = "crate::base::engine")]
pub struct Artifact {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    #[graphql(skip)]
    pub run_id: String,
    /// What it holds.
    pub kind: ArtifactKind,
    /// Where it is, or was, under the media root.
    pub path: RootPath,
    #[graphql(skip)]
    pub meta: Json<Value>,
    /// When the file was deleted to free space. Null while it is kept.
    pub reclaimed_at: Option<Timestamp>,
    /// How many bytes that freed: 0 if the file had gone already.
    pub reclaimed_bytes: Option<SafeInt>,
}

/// Replaces the run's artifact of this kind, since new bytes get a new id.
pub(in crate::domain) fn put_artifact(tx: &mut Tx, run_id: &str, kind: ArtifactKind, meta: Value) -> Result<()> {
    let artifact = Artifact {
        key: new_id(tx.random()),
        run_id: run_id.into(),
        kind,
        path: kind.path_for(run_id),
        meta: Json(meta),
        reclaimed_at: None,
        reclaimed_bytes: None,
    };
    diesel::replace_into(media_artifacts::table).values(&artifact).execute(tx.conn())?;
    Ok(())
}

pub(in crate::domain) fn artifact(read: &mut Read, run_id: &str, kind: ArtifactKind) -> Result<Option<Artifact>> {
    let theirs = media_artifacts::table.filter(media_artifacts::run_id.eq(run_id));
    read.one(theirs.filter(media_artifacts::kind.eq(kind)).select(Artifact::as_select()))
}

pub(in crate::domain) fn stamp_reclaimed(tx: &mut Tx, key: &str, bytes: u64) -> Result<()> {
    let stamp = (media_artifacts::reclaimed_at.eq(tx.now()), media_artifacts::reclaimed_bytes.eq(SafeInt::from(bytes)));
    diesel::update(media_artifacts::table.find(key)).set(stamp).execute(tx.conn())?;
    Ok(())
}

pub fn artifacts_by_run_unchecked(read: &mut Read, runs: &[String]) -> Result<HashMap<String, Arc<Vec<Artifact>>>> {
    let theirs = media_artifacts::table.filter(among(media_artifacts::run_id, runs));
    let found: Vec<Artifact> = read.all(theirs.order(media_artifacts::kind).select(Artifact::as_select()))?;
    Ok(grouped(found, |artifact| artifact.run_id.clone()))
}

pub(in crate::domain) fn artifact_paths_of_item(read: &mut Read, item: &str) -> Result<Vec<RootPath>> {
    let theirs = media_artifacts::table.inner_join(media_runs::table).filter(media_runs::media_item_id.eq(item));
    read.all(theirs.select(media_artifacts::path))
}

pub(in crate::domain) fn forget_artifacts_of_item(tx: &mut Tx, item: &str) -> Result<()> {
    let runs = media_runs::table.filter(media_runs::media_item_id.eq(item)).select(media_runs::id);
    diesel::delete(media_artifacts::table.filter(media_artifacts::run_id.eq_any(runs))).execute(tx.conn())?;
    Ok(())
}

/// The finished runs that have prepared audio, each with the hash of what it was made from.
pub(in crate::domain) fn remakeable_artifacts(read: &mut Read) -> Result<Vec<(String, String)>> {
    let audio = media_artifacts::table
        .inner_join(media_runs::table)
        .filter(media_artifacts::kind.eq(ArtifactKind::PreprocessedAudio))
        .filter(media_artifacts::reclaimed_at.is_null())
        .filter(media_runs::input_sha256.is_not_null())
        .filter(not(among(media_runs::status, &RunStatus::UNFINISHED)));
    read.all(audio.select((media_runs::id, media_runs::input_sha256.assume_not_null())))
}
