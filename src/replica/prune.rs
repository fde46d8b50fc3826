//! Removes the part of the log that no restore within `--retain` needs.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    blocking,
    log::{Log, slot_key, snapshot_key},
    ltx::SIZE_WITHOUT_PAGES,
    restore::checked_header,
};

const DELETES_AT_ONCE: usize = 8;

pub async fn run(log: &Log, retain: Duration) -> Result<()> {
    let snapshots = log.snapshots().await?;
    let Some(mut oldest_kept) = snapshots.first().copied() else { return Ok(()) };
    let window_start = log.clock.now().millis().saturating_sub(retain.as_millis().try_into().unwrap_or(i64::MAX));
    for &slot in snapshots.iter().skip(1).rev() {
        if log.header(&snapshot_key(slot)).await?.is_some_and(|header| header.written_at_millis <= window_start) {
            oldest_kept = slot;
            break;
        }
    }
    if oldest_kept == 1 {
        return Ok(());
    }
    let old_snapshots: Vec<_> = snapshots.range(..oldest_kept).copied().collect();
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
