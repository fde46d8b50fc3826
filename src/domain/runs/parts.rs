//! Segments as a worker sends them, and the parts in which it may send them ahead when one request cannot hold them.

use async_graphql::InputObject;
use diesel::{dsl::sql, prelude::*, sql_types::BigInt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LeaseState, Run, leases::unanswered};
use crate::{
    base::{Error, Id, Result},
    domain::db::{Read, Tx, schema::media_result_parts as parts},
};

/// Lets through an end that a worker has rounded to the millisecond.
const ROUNDING: f64 = 0.001;
const MOST_PARTS: i32 = 1000;
/// Of all parts as JSON. A result must still fit into one answer when it is read.
const MOST_BYTES: i64 = 24_000_000;

/// A stretch of a recording.
#[derive(Serialize, Deserialize, InputObject)]
pub struct SegmentInput {
    /// Seconds from the beginning.
    pub(super) start: f64,
    /// Seconds from the beginning: not before `start`, nor past the lease's `durationSeconds`.
    pub(super) end: f64,
    /// What is said in it, before corrections.
    pub(super) text: Option<String>,
    /// Anything else. It is kept as it is.
    pub(super) data: Option<Value>,
}

pub(super) fn check_segments(segments: &[SegmentInput], run: &Run) -> Result<()> {
    let duration = run.duration_seconds.unwrap_or_default();
    for (index, SegmentInput { start, end, .. }) in segments.iter().enumerate() {
        if !(0.0 <= *start && start <= end && *end <= duration + ROUNDING) {
            let problem = format!(
                "has an entry, at index {index}, from {start} to {end}. Keep each in order and within 0 to {duration}."
            );
            return Err(Error::invalid("segments", problem));
        }
    }
    Ok(())
}

/// The same part again changes nothing. A part never changes, so the result is what its worker thinks it is.
pub fn add_result_part(
    tx: &mut Tx,
    id: &Id<Run>,
    token: &str,
    number: i32,
    segments: &[SegmentInput],
) -> Result<LeaseState> {
    let run = unanswered(tx, id, token)?;
    if !(1..=MOST_PARTS).contains(&number) {
        return Err(Error::invalid("number", "must be from 1 to 1,000."));
    }
    check_segments(segments, &run)?;
    let json = serde_json::to_string(segments)?;
    match tx.one::<String>(parts::table.find((&run.key, number)).select(parts::segments))? {
        Some(earlier) if earlier == json => return Ok((&run).into()),
        Some(_) => return Err(Error::conflict("PART_DIFFERS", "Another part has this number, and stands.")),
        None => {}
    }
    let theirs = parts::table.filter(parts::run_id.eq(&run.key));
    let size = json.len() as i64;
    if tx.value::<i64>(theirs.select(sql::<BigInt>("coalesce(sum(size_bytes), 0)")))? + size > MOST_BYTES {
        return Err(Error::invalid(
            "segments",
            "would take this result past 24 MB, which is the most. Send less `data`.",
        ));
    }
    let row =
        (parts::run_id.eq(&run.key), parts::number.eq(number), parts::segments.eq(json), parts::size_bytes.eq(size));
    diesel::insert_into(parts::table).values(row).execute(tx.conn())?;
    Ok((&run).into())
}

/// Each part's segments as JSON, in order. They must be numbered from 1 to `count`, so that none is left out unnoticed.
pub(super) fn whole_parts(read: &mut Read, run: &Run, count: i32) -> Result<Vec<String>> {
    let theirs = parts::table.filter(parts::run_id.eq(&run.key)).order(parts::number);
    let found: Vec<(i32, String)> = read.all(theirs.select((parts::number, parts::segments)))?;
    let numbers = Vec::from_iter(found.iter().map(|(number, _)| *number));
    if let Some(absent) = (1..=count).find(|number| numbers.binary_search(number).is_err()) {
        return Err(Error::conflict("PART_MISSING", format!("Part {absent} has not arrived. Send it first.")));
    }
    if numbers.len() as i64 != i64::from(count) {
        return Err(Error::invalid("partCount", format!("is {count}, but {} parts have arrived.", numbers.len())));
    }
    Ok(found.into_iter().map(|(_, json)| json).collect())
}
