//! The library's work that nobody asks for. It ends at shutdown, and when the server loses the log.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::DropGuard;

use super::{download, scan};
use crate::{
    base::Result,
    domain::{
        db::Read,
        library::{Library, bucket},
        operations,
        runs::{self, prepare},
    },
    media::download::{Downloader, SystemResolver},
};

const DOWNLOADS_AT_ONCE: usize = 2;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60 * 60);
const FIRST_COLLECTION: Duration = Duration::from_secs(5 * 60);
/// How long queued work waits after a failure, or for the root to come back.
const RETRY: Duration = Duration::from_secs(2);
const SHORTEST_REST: Duration = Duration::from_millis(250);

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
                report("expiring leases", library.record(runs::expire_leases).await);
            }
        });
        background.spawn(library, |library| async move {
            report("reclaiming audio", runs::reclaim(&library).await);
            while library.rest(HOUSEKEEPING_INTERVAL).await {
                report("reclaiming audio", runs::reclaim(&library).await);
            }
        });
        if library.flags.media_in_bucket {
            background.spawn(library, copy_to_bucket);
            background.spawn(library, keep_cache_small);
            background.spawn(library, collect_objects);
        }
        background
    }

    /// Runs `task` from when the library first holds anything. It must end soon after the library is told to stop,
    /// and not before.
    pub fn spawn<F: Future<Output = ()> + Send>(
        &mut self,
        library: &Library,
        task: impl FnOnce(Library) -> F + Send + 'static,
    ) {
        let library = library.clone();
        self.tasks.spawn(async move {
            if library.stop.run_until_cancelled(library.in_use.wait()).await.is_some() {
                let work = task(library.clone());
                library.replica.supervise("a task of the media library", work, || library.is_stopping()).await;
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
    library.stop.run_until_cancelled(library.replica.when(|status| status.phase.stop_reason().is_some())).await;
    library.stop.cancel();
}

async fn work_through_runs(library: Library, downloader: Downloader) {
    report("requeueing interrupted runs", library.record(prepare::requeue_interrupted).await);
    let half_the_cores = || std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
    let decoders = library.flags.prepare_jobs.map_or_else(half_the_cores, usize::from);
    let decode = async |_| {
        while has_work(&library, |read| Ok(!prepare::next_batch(read, library.flags.prepare_ahead)?.is_empty())).await {
            rest_after_failure(&library, "preparing runs", prepare::prepare_next(&library).await).await;
        }
    };
    let fetch = async |_| {
        while has_work(&library, |read| Ok(download::next_download(read)?.is_some())).await {
            rest_after_failure(&library, "downloading", download::download_next(&library, &downloader).await).await;
        }
    };
    let fetchers = if decoders == 0 { 0 } else { DOWNLOADS_AT_ONCE };
    tokio::join!(join_all((0..decoders).map(decode)), join_all((0..fetchers).map(fetch)));
    // With no decoder there is no lane to wait for.
    library.stop.cancelled().await;
}

async fn copy_to_bucket(library: Library) {
    while has_work(&library, bucket::has_copies_to_make).await {
        let mut after = Some(String::new());
        while let Some(last) = after.take() {
            let Some(copied) = library.stop.run_until_cancelled(bucket::copy_next(&library, last)).await else {
                return;
            };
            after = copied.clone().unwrap_or_default();
            rest_after_failure(&library, "copying recordings to the bucket", copied.map(drop)).await;
        }
        // Gathers the next files into one batch.
        library.rest(SHORTEST_REST).await;
    }
}

async fn collect_objects(library: Library) {
    // Not at once, since a host's clock is most often wrong just after it starts.
    let mut wait = FIRST_COLLECTION;
    while library.rest(wait).await {
        report("collecting unused recordings", operations::collect_objects(&library).await);
        wait = HOUSEKEEPING_INTERVAL;
    }
}

async fn keep_cache_small(library: Library) {
    loop {
        let began = Instant::now();
        report("evicting recordings", operations::evict(&library).await);
        // A pass looks at every file, so the larger the library, the rarer the passes.
        if !library.rest((began.elapsed() * 10).clamp(SHORTEST_REST, EXPIRY_INTERVAL)).await {
            return;
        }
        // Files also become free to go when their runs finish, of which nothing tells.
        tokio::select! {
            () = library.cache_grew.notified() => {}
            _ = library.rest(EXPIRY_INTERVAL) => {}
        }
    }
}

/// Waits until something is `waiting` and the root is there. False once the library stops.
async fn has_work(library: &Library, waiting: impl Fn(&mut Read) -> Result<bool>) -> bool {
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
        Ok(summary) if summary.picked_up + summary.relinked > 0 || !summary.held.is_empty() => {
            tracing::info!(
                summary.picked_up,
                summary.relinked,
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
