//! Costly queries and long documents run on threads of their own, a few at a time, so that they cannot stall cheap ones.

use std::sync::LazyLock;

use tokio::{
    runtime::{Builder, Runtime},
    sync::Semaphore,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::base::{Error, Result};

/// About a millisecond or two of work. Below it, the hop between threads would be a large part of the cost.
pub const LEAST_COST: u64 = 10_000;

/// Fewer than there are read connections, so that some are always left for cheap queries.
const WIDTH: usize = 4;

static THREADS: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(WIDTH).thread_name("slow-lane").enable_all().build());

pub struct SlowLane(Semaphore);

impl SlowLane {
    pub fn new() -> Self {
        Self(Semaphore::new(WIDTH))
    }

    /// Waits for a turn first, so `work` must not hold a read connection yet.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let _turn = self.0.acquire().await.map_err(Error::internal)?;
        let task = THREADS.as_ref().map_err(Error::internal)?.spawn(work.in_current_span());
        AbortOnDropHandle::new(task).await.map_err(Error::internal)?
    }
}
