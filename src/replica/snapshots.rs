//! Takes a snapshot when one is due, when an operator asks, and when the log turns out to be damaged.
//!
//! A start needs only the newest snapshot and the slots after it. So while a server still has the data, a new snapshot
//! mends any damage to the log, and nothing is lost.

use anyhow::{Result, ensure};
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Chore, Damage, Replica, UPKEEP_RETRY_AFTER, UPKEEP_TICK, blocking,
    chain::{self, Depth},
    image::{Head, encode_file},
    log::snapshot_key,
    ltx::Header,
    running::{Snapshot, SnapshotRequest},
    shadow::Shadow,
};
use crate::bucket::{Condition, Entry, Put};

const FEWEST_BYTES_FOR_SNAPSHOT: u64 = 16 << 20;
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

pub struct Snapshots<'a> {
    replica: &'a Replica,
    shadow: &'a Shadow,
    prunable: &'a Notify,
    newest: Head,
    /// What [`Status::slot_bytes`](super::Status::slot_bytes) was when `newest` was taken.
    bytes_covered: u64,
    /// Found, and not yet mended.
    damage: Option<Damage>,
    listed_at: Instant,
    read_at: Instant,
    /// A check that has been called for, or has failed.
    wanted_check: Option<Depth>,
}

impl<'a> Snapshots<'a> {
    pub fn new(replica: &'a Replica, shadow: &'a Shadow, prunable: &'a Notify, newest: Head) -> Self {
        let now = Instant::now();
        Self {
            replica,
            shadow,
            prunable,
            newest,
            bytes_covered: 0,
            damage: None,
            listed_at: now,
            read_at: now,
            wanted_check: None,
        }
    }

    pub async fn keep(mut self, requests: mpsc::Receiver<SnapshotRequest>, closing: &CancellationToken) {
        closing.run_until_cancelled(self.work(requests)).await;
        // The data is about to go with this server.
        timeout(self.replica.settings.push_timeout, self.check(Depth::Names)).await.ok();
        if self.damage.is_some() {
            self.take().await.ok();
        }
    }

    async fn work(&mut self, mut requests: mpsc::Receiver<SnapshotRequest>) {
        let mut pause = UPKEEP_TICK;
        loop {
            tokio::select! {
                biased;
                Some(reply) = requests.recv() => {
                    // An object that cannot be fetched fails the check, and is one more reason for a snapshot.
                    self.check(Depth::Bytes).await;
                    reply.send(self.take().await).ok();
                    continue;
                }
                () = self.replica.tenure.suspects_damage.notified() => self.wanted_check = Some(Depth::Bytes),
                () = sleep(pause) => {}
            }
            if let Some(depth) = self.check_due() {
                self.check(depth).await;
            }
            let has_failed = self.is_due() && self.take().await.is_err();
            pause = if has_failed || self.wanted_check.is_some() { UPKEEP_RETRY_AFTER } else { UPKEEP_TICK };
        }
    }

    fn check_due(&self) -> Option<Depth> {
        let settings = &self.replica.settings;
        let listing = (self.listed_at.elapsed() >= settings.log_check_interval).then_some(Depth::Names);
        let reading = (self.read_at.elapsed() >= settings.log_verify_interval).then_some(Depth::Bytes);
        // Damage that is known needs no second reading.
        listing.max(reading).max(self.wanted_check).filter(|_| self.damage.is_none())
    }

    async fn check(&mut self, depth: Depth) {
        let outcome = chain::check(&self.replica.tenure, depth).await;
        self.replica.report(Chore::LogCheck, outcome.as_ref().err());
        self.wanted_check = outcome.is_err().then_some(depth);
        self.listed_at = Instant::now();
        if depth == Depth::Bytes {
            self.read_at = self.listed_at;
        }
        if let Ok(Some(damage)) = outcome {
            tracing::error!("{damage}; taking a snapshot, so that a start does not need it");
            self.damage = Some(damage);
        }
    }

    fn is_due(&self) -> bool {
        let status = self.replica.status();
        let slot_bytes = status.slot_bytes - self.bytes_covered;
        let is_outweighed = slot_bytes > self.newest.database_size().max(FEWEST_BYTES_FOR_SNAPSHOT);
        // In either direction, so that one snapshot from a clock that was ahead does not put off the next.
        let is_old = self.replica.log.now().millis().abs_diff(self.newest.written_at_millis) >= DAY_MILLIS;
        self.damage.is_some() || is_outweighed || (is_old && status.durable_seq > self.newest.db_seq)
    }

    async fn take(&mut self) -> Result<Snapshot> {
        let slot_bytes = self.replica.status().slot_bytes;
        let written = match (self.write().await, &self.damage) {
            (Err(cause), Some(damage)) => Err(cause.context(damage.clone())),
            (written, _) => written,
        };
        self.replica.report(Chore::Snapshot, written.as_ref().err());
        let (object, head) = written?;
        tracing::info!(slot = head.slot, db_seq = head.db_seq, "wrote a snapshot");
        self.newest = head;
        self.bytes_covered = slot_bytes;
        self.prunable.notify_one();

        let mended = self.damage.take();
        if let Some(damage) = &mended {
            let notice = format!(
                "the log was damaged at {}: {}. A snapshot at db_seq {} has mended it, and no write was lost",
                damage.key, damage.problem, head.db_seq
            );
            tracing::warn!("{notice}");
            self.replica.status.send_modify(|status| status.log_mended = Some(notice));
        }
        Ok(Snapshot { object, state: head.into(), mended })
    }

    async fn write(&self) -> Result<(Entry, Head)> {
        let log = &self.replica.log;
        let (copy, head) = self.shadow.copy().await?;
        let header = Header { fence: self.damage.is_some(), ..log.snapshot_header(head) };
        let snapshot = {
            let log = log.clone();
            blocking(move || {
                // Encoded first, since opening the copy may change its bytes.
                let snapshot = encode_file(&copy, header, &log.scratch)?;
                log.files.quick_check(&copy)?;
                Ok(snapshot)
            })
            .await?
        };

        let tenure = &self.replica.tenure;
        tenure.ensure_same_log().await?;
        ensure!(tenure.loss().is_none(), "the log is no longer this server's");
        let key = snapshot_key(head.slot);
        let is_taken = log.put(&key, snapshot.clone(), Condition::IfAbsent).await? == Put::Refused;
        // A slot has only one state, so a snapshot of it that is damaged can safely be written again.
        if is_taken && chain::read(log, key.clone(), head.slot).await?.is_err() {
            log.put(&key, snapshot.clone(), Condition::Always).await?;
        }
        Ok((Entry { key, size: snapshot.size() }, head))
    }
}
