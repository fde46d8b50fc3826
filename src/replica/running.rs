//! The handle through which the database's writer and waiting requests meet the background work.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use parking_lot::{Condvar, Mutex};
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    Changes, PAGE_SIZE, Phase, ReplicaSettings, Status, keeper, log::Log, pusher, shadow::Shadow, start::Takeover,
};
use crate::base::Metrics;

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

pub struct Replica {
    pub(super) log: Log,
    pub(super) settings: ReplicaSettings,
    pub(super) status: watch::Sender<Status>,
    queue: Mutex<Queue>,
    room: Condvar,
    arrived: Notify,
}

/// The background tasks. Dropping this ends them at once, as a crash would.
pub struct Workers {
    replica: Arc<Replica>,
    closing: CancellationToken,
    keeper: JoinSet<()>,
    _others: JoinSet<()>,
}

impl Takeover {
    /// Starts pushing. The mirror is brought up to date before this returns.
    pub async fn run(self) -> (Arc<Replica>, Workers) {
        let head = self.head();
        let Self { log, settings, state, fence, mirror, .. } = self;
        let status = Status {
            phase: Phase::Writable,
            durable_seq: head.db_seq,
            doubtful_seq: 0,
            last_upload: Some(log.clock.now()),
            push_error: None,
            slot_bytes: state.slot_bytes,
            mirror_seq: mirror.db_seq(),
            mirror_tried_seq: head.db_seq,
            mirror_behind_since: (mirror.db_seq() < Some(head.db_seq)).then(Instant::now),
            mirror_conflict: None,
            failed_chores: Default::default(),
        };
        let replica = Arc::new(Replica {
            log: log.clone(),
            settings,
            status: watch::Sender::new(status),
            queue: Mutex::new(Queue { db_seq: head.db_seq, ..Queue::default() }),
            room: Condvar::new(),
            arrived: Notify::new(),
        });
        let (mut keeper, mut others, closing) = (JoinSet::new(), JoinSet::new(), CancellationToken::new());
        let snapshot = state.snapshot;
        let (shadow, shadowing) = Shadow::new(log, state);
        others.spawn(replica.clone().until_stopped(shadowing));
        others.spawn(replica.clone().until_stopped(pusher::run(replica.clone(), head, fence, shadow.clone())));
        let keeping = keeper::start(replica.clone(), shadow, mirror, (snapshot, head), closing.clone()).await;
        keeper.spawn(replica.clone().until_stopped(keeping));
        (replica.clone(), Workers { replica, closing, keeper, _others: others })
    }
}

impl Replica {
    pub fn nonce(&self) -> String {
        self.log.nonce()
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn metrics(&self) -> &Metrics {
        &self.log.metrics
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

    async fn until_stopped(self: Arc<Self>, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            _ = self.when(|status| status.phase.stop_reason().is_some()) => {}
            () = work => {}
        }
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

impl Workers {
    /// Pushes what is pending and refreshes the mirror. Nothing may be committed meanwhile.
    pub async fn finish(mut self) -> Result<()> {
        if self.replica.confirm(self.replica.backlog().db_seq).await == Err(Phase::Stalled) {
            bail!("the bucket did not confirm the last writes, none of which was acknowledged");
        }
        self.closing.cancel();
        self.keeper.join_next().await;
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.replica.enter(Phase::Broken("the server has shut down".into()));
    }
}
