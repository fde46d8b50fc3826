//! Upkeep that never delays a write: the mirror and snapshots.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Replica, blocking,
    image::{Head, encode_file},
    log::snapshot_key,
    mirror::{Mirror, conflict_notice},
    shadow::Shadow,
};
use crate::bucket::{Blob, Condition};

const FEWEST_BYTES_FOR_SNAPSHOT: u64 = 16 << 20;
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
const SNAPSHOT_CHECK: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Refreshes the mirror if it is not the head's, then returns the task that keeps things up until `closing`.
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
    async move {
        tokio::join!(
            keep_mirror(&replica, &shadow, mirror, &closing),
            closing.run_until_cancelled(keep_snapshots(&replica, &shadow, snapshot)),
        );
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
            } else if status.mirror_error.is_some() {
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
    let tried_seq = replica.status().durable_seq;
    let outcome = async {
        let (copy, head) = shadow.copy().await?;
        mirror.refresh(Blob::from_file(copy)?, head).await
    };
    let error = report(outcome.await, "the mirror could not be refreshed");
    replica.status.send_modify(|status| {
        if error.is_none() {
            status.mirror_seq = mirror.db_seq();
        }
        status.mirror_tried_seq = tried_seq.max(status.mirror_seq.unwrap_or(0));
        status.mirror_error = error;
        status.mirror_conflict = mirror.conflict.as_deref().map(conflict_notice);
    });
}

async fn keep_snapshots(replica: &Replica, shadow: &Shadow, mut newest: Head) {
    let mut bytes_covered = 0;
    loop {
        sleep(SNAPSHOT_CHECK).await;
        let (slot_bytes, durable_seq) = {
            let status = replica.status();
            (status.slot_bytes, status.durable_seq)
        };
        let outweighed = slot_bytes - bytes_covered > newest.database_size().max(FEWEST_BYTES_FOR_SNAPSHOT);
        let is_old = replica.log.clock.now().millis().saturating_sub(newest.written_at_millis) >= DAY_MILLIS;
        if outweighed || (is_old && durable_seq > newest.db_seq) {
            let outcome =
                write_snapshot(replica, shadow).await.map(|head| (newest, bytes_covered) = (head, slot_bytes));
            let error = report(outcome, "a snapshot could not be written");
            let failed = error.is_some();
            replica.status.send_modify(|status| status.snapshot_error = error);
            if failed {
                sleep(RETRY_AFTER).await;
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

fn report(outcome: Result<()>, what: &str) -> Option<String> {
    let error = format!("{what}: {:#}", outcome.err()?);
    tracing::warn!(error, "upkeep failed");
    Some(error)
}
