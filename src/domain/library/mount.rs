//! Brief file calls on a file system that may hang, as a network mount does.
//!
//! A call that hangs cannot be cancelled, and keeps its thread. So whoever waits for it gives up after a while, and
//! later callers are refused at once until it returns. A dead mount thus costs a few threads and one wait.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use crate::base::{Error, Result};

const CALLS_AT_ONCE: usize = 8;

pub struct Mount {
    patience: Duration,
    /// What a caller who gives up is told.
    silence: Error,
    turns: Arc<Semaphore>,
    /// When each call that has not returned began.
    under_way: Arc<Mutex<Vec<Instant>>>,
}

/// Takes a call off the list, also if it panics.
struct UnderWay {
    calls: Arc<Mutex<Vec<Instant>>>,
    began: Instant,
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let mut calls = self.calls.lock();
        if let Some(index) = calls.iter().position(|began| *began == self.began) {
            calls.swap_remove(index);
        }
    }
}

impl Mount {
    pub fn new(patience: Duration, silence: Error) -> Self {
        Self { patience, silence, turns: Arc::new(Semaphore::new(CALLS_AT_ONCE)), under_way: Arc::default() }
    }

    /// Runs `call` on a thread that may block. It may still run after the caller has given up.
    pub async fn call<T: Send + 'static>(&self, call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        if self.under_way.lock().iter().any(|began| began.elapsed() >= self.patience) {
            return Err(self.silence.clone());
        }
        let answer = async {
            let turn = self.turns.clone().acquire_owned().await.map_err(Error::internal)?;
            let under_way = UnderWay { calls: self.under_way.clone(), began: Instant::now() };
            self.under_way.lock().push(under_way.began);
            let blocking = tokio::task::spawn_blocking(move || {
                let _held = (turn, under_way);
                call()
            });
            blocking.await.map_err(Error::internal)?
        };
        timeout(self.patience, answer).await.unwrap_or_else(|_| Err(self.silence.clone()))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hung_call_is_given_up_and_no_other_is_made_until_it_returns() {
        let mount = Mount::new(Duration::from_secs(5), Error::unavailable("silent"));
        let (release, released) = mpsc::channel();
        let hung = mount.call(move || released.recv().map_err(Error::internal));
        let (given_up, ()) = tokio::join!(biased; hung, tokio::time::advance(Duration::from_secs(6)));
        assert_eq!(given_up.unwrap_err().message, "silent");
        assert_eq!(mount.call(|| Ok(())).await.unwrap_err().message, "silent");

        release.send(()).unwrap();
        while !mount.under_way.lock().is_empty() {
            std::thread::yield_now();
        }
        assert_eq!(mount.call(|| Ok(7)).await.unwrap(), 7);
    }
}
