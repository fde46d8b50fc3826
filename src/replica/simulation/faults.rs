//! What can go wrong for a process, by chance or on purpose.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A defect that is put in on purpose, to show that the simulation would notice it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// Pruning a slot takes the fences below it too.
    PruneFences,
    /// The listing of snapshots that follows a fence comes back empty, as if it had not been made.
    SkipTheListingAfterTheFence,
    /// A slot that is refused is taken to be our own.
    TakeRefusalsForOurs,
    /// A slot that is refused is taken to be another's.
    TakeRefusalsForForeign,
    /// A start tries each call once.
    NeverRetry,
    /// A server does not look for damage on its own.
    NeverCheckTheLog,
    /// A follower's check finds that the log ends where the follower stands, as if a free slot were proof of that.
    TrustAFreeSlot,
    /// A follower reads the slots that the bucket turned down.
    ShowRefusedSlots,
    /// A standby takes over from a writer that it has never reached.
    SucceedAnyWriter,
}

/// Numbers that depend on what they were made from, and on nothing that tasks race for.
pub struct Dice(u64);

impl Dice {
    pub fn of(what: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        what.hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn number(&self) -> u64 {
        self.0
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        *self = Self::of(self.0);
        self.0 % bound
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    pub fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(1 + self.below(most))
    }
}

/// A time during which something does not work.
#[derive(Default)]
pub struct Outage(Mutex<Option<Instant>>);

impl Outage {
    pub fn begin(&self, length: Duration) {
        *self.0.lock() = Some(Instant::now() + length);
    }

    /// `None` unless it lasts now.
    pub fn end(&self) -> Option<Instant> {
        self.0.lock().filter(|end| *end > Instant::now())
    }
}

#[derive(Default)]
pub struct Outages {
    /// Holds back every request and reply.
    pub pause: Outage,
    /// Fails every request to the bucket.
    pub bucket: Outage,
    /// Cuts the process off from the other servers.
    pub servers: Outage,
}

impl Outages {
    pub fn reaches_servers(&self) -> bool {
        self.pause.end().or(self.servers.end()).is_none()
    }

    pub fn are_over(&self) -> bool {
        self.reaches_servers() && self.bucket.end().is_none()
    }
}
