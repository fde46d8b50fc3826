//! The library's work that nobody asks for. It ends at shutdown, and when the server loses the log.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::DropGuard;

use super::{download, leases, prepare, reclaim, scan};
use crate::{
    base::Result,
    domain::{
        db::Read,
        library::{Library, operations},
    },
    media::download::{Downloader, SystemResolver},
};

const DOWNLOADS_AT_ONCE: usize = 2;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
const RECLAIM_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// How long queued work waits after a failure, or for the root to come back.
const RETRY: Duration = Duration::from_secs(2);

/// Dropping it stops every task at once.
pub struct Background {
    tasks: JoinSet<()>,
    stop: Option<DropGuard>,
}

impl Background {
    pub fn start(library: &Library) -> Self {
        let mut background = Self { tasks: JoinSet::new(), stop: Some(library.stop.clone().drop_guard()) };
        let downloader = Downloader::new(Arc::new(SystemResolver), library.flags.allow_private_hosts.clone());
        background.spawn(library, stop_with_the_log);
        background.spawn(library, operations::recover_until_stopped);
        background.spawn(library, |library| work_through_runs(library, downloader));
        background.spawn(library, |library| async move {
            while library.rest(library.flags.watch_interval).await {
                watch(&library).await;
            }
        });
        background.spawn(library, |library| async move {
            while library.rest(EXPIRY_INTERVAL).await {
                report("expiring leases", library.record(leases::expire_leases).await);
            }
        });
        background.spawn(library, |library| async move {
            report("reclaiming audio", reclaim::reclaim(&library).await);
            while library.rest(RECLAIM_INTERVAL).await {
                report("reclaiming audio", reclaim::reclaim(&library).await);
            }
        });
        background
    }

    /// Runs `task` from when the library first holds anything. It must end soon after the library is told to stop.
    pub fn spawn<F: Future<Output = ()> + Send>(
        &mut self,
        library: &Library,
        task: impl FnOnce(Library) -> F + Send + 'static,
    ) {
        let library = library.clone();
        self.tasks.spawn(async move {
            if library.stop.run_until_cancelled(library.in_use.wait()).await.is_some() {
                task(library).await;
            }
        });
    }

    /// Tells long work to stop, whether it runs here or in a request.
    pub fn stop(&mut self) {
        self.stop = None;
    }

    pub async fn finish(mut self) {
        self.stop();
        while self.tasks.join_next().await.is_some() {}
    }
}

async fn stop_with_the_log(library: Library) {
    library.stop.run_until_cancelled(library.db.replica().when(|status| status.phase.stop_reason().is_some())).await;
    library.stop.cancel();
}

async fn work_through_runs(library: Library, downloader: Downloader) {
    report("requeueing interrupted runs", library.record(prepare::requeue_interrupted).await);
    let half_the_cores = || std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
    let decoders = library.flags.prepare_jobs.map_or_else(half_the_cores, usize::from);
    let decode = async |_| {
        while has_work(&library, |read| Ok(!prepare::next_batch(read)?.is_empty())).await {
            rest_after_failure(&library, "preparing runs", prepare::prepare_next(&library).await).await;
        }
    };
    let fetch = async |_| {
        while has_work(&library, |read| Ok(download::next_download(read)?.is_some())).await {
            rest_after_failure(&library, "downloading", download::download_next(&library, &downloader).await).await;
        }
    };
    let fetchers = if decoders == 0 { 0 } else { DOWNLOADS_AT_ONCE };
    let lanes = (Vec::from_iter((0..decoders).map(decode)), Vec::from_iter((0..fetchers).map(fetch)));
    tokio::join!(futures_util::future::join_all(lanes.0), futures_util::future::join_all(lanes.1));
}

/// Waits until something is `waiting` and the root is there. False once the library stops.
async fn has_work(library: &Library, waiting: fn(&mut Read) -> Result<bool>) -> bool {
    while !library.is_stopping() {
        match library.read(|read| Ok((waiting(read)?, read.db_seq()))).await {
            Ok((false, db_seq)) => drop(library.commit_after(db_seq).await),
            Ok((true, _)) if library.ensure_mounted().await.is_ok() => return true,
            _ => drop(library.rest(RETRY).await),
        }
    }
    false
}

async fn rest_after_failure(library: &Library, doing: &str, outcome: Result<()>) {
    if outcome.is_err() && !library.is_stopping() {
        report(doing, outcome);
        library.rest(RETRY).await;
    }
}

async fn watch(library: &Library) {
    match scan::watch(library).await {
        Ok(summary) if summary.root_missing => tracing::warn!("the media root is unavailable, so nothing was scanned"),
        Ok(summary) if summary.picked_up > 0 || !summary.held.is_empty() => {
            tracing::info!(
                summary.picked_up,
                summary.settling,
                held = summary.held.len(),
                "scanned the watched folders"
            );
        }
        outcome => report("scanning watched folders", outcome),
    }
}

fn report<T>(doing: &str, outcome: Result<T>) {
    if let Err(cause) = outcome {
        tracing::warn!(%cause, "{doing} failed");
    }
}
