//! Turns queued runs into ready ones. Short recordings go in batches, so that each does not cost a push.

use std::io::{self, Write};

use diesel::prelude::*;
use serde_json::json;

use super::run::{Failure, Run, get_run};
use crate::{
    base::{Digest, Result, SafeInt},
    domain::{
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
        },
        library::{
            self, ArtifactKind, Integrity, Library, RunStatus,
            disk::{Disk, is_absent},
            operations::in_operation,
            owners::owner,
            paths::{ARTIFACTS, CurrentPath},
        },
    },
    media::audio::{self, SAMPLE_RATE},
};

const BATCH_RUNS: usize = 100;
const BATCH_BYTES: i64 = 16 << 20;

/// A run that has been claimed, and where its recording is.
#[derive(Clone)]
pub(super) struct Job {
    pub run: String,
    pub at: CurrentPath,
}

#[derive(Clone)]
enum Outcome {
    Prepared {
        frames: u64,
        seconds: f64,
    },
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

/// The oldest queued runs whose files are there and at rest, as many as make a batch.
pub(super) fn next_batch(read: &mut Read) -> Result<Vec<Job>> {
    let queued = media_runs::table.inner_join(media_items::table).filter(media_runs::status.eq(RunStatus::Queued));
    let columns =
        (media_runs::id, media_items::id, media_items::current_path.assume_not_null(), media_items::size_bytes);
    let placed = queued.filter(media_items::current_path.is_not_null()).order(media_runs::seq).select(columns);
    let rows: Vec<(String, String, CurrentPath, Option<SafeInt>)> = read.first(BATCH_RUNS, placed)?;
    let moving = in_operation(read, &Vec::from_iter(rows.iter().map(|(_, item, ..)| item.clone())))?;
    let (mut jobs, mut bytes) = (Vec::new(), 0_i64);
    for (run, _, at, size) in rows.into_iter().filter(|(_, item, ..)| !moving.contains(item)) {
        bytes = bytes.saturating_add(size.map_or(BATCH_BYTES, |size| size.0));
        if bytes > BATCH_BYTES && !jobs.is_empty() {
            break;
        }
        jobs.push(Job { run, at });
    }
    Ok(jobs)
}

pub(super) async fn prepare_next(library: &Library) -> Result<()> {
    let jobs = library.record(claim).await?;
    prepare(library, jobs).await
}

fn claim(tx: &mut Tx) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for job in next_batch(tx)? {
        let mut run = get_run(tx, &job.run)?;
        if owner(tx, &ArtifactKind::PreprocessedAudio.path_for(&run.key))?.is_some() {
            run.fail(tx, Failure::new("write_failed", "An imported recording lies where this run's audio would go."))?;
        } else {
            run.enter(tx, RunStatus::Preparing)?;
            jobs.push(job);
        }
    }
    Ok(jobs)
}

/// Takes claimed runs to their end, or back to the queue.
pub(super) async fn prepare(library: &Library, jobs: Vec<Job>) -> Result<()> {
    let postponed =
        Vec::from_iter(jobs.iter().map(|job| Done { job: job.clone(), digest: None, outcome: Outcome::Postponed }));
    let decoded = library.on_disk(|library, disk| Ok(jobs.into_iter().map(|job| decode(library, disk, job)).collect()));
    let done: Vec<Done> = decoded.await.unwrap_or(postponed);
    let record_all = move |tx: &mut Tx| done.into_iter().filter_map(|done| record(tx, done).transpose()).collect();
    let unwanted: Vec<String> = library.record(record_all).await?;
    if !unwanted.is_empty() {
        let remove = move |_: &Library, disk: &Disk| {
            for run in unwanted {
                for kind in [ArtifactKind::PreprocessedAudio, ArtifactKind::WaveformPeaks] {
                    disk.remove_artifact(&kind.path_for(&run)).ok();
                }
            }
            Ok(())
        };
        library.on_disk(remove).await?;
    }
    Ok(())
}

fn decode(library: &Library, disk: &Disk, job: Job) -> Done {
    let mut digest = None;
    let outcome = match write_artifacts(library, disk, &job, &mut digest) {
        Ok(outcome) => outcome,
        Err(_) if library.is_stopping() || library.root.mounted().is_err() => Outcome::Postponed,
        Err(failure) => Outcome::Failed(failure),
    };
    Done { job, digest, outcome }
}

fn write_artifacts(library: &Library, disk: &Disk, job: &Job, digest: &mut Option<Digest>) -> Result<Outcome, Failure> {
    let unreadable = |cause: io::Error| {
        let code = if is_absent(&cause) { "source_missing" } else { "decode_failed" };
        Failure::new(
            code,
            format!("The recording cannot be read: {cause}. Put it back or relink it, then requeue the run."),
        )
    };
    let unwritable = |cause| Failure::new("write_failed", format!("The prepared audio could not be written: {cause}."));
    let stopped = || library.stop.is_cancelled();
    // One handle for both readings, so that the hash is of the file that is decoded.
    let mut source = disk.open_recording(&job.at).map_err(unreadable)?;
    *digest = Some(Digest::of(&source, &stopped).map_err(unreadable)?);
    io::Seek::rewind(&mut source).map_err(unreadable)?;

    let (mut wav, mut peaks) = (disk.stage(ARTIFACTS).map_err(unwritable)?, disk.stage(ARTIFACTS).map_err(unwritable)?);
    let prepared =
        audio::prepare(source, &mut wav.file, &stopped).map_err(|cause| Failure::new(cause.code(), cause.message))?;
    peaks.file.write_all(&prepared.peaks_json).map_err(unwritable)?;
    disk.publish(wav, &ArtifactKind::PreprocessedAudio.path_for(&job.run)).map_err(unwritable)?;
    disk.publish(peaks, &ArtifactKind::WaveformPeaks.path_for(&job.run)).map_err(unwritable)?;
    Ok(Outcome::Prepared { frames: prepared.frames, seconds: prepared.duration_seconds })
}

/// Returns the run's key if it was cancelled meanwhile, so that its files are unwanted.
fn record(tx: &mut Tx, Done { job, digest, outcome }: Done) -> Result<Option<String>> {
    let mut run = get_run(tx, &job.run)?;
    if run.status != RunStatus::Preparing {
        return Ok(Some(run.key));
    }
    let mut item = library::get_item(tx, &run.media_item_id)?;
    if let Some(digest) = digest {
        item.observe(&digest);
        run.input_sha256 = Some(digest.sha256);
    }
    match outcome {
        Outcome::Postponed => run.enter(tx, RunStatus::Queued)?,
        Outcome::Failed(failure) => {
            if failure.code == "source_missing" {
                item.integrity = Integrity::Missing;
            }
            run.fail(tx, failure)?;
        }
        Outcome::Prepared { frames, seconds } => {
            let meta = json!({ "sample_rate": SAMPLE_RATE, "frames": frames, "duration_seconds": seconds });
            library::put_artifact(tx, &run.key, ArtifactKind::PreprocessedAudio, meta.clone())?;
            library::put_artifact(tx, &run.key, ArtifactKind::WaveformPeaks, meta)?;
            (run.duration_seconds, item.duration_seconds) = (Some(seconds), Some(seconds));
            run.enter(tx, RunStatus::Ready)?;
        }
    }
    // What was seen at a path that the item has been relinked from says nothing about it.
    if item.current_path == Some(job.at) {
        item.save(tx)?;
    }
    Ok(None)
}

/// At a start, nothing is being prepared, whatever the rows say.
pub(super) fn requeue_interrupted(tx: &mut Tx) -> Result<()> {
    let interrupted = media_runs::table.filter(media_runs::status.eq(RunStatus::Preparing));
    let runs: Vec<Run> = tx.all(interrupted.select(Run::as_select()))?;
    runs.into_iter().try_for_each(|mut run| run.enter(tx, RunStatus::Queued))
}
