//! The pool of read-only connections.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use diesel::RunQueryDsl;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{
    Read,
    sql::{Begin, Rollback},
};
use crate::base::{Error, Result};

const CONNECTIONS: u32 = 8;
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

pub struct Readers {
    /// A stack, so that a quiet server keeps one page cache warm rather than all.
    idle: Mutex<Vec<Read>>,
    permits: Arc<Semaphore>,
}

impl Readers {
    pub fn open(connect: impl Fn() -> anyhow::Result<Read>) -> anyhow::Result<Arc<Self>> {
        let idle = (0..CONNECTIONS).map(|_| connect()).collect::<anyhow::Result<_>>()?;
        Ok(Arc::new(Self { idle: Mutex::new(idle), permits: Arc::new(Semaphore::new(CONNECTIONS as usize)) }))
    }

    pub async fn begin(self: &Arc<Self>) -> Result<Reading> {
        let closed = || Error::unavailable("The server is shutting down. Try again shortly.");
        let permit = self.permits.clone().acquire_owned().await.map_err(|_| closed())?;
        let read = self.idle.lock().pop().ok_or_else(closed)?;
        let mut reading = Reading { read: Some(read), pool: self.clone(), _permit: permit };
        Begin.execute(&mut reading.connection)?;
        reading.enter()?;
        Ok(reading)
    }

    /// Waits for open transactions to end, and holds new ones back while the permit lives.
    pub async fn drain(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(LONGEST_DRAIN, self.permits.acquire_many(CONNECTIONS)).await.ok()?.ok()
    }

    pub async fn close(&self) {
        let _drained = self.drain().await;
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
        // It fails only if SQLite has ended the transaction already.
        Rollback.execute(&mut self.connection).ok();
        self.pool.idle.lock().extend(self.read.take());
    }
}
