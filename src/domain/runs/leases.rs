//! Lending ready runs to workers, one holder at a time.

use std::time::Duration;

use async_graphql::{ID, SimpleObject};
use diesel::prelude::*;
use serde_json::Value;

use super::{ArtifactKind, Failure, Run, RunStatus, get_or_fail_run, get_run_unchecked, run::of_items_unchecked};
use crate::{
    base::{Code, Entity, Error, Id, Json, Result, Timestamp, sha256_hex, text},
    domain::{
        access::Caller,
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
            sql::among,
        },
        library::{self, Config, Library, MediaItemFilter, PacksSeen, disk::is_absent, tidy},
        viewer::{Role, Scope},
    },
};

const MOST_ATTEMPTS: i32 = 5;
/// How many runs are lined up for one request, so that workers who ask at the same moment each get one.
const CANDIDATES: usize = 64;
const LONGEST_MESSAGE: usize = 2000;

/// A run that a worker holds, and all that the worker needs for it.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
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
    /// Which verse of that chapter it holds. Null for a whole chapter, or if unknown.
    verse: Option<i32>,
    /// The name of the recording's file, without its directory.
    file_name: String,
}

impl Lease {
    /// Puts a proxy's path before its addresses.
    pub fn served_under(mut self, path_prefix: &str) -> Self {
        self.audio_url.insert_str(0, path_prefix);
        self.peaks_url.insert_str(0, path_prefix);
        self
    }
}

/// What a worker is told of the run that it holds or held.
#[derive(SimpleObject)]
#[graphql(name = "RunLeaseStatePayload", crate = "crate::base::engine")]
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

/// The oldest runs that could be leased, sorted by whether their audio can be served.
pub struct Leasable {
    present: Vec<String>,
    gone: Vec<String>,
    /// A queued run to prepare next, if no other can be leased.
    wanted: Option<String>,
    pub more_coming: bool,
    packs: PacksSeen,
    lease_time: Duration,
}

pub async fn find_leasable(library: &Library, caller: &Caller, filter: Option<MediaItemFilter>) -> Result<Leasable> {
    let matching = || of_items_unchecked(filter.as_ref());
    let line_up = library.read_as(caller, |read| {
        may_work(read)?;
        let columns = (media_runs::seq, media_runs::id, media_runs::domain_pack.is_null());
        let ready = matching()?.filter(media_runs::status.eq(RunStatus::Ready)).order(media_runs::seq);
        let mut runs: Vec<(i64, String, bool)> = read.first(CANDIDATES, ready.select(columns))?;
        let lapsed = Vec::from_iter(expired(read)?.into_iter().map(|run| run.key));
        if !lapsed.is_empty() {
            runs.extend(
                read.all::<(i64, String, bool)>(matching()?.filter(among(media_runs::id, &lapsed)).select(columns))?,
            );
        }
        runs.sort();
        let coming = matching()?.filter(among(media_runs::status, &[RunStatus::Queued, RunStatus::Preparing]));
        let next: Option<String> =
            if runs.is_empty() { read.one(coming.order(media_runs::seq).select(media_runs::id))? } else { None };
        Ok((runs, next))
    });
    let (runs, next) = line_up.await?;
    let is_next_coming = next.is_some();
    // Left to itself, preparation might never come to what this worker asks for.
    let wanted = next.filter(|_| filter.is_some() || library.flags.prepare_ahead.is_some());
    let needs_packs = runs.iter().any(|(_, _, lacks_snapshot)| *lacks_snapshot);
    let packs = if needs_packs { library.see_packs().await } else { PacksSeen::unread() };
    let keys = Vec::from_iter(runs.into_iter().map(|(_, run, _)| run));
    let remakeable = library.read(|read| remakeable_among(read, library, &keys)).await?;
    let sort = move |library: &Library, disk: &library::disk::Disk| {
        let is_gone = |run: &String| {
            let audio = ArtifactKind::PreprocessedAudio.path_for(run);
            !remakeable.contains(run) && disk.stat(&audio).is_err_and(|cause| is_absent(&cause))
        };
        let (gone, present): (Vec<_>, _) = keys.into_iter().partition(is_gone);
        let more_coming = is_next_coming || !gone.is_empty();
        Ok(Leasable { present, gone, wanted, more_coming, packs, lease_time: library.flags.lease_time })
    };
    library.on_disk(sort).await
}

/// Those of these runs whose audio is made again from the bucket when it is asked for.
fn remakeable_among(read: &mut Read, library: &Library, runs: &[String]) -> Result<Vec<String>> {
    if !library.flags.media_in_bucket {
        return Ok(Vec::new());
    }
    let theirs = media_runs::table.inner_join(media_items::table).filter(among(media_runs::id, runs));
    let stored = theirs.filter(media_items::in_bucket).filter(media_items::sha256.eq(media_runs::input_sha256));
    read.all(stored.select(media_runs::id))
}

fn expired(read: &mut Read) -> Result<Vec<Run>> {
    let leased = media_runs::table.filter(media_runs::status.eq(RunStatus::Leased));
    let runs: Vec<Run> = read.all(leased.select(Run::as_select()))?;
    let now = read.now();
    Ok(runs.into_iter().filter(|run| !is_live(run, now)).collect())
}

fn is_live(run: &Run, now: Timestamp) -> bool {
    run.status == RunStatus::Leased && run.lease_expires_at.is_some_and(|expiry| now < expiry)
}

pub(in crate::domain) fn expire_leases(tx: &mut Tx) -> Result<()> {
    // A run that cannot be read stays as it is, and must not keep workers from the others.
    for mut run in tx.leniently(expired)? {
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

pub fn take_lease(tx: &mut Tx, leasable: &Leasable) -> Result<Option<Lease>> {
    may_work(tx)?;
    expire_leases(tx)?;
    for key in &leasable.gone {
        let Some(mut run) = get_or_fail_run(tx, key)? else { continue };
        if run.status == RunStatus::Ready {
            run.enter(tx, RunStatus::Queued)?;
        }
    }
    for key in &leasable.present {
        let Some(mut run) = get_or_fail_run(tx, key)? else { continue };
        if run.status != RunStatus::Ready {
            continue;
        }
        match worker_config(tx, &leasable.packs, &run)? {
            Ok(config) => return lend(tx, run, config, leasable.lease_time).map(Some),
            Err(failure) => run.fail(tx, failure)?,
        }
    }
    if let Some(key) = &leasable.wanted {
        let queued = media_runs::table.filter(media_runs::id.eq(key)).filter(media_runs::status.eq(RunStatus::Queued));
        let unmarked = queued.filter(media_runs::is_wanted.eq(false));
        diesel::update(unmarked).set(media_runs::is_wanted.eq(true)).execute(tx.conn())?;
    }
    Ok(None)
}

/// A snapshot without a version dates from when the global vocabulary was added as each run started.
pub(super) fn worker_config(read: &mut Read, packs: &PacksSeen, run: &Run) -> Result<Result<Config, Failure>> {
    let frozen = match run.snapshot {
        Some(_) => run.snapshot_config().ok_or_else(|| {
            Failure::new(
                "snapshot_unreadable",
                "The run's snapshot cannot be read, or has an unknown version. Rerun its item.",
            )
        }),
        None => match packs.clone().get() {
            Ok(packs) => Ok(packs.default_pack().into()),
            // A mount that does not answer is no fault of the run's.
            Err(cause) if cause.code == Code::Unavailable => return Err(cause),
            Err(cause) => Err(Failure::new("pack_unreadable", cause.message)),
        },
    };
    match frozen {
        Ok(config) if config.config_resolution_version.is_none() => {
            let global = library::global_settings_unchecked(read)?.vocabulary.0;
            Ok(Ok(Config { vocabulary: tidy(config.vocabulary.iter().chain(&global)), ..config }))
        }
        frozen => Ok(frozen),
    }
}

fn lend(tx: &mut Tx, mut run: Run, config: Config, lease_time: Duration) -> Result<Lease> {
    let token = tx.random().secret("lease_");
    let expires_at = tx.now().plus(lease_time);
    run.lease_hash = Some(sha256_hex(&token));
    run.lease_expires_at = Some(expires_at);
    run.attempts += 1;
    run.enter(tx, RunStatus::Leased)?;
    let item = library::get_item_unchecked(tx, &run.media_item_id)?;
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
        file_name: item.file_name(),
        delivery_slug: item.delivery_slug,
        chapter: item.chapter,
        verse: item.verse,
    })
}

/// The run, if `token` is that of its live lease or of the lease that completed it.
pub(super) fn held_run(read: &mut Read, id: &Id<Run>, token: &str) -> Result<Run> {
    may_work(read)?;
    let run = get_run_unchecked(read, &id.key()?)?;
    if run.lease_hash == Some(sha256_hex(token)) && (run.status == RunStatus::Completed || is_live(&run, read.now())) {
        return Ok(run);
    }
    Err(Error::conflict(
        "LEASE_LOST",
        "This token holds no lease on that run: it has expired or ended. Lease another run.",
    ))
}

pub(super) fn unanswered(tx: &mut Tx, id: &Id<Run>, token: &str) -> Result<Run> {
    let run = held_run(tx, id, token)?;
    if run.status == RunStatus::Completed {
        return Err(Error::conflict("RUN_FINISHED", "This run has its result already. Lease another."));
    }
    Ok(run)
}

pub fn renew_lease(tx: &mut Tx, library: &Library, id: &Id<Run>, token: &str) -> Result<LeaseState> {
    let mut run = unanswered(tx, id, token)?;
    run.lease_expires_at = Some(tx.now().plus(library.flags.lease_time));
    run.enter(tx, RunStatus::Leased)?;
    Ok((&run).into())
}

pub fn fail_lease(tx: &mut Tx, id: &Id<Run>, token: &str, message: &str) -> Result<LeaseState> {
    let mut run = unanswered(tx, id, token)?;
    run.fail(tx, Failure::new("worker_failed", text::required("message", message, LONGEST_MESSAGE)?))?;
    Ok((&run).into())
}
