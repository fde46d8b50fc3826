//! Watches the tasks that must last as long as the server. A panic would otherwise end one in silence.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::Replica;

impl Replica {
    /// Runs `work`. If it panics, or ends while the server runs and `may_end` is false, that becomes
    /// [`Status::failure`](super::Status::failure), which fails the health check until a restart.
    pub async fn supervise(&self, task: &str, work: impl Future<Output = ()>, may_end: impl FnOnce() -> bool) {
        let failure = match AssertUnwindSafe(work).catch_unwind().await {
            Ok(()) if may_end() || self.status().phase.stop_reason().is_some() => return,
            Ok(()) => format!("{task} has ended; restart the server"),
            // The panic's own message is in the log already. It may quote data, and health is public.
            Err(_) => format!("{task} has panicked; restart the server"),
        };
        tracing::error!("{failure}");
        self.status.send_modify(|status| {
            status.dead_task.get_or_insert(failure);
        });
    }
}
