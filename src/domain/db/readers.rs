//! The pool of read-only connections.

use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use diesel::RunQueryDsl;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    Read,
    sql::{Begin, Rollback},
};
use crate::base::{Error, Result};

/// The most transactions that their users may keep open for long.
pub const MOST_SLOW_READERS: usize = 64;
/// The others are for transactions that end at once, which therefore never wait behind a slow one.
const MOST_CONNECTIONS: u32 = MOST_SLOW_READERS as u32 + 16;
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

type Connect = Box<dyn Fn() -> anyhow::Result<Read> + Send + Sync>;

pub struct Readers {
    /// Opens another connection when all the open ones are busy.
    connect: Connect,
    /// A stack, so that a quiet server keeps one page cache warm rather than all.
    idle: Mutex<Vec<Read>>,
    permits: Arc<Semaphore>,
    /// Set while slow readers must end their transactions, and begin again.
    pub must_give_way: Arc<AtomicBool>,
}

impl Readers {
    pub fn open(connect: Connect) -> anyhow::Result<Arc<Self>> {
        let idle = Mutex::new(vec![connect()?]);
        let permits = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
        Ok(Arc::new(Self { connect, idle, permits, must_give_way: Arc::default() }))
    }

    pub fn is_unused(&self) -> bool {
        self.permits.available_permits() == MOST_CONNECTIONS as usize
    }

    /// Waits for the open transactions to end. No other begins until the result is dropped.
    pub async fn exclude(&self) -> anyhow::Result<OwnedSemaphorePermit> {
        Ok(self.permits.clone().acquire_many_owned(MOST_CONNECTIONS).await?)
    }

    pub async fn begin(self: &Arc<Self>) -> Result<Reading> {
        let closed = |_| Error::unavailable("The server is shutting down. Try again shortly.");
        let permit = self.permits.clone().acquire_owned().await.map_err(closed)?;
        let idle = self.idle.lock().pop();
        let read = idle.map_or_else(&self.connect, Ok).map_err(Error::internal)?;
        let mut reading = Reading { read: Some(read), pool: self.clone(), _permit: permit };
        Begin.execute(&mut reading.connection)?;
        reading.enter()?;
        Ok(reading)
    }

    /// Gives open transactions a moment to end, then refuses new ones and closes the connections.
    pub async fn close(&self) {
        let _all = tokio::time::timeout(CLOSING_PATIENCE, self.exclude()).await;
        self.permits.close();
        self.idle.lock().clear();
    }
}

/// An open read transaction.
pub struct Reading {
    /// `None` only while it is dropped.
    read: Option<Read>,
    pool: Arc<Readers>,
    _permit: OwnedSemaphorePermit,
}

impl Reading {
    /// Is set when this transaction, if it is slow, holds up a checkpoint or a follower's next state.
    pub fn must_give_way(&self) -> Arc<AtomicBool> {
        self.pool.must_give_way.clone()
    }
}

impl Deref for Reading {
    type Target = Read;

    fn deref(&self) -> &Read {
        self.read.as_ref().expect("taken only on drop")
    }
}

impl DerefMut for Reading {
    fn deref_mut(&mut self) -> &mut Read {
        self.read.as_mut().expect("taken only on drop")
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.leave();
        // It fails only if SQLite has ended the transaction already.
        Rollback.execute(&mut self.connection).ok();
        self.pool.idle.lock().extend(self.read.take());
    }
}
