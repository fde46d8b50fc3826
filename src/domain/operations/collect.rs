//! Deletes the objects under `media/` that nothing has needed for as long as a rollback can reach back.
//!
//! An object is first marked as unused, and a later pass dooms it. Only once the bucket holds that commit is it deleted.
//! A superseded server cannot commit, so it can delete only what its successor, too, knows to be doomed.

use std::collections::{HashMap, HashSet};

use diesel::prelude::*;

use crate::{
    base::{Error, Result},
    domain::{
        db::{
            Read, Tx,
            schema::{media_items, media_runs},
        },
        library::{
            Library, MediaItem,
            bucket::{
                PREFIX,
                objects::{MediaObject, ObjectState, all_objects, stored_object},
            },
            disk::Disk,
            get_item_unchecked, items_by_hash,
        },
    },
};

fn outage(cause: anyhow::Error) -> Error {
    Error::unavailable(format!("The bucket did not answer: {cause:#}"))
}

/// One pass. Returns how many objects it deleted.
pub async fn collect_objects(library: &Library) -> Result<usize> {
    if !library.flags.media_in_bucket {
        return Ok(0);
    }
    let bucket = &library.replica.log().bucket;
    // Read before the listing, so that an object that was stored in between is not taken for a lost one.
    let known = library.read(all_objects).await?;
    let listing = bucket.list(PREFIX, None).await.map_err(outage)?;
    let listed: HashMap<String, u64> = listing.into_iter().map(|entry| (entry.key, entry.size)).collect();
    for object in known.iter().filter(|object| object.state == ObjectState::Stored && !listed.contains_key(&object.key))
    {
        copy_again(library, object).await?;
    }

    let judging = library.clone();
    let doomed = library.write(move |tx| judge(tx, &judging, listed)).await?;
    for object in &doomed {
        library.ensure_running()?;
        bucket.delete(&object.key).await.map_err(outage)?;
    }
    let count = doomed.len();
    library.write(move |tx| doomed.iter().try_for_each(|object| object.forget(tx))).await?;
    Ok(count)
}

/// An object that someone else has deleted is copied again from any file that has its bytes. With no such file its
/// items stay as they are, so that `backup verify` reports them.
async fn copy_again(library: &Library, lost: &MediaObject) -> Result<()> {
    let mut holders = library.read(|read| items_by_hash(read, std::slice::from_ref(&lost.sha256))).await?;
    let Some(holders) = holders.remove(&lost.sha256) else { return Ok(()) };
    let on_disk = move |_: &Library, disk: &Disk| {
        let has_file = |item: &&MediaItem| item.current_path.as_ref().is_some_and(|at| !disk.is_missing(at));
        Ok(holders.iter().find(has_file).map(|item| item.key.clone()))
    };
    let Some(key) = library.on_disk(on_disk).await? else {
        tracing::error!(object = lost.key, "a recording has gone from the bucket; run `inspector backup verify`");
        return Ok(());
    };
    library.write(move |tx| MediaItem { in_bucket: false, ..get_item_unchecked(tx, &key)? }.save(tx)).await
}

/// The hashes of all items that are not purged, and of what their runs were prepared from.
fn needed_hashes(read: &mut Read) -> Result<HashSet<String>> {
    let kept = media_items::purged_at.is_null();
    let of_items: Vec<Option<String>> = read.all(media_items::table.filter(kept).select(media_items::sha256))?;
    let of_runs: Vec<Option<String>> =
        read.all(media_runs::table.inner_join(media_items::table).filter(kept).select(media_runs::input_sha256))?;
    Ok(of_items.into_iter().chain(of_runs).flatten().collect())
}

/// Returns all that is doomed.
fn judge(tx: &mut Tx, library: &Library, mut listed: HashMap<String, u64>) -> Result<Vec<MediaObject>> {
    let now = library.replica.log().now();
    let needed = needed_hashes(tx)?;
    let mut doomed = Vec::new();
    for mut object in all_objects(tx)? {
        listed.remove(&object.key);
        // An upload that holds this turn relies on the object, and has no item yet.
        let is_being_stored = library.storing.try_take(&object.sha256).is_none();
        let is_needed = needed.contains(&object.sha256)
            && (object.state == ObjectState::Stored || stored_object(tx, &object.sha256)?.is_none());
        let before = (object.state, object.unused_since);
        match (object.state, object.unused_since) {
            (ObjectState::Doomed, _) => {}
            _ if is_being_stored => {}
            _ if is_needed => {
                object.state = ObjectState::Stored;
                object.unused_since = None;
            }
            (_, None) => object.unused_since = Some(now),
            (_, Some(since)) if now.since(since) > library.replica.retain() => object.state = ObjectState::Doomed,
            _ => {}
        }
        if before != (object.state, object.unused_since) {
            object.save(tx)?;
        }
        if object.state == ObjectState::Doomed {
            doomed.push(object);
        }
    }
    for orphan in listed.into_iter().filter_map(|(key, size)| MediaObject::orphan(key, size, now)) {
        tracing::warn!(object = orphan.key, "no row names this recording in the bucket; it goes after --retain");
        orphan.save(tx)?;
    }
    Ok(doomed)
}
