//! The first step of a run whose recording is still at its URL.

use diesel::prelude::*;

use super::{
    acquisition::Submission,
    prepare::{Job, prepare},
    run::{Failure, get_run},
};
use crate::{
    base::{Digest, Result},
    domain::{
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
        },
        library::{self, Library, RunStatus, disk::Staged, paths::INCOMING},
    },
    media::download::{Downloader, check_url},
};

#[derive(Clone, Queryable)]
pub(super) struct Download {
    run: String,
    submission_id: String,
    url: String,
}

pub(super) fn next_download(read: &mut Read) -> Result<Option<Download>> {
    let queued = media_runs::table.inner_join(media_items::table).filter(media_runs::status.eq(RunStatus::Queued));
    let unlanded = queued.filter(media_items::current_path.is_null()).filter(media_items::submission_id.is_not_null());
    let columns =
        (media_runs::id, media_items::submission_id.assume_not_null(), media_items::source_url.assume_not_null());
    read.one(unlanded.order(media_runs::seq).select(columns))
}

fn claim(tx: &mut Tx) -> Result<Option<Download>> {
    let Some(download) = next_download(tx)? else { return Ok(None) };
    get_run(tx, &download.run)?.enter(tx, RunStatus::Preparing)?;
    Ok(Some(download))
}

pub(super) async fn download_next(library: &Library, downloader: &Downloader) -> Result<()> {
    let Some(download) = library.record(claim).await? else { return Ok(()) };
    let fetched = tokio::select! {
        fetched = fetch(library, downloader, &download.url) => fetched,
        // If the run cannot be looked up, the download goes on.
        Ok(()) = given_up(library, &download.run) => return Ok(()),
    };
    let failure = match fetched {
        Ok((staged, digest)) => match land(library, &download, staged, digest).await {
            Ok(job) => return prepare(library, job.into_iter().collect()).await,
            Err(cause) => unwritable(cause),
        },
        Err(failure) => failure,
    };
    let fail = move |tx: &mut Tx| match get_run(tx, &download.run)? {
        mut run if run.status == RunStatus::Preparing => run.fail(tx, failure),
        _ => Ok(()),
    };
    library.record(fail).await
}

/// Resolves once the run is cancelled or the server stops.
async fn given_up(library: &Library, run: &str) -> Result<()> {
    loop {
        let (status, db_seq) = library.read(|read| Ok((get_run(read, run)?.status, read.db_seq()))).await?;
        if status != RunStatus::Preparing || !library.commit_after(db_seq).await {
            return Ok(());
        }
    }
}

async fn fetch(library: &Library, downloader: &Downloader, url: &str) -> Result<(Staged, Digest), Failure> {
    let url = check_url("url", url).map_err(|refusal| Failure::new("url_refused", refusal.message))?;
    let staged = library.on_disk(|_, disk| Ok(disk.stage(INCOMING))).await.map_err(unwritable)?.map_err(unwritable)?;
    let mut file = tokio::fs::File::from_std(staged.file.try_clone().map_err(unwritable)?);
    let digest =
        downloader.fetch(&url, &mut file).await.map_err(|cause| Failure::new(cause.code(), cause.to_string()))?;
    file.sync_all().await.map_err(unwritable)?;
    Ok((staged, digest))
}

/// Bytes that are there already stay: what has been published never changes. `None` if the run was cancelled.
async fn land(library: &Library, download: &Download, staged: Staged, digest: Digest) -> Result<Option<Job>> {
    let submission = Submission::of_download(&download.submission_id)?;
    let _turn = library.acquiring.lock().await;
    let (place, key) = (submission.clone(), download.run.clone());
    // Another run may have landed the item, which may even have moved on since.
    let is_wanted = library.read(|read| {
        let item = get_run(read, &key)?.media_item_id;
        library::get_item(read, &item).map(|item| item.current_path.is_none() && item.purged_at.is_none())
    });
    let mut landed = None;
    if is_wanted.await? {
        let earlier = library.on_disk(move |_, disk| place.publish(disk, staged).map_err(crate::base::Error::internal));
        landed = Some(earlier.await?.unwrap_or(digest));
    }
    let record = move |tx: &mut Tx| {
        let run = get_run(tx, &key)?;
        let mut item = library::get_item(tx, &run.media_item_id)?;
        if let Some(digest) = landed.filter(|_| item.purged_at.is_none()) {
            item.current_path = Some(submission.landed());
            item.observe(&digest);
            item.save(tx)?;
        }
        Ok(item.current_path.filter(|_| run.status == RunStatus::Preparing).map(|at| Job { run: key, at }))
    };
    library.record(record).await
}

fn unwritable(cause: impl std::fmt::Display) -> Failure {
    Failure::new("write_failed", format!("The download could not be saved: {cause}"))
}
