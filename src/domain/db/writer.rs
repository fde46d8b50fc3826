//! The one thread that writes. It commits, reads the commit back for the replica, and checkpoints.

use std::{sync::Arc, time::Instant};

use tokio::sync::{mpsc, oneshot};

use super::{
    Receipt, Tx,
    checkpoint::Checkpointer,
    log_ends::{LogEnds, log_end},
    receipt::not_writable,
};
use crate::{
    base::Result,
    replica::{Phase, Replica, wal::WalReader},
};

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
    checkpointer: Checkpointer,
    replica: Arc<Replica>,
    log_ends: Arc<LogEnds>,
}

impl Writer {
    pub fn spawn(
        tx: Tx,
        wal: WalReader,
        replica: Arc<Replica>,
        checkpointer: Checkpointer,
        log_ends: Arc<LogEnds>,
    ) -> std::io::Result<Self> {
        let (jobs, mut queue) = mpsc::unbounded_channel();
        let mut thread = Thread { tx, wal, checkpointer, replica, log_ends };
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            while let Some(Job::Write(job)) = queue.blocking_recv() {
                job(&mut thread);
                thread.checkpointer.run_if_due(thread.tx.conn(), thread.wal.bytes_in_use());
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
}
