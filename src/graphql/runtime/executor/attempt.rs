//! One try at writing some of an answer, and the reasons for which it can be halted.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};

use crate::domain::db::StopCondition;

/// How often a thread whose resolver is waiting looks whether it should halt.
const WAITING_STEP: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    /// It has used its slice of an async worker, or a resolver has to wait.
    NeedsThread,
    /// The client's share of the memory for answers has no room for this many bytes now.
    NeedsMemory(usize),
    /// Its transaction keeps the write-ahead log from starting again, or a follower from going on.
    Yielded,
    TooLarge,
    TooCostly,
    /// Its time is up, or its client has gone.
    TimedOut,
}

pub struct Attempt {
    /// Why it was halted. A later reason does not replace the first.
    halt: OnceLock<Halt>,
    /// When it must leave the async worker. `None` on a blocking thread, where it may stay.
    slice_end: Option<Instant>,
    deadline: Instant,
    is_abandoned: Arc<AtomicBool>,
    must_give_way: Arc<AtomicBool>,
}

impl Attempt {
    pub fn new(
        slice_end: Option<Instant>,
        deadline: Instant,
        is_abandoned: Arc<AtomicBool>,
        must_give_way: Arc<AtomicBool>,
    ) -> Arc<Self> {
        Arc::new(Self { halt: OnceLock::new(), slice_end, deadline, is_abandoned, must_give_way })
    }

    pub fn halted(&self) -> Option<Halt> {
        self.halt.get().copied()
    }

    pub fn halt(&self, reason: Halt) {
        self.halt.get_or_init(|| reason);
    }

    /// A waker for the calling thread, which [`Self::wait`] listens to.
    pub fn waker(&self) -> Waker {
        match self.slice_end {
            Some(_) => Waker::noop().clone(),
            None => Arc::new(Unpark(thread::current())).into(),
        }
    }

    /// For the few resolvers that ask the disk or the bucket. Returns whether to poll it again.
    pub fn wait(&self) -> bool {
        match self.slice_end {
            Some(_) => self.halt(Halt::NeedsThread),
            None => thread::park_timeout(WAITING_STEP),
        }
        !self.is_met()
    }
}

impl StopCondition for Attempt {
    fn is_met(&self) -> bool {
        let now = Instant::now();
        if now >= self.deadline || self.is_abandoned.load(Ordering::Relaxed) {
            self.halt(Halt::TimedOut);
        }
        match self.slice_end {
            Some(end) if now >= end => self.halt(Halt::NeedsThread),
            None if self.must_give_way.load(Ordering::Relaxed) => self.halt(Halt::Yielded),
            _ => {}
        }
        self.halted().is_some()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
