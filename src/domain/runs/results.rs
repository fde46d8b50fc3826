//! What a worker found in a recording. It is stored once, with the run's frozen corrections applied.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, SimpleObject};
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Run, RunStatus, SegmentInput,
    leases::{LeaseState, held_run, worker_config},
    parts::{check_segments, whole_parts},
};
use crate::{
    base::{Error, Id, Json, Result, Timestamp, sha256_hex, text},
    domain::{
        access::Caller,
        db::{Read, Tx, schema::media_results, sql::among},
        library::{Library, PacksSeen},
        viewer::Role,
    },
    media::corrections::{CORRECTOR_VERSION, Corrector, Replacement},
};

/// Each one is kept in a trace, at many times the size of its text. The whole Quran has under 80,000 words.
const MOST_REPLACEMENTS: usize = 500_000;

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
    /// How many parts were sent ahead with `runAddResultPart`. Their segments come before these.
    #[graphql(default)]
    #[serde(skip_serializing_if = "is_zero")]
    part_count: i32,
}

/// Keeps the digest of a result without parts what it has always been.
fn is_zero(count: &i32) -> bool {
    *count == 0
}

/// A stretch of a recording.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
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
#[graphql(crate = "crate::base::engine")]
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
    let look_up = library.read_as(caller, |read| {
        let run = held_run(read, id, token)?;
        // A completed run has no parts left, and only the digest of a repeated answer matters.
        let parts =
            if run.status == RunStatus::Completed { Vec::new() } else { whole_parts(read, &run, input.part_count)? };
        Ok((run, parts))
    });
    let (run, parts) = look_up.await?;
    let packs = if run.snapshot.is_none() { library.see_packs().await } else { PacksSeen::unread() };
    let config = library.read(|read| worker_config(read, &packs, &run)).await?;
    let rules = config.map_err(|failure| Error::unavailable(failure.message))?.corrections;
    let created_at = library.clock.now();
    let correct = move || {
        check_segments(&input.segments, &run)?;
        let digest = sha256_hex(serde_json::to_string(&input)?);
        let mut sent = Vec::new();
        for part in parts {
            sent.append(&mut serde_json::from_str(&part)?);
        }
        sent.extend(input.segments);
        let segments = corrected(sent, &Corrector::new(&rules), MOST_REPLACEMENTS)?;
        Ok(RunResult {
            run_id: run.key,
            worker_name: text::required("workerName", &input.worker_name, text::NAME)?,
            worker_version: text::required("workerVersion", &input.worker_version, text::NAME)?,
            corrector_version: CORRECTOR_VERSION,
            segments: Json(segments),
            digest,
            created_at,
        })
    };
    tokio::task::spawn_blocking(correct).await.map_err(Error::internal)?
}

fn corrected(sent: Vec<SegmentInput>, corrector: &Corrector, most_replacements: usize) -> Result<Vec<Segment>> {
    let too_many = || {
        let problem =
            format!("would need more than {most_replacements} corrections. Rerun the item with narrower rules.");
        Error::invalid("segments", problem)
    };
    let mut replacements_left = most_replacements;
    let correct = |SegmentInput { start, end, text: raw_text, data }| {
        let (text, trace, overflowed) = match &raw_text {
            Some(raw) => {
                let corrected = corrector.correct(raw, replacements_left).ok_or_else(too_many)?;
                (Some(corrected.text), corrected.trace, corrected.overflowed)
            }
            None => (None, Vec::new(), false),
        };
        replacements_left -= trace.len();
        Ok(Segment { start, end, raw_text, text, trace, overflowed, data })
    };
    sent.into_iter().map(correct).collect()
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

#[test]
fn the_segments_of_a_result_share_one_limit_on_replacements() {
    let rules: Vec<_> = serde_json::from_str(r#"[{ "id": "r", "match": "a", "replace": "b" }]"#).unwrap();
    let segment = |text: &str| SegmentInput { start: 0.0, end: 1.0, text: Some(text.into()), data: None };
    let within = |limit| corrected(vec![segment("a a"), segment("c a")], &Corrector::new(&rules), limit);
    assert_eq!(within(3).unwrap()[1].text.as_deref(), Some("c b"));
    assert!(within(2).unwrap_err().message.contains("more than 2 corrections"));
}
