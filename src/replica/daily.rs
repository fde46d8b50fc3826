//! A plain copy of the database for each UTC day, named as the Python service names its own.

use anyhow::Result;
use jiff::civil::Date;

use super::{log::Log, shadow::Shadow, tenure::Tenure};
use crate::bucket::{Condition, Entry};

const PREFIX: &str = "db/inspector-";
const DAYS_KEPT: i64 = 30;

fn key(day: Date) -> String {
    format!("{PREFIX}{day}.db")
}

/// Oldest first. An object with any other name is not ours to count or remove.
pub async fn list(log: &Log) -> Result<Vec<(Date, Entry)>> {
    let dated = |entry: Entry| {
        let day = entry.key.strip_prefix(PREFIX)?.strip_suffix(".db")?.parse().ok()?;
        (key(day) == entry.key).then_some((day, entry))
    };
    Ok(log.list(PREFIX, None).await?.into_iter().filter_map(dated).collect())
}

/// The day's first copy stays, so that a restart after a mistake does not replace it.
pub async fn write(tenure: &Tenure, shadow: &Shadow, today: Date) -> Result<()> {
    let log = &tenure.log;
    if log.bucket.peek(&key(today), 1).await?.is_none() {
        let (copy, head) = shadow.copy_as_blob().await?;
        tenure.ensure_same_log().await?;
        log.put(&key(today), copy, Condition::IfAbsent).await?;
        tracing::info!(day = %today, db_seq = head.db_seq, "wrote the daily copy");
    }
    Ok(())
}

/// Removes those of `copies` that are too old on `today`.
pub async fn prune(log: &Log, copies: &[(Date, Entry)], today: Date) -> Result<()> {
    for (_, copy) in copies.iter().filter(|(day, _)| today.duration_since(*day).as_hours() > DAYS_KEPT * 24) {
        log.bucket.delete(&copy.key).await?;
    }
    Ok(())
}
