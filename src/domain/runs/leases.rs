//! Lending ready runs to workers, one holder at a time.

use std::time::Duration;

use async_graphql::{ID, SimpleObject};
use diesel::prelude::*;
use serde_json::Value;

use super::run::{Failure, Run, get_run};
use crate::{
    base::{Entity, Error, Id, Json, Result, Timestamp, sha256_hex, text},
    domain::{
        access::Caller,
        db::{Read, Tx, schema::media_runs},
        library::{self, ArtifactKind, Config, Library, RunStatus, disk::is_absent, tidy},
        viewer::{Role, Scope},
    },
};

const LEASE: Duration = Duration::from_secs(6 * 60 * 60);
const MOST_ATTEMPTS: i32 = 5;
/// How many runs are lined up for one request, so that workers who ask at the same moment each get one.
const CANDIDATES: usize = 64;
const LONGEST_MESSAGE: usize = 2000;

/// A run that a worker holds, and all that the worker needs for it.
#[derive(SimpleObject)]
pub struct Lease {
    /// Pass it, with the token, to renew the lease or to answer.
    run_id: ID,
    /// Proves who holds the run. It is shown once.
    token: String,
    /// When the run goes back to other workers, unless the lease is renewed.
    expires_at: Timestamp,
    /// 1 for the run's first lease, and 5 at most.
    attempt: i32,
    /// A path on this server that gives the WAV file. Send the same `Authorization` header.
    audio_url: String,
    /// A path on this server that gives the waveform's peaks.
    peaks_url: String,
    /// The length of the audio. Segments must lie within it.
    duration_seconds: f64,
    /// The settings to work with.
    config: Config,
    /// The recording's sidecar as it was when the run was submitted. Null if there was none.
    sidecar: Option<Json<Value>>,
    /// Notes from the request, or else from the sidecar.
    operator_notes: Option<String>,
    /// The most people who speak in it. Null if unknown, or if `numSpeakers` is known.
    max_speakers: Option<i32>,
    /// How many people speak in it. Null if unknown.
    num_speakers: Option<i32>,
    /// The slug of the delivery that the recording is linked to, if any.
    delivery_slug: Option<String>,
    /// Which chapter of that delivery it holds, if known.
    chapter: Option<i32>,
}

/// What a worker is told of the run that it holds or held.
#[derive(SimpleObject)]
#[graphql(name = "RunLeaseStatePayload")]
pub struct LeaseState {
    /// The run.
    run_id: ID,
    /// Its status afterwards.
    status: RunStatus,
    /// When the lease runs out. Null once it has ended.
    expires_at: Option<Timestamp>,
}

impl From<&Run> for LeaseState {
    fn from(run: &Run) -> Self {
        Self { run_id: Run::id_of(&run.key), status: run.status, expires_at: run.lease_expires_at }
    }
}

/// A token of the scope WORKER, or a maintainer's full one.
pub(super) fn may_work(read: &Read) -> Result<()> {
    read.viewer().holding(Role::Maintainer, read.viewer().scope() == Scope::Worker).map(drop)
}

/// The oldest runs that could be leased, sorted by whether their audio is still on the disk.
pub struct Leasable {
    present: Vec<String>,
    gone: Vec<String>,
}

pub async fn find_leasable(library: &Library, caller: &Caller) -> Result<Leasable> {
    let line_up = library.read_as(caller, |read| {
        may_work(read)?;
        let ready = media_runs::table.filter(media_runs::status.eq(RunStatus::Ready)).order(media_runs::seq);
        let mut runs: Vec<(i64, String)> = read.first(CANDIDATES, ready.select((media_runs::seq, media_runs::id)))?;
        runs.extend(expired(read)?.into_iter().map(|run| (run.seq, run.key)));
        runs.sort();
        Ok(runs)
    });
    let runs = line_up.await?;
    let sort = move |_: &Library, disk: &library::disk::Disk| {
        let is_gone = |run: &String| {
            disk.stat(&ArtifactKind::PreprocessedAudio.path_for(run)).is_err_and(|cause| is_absent(&cause))
        };
        let (gone, present) = runs.into_iter().map(|(_, run)| run).partition(is_gone);
        Ok(Leasable { present, gone })
    };
    library.on_disk(sort).await
}

fn expired(read: &mut Read) -> Result<Vec<Run>> {
    let leased = media_runs::table.filter(media_runs::status.eq(RunStatus::Leased));
    let (runs, now): (Vec<Run>, _) = (read.all(leased.select(Run::as_select()))?, read.now());
    Ok(runs.into_iter().filter(|run| !is_live(run, now)).collect())
}

fn is_live(run: &Run, now: Timestamp) -> bool {
    run.status == RunStatus::Leased && run.lease_expires_at.is_some_and(|expiry| now < expiry)
}

pub(super) fn expire_leases(tx: &mut Tx) -> Result<()> {
    for mut run in expired(tx)? {
        if run.attempts < MOST_ATTEMPTS {
            run.enter(tx, RunStatus::Ready)?;
        } else {
            let message =
                format!("{MOST_ATTEMPTS} leases ran out without an answer. Check the workers, then requeue it.");
            run.fail(tx, Failure::new("attempts_exhausted", message))?;
        }
    }
    Ok(())
}

pub fn take_lease(tx: &mut Tx, library: &Library, leasable: &Leasable) -> Result<Option<Lease>> {
    may_work(tx)?;
    expire_leases(tx)?;
    for key in &leasable.gone {
        let mut run = get_run(tx, key)?;
        if run.status == RunStatus::Ready {
            run.enter(tx, RunStatus::Queued)?;
        }
    }
    for key in &leasable.present {
        let mut run = get_run(tx, key)?;
        if run.status != RunStatus::Ready {
            continue;
        }
        match worker_config(tx, library, &run)? {
            Ok(config) => return lend(tx, run, config).map(Some),
            Err(failure) => run.fail(tx, failure)?,
        }
    }
    Ok(None)
}

/// A snapshot without a version dates from when the global vocabulary was added as each run started.
pub(super) fn worker_config(read: &mut Read, library: &Library, run: &Run) -> Result<Result<Config, Failure>> {
    let frozen = match run.snapshot {
        Some(_) => run.snapshot_config().ok_or_else(|| {
            Failure::new(
                "snapshot_unreadable",
                "The run's snapshot cannot be read, or has an unknown version. Rerun its item.",
            )
        }),
        None => library
            .packs()
            .map(|packs| packs.default_pack().into())
            .map_err(|cause| Failure::new("pack_unreadable", cause.message)),
    };
    let global = library::global_settings(read)?.vocabulary.0;
    Ok(frozen.map(|config| match config.config_resolution_version {
        Some(_) => config,
        None => Config { vocabulary: tidy(config.vocabulary.iter().chain(&global)), ..config },
    }))
}

fn lend(tx: &mut Tx, mut run: Run, config: Config) -> Result<Lease> {
    let (token, expires_at) = (tx.random().secret("lease_"), tx.now().plus(LEASE));
    (run.lease_hash, run.lease_expires_at, run.attempts) =
        (Some(sha256_hex(&token)), Some(expires_at), run.attempts + 1);
    run.enter(tx, RunStatus::Leased)?;
    let item = library::get_item(tx, &run.media_item_id)?;
    Ok(Lease {
        run_id: Run::id_of(&run.key),
        token,
        expires_at,
        attempt: run.attempts,
        audio_url: run.audio_route(),
        peaks_url: run.peaks_route(),
        duration_seconds: run.duration_seconds.unwrap_or_default(),
        config,
        sidecar: run.sidecar,
        operator_notes: run.operator_notes,
        max_speakers: run.max_speakers,
        num_speakers: run.num_speakers,
        delivery_slug: item.delivery_slug,
        chapter: item.chapter,
    })
}

/// The run, if `token` is that of its live lease or of the lease that completed it.
pub(super) fn held_run(read: &mut Read, id: &Id<Run>, token: &str) -> Result<Run> {
    may_work(read)?;
    let run = get_run(read, &id.key()?)?;
    if run.lease_hash == Some(sha256_hex(token)) && (run.status == RunStatus::Completed || is_live(&run, read.now())) {
        return Ok(run);
    }
    Err(Error::conflict(
        "LEASE_LOST",
        "This token holds no lease on that run: it has expired or ended. Lease another run.",
    ))
}

fn unanswered(tx: &mut Tx, id: &Id<Run>, token: &str) -> Result<Run> {
    let run = held_run(tx, id, token)?;
    if run.status == RunStatus::Completed {
        return Err(Error::conflict("RUN_FINISHED", "This run has its result already. Lease another."));
    }
    Ok(run)
}

pub fn renew_lease(tx: &mut Tx, id: &Id<Run>, token: &str) -> Result<LeaseState> {
    let mut run = unanswered(tx, id, token)?;
    run.lease_expires_at = Some(tx.now().plus(LEASE));
    run.enter(tx, RunStatus::Leased)?;
    Ok((&run).into())
}

pub fn fail_lease(tx: &mut Tx, id: &Id<Run>, token: &str, message: &str) -> Result<LeaseState> {
    let mut run = unanswered(tx, id, token)?;
    run.fail(tx, Failure::new("worker_failed", text::required("message", message, LONGEST_MESSAGE)?))?;
    Ok((&run).into())
}
