//! The first step of a run whose recording is still at its URL, or has gone from the disk and can be had there again.

use diesel::prelude::*;

use super::acquisition::Submission;
use crate::{
    base::{Code, Digest, Error, Result},
    domain::{
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
        },
        library::{
            self, Integrity, Library, MediaItem, bucket,
            disk::{Disk, Receiving},
            journal::items_in_operation,
            paths::INCOMING,
        },
        runs::{Failure, RunStatus, get_or_fail_run, get_run_unchecked},
    },
    media::download::{Downloader, check_url},
};

#[derive(Clone, Queryable)]
pub(super) struct Download {
    run: String,
    item: String,
    submission_id: String,
    url: String,
}

/// Why a download ends without its file.
enum Setback {
    Failed(Failure),
    /// The bucket or the root is away, so the run goes back to the queue.
    Postponed(Error),
}

impl From<Error> for Setback {
    fn from(cause: Error) -> Self {
        if matches!(cause.code, Code::Unavailable | Code::NotDurable) {
            Self::Postponed(cause)
        } else {
            unwritable(cause)
        }
    }
}

pub(super) fn next_download(read: &mut Read) -> Result<Option<Download>> {
    let lacks_file = media_items::current_path.is_null().or(media_items::integrity.eq(Integrity::Missing));
    let downloads = media_items::table
        .filter(media_items::submission_id.is_not_null())
        .filter(media_items::source_url.is_not_null());
    let unlanded = downloads.filter(lacks_file).filter(media_items::id.ne_all(items_in_operation()));
    let queued = unlanded.inner_join(media_runs::table).filter(media_runs::status.eq(RunStatus::Queued));
    let columns = (
        media_runs::id,
        media_items::id,
        media_items::submission_id.assume_not_null(),
        media_items::source_url.assume_not_null(),
    );
    read.one(queued.order(media_runs::seq).select(columns))
}

fn claim(tx: &mut Tx) -> Result<Option<Download>> {
    let Some(download) = next_download(tx)? else { return Ok(None) };
    let Some(mut run) = get_or_fail_run(tx, &download.run)? else { return Ok(None) };
    run.enter(tx, RunStatus::Preparing)?;
    Ok(Some(download))
}

/// Once the file is there, the run is queued again for a decoder.
pub(super) async fn download_next(library: &Library, downloader: &Downloader) -> Result<()> {
    let Some(download) = library.record(claim).await? else { return Ok(()) };
    let (failure, outcome) = match acquire(library, downloader, &download).await {
        Ok(()) => (None, Ok(())),
        Err(Setback::Failed(failure)) => (Some(failure), Ok(())),
        Err(Setback::Postponed(cause)) => (None, Err(cause)),
    };
    let settle = move |tx: &mut Tx| {
        let mut run = get_run_unchecked(tx, &download.run)?;
        match failure {
            _ if run.status != RunStatus::Preparing => Ok(()),
            Some(failure) => run.fail(tx, failure),
            None => run.enter(tx, RunStatus::Queued),
        }
    };
    library.record(settle).await.and(outcome)
}

async fn acquire(library: &Library, downloader: &Downloader, download: &Download) -> Result<(), Setback> {
    let item = library.read(|read| library::get_item_unchecked(read, &download.item)).await?;
    if let Some(at) = item.current_path.clone()
        && !library.on_disk(move |_, disk| Ok(disk.is_missing(&at))).await?
    {
        // Someone has put the file back. Preparing it will compare it with its hash.
        let found = move |tx: &mut Tx| {
            MediaItem { integrity: Integrity::Ok, ..library::get_item_unchecked(tx, &item.key)? }.save(tx)
        };
        return Ok(library.record(found).await?);
    }
    let (staged, digest) = tokio::select! {
        fetched = fetch(library, downloader, &download.url) => fetched?,
        // If the run cannot be looked up, the download goes on.
        Ok(()) = given_up(library, &download.run) => return Ok(()),
    };
    if item.sha256.is_some_and(|stored| stored != digest.sha256) {
        staged.discard().await;
        let message = "The address now gives other bytes than this recording had. Submit it under a new id.";
        return Err(Setback::Failed(Failure::new("source_changed", message)));
    }
    let stored = bucket::store(library, &staged, &digest).await?;
    Ok(land(library, download, staged, digest, stored.is_some()).await?)
}

/// Resolves once the run is cancelled or the server stops.
async fn given_up(library: &Library, run: &str) -> Result<()> {
    loop {
        let (status, db_seq) = library.read(|read| Ok((get_run_unchecked(read, run)?.status, read.db_seq()))).await?;
        if status != RunStatus::Preparing || !library.commit_after(db_seq).await {
            return Ok(());
        }
    }
}

async fn fetch(library: &Library, downloader: &Downloader, url: &str) -> Result<(Receiving, Digest), Setback> {
    let url = check_url("url", url).map_err(|refusal| Setback::Failed(Failure::new("url_refused", refusal.message)))?;
    let staged = library.on_disk(|_, disk| Ok(disk.stage(INCOMING).map(Receiving::new))).await?.map_err(unwritable)?;
    let out = staged.writer().map_err(unwritable)?;
    match downloader.fetch(&url, out).await {
        Ok(digest) => {
            staged.sync().await.map_err(unwritable)?;
            Ok((staged, digest))
        }
        Err(cause) => {
            staged.discard().await;
            Err(Setback::Failed(Failure::new(cause.code(), cause.to_string())))
        }
    }
}

/// Bytes that are there already stay: what has been published never changes.
async fn land(
    library: &Library,
    download: &Download,
    staged: Receiving,
    digest: Digest,
    is_stored: bool,
) -> Result<()> {
    let submission = Submission::of_download(&download.submission_id)?;
    let _turn = library.acquiring.lock().await;
    // Another run may have landed the item, which may even have moved on since.
    let seen = library.read(|read| library::get_item_unchecked(read, &download.item)).await?;
    if seen.purged_at.or(seen.retired_at).is_some() {
        return Ok(());
    }
    let at = seen.current_path.clone().unwrap_or_else(|| submission.landed());
    let place = seen.clone();
    let publish = move |_: &Library, disk: &Disk| {
        let earlier = match &place.current_path {
            None => submission.publish(disk, staged),
            Some(at) => disk.publish_fetched(staged.into_staged(disk), at.location(), &place.key).map(|()| None),
        };
        earlier.map_err(Error::internal)
    };
    let landed = library.on_disk(publish).await?.unwrap_or(digest.clone());
    let record = move |tx: &mut Tx| {
        let mut item = library::get_item_unchecked(tx, &seen.key)?;
        if item.current_path != seen.current_path || item.purged_at.or(item.retired_at).is_some() {
            return Ok(());
        }
        item.current_path = Some(at);
        item.observe(&landed);
        item.in_bucket |= is_stored && landed == digest;
        item.save(tx)
    };
    library.record(record).await
}

fn unwritable(cause: impl std::fmt::Display) -> Setback {
    Setback::Failed(Failure::new("write_failed", format!("The download could not be saved: {cause}")))
}
