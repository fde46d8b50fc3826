//! Takes a recording from a stream, holding no more of it in memory than a few megabytes.

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

use super::acquisition::{Submission, id_taken};
use crate::{
    base::{Digest, Error, Id, Result},
    domain::{
        access::{self, Caller},
        db::Tx,
        library::{
            self, Folder, Library, MediaItem,
            bucket::{self, Stored},
            disk::Receiving,
            paths::INCOMING,
        },
        runs::{RunOptions, Submitted},
        viewer::Role,
    },
};

pub struct UploadRequest {
    pub submission_id: String,
    pub name: String,
    pub folder: Option<Id<Folder>>,
    /// As the sender declares it. The bytes are counted regardless.
    pub length: Option<u64>,
}

/// All that can be refused without the bytes is refused before any is read.
pub async fn upload(
    library: &Library,
    caller: Caller,
    request: UploadRequest,
    body: impl Stream<Item = Result<Bytes>> + Unpin,
) -> Result<Submitted> {
    library.admit(&caller).await?;
    let submission = Submission::new(&request.submission_id, &request.name)?;
    within_cap(library, request.length.unwrap_or_default())?;
    let check =
        library.read(|read| match (submission.replay(read, |item| item.source_url.is_none())?, &request.folder) {
            (None, Some(folder)) => library::get_folder_unchecked(read, &folder.key()?).map(drop),
            _ => Ok(()),
        });
    check.await?;
    let staged = library.on_disk(|_, disk| disk.stage(INCOMING).map(Receiving::new).map_err(unwritable)).await?;
    let digest = match receive(library, &staged, body).await {
        Ok(digest) => digest,
        Err(refusal) => {
            staged.discard().await;
            return Err(refusal);
        }
    };
    // A task of its own, so that a sender who hangs up cannot part the file from its row.
    let landing = tokio::spawn(land(library.clone(), caller, submission, request.folder, staged, digest));
    landing.await.map_err(Error::internal)?
}

async fn receive(
    library: &Library,
    staged: &Receiving,
    mut body: impl Stream<Item = Result<Bytes>> + Unpin,
) -> Result<Digest> {
    let mut out = staged.writer().map_err(unwritable)?;
    let way = library.replica.log().bucket.right_of_way();
    while let Some(chunk) = body.next().await.transpose()? {
        within_cap(library, out.size() + chunk.len() as u64)?;
        way.give_way().await;
        out = out.write(chunk).await.map_err(unwritable)?;
    }
    out.finish().await.map_err(unwritable)
}

async fn land(
    library: Library,
    caller: Caller,
    submission: Submission,
    folder: Option<Id<Folder>>,
    staged: Receiving,
    digest: Digest,
) -> Result<Submitted> {
    let stored = match secure(&library, &submission, &staged, &digest).await {
        Ok(stored) => stored,
        Err(refusal) => {
            staged.discard().await;
            return Err(refusal);
        }
    };
    let in_bucket = stored.is_some();
    let packs = library.see_packs().await;
    let turn = library.acquiring.lock().await;
    let mut published = false;
    if library.read(|read| submission.replay(read, |_| true)).await?.is_none() {
        let place = submission.clone();
        match library.on_disk(move |_, disk| place.publish(disk, staged).map_err(unwritable)).await? {
            Some(earlier) if earlier != digest => return Err(id_taken()),
            earlier => published = earlier.is_none(),
        }
    } else {
        staged.discard().await;
    }
    let writer = library.clone();
    let path = submission.path.clone();
    let record = move |tx: &mut Tx| {
        access::identify_writer(tx, &caller)?;
        tx.viewer().may_act(Role::Maintainer)?;
        let is_same = |item: &MediaItem| {
            item.sha256.as_ref() == Some(&digest.sha256) && item.size_bytes == Some(digest.size.into())
        };
        match submission.replay(tx, is_same)? {
            Some(mut earlier) if in_bucket && earlier.media_item.current_path.is_some() => {
                earlier.media_item.in_bucket = true;
                earlier.media_item.save(tx).map(|()| earlier)
            }
            Some(earlier) => Ok(earlier),
            None => submission.create(tx, &writer, packs, folder.as_ref(), &RunOptions::default(), |item| {
                item.current_path = Some(submission.landed());
                item.observe(&digest);
                item.in_bucket = in_bucket;
            }),
        }
    };
    let (outcome, receipt) = library.db.write(record).await;
    if outcome.is_err() && published {
        library.on_disk(move |_, disk| disk.withdraw(&path).map_err(unwritable)).await.ok();
    }
    drop((turn, stored));
    library.cache_grew.notify_one();
    library.db.confirm(receipt).await?;
    outcome
}

/// Syncs the file while it goes to the bucket. Both are long, so neither is done under the lock.
async fn secure(
    library: &Library,
    submission: &Submission,
    staged: &Receiving,
    digest: &Digest,
) -> Result<Option<Stored>> {
    library.read(|read| submission.replay(read, |item| item.sha256.as_ref() == Some(&digest.sha256))).await?;
    let (synced, stored) = tokio::join!(staged.sync(), bucket::store(library, staged, digest));
    synced.map_err(unwritable).and(stored)
}

fn within_cap(library: &Library, size: u64) -> Result<()> {
    let most = library.flags.max_upload_bytes;
    if size > most {
        let problem = format!("is larger than {most} bytes. Put the file under the media root and submit it by path.");
        return Err(Error::invalid("body", problem).with("reason", "TOO_LARGE"));
    }
    Ok(())
}

fn unwritable(cause: std::io::Error) -> Error {
    Error::unavailable(format!("The upload could not be saved under the media root: {cause}. Nothing was kept."))
}
