//! The one thread that writes. It commits, reads the commit back for the replica, and checkpoints.

use std::{sync::Arc, time::Instant};

use diesel::connection::SimpleConnection;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};

use super::{
    Receipt, Tx,
    log_ends::{LogEnds, log_end},
    readers::Readers,
    receipt::not_writable,
};
use crate::{
    base::Result,
    replica::{Phase, Replica, wal::WalReader},
};

/// The write-ahead log is checkpointed each time that it has grown by this much.
const CHECKPOINT_STEP: u64 = 4 << 20;
/// Beyond this, readers that never leave a gap are held back for one.
const LONGEST_WAL: u64 = 8 << 20;

enum Job {
    Write(Box<dyn FnOnce(&mut Thread) + Send>),
    Close,
}

pub struct Writer {
    jobs: mpsc::UnboundedSender<Job>,
}

struct Thread {
    tx: Tx,
    wal: WalReader,
    checkpointed_at: u64,
    replica: Arc<Replica>,
    readers: Arc<Readers>,
    log_ends: Arc<LogEnds>,
    runtime: Handle,
}

impl Writer {
    pub fn spawn(
        tx: Tx,
        wal: WalReader,
        replica: Arc<Replica>,
        readers: Arc<Readers>,
        log_ends: Arc<LogEnds>,
    ) -> std::io::Result<Self> {
        let (jobs, mut queue) = mpsc::unbounded_channel();
        let mut thread = Thread { tx, wal, checkpointed_at: 0, replica, readers, log_ends, runtime: Handle::current() };
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            while let Some(Job::Write(job)) = queue.blocking_recv() {
                job(&mut thread);
                thread.checkpoint();
            }
            // Before the queue, whose end tells `close` that the connection is closed.
            drop(thread);
        })?;
        Ok(Self { jobs })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> (Result<T>, Receipt) {
        let (reply, replied) = oneshot::channel();
        self.jobs.send(Job::Write(Box::new(move |thread| drop(reply.send(thread.transact(work)))))).ok();
        replied.await.unwrap_or_else(|_| (Err(not_writable()), Receipt::turned_away()))
    }

    pub async fn close(&self) {
        self.jobs.send(Job::Close).ok();
        self.jobs.closed().await;
    }
}

impl Thread {
    fn transact<T>(&mut self, work: impl FnOnce(&mut Tx) -> Result<T>) -> (Result<T>, Receipt) {
        if !self.replica.wait_for_room() {
            return (Err(not_writable()), Receipt::turned_away());
        }
        let began = Instant::now();
        match self.tx.outer(|tx| Ok((work(tx)?, log_end(tx)?))) {
            Ok(((value, log_end), Some(db_seq))) => {
                self.replica.metrics().commit(began.elapsed());
                let durable_seq = self.replica.status().durable_seq;
                self.log_ends.record(db_seq, log_end, durable_seq);
                self.capture(db_seq);
                (Ok(value), Receipt::committed(db_seq))
            }
            unchanged => (unchanged.map(|((value, _), _)| value), Receipt::saw(self.tx.db_seq())),
        }
    }

    fn capture(&mut self, db_seq: u64) {
        match self.wal.read_commits() {
            Ok(changes) => self.replica.record(changes, db_seq),
            // Later slots would lack this commit's pages, so there must be none.
            Err(cause) => self.replica.enter(Phase::Broken(format!("cannot read a commit back: {cause:#}"))),
        }
    }

    fn checkpoint(&mut self) {
        let in_use = self.wal.bytes_in_use();
        self.checkpointed_at = if in_use < self.checkpointed_at { 0 } else { self.checkpointed_at };
        if in_use - self.checkpointed_at < CHECKPOINT_STEP {
            return;
        }
        self.checkpointed_at = in_use;
        let mut outcome = self.tx.conn().batch_execute("PRAGMA wal_checkpoint(PASSIVE)");
        if in_use >= LONGEST_WAL
            && let Some(_held_back) = self.runtime.block_on(self.readers.drain())
        {
            outcome = self.tx.conn().batch_execute("PRAGMA wal_checkpoint(RESTART)");
        }
        if let Err(cause) = outcome {
            tracing::warn!(%cause, "a checkpoint failed");
        }
    }
}
