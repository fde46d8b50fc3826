//! Upkeep that never delays a write: the mirror, snapshots, daily copies and pruning.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use jiff::civil::Date;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Chore, Replica, blocking, daily,
    image::{Head, encode_file},
    log::snapshot_key,
    mirror::{Mirror, conflict_notice},
    prune,
    shadow::Shadow,
};
use crate::bucket::{Blob, Condition};

const FEWEST_BYTES_FOR_SNAPSHOT: u64 = 16 << 20;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// The calendar is polled, since a timer set for midnight would drift from it.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Writes the mirror and the daily copy if they are due, then returns the task that keeps things up until `closing`.
pub async fn start(
    replica: Arc<Replica>,
    shadow: Shadow,
    mut mirror: Mirror,
    (snapshot, head): (Head, Head),
    closing: CancellationToken,
) -> impl Future<Output = ()> {
    if mirror.db_seq() < Some(head.db_seq) {
        refresh_mirror(&replica, &shadow, &mut mirror).await;
    }
    let copied_on = write_daily_copy(&replica, &shadow).await;
    async move {
        let prunable = Notify::new();
        let history = async {
            tokio::join!(
                keep_snapshots(&replica, &shadow, snapshot, &prunable),
                keep_daily_copies(&replica, &shadow, copied_on, &prunable),
                keep_pruning(&replica, &prunable),
            )
        };
        tokio::join!(keep_mirror(&replica, &shadow, mirror, &closing), closing.run_until_cancelled(history));
    }
}

async fn keep_mirror(replica: &Replica, shadow: &Shadow, mut mirror: Mirror, closing: &CancellationToken) {
    let interval = replica.settings.mirror_interval;
    let is_behind = |status: &super::Status| status.mirror_seq < Some(status.durable_seq);
    let mut last_took = Duration::ZERO;
    loop {
        let due = async {
            let status = replica.when(is_behind).await;
            if !interval.is_zero() {
                // Stretched so that mirroring takes under a tenth of the time.
                sleep(interval.max(last_took * 10)).await;
            } else if status.failed_chores.contains_key(&Chore::Mirror) {
                timeout(RETRY_AFTER, replica.when(|status| status.durable_seq > status.mirror_tried_seq)).await.ok();
            }
        };
        let is_last = closing.run_until_cancelled(due).await.is_none();
        let began = Instant::now();
        if is_behind(&replica.status()) {
            refresh_mirror(replica, shadow, &mut mirror).await;
        }
        if is_last {
            return;
        }
        last_took = began.elapsed();
    }
}

async fn refresh_mirror(replica: &Replica, shadow: &Shadow, mirror: &mut Mirror) {
    let (tried_seq, began) = (replica.status().durable_seq, Instant::now());
    let outcome = async {
        let (copy, head) = shadow.copy().await?;
        mirror.refresh(Blob::from_file(copy)?, head).await
    };
    let refreshed = report(replica, Chore::Mirror, outcome.await);
    replica.status.send_modify(|status| {
        if refreshed {
            status.mirror_seq = mirror.db_seq();
            status.mirror_behind_since = (status.mirror_seq < Some(status.durable_seq)).then_some(began);
        }
        status.mirror_tried_seq = tried_seq.max(status.mirror_seq.unwrap_or(0));
        status.mirror_conflict = mirror.conflict.as_deref().map(conflict_notice);
    });
}

async fn keep_snapshots(replica: &Replica, shadow: &Shadow, mut newest: Head, prunable: &Notify) {
    let mut bytes_covered = 0;
    loop {
        sleep(CHECK_EVERY).await;
        let (slot_bytes, durable_seq) = {
            let status = replica.status();
            (status.slot_bytes, status.durable_seq)
        };
        let outweighed = slot_bytes - bytes_covered > newest.database_size().max(FEWEST_BYTES_FOR_SNAPSHOT);
        let is_old = replica.log.clock.now().millis().saturating_sub(newest.written_at_millis) >= DAY_MILLIS;
        if outweighed || (is_old && durable_seq > newest.db_seq) {
            let outcome =
                write_snapshot(replica, shadow).await.map(|head| (newest, bytes_covered) = (head, slot_bytes));
            match report(replica, Chore::Snapshot, outcome) {
                true => prunable.notify_one(),
                false => sleep(RETRY_AFTER).await,
            }
        }
    }
}

async fn write_snapshot(replica: &Replica, shadow: &Shadow) -> Result<Head> {
    let (copy, head) = shadow.copy().await?;
    let log = replica.log.clone();
    let snapshot = blocking(move || {
        // Encoded first, since opening the copy may change its bytes.
        let snapshot = encode_file(&copy, log.snapshot_header(head), &log.scratch)?;
        log.files.quick_check(&copy)?;
        Ok(snapshot)
    })
    .await?;
    replica.log.bucket.put(&snapshot_key(head.slot), snapshot, Condition::IfAbsent).await?;
    tracing::info!(slot = head.slot, db_seq = head.db_seq, "wrote a snapshot");
    Ok(head)
}

async fn keep_daily_copies(replica: &Replica, shadow: &Shadow, mut copied_on: Option<Date>, prunable: &Notify) {
    loop {
        sleep(if copied_on.is_some() { CHECK_EVERY } else { RETRY_AFTER }).await;
        if copied_on != Some(today(replica)) {
            copied_on = write_daily_copy(replica, shadow).await;
            if copied_on.is_some() {
                prunable.notify_one();
            }
        }
    }
}

/// Returns the day, if it has its copy now.
async fn write_daily_copy(replica: &Replica, shadow: &Shadow) -> Option<Date> {
    let today = today(replica);
    report(replica, Chore::DailyCopy, daily::write(&replica.log, shadow, today).await).then_some(today)
}

/// Prunes at start, and after each snapshot and daily copy.
async fn keep_pruning(replica: &Replica, prunable: &Notify) {
    loop {
        let copies = daily::prune(&replica.log, today(replica)).await;
        report(replica, Chore::Prune, prune::run(&replica.log, replica.settings.retain).await.and(copies));
        prunable.notified().await;
    }
}

fn today(replica: &Replica) -> Date {
    replica.log.clock.now().civil().date()
}

/// Returns whether the chore succeeded.
fn report(replica: &Replica, chore: Chore, outcome: Result<()>) -> bool {
    let Err(cause) = outcome else {
        replica.status.send_if_modified(|status| status.failed_chores.remove(&chore).is_some());
        return true;
    };
    let what = match chore {
        Chore::Mirror => "the mirror could not be refreshed",
        Chore::Snapshot => "a snapshot could not be written",
        Chore::DailyCopy => "the daily copy could not be written",
        Chore::Prune => "old backups could not be pruned",
    };
    let error = format!("{what}: {cause:#}");
    tracing::warn!(error, "upkeep failed");
    replica.status.send_modify(|status| drop(status.failed_chores.insert(chore, error)));
    false
}
