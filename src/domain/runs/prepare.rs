//! Turns queued runs into ready ones. Short recordings go in batches, so that each does not cost a push.

use std::io;

use diesel::{dsl::sum, prelude::*};
use serde_json::json;

use super::{
    ArtifactKind, Failure, Run, RunStatus,
    artifacts::put_artifact,
    decode::{Decoded, hash_and_rewind, write_artifacts},
    get_or_fail_run, get_run_unchecked,
};
use crate::{
    base::{Code, Digest, Result, SafeInt},
    domain::{
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
            sql::among,
        },
        library::{
            self, Integrity, Library, MediaItem, PrepareAhead,
            bucket::fetch_if_absent,
            disk::{Disk, is_absent},
            journal::items_in_operation,
            owners::owner,
            paths::CurrentPath,
        },
    },
    media::audio::SAMPLE_RATE,
};

const BATCH_RUNS: usize = 100;
const BATCH_BYTES: i64 = 16 << 20;
/// Of speech at 32 kbit/s. Lengths are not known before decoding, and this keeps a batch from overshooting a limit.
const FEWEST_BYTES_A_SECOND: f64 = 4000.0;
pub(super) const SOURCE_MISSING: &str = "source_missing";

/// A run that is to be prepared, and where its recording is.
#[derive(Clone, Queryable)]
pub struct Job {
    run: String,
    item: String,
    at: CurrentPath,
    size: Option<SafeInt>,
}

#[derive(Clone)]
enum Outcome {
    Prepared(Decoded),
    Failed(Failure),
    /// Through no fault of the recording's.
    Postponed,
}

#[derive(Clone)]
struct Done {
    job: Job,
    digest: Option<Digest>,
    outcome: Outcome,
}

/// The next batch: the runs that workers have asked for, or else the oldest, as far as `ahead` leaves room.
pub fn next_batch(read: &mut Read, ahead: Option<PrepareAhead>) -> Result<Vec<Job>> {
    let wanted = queued(read, true, 1)?;
    if !wanted.is_empty() {
        return Ok(wanted);
    }
    let (most_runs, most_bytes) = room(read, ahead)?;
    let mut jobs = Vec::new();
    let mut bytes = 0_i64;
    for job in queued(read, false, most_runs)? {
        bytes = bytes.saturating_add(job.size.map_or(BATCH_BYTES, |size| size.0));
        if bytes > most_bytes && !jobs.is_empty() {
            break;
        }
        jobs.push(job);
    }
    Ok(jobs)
}

/// How many runs and bytes the next batch may have.
fn room(read: &mut Read, ahead: Option<PrepareAhead>) -> Result<(usize, i64)> {
    let waiting = media_runs::table.filter(among(media_runs::status, &[RunStatus::Preparing, RunStatus::Ready]));
    Ok(match ahead {
        None => (BATCH_RUNS, BATCH_BYTES),
        Some(PrepareAhead::Runs(most)) => {
            let count: i64 = read.value(waiting.count())?;
            (most.saturating_sub(count as usize).min(BATCH_RUNS), BATCH_BYTES)
        }
        Some(PrepareAhead::Audio(most)) => {
            let seconds: Option<f64> = read.value(waiting.select(sum(media_runs::duration_seconds)))?;
            let left = most.as_secs_f64() - seconds.unwrap_or_default();
            (if left > 0.0 { BATCH_RUNS } else { 0 }, BATCH_BYTES.min((left * FEWEST_BYTES_A_SECOND) as i64))
        }
    })
}

/// The oldest queued runs whose files are at rest, and need no download first.
fn queued(read: &mut Read, is_wanted: bool, most: usize) -> Result<Vec<Job>> {
    if most == 0 {
        return Ok(Vec::new());
    }
    let runs = media_runs::table
        .inner_join(media_items::table)
        .filter(media_runs::status.eq(RunStatus::Queued))
        .filter(media_runs::is_wanted.eq(is_wanted))
        .filter(media_items::current_path.is_not_null())
        .filter(
            media_items::integrity
                .ne(Integrity::Missing)
                .or(media_items::submission_id.is_null())
                .or(media_items::source_url.is_null()),
        )
        .filter(media_items::id.ne_all(items_in_operation()));
    let columns =
        (media_runs::id, media_items::id, media_items::current_path.assume_not_null(), media_items::size_bytes);
    read.first(most, runs.order(media_runs::seq).select(columns))
}

/// Takes a batch of runs to their end, or back to the queue.
pub async fn prepare_next(library: &Library) -> Result<()> {
    let ahead = library.flags.prepare_ahead;
    let claimed = library.record(move |tx| claim(tx, ahead)).await?;
    let postponed = |job: &Job| Done { job: job.clone(), digest: None, outcome: Outcome::Postponed };
    let mut jobs = Vec::new();
    let mut done = Vec::new();
    let mut outage = Ok(());
    for job in claimed {
        let fetched = if outage.is_ok() { fetch_if_absent(library, &job.item).await.map(drop) } else { outage.clone() };
        match fetched {
            Ok(()) => jobs.push(job),
            Err(lost) if lost.code == Code::Conflict => {
                done.push(Done {
                    job,
                    digest: None,
                    outcome: Outcome::Failed(Failure::new(SOURCE_MISSING, lost.message)),
                });
            }
            Err(cause) => {
                done.push(postponed(&job));
                outage = Err(cause);
            }
        }
    }
    let undecoded = Vec::from_iter(jobs.iter().map(postponed));
    let decoded = library.on_disk(|library, disk| Ok(jobs.into_iter().map(|job| decode(library, disk, job)).collect()));
    done.extend(decoded.await.unwrap_or(undecoded));

    let record_all = move |tx: &mut Tx| done.into_iter().filter_map(|done| record(tx, done).transpose()).collect();
    let unwanted: Vec<String> = library.record(record_all).await?;
    if !unwanted.is_empty() {
        let remove = move |_: &Library, disk: &Disk| {
            for path in unwanted.iter().flat_map(|run| ArtifactKind::ALL.map(|kind| kind.path_for(run))) {
                disk.remove_artifact(&path).ok();
            }
            Ok(())
        };
        library.on_disk(remove).await?;
    }
    outage
}

fn claim(tx: &mut Tx, ahead: Option<PrepareAhead>) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for job in next_batch(tx, ahead)? {
        let Some(mut run) = get_or_fail_run(tx, &job.run)? else { continue };
        if owner(tx, &ArtifactKind::PreprocessedAudio.path_for(&run.key))?.is_some() {
            run.fail(tx, Failure::new("write_failed", "An imported recording lies where this run's audio would go."))?;
        } else {
            run.enter(tx, RunStatus::Preparing)?;
            jobs.push(job);
        }
    }
    Ok(jobs)
}

fn decode(library: &Library, disk: &Disk, job: Job) -> Done {
    let unreadable = |cause: io::Error| {
        let code = if is_absent(&cause) { SOURCE_MISSING } else { "decode_failed" };
        let remedy = "Put it back and requeue the run. If it was renamed, scan.";
        Failure::new(code, format!("The recording cannot be read: {cause}. {remedy}"))
    };
    let mut digest = None;
    let decoded = disk.open_recording(&job.at).map_err(unreadable).and_then(|source| {
        digest = Some(hash_and_rewind(library, &source).map_err(unreadable)?);
        write_artifacts(library, disk, &job.run, source)
    });
    let outcome = match decoded {
        Ok(decoded) => Outcome::Prepared(decoded),
        Err(_) if library.is_stopping() || library.root.mounted().is_err() => Outcome::Postponed,
        Err(failure) => Outcome::Failed(failure),
    };
    Done { job, digest, outcome }
}

/// Returns the run's key if it was cancelled meanwhile, so that its files are unwanted.
fn record(tx: &mut Tx, Done { job, digest, outcome }: Done) -> Result<Option<String>> {
    let mut run = get_run_unchecked(tx, &job.run)?;
    if run.status != RunStatus::Preparing {
        return Ok(Some(run.key));
    }
    let mut item = library::get_item_unchecked(tx, &run.media_item_id)?;
    // What was seen at a path that the item is leaving says nothing about it.
    if item.current_path != Some(job.at) || item.ensure_at_rest(tx).is_err() {
        return run.enter(tx, RunStatus::Queued).map(|()| None);
    }
    if let Some(digest) = digest {
        item.observe(&digest);
        run.input_sha256 = Some(digest.sha256);
    }
    match outcome {
        Outcome::Postponed => run.enter(tx, RunStatus::Queued)?,
        Outcome::Failed(failure) if failure.code == SOURCE_MISSING => {
            item.integrity = Integrity::Missing;
            // The downloader takes up a queued run whose file is missing.
            if item.is_download() { run.enter(tx, RunStatus::Queued)? } else { run.fail(tx, failure)? }
        }
        Outcome::Failed(failure) => run.fail(tx, failure)?,
        Outcome::Prepared(decoded) => make_ready(tx, &mut run, &mut item, decoded)?,
    }
    item.save(tx).map(|()| None)
}

fn make_ready(tx: &mut Tx, run: &mut Run, item: &mut MediaItem, decoded: Decoded) -> Result<()> {
    let Decoded { frames, seconds, warnings } = decoded;
    let meta = json!({ "sample_rate": SAMPLE_RATE, "frames": frames, "duration_seconds": seconds });
    for kind in ArtifactKind::ALL {
        put_artifact(tx, &run.key, kind, meta.clone())?;
    }
    for warning in warnings {
        if !run.warnings.0.contains(&warning) {
            tracing::warn!(recording = ?item.label(), run = run.key, warning, "a run was prepared with a warning");
            run.warnings.0.push(warning);
        }
    }
    run.duration_seconds = Some(seconds);
    item.duration_seconds = Some(seconds);
    run.enter(tx, RunStatus::Ready)
}

/// At a start, nothing is being prepared, whatever the rows say.
pub fn requeue_interrupted(tx: &mut Tx) -> Result<()> {
    let interrupted = media_runs::table.filter(media_runs::status.eq(RunStatus::Preparing));
    let requeued = (media_runs::status.eq(RunStatus::Queued), media_runs::updated_at.eq(tx.now()));
    diesel::update(interrupted).set(requeued).execute(tx.conn())?;
    Ok(())
}
