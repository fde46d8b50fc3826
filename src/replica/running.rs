//! The handle through which the database's writer and waiting requests meet the background work.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::Instant,
};

use super::{
    Changes, Chore, Damage, PAGE_SIZE, Phase, ReplicaSettings, Status,
    backup::State,
    log::Log,
    tenure::{Loss, Tenure},
};
use crate::{base::Metrics, bucket::Entry};

/// Writers wait while more than this is waiting for the pusher.
const MOST_PENDING_BYTES: usize = 16 << 20;

/// Commits that no slot holds yet.
pub(super) struct Batch {
    pub changes: Changes,
    pub db_seq: u64,
    since: Instant,
}

#[derive(Default)]
struct Queue {
    pending: Option<Batch>,
    /// The age and page count of the batch that the pusher holds.
    in_flight: Option<(Instant, usize)>,
    db_seq: u64,
}

/// What is committed here and not yet confirmed.
pub struct Backlog {
    /// The newest local commit.
    pub db_seq: u64,
    pub bytes: usize,
    pub age: Duration,
}

pub type SnapshotRequest = oneshot::Sender<Result<Snapshot>>;

/// A snapshot that is in the bucket.
pub struct Snapshot {
    pub object: Entry,
    pub state: State,
    /// The damage that a start no longer has to get past.
    pub mended: Option<Damage>,
}

pub struct Replica {
    pub(super) log: Log,
    pub(super) settings: ReplicaSettings,
    pub(super) status: watch::Sender<Status>,
    pub(super) tenure: Tenure,
    /// The live database file.
    pub(super) local: PathBuf,
    snapshot_requests: mpsc::Sender<SnapshotRequest>,
    queue: Mutex<Queue>,
    /// Signalled when the pusher has emptied the queue.
    room: Condvar,
    /// Signalled when a commit has been queued.
    arrived: Notify,
}

impl Replica {
    pub(super) fn new(
        settings: ReplicaSettings,
        status: Status,
        tenure: Tenure,
        local: PathBuf,
        snapshot_requests: mpsc::Sender<SnapshotRequest>,
    ) -> Self {
        Self {
            log: tenure.log.clone(),
            queue: Mutex::new(Queue { db_seq: status.durable_seq, ..Queue::default() }),
            status: watch::Sender::new(status),
            room: Condvar::new(),
            arrived: Notify::new(),
            settings,
            tenure,
            local,
            snapshot_requests,
        }
    }

    pub fn nonce(&self) -> String {
        self.log.nonce()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn metrics(&self) -> &Metrics {
        self.log.metrics()
    }

    /// How far back a rollback can go.
    pub fn retain(&self) -> Duration {
        self.settings.retain
    }

    /// The newest slot that the bucket has confirmed.
    pub fn last_slot(&self) -> u64 {
        self.tenure.head().slot
    }

    /// Whether this server has stopped because another has the log, and with it every acknowledged write.
    pub fn was_taken_over(&self) -> bool {
        matches!(self.status().phase, Phase::Superseded(_)) && self.tenure.loss() == Some(Loss::TakenOver)
    }

    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    pub fn backlog(&self) -> Backlog {
        let queue = self.queue.lock();
        let pending = queue.pending.as_ref().map(|batch| (batch.since, batch.changes.pages.len()));
        Backlog {
            db_seq: queue.db_seq,
            bytes: queue.in_flight.iter().chain(&pending).map(|(_, pages)| pages * PAGE_SIZE).sum(),
            age: queue.in_flight.or(pending).map_or(Duration::ZERO, |(since, _)| since.elapsed()),
        }
    }

    /// Whether a transaction may begin. Blocks while too much is waiting to be pushed.
    pub fn wait_for_room(&self) -> bool {
        let mut queue = self.queue.lock();
        loop {
            let writable = self.status().phase == Phase::Writable;
            let pages = queue.pending.as_ref().map_or(0, |batch| batch.changes.pages.len());
            if !writable || pages * PAGE_SIZE <= MOST_PENDING_BYTES {
                return writable;
            }
            self.room.wait(&mut queue);
        }
    }

    /// Queues a commit. All that are queued while one slot is in flight share the next.
    pub fn record(&self, changes: Changes, db_seq: u64) {
        let mut queue = self.queue.lock();
        queue.db_seq = db_seq;
        let batch =
            queue.pending.get_or_insert_with(|| Batch { changes: Changes::default(), db_seq, since: Instant::now() });
        batch.changes.absorb(changes);
        batch.db_seq = db_seq;
        drop(queue);
        self.arrived.notify_one();
    }

    /// Waits until the bucket holds every commit up to `db_seq`, or is known not to for now.
    pub async fn confirm(&self, db_seq: u64) -> Result<(), Phase> {
        let status = self.when(|status| status.durable_seq >= db_seq || status.phase != Phase::Writable).await;
        if status.durable_seq < db_seq {
            return Err(status.phase);
        }
        if self.settings.mirror_interval.is_zero() {
            let mirrored = self.when(|status| status.mirror_tried_seq >= db_seq || status.phase != Phase::Writable);
            // The write is safe whatever becomes of the mirror.
            tokio::time::timeout(self.settings.push_timeout, mirrored).await.ok();
        }
        Ok(())
    }

    /// Checks the log, takes a snapshot that holds every confirmed write, and waits until the bucket has it.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let (reply, replied) = oneshot::channel();
        self.snapshot_requests.send(reply).await.ok();
        replied.await.context("the server has stopped taking snapshots")?
    }

    /// The first status, this one included, that meets `condition`.
    pub async fn when(&self, condition: impl FnMut(&Status) -> bool) -> Status {
        let mut changes = self.status.subscribe();
        let met = changes.wait_for(condition).await.map(|status| status.clone());
        met.unwrap_or_else(|_| self.status().clone())
    }

    /// Moves to `phase`, unless the server has already stopped for good.
    pub fn enter(&self, phase: Phase) {
        self.status.send_if_modified(|status| {
            let moves = status.phase != phase && status.phase.stop_reason().is_none();
            if moves {
                status.phase = phase;
            }
            moves
        });
        // Under the lock, so that a writer cannot miss this between its check and its wait.
        let _queue = self.queue.lock();
        self.room.notify_all();
    }

    pub(super) fn report(&self, chore: Chore, failure: Option<&anyhow::Error>) {
        self.status.send_if_modified(|status| status.record(chore, failure));
    }

    pub(super) async fn wait_for_commits(&self) {
        while self.queue.lock().pending.is_none() {
            self.arrived.notified().await;
        }
    }

    pub(super) async fn wait_for_commit(&self, db_seq: u64) {
        while self.queue.lock().db_seq < db_seq {
            self.arrived.notified().await;
        }
    }

    pub(super) fn take_batch(&self) -> Option<Batch> {
        let mut queue = self.queue.lock();
        let batch = queue.pending.take()?;
        queue.in_flight = Some((batch.since, batch.changes.pages.len()));
        self.room.notify_all();
        Some(batch)
    }

    pub(super) fn batch_landed(&self, db_seq: u64, size: u64) {
        self.queue.lock().in_flight = None;
        self.status.send_modify(|status| {
            status.durable_seq = db_seq;
            status.last_upload = Some(self.log.clock.now());
            status.push_error = None;
            status.slot_bytes += size;
            status.mirror_behind_since.get_or_insert_with(Instant::now);
            if status.phase == Phase::Stalled {
                tracing::info!("the bucket is back; taking writes again");
                status.phase = Phase::Writable;
            }
        });
    }
}
