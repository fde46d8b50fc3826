//! Says where work runs and how much memory it may hold, by what each client is really using.
//!
//! Most queries end within a millisecond, and a hop to another thread would be much of their cost. So work starts on
//! the async worker that received it, with a short slice of time. If that runs out, it starts again on a thread, for
//! which it needs a permit. Permits and memory are [`Shares`], so a client who floods waits only for itself.

use std::{
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use quick_cache::sync::Cache;

use super::{QueryLimits, threads::Threads};
use crate::{
    base::{Client, Result, Share, Shares, Shortage},
    domain::db::MOST_SLOW_READERS,
};

/// A request or an answer up to this size is not counted. The limits on connections and operations bound their sum.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// For the plans and variables of all requests in flight.
const REQUEST_MEMORY: usize = 96 << 20;
/// There are far more permits than cores, so that the system shares the cores out among many clients. One client alone
/// gets about a sixth of them, which is still enough to use every core.
const THREADS_FOR_EACH_CORE: usize = 8;
const FEWEST_THREADS: usize = 16;
const THREADS_MULTIPLE: f64 = 0.2;
/// A client who has held an async worker for a while stays off them for this many times as long.
const PAUSE_FACTOR: u32 = 4;
const MOST_PAUSED_CLIENTS: usize = 1024;

pub struct Scheduler {
    /// The longest that one piece of work may hold an async worker.
    pub slice: Duration,
    threads: Threads,
    thread_permits: Arc<Shares>,
    answer_memory: Arc<Shares>,
    request_memory: Arc<Shares>,
    paused_until: Cache<Client, Instant>,
}

impl Scheduler {
    pub fn new(limits: &QueryLimits) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            slice: limits.worker_time,
            threads: Threads::default(),
            thread_permits: Shares::new(
                (cores * THREADS_FOR_EACH_CORE).clamp(FEWEST_THREADS, MOST_SLOW_READERS),
                THREADS_MULTIPLE,
            ),
            answer_memory: Shares::new(limits.answer_memory_bytes(), 1.0),
            request_memory: Shares::new(REQUEST_MEMORY, 3.0),
            paused_until: Cache::new(MOST_PAUSED_CLIENTS),
        }
    }

    pub fn may_use_worker(&self, client: &Client, now: Instant) -> bool {
        !self.slice.is_zero() && self.paused_until.get(client).is_none_or(|until| until <= now)
    }

    /// Without this, a flood of queries that each just fit their slice would keep every worker busy.
    pub fn record_worker_time(&self, client: &Client, time: Duration) {
        if time > self.slice / 4 {
            self.paused_until.insert(client.clone(), Instant::now() + time * PAUSE_FACTOR);
        }
    }

    pub fn try_thread_permit(&self, client: &Client) -> Option<Share> {
        self.thread_permits.try_take(client, 1).ok()
    }

    pub async fn thread_permit(&self, client: &Client) -> Share {
        let mut thread_permit = self.thread_permits.empty_share(client);
        thread_permit.grow_to(1).await;
        thread_permit
    }

    /// The permit is held until `work` ends, even if nobody waits for it any longer.
    pub async fn on_thread<T: Send + 'static>(
        &self,
        thread_permit: Share,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let span = tracing::Span::current();
        self.threads.run(thread_permit, move || span.in_scope(work)).await
    }

    pub fn answer_memory(&self, client: &Client) -> Share {
        self.answer_memory.empty_share(client)
    }

    pub fn request_memory(&self, client: &Client) -> Share {
        self.request_memory.empty_share(client)
    }

    pub fn reserve_for_request(&self, memory: &mut Share, bytes: usize) -> Result<()> {
        try_reserve(memory, bytes).map_err(|shortage| shortage.refusal("large documents and variables in flight"))
    }
}

/// Makes a share of memory large enough for `bytes`.
pub fn try_reserve(memory: &mut Share, bytes: usize) -> Result<(), Shortage> {
    if bytes <= UNCOUNTED_BYTES { Ok(()) } else { memory.try_grow_to(bytes) }
}
