//! Gives each slow query to the thread that finished one last.
//!
//! Tokio would wake the blocking thread that has slept longest. Under load a dozen threads then take turns, and each
//! finds that its stack and its heap have left the processor's caches.

use std::{
    sync::{Arc, mpsc},
    thread::{self, ThreadId},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::base::{Error, Result};

/// How long a thread waits for another job before it goes back to tokio's pool.
const LINGER: Duration = Duration::from_millis(50);

/// Does the work, and returns the step that tells others of its end.
type Job = Box<dyn FnOnce() -> Announcement + Send>;
type Announcement = Box<dyn FnOnce()>;

struct IdleThread {
    id: ThreadId,
    jobs: mpsc::Sender<Job>,
}

#[derive(Clone, Default)]
pub struct Threads {
    /// The one that finished last is at the end.
    idle: Arc<Mutex<Vec<IdleThread>>>,
}

impl Threads {
    /// `permit` is held until `work` ends, even if nobody waits for it any longer.
    pub async fn run<T: Send + 'static>(
        &self,
        permit: impl Send + 'static,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.start(Box::new(move || {
            // A value that nobody waits for may be large, and is freed before the thread counts as idle.
            let value = Some(work()).filter(|_| !reply.is_closed());
            Box::new(move || {
                drop(permit);
                reply.send(value).ok();
            })
        }));
        replied.await.ok().flatten().ok_or_else(|| Error::internal("a query's thread panicked"))
    }

    fn start(&self, job: Job) {
        let idle = self.idle.lock().pop();
        let unsent = match idle {
            Some(thread) => thread.jobs.send(job).err().map(|mpsc::SendError(job)| job),
            None => Some(job),
        };
        if let Some(job) = unsent {
            let threads = self.clone();
            tokio::task::spawn_blocking(move || threads.work_from(job));
        }
    }

    fn work_from(&self, first: Job) {
        let own_id = thread::current().id();
        let mut next = Some(first);
        while let Some(job) = next {
            let announce = job();
            // It counts as idle first, since the announcement is what lets the next job start.
            let (sender, jobs) = mpsc::channel();
            self.idle.lock().push(IdleThread { id: own_id, jobs: sender });
            announce();
            next = jobs.recv_timeout(LINGER).ok().or_else(|| {
                self.idle.lock().retain(|thread| thread.id != own_id);
                // This waits only if someone has just taken the sender, and is about to use it.
                jobs.recv().ok()
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn jobs_that_overlap_never_wait_for_each_other() {
        let threads = Threads::default();
        threads.run((), || ()).await.unwrap();
        let barrier = Arc::new(Barrier::new(3));
        let meet = || {
            let barrier = barrier.clone();
            threads.run((), move || barrier.wait().is_leader())
        };
        let (first, second, third) = tokio::try_join!(meet(), meet(), meet()).unwrap();
        assert_eq!([first, second, third].iter().filter(|is_leader| **is_leader).count(), 1);
    }

    #[tokio::test]
    async fn a_job_that_comes_as_a_thread_leaves_is_not_lost() {
        let threads = Threads::default();
        let taken = loop {
            threads.run((), || ()).await.unwrap();
            if let Some(taken) = threads.idle.lock().pop() {
                break taken;
            }
        };
        tokio::time::sleep(LINGER * 3).await;
        let (done, is_done) = oneshot::channel();
        taken.jobs.send(Box::new(move || Box::new(move || done.send(()).unwrap()))).unwrap();
        is_done.await.unwrap();
    }

    #[tokio::test]
    async fn a_panic_is_an_error_and_gives_the_permit_back() {
        let threads = Threads::default();
        let permits = Arc::new(tokio::sync::Semaphore::new(1));
        let permit = permits.clone().try_acquire_owned().unwrap();
        assert!(threads.run::<()>(permit, || panic!("on purpose")).await.is_err());
        let permit = permits.acquire_owned().await.unwrap();
        assert_eq!(threads.run(permit, || 7).await.unwrap(), 7);
    }
}
