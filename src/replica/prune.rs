//! Removes old daily copies, and the part of the log that no restore within `--retain` needs.
//!
//! Age is measured by the clock, and a clock that is far ahead makes everything look old. So the clock counts only as
//! far as the bucket bears it out: a running server dates a copy every day, and a jump leaves a gap in those dates.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{civil::Date, tz::Offset};

use super::{
    backup::State,
    blocking, daily,
    log::{Log, slot_key, snapshot_key},
    ltx::{Header, SIZE_WITHOUT_PAGES},
    restore::checked_header,
};
use crate::base::Timestamp;

const DELETES_AT_ONCE: usize = 8;
/// A clock is believed once the bucket has objects from this many days in a row before today.
const WITNESS_DAYS: usize = 2;

pub async fn run(log: &Log, retain: Duration) -> Result<()> {
    // By a clock that is behind, the rightly dated snapshots lie in the future, and would no longer expose a wrong one.
    let Some(now) = log.steady_clock.now_if_believed() else { return Ok(()) };
    let (copies, snapshots) = tokio::try_join!(daily::list(log), log.snapshot_headers())?;
    let snapshot_days = snapshots.iter().map(|header| State::from(*header).written_at.civil().date());
    let days = copies.iter().map(|(day, _)| *day).chain(snapshot_days).collect();
    let reached = time_reached(now, &days)?;

    // Old copies go only once today's exists.
    let has_todays = copies.iter().any(|(day, _)| *day == now.civil().date());
    let copies_pruned = if has_todays { daily::prune(log, &copies, reached.civil().date()).await } else { Ok(()) };
    let window_start = reached.millis().saturating_sub(retain.as_millis().try_into().unwrap_or(i64::MAX));
    if let Some(oldest_kept) = last_before_window(&snapshots, window_start, now.millis()) {
        prune_log(log, oldest_kept.last_slot, oldest_kept.written_at_millis <= window_start).await?;
    }
    copies_pruned
}

/// `now`, if the `days` on which the bucket was written lead up to it. Otherwise a time from before the gap.
fn time_reached(now: Timestamp, days: &BTreeSet<Date>) -> Result<Timestamp> {
    let today = now.civil().date();
    let witnesses: Vec<_> = days.range(..today).rev().take(WITNESS_DAYS).collect();
    match witnesses.last() {
        Some(&&earliest) if today.duration_since(earliest).as_hours() > 24 * witnesses.len() as i64 => {
            Ok(Offset::UTC.to_timestamp(earliest.into())?.into())
        }
        _ => Ok(now),
    }
}

/// The newest snapshot from before the window, or else the oldest. One that is dated in the future, or earlier than
/// its predecessor, has a wrong date and decides nothing.
fn last_before_window(snapshots: &[Header], window_start: i64, now: i64) -> Option<&Header> {
    let mut chosen = snapshots.first()?;
    let mut previous = i64::MIN;
    for header in snapshots {
        let time = header.written_at_millis;
        if time > now || time < previous {
            continue;
        }
        if time > window_start {
            break;
        }
        chosen = header;
        previous = time;
    }
    Some(chosen)
}

async fn prune_log(log: &Log, oldest_kept: u64, is_before_window: bool) -> Result<()> {
    if oldest_kept == 1 {
        return Ok(());
    }
    let old_snapshots: Vec<_> = log.snapshots().await?.range(..oldest_kept).copied().collect();
    // We took it for the oldest, and it is not. A superseded server's snapshot has landed late, or one could not be
    // read, and either may be the only way to the start of the window.
    if !is_before_window && !old_snapshots.is_empty() {
        return Ok(());
    }
    // A fence is never removed: it is what stops a writer that has been paused for longer than the window.
    let is_spent = |&(slot, size): &(u64, u64)| slot < oldest_kept && size > SIZE_WITHOUT_PAGES;
    let old_slots: Vec<_> = log.slot_sizes().await?.into_iter().filter(is_spent).map(|(slot, _)| slot).collect();
    if old_snapshots.is_empty() && old_slots.is_empty() {
        return Ok(());
    }

    // What is about to go is the only other way to that snapshot's state.
    let key = snapshot_key(oldest_kept);
    let kept = log.fetch(&key).await?.with_context(|| format!("{key} is gone"))?;
    blocking(move || checked_header(&kept)).await.with_context(|| format!("{key} is damaged"))?;

    // Snapshots first, so that no restore starts from one whose slots are gone.
    for &slot in &old_snapshots {
        log.bucket.delete(&snapshot_key(slot)).await?;
    }
    let slots = old_slots.len();
    let delete = |slot| async move { log.bucket.delete(&slot_key(slot)).await };
    stream::iter(old_slots).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, delete).await?;
    tracing::info!(snapshots = old_snapshots.len(), slots, "pruned the log");
    Ok(())
}
