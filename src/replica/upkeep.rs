//! Upkeep that never delays a start or a write: the mirror, snapshots, daily copies and pruning.

use std::time::Duration;

use anyhow::Result;
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Chore, Replica, Status, UPKEEP_RETRY_AFTER, UPKEEP_TICK, daily, image::Head, mirror::Mirror, prune,
    running::SnapshotRequest, shadow::Shadow, snapshots::Snapshots,
};

const LAST_RETRY_AFTER: Duration = Duration::from_millis(1100);

pub struct Upkeep {
    pub shadow: Shadow,
    pub mirror: Mirror,
    pub newest_snapshot: Head,
    pub snapshot_requests: mpsc::Receiver<SnapshotRequest>,
}

impl Upkeep {
    /// Keeps things up until `closing`, then checks the log and refreshes the mirror once more.
    pub async fn run(self, replica: &Replica, closing: &CancellationToken) {
        let Self { shadow, mirror, newest_snapshot, snapshot_requests } = self;
        let prunable = Notify::new();
        tokio::join!(
            biased;
            keep_mirror(replica, &shadow, mirror, closing),
            Snapshots::new(replica, &shadow, &prunable, newest_snapshot).keep(snapshot_requests, closing),
            closing.run_until_cancelled(keep_daily_copies(replica, &shadow, &prunable)),
            closing.run_until_cancelled(keep_pruning(replica, &prunable)),
        );
    }
}

fn mirror_is_behind(status: &Status) -> bool {
    status.mirror_seq < Some(status.durable_seq)
}

async fn keep_mirror(replica: &Replica, shadow: &Shadow, mut mirror: Mirror, closing: &CancellationToken) {
    let interval = replica.settings.mirror_interval;
    let mut is_last = false;
    loop {
        let began = Instant::now();
        if mirror_is_behind(&replica.status()) {
            refresh_mirror(replica, shadow, &mut mirror).await;
        } else {
            replica.report(Chore::Mirror, None);
        }
        let took = began.elapsed();
        if is_last {
            // Some stores refuse a second write to a key within a second, and no later refresh is coming.
            if mirror_is_behind(&replica.status()) && took < LAST_RETRY_AFTER {
                sleep(LAST_RETRY_AFTER).await;
                refresh_mirror(replica, shadow, &mut mirror).await;
            }
            return;
        }
        let due = async {
            let status = replica.when(mirror_is_behind).await;
            let has_failed = status.failed_chores.contains_key(&Chore::Mirror);
            if !interval.is_zero() {
                // Stretched so that mirroring takes under a tenth of the time. A failure may have been a long wait
                // for nothing, which says little about that.
                sleep(interval.max(if has_failed { took } else { took * 10 })).await;
            } else if has_failed {
                timeout(UPKEEP_RETRY_AFTER, replica.when(|status| status.durable_seq > status.mirror_tried_seq))
                    .await
                    .ok();
            }
        };
        is_last = closing.run_until_cancelled(due).await.is_none();
    }
}

async fn refresh_mirror(replica: &Replica, shadow: &Shadow, mirror: &mut Mirror) {
    let tried_seq = replica.status().durable_seq;
    let began = Instant::now();
    let refresh = async {
        let (copy, head) = shadow.copy_as_blob().await?;
        mirror.refresh(&replica.tenure, copy, head).await
    };
    let outcome: Result<()> = refresh.await;
    replica.status.send_modify(|status| {
        status.record(Chore::Mirror, outcome.as_ref().err());
        if outcome.is_ok() {
            status.mirror_seq = mirror.db_seq();
            status.mirror_behind_since = mirror_is_behind(status).then_some(began);
        }
        status.mirror_tried_seq = tried_seq.max(status.mirror_seq.unwrap_or(0));
        status.mirror_conflict = mirror.conflict_notice();
    });
}

async fn keep_daily_copies(replica: &Replica, shadow: &Shadow, prunable: &Notify) {
    let mut copied_on = None;
    loop {
        let today = replica.log.now().civil().date();
        if copied_on != Some(today) {
            let outcome = daily::write(&replica.tenure, shadow, today).await;
            replica.report(Chore::DailyCopy, outcome.as_ref().err());
            copied_on = outcome.is_ok().then_some(today);
            if outcome.is_ok() {
                prunable.notify_one();
            }
        }
        sleep(if copied_on.is_some() { UPKEEP_TICK } else { UPKEEP_RETRY_AFTER }).await;
    }
}

/// Prunes at start, and after each snapshot and daily copy.
async fn keep_pruning(replica: &Replica, prunable: &Notify) {
    loop {
        let prune = async {
            replica.tenure.ensure_same_log().await?;
            prune::run(&replica.log, replica.settings.retain).await
        };
        replica.report(Chore::Prune, prune.await.as_ref().err());
        prunable.notified().await;
    }
}
