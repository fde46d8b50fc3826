//! Brings recordings back from the bucket, checked against their hashes.

use std::io::Write;

use async_graphql::SimpleObject;
use diesel::prelude::*;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::{bucket_down, objects::stored_object};
use crate::{
    base::{Code, Error, Result},
    domain::{
        access::Caller,
        db::schema::media_items,
        library::{
            Library, MediaItem, Sidecars, TaskKind,
            disk::{Disk, Receiving},
            get_item_unchecked,
            paths::{CurrentPath, INCOMING},
        },
    },
    media::sidecar,
};

const CHUNK: usize = 1 << 20;
const AT_ONCE: usize = 4;

fn unwritable(cause: std::io::Error) -> Error {
    Error::unavailable(format!("A recording from the bucket could not be saved: {cause}."))
}

/// `CONFLICT` if the bucket lacks those bytes, and `UNAVAILABLE` if asking again may help.
pub async fn fetch(library: &Library, sha256: &str) -> Result<Receiving> {
    let lost = |problem| {
        let message = format!("The bucket's copy of this recording is {problem}. Put the file or the object back.");
        Error::conflict("OBJECT_DAMAGED", message)
    };
    let object = library.read(|read| stored_object(read, sha256)).await?.ok_or_else(|| lost("absent"))?;
    let staged = library.on_disk(|_, disk| disk.stage(INCOMING).map(Receiving::new).map_err(unwritable)).await?;
    let bucket = &library.replica.log().bucket;
    let found = bucket.get(&object.key).await.map_err(bucket_down)?;
    let body = found.ok_or_else(|| lost("absent"))?.body.take(object.size_bytes.0.unsigned_abs() + 1);
    let mut chunks = ReaderStream::with_capacity(body, CHUNK);
    let mut out = staged.writer().map_err(unwritable)?;
    let way = bucket.right_of_way();
    while let Some(chunk) = chunks.try_next().await.map_err(bucket_down)? {
        library.ensure_running()?;
        way.give_way().await;
        out = out.write(chunk).await.map_err(unwritable)?;
    }
    if out.finish().await.map_err(unwritable)?.sha256 != sha256 {
        staged.discard().await;
        return Err(lost("damaged"));
    }
    Ok(staged)
}

/// Puts an item's file and sidecar at its current path, if it is only in the bucket. Returns whether it did.
pub async fn fetch_if_absent(library: &Library, key: &str) -> Result<bool> {
    if !library.flags.media_in_bucket {
        return Ok(false);
    }
    let _turn = library.caching.take(key).await;
    let item = library.read(|read| get_item_unchecked(read, key)).await?;
    let Some((at, sha256)) = item.current_path.clone().zip(item.sha256.clone()).filter(|_| item.in_bucket) else {
        return Ok(false);
    };
    let place = at.clone();
    if !library.on_disk(move |_, disk| Ok(disk.is_missing(&place))).await? {
        return Ok(false);
    }
    let staged = fetch(library, &sha256).await?;
    // A scan or a purge may have come between.
    if library.read(|read| get_item_unchecked(read, key)).await?.current_path != item.current_path {
        return Ok(false);
    }
    let publish = move |_: &Library, disk: &Disk| {
        // The sidecar first, since a recording that lies there without one is taken to have none.
        restore_sidecar(disk, &item, &at).map_err(unwritable)?;
        disk.publish_fetched(staged.into_staged(disk), at.location(), &item.key).map_err(unwritable)
    };
    library.on_disk(publish).await?;
    library.cache_grew.notify_one();
    Ok(true)
}

fn restore_sidecar(disk: &Disk, item: &MediaItem, at: &CurrentPath) -> std::io::Result<()> {
    let Some(kept) = &item.kept_sidecar else { return Ok(()) };
    if !matches!(Sidecars::new(disk).locate(at), Ok(Some(_))) {
        let mut staged = disk.stage(INCOMING)?;
        staged.file.write_all(kept)?;
        disk.publish_unless_taken(staged, &at.location().parent().join(&sidecar::full_name(at.location().name())))?;
    }
    Ok(())
}

/// What fetching every recording did.
#[derive(Default, SimpleObject)]
#[graphql(name = "LibraryRestorePayload", crate = "crate::base::engine")]
pub struct Restored {
    /// How many files were fetched.
    fetched_count: usize,
    /// How many were on the disk already.
    present_count: usize,
    /// The items whose copies in the bucket are absent or damaged.
    lost: Vec<MediaItem>,
}

pub async fn restore_all(library: &Library, caller: &Caller) -> Result<Restored> {
    library.admit(caller).await?;
    if !library.flags.media_in_bucket {
        return Err(Error::conflict(
            "NOT_IN_BUCKET",
            "This server runs without --media-in-bucket. Start it with that.",
        ));
    }
    let stored = media_items::table.filter(media_items::in_bucket).filter(media_items::current_path.is_not_null());
    let keys: Vec<String> = library.read(|read| read.all(stored.select(media_items::id))).await?;
    let task = library.tasks.begin(TaskKind::Restore, keys.len() as i64);
    let restore = |key: String| async move { (fetch_if_absent(library, &key).await, key) };
    let mut outcomes = stream::iter(keys).map(restore).buffer_unordered(AT_ONCE);
    let mut restored = Restored::default();
    while let Some((outcome, key)) = outcomes.next().await {
        task.lock().done += 1;
        match outcome {
            Ok(true) => restored.fetched_count += 1,
            Ok(false) => restored.present_count += 1,
            Err(refusal) if refusal.code == Code::Conflict => {
                restored.lost.push(library.read(|read| get_item_unchecked(read, &key)).await?);
            }
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(restored)
}
