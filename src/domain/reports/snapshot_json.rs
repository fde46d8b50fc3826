//! The rebuilt layout's snapshot. The Python service reads it strictly, and one that it cannot read fails its whole
//! verse, so only its exact shape is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::{Error, Result, text};

const LONGEST_SNAPSHOT: usize = 8000;
/// The Python service reads this as no snapshot.
pub(super) const NONE: &str = "{}";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    native_schema_version: Option<u32>,
    shard_schema_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard_profile: Option<Profile>,
    native: Map<String, Value>,
    timing: Option<Timing>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Profile {
    Native,
    Word,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Timing {
    start_ms: Option<i64>,
    end_ms: Option<i64>,
}

/// The text to store.
pub(super) fn checked(sent: Option<&str>) -> Result<String> {
    let refuse = |problem: &str| Error::invalid("snapshotJson", problem);
    let unreadable =
        |cause: serde_json::Error| refuse(&format!("is not a snapshot: {}.", text::excerpt(&cause.to_string())));
    let Some(sent) = text::optional("snapshotJson", sent, LONGEST_SNAPSHOT)? else { return Ok(NONE.into()) };
    let members: Map<String, Value> = serde_json::from_str(&sent).map_err(unreadable)?;
    if members.is_empty() {
        return Ok(NONE.into());
    }
    let snapshot: Snapshot = serde_json::from_value(members.into()).map_err(unreadable)?;
    if snapshot.native_schema_version.is_some_and(|version| version != 2) {
        return Err(refuse("has an unknown native_schema_version. Use 2 or null."));
    }
    if !(12..=15).contains(&snapshot.shard_schema_version) {
        return Err(refuse("has an unknown shard_schema_version. Use 12 to 15."));
    }
    Ok(serde_json::to_string(&snapshot)?)
}

/// The word that a stored snapshot's target is part of.
pub(super) fn word_id(stored: &str) -> Option<String> {
    match serde_json::from_str::<Value>(stored).ok()?.pointer("/native/word_id")? {
        Value::String(id) => Some(id.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}
