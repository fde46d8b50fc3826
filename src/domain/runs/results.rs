//! What a worker found in a recording. It is stored once, with the run's frozen corrections applied.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    leases::{LeaseState, held_run, worker_config},
    run::Run,
};
use crate::{
    base::{Error, Id, Json, Result, Timestamp, sha256_hex, text},
    domain::{
        access::Caller,
        db::{Read, Tx, schema::media_results, sql::among},
        library::{Library, RunStatus},
        viewer::Role,
    },
    media::corrections::{CORRECTOR_VERSION, Corrector, Replacement},
};

/// Lets through an end that a worker has rounded to the millisecond.
const ROUNDING: f64 = 0.001;

/// A worker's answer.
#[derive(Serialize, InputObject)]
#[graphql(name = "RunResultInput")]
pub struct ResultInput {
    /// What the worker is called. Up to 200 characters.
    worker_name: String,
    /// Its version. Up to 200 characters.
    worker_version: String,
    /// The stretches of the recording that it found, in any order.
    segments: Vec<SegmentInput>,
}

/// A stretch of a recording.
#[derive(Serialize, InputObject)]
pub struct SegmentInput {
    /// Seconds from the beginning.
    start: f64,
    /// Seconds from the beginning: not before `start`, nor past the lease's `durationSeconds`.
    end: f64,
    /// What is said in it, before corrections.
    text: Option<String>,
    /// Anything else. It is kept as it is.
    data: Option<Value>,
}

/// A stretch of a recording.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject)]
pub struct Segment {
    /// Seconds from the beginning.
    start: f64,
    /// Seconds from the beginning.
    end: f64,
    /// What the worker heard. Null if it gave no text.
    raw_text: Option<String>,
    /// That text with the run's corrections made.
    text: Option<String>,
    /// Each correction that was made, in order.
    trace: Vec<Replacement>,
    /// Whether the corrections would have made the text too long, so that none was made.
    overflowed: bool,
    /// Whatever else the worker sent.
    data: Option<Value>,
}

/// What a worker found in a recording.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_results)]
pub struct RunResult {
    #[graphql(skip)]
    run_id: String,
    /// What the worker is called.
    worker_name: String,
    /// Its version.
    worker_version: String,
    /// The version of the rules by which corrections were matched.
    corrector_version: i32,
    /// In the order that the worker gave.
    segments: Json<Vec<Segment>>,
    #[graphql(skip)]
    digest: String,
    /// When it was stored.
    created_at: Timestamp,
}

/// Checks and corrects an answer, away from the writer.
pub async fn correct_result(
    library: &Library,
    caller: &Caller,
    id: &Id<Run>,
    token: &str,
    input: ResultInput,
) -> Result<RunResult> {
    let held = library.read_as(caller, |read| {
        let run = held_run(read, id, token)?;
        let config = worker_config(read, library, &run)?.map_err(|failure| Error::unavailable(failure.message))?;
        Ok((run, config.corrections, read.now()))
    });
    let (run, rules, created_at) = held.await?;
    let correct = move || {
        let (digest, corrector) = (sha256_hex(serde_json::to_string(&input)?), Corrector::new(&rules));
        let duration = run.duration_seconds.unwrap_or_default();
        let segments = input
            .segments
            .into_iter()
            .enumerate()
            .map(|(index, segment)| corrected(index, segment, duration, &corrector));
        Ok(RunResult {
            run_id: run.key,
            worker_name: text::required("workerName", &input.worker_name, text::NAME)?,
            worker_version: text::required("workerVersion", &input.worker_version, text::NAME)?,
            corrector_version: CORRECTOR_VERSION,
            segments: Json(segments.collect::<Result<_>>()?),
            digest,
            created_at,
        })
    };
    tokio::task::spawn_blocking(correct).await.map_err(Error::internal)?
}

fn corrected(index: usize, segment: SegmentInput, duration: f64, corrector: &Corrector) -> Result<Segment> {
    let SegmentInput { start, end, text: raw_text, data } = segment;
    if !(0.0 <= start && start <= end && end <= duration + ROUNDING) {
        let problem = format!(
            "has an entry, at index {index}, from {start} to {end}. Keep each in order and within 0 to {duration}."
        );
        return Err(Error::invalid("segments", problem));
    }
    let (text, trace, overflowed) = match raw_text.as_deref().map(|raw| corrector.correct(raw)) {
        Some(corrected) => (Some(corrected.text), corrected.trace, corrected.overflowed),
        None => (None, Vec::new(), false),
    };
    Ok(Segment { start, end, raw_text, text, trace, overflowed, data })
}

/// The same answer again changes nothing.
pub fn store_result(tx: &mut Tx, id: &Id<Run>, token: &str, result: &RunResult) -> Result<LeaseState> {
    let mut run = held_run(tx, id, token)?;
    match tx.one::<String>(media_results::table.find(&run.key).select(media_results::digest))? {
        Some(digest) if digest == result.digest => {}
        Some(_) => {
            return Err(Error::conflict(
                "RESULT_DIFFERS",
                "This run has another result, which stands. Rerun its item.",
            ));
        }
        None => {
            diesel::insert_into(media_results::table).values(result).execute(tx.conn())?;
            run.enter(tx, RunStatus::Completed)?;
        }
    }
    Ok((&run).into())
}

pub fn results_by_run(read: &mut Read, runs: &[String]) -> Result<HashMap<String, Arc<RunResult>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let found: Vec<RunResult> =
        read.all(media_results::table.filter(among(media_results::run_id, runs)).select(RunResult::as_select()))?;
    Ok(found.into_iter().map(|result| (result.run_id.clone(), Arc::new(result))).collect())
}
