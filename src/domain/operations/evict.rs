//! Keeps what the library itself fetched or made within `--media-cache-size`, oldest first.

use std::collections::HashSet;

use diesel::prelude::*;

use crate::{
    base::{Error, Result, Timestamp},
    domain::{
        db::{Read, Tx, schema::media_items},
        library::{
            Library,
            bucket::objects::{MediaObject, ObjectState, all_objects, stored_object},
            disk::Disk,
            get_item_unchecked, hash_recording,
            paths::CurrentPath,
        },
        runs::{self, ArtifactKind, RunStatus},
    },
};

#[derive(Clone)]
enum Cached {
    Recording { item: String, at: CurrentPath },
    Prepared { run: String },
}

struct Candidate {
    cached: Cached,
    /// Of the recording that it is, or was made from.
    sha256: String,
    size: u64,
    since: Timestamp,
}

/// One pass. Returns how many bytes it freed.
pub async fn evict(library: &Library) -> Result<u64> {
    let Some(limit) = library.flags.media_cache_size.filter(|_| library.flags.media_in_bucket) else { return Ok(0) };
    let replaceable = library.read(replaceable).await?;
    let measure_all = move |_: &Library, disk: &Disk| {
        Ok(Vec::from_iter(replaceable.into_iter().filter_map(|(cached, sha256)| measure(disk, cached, sha256))))
    };
    let mut candidates = library.on_disk(measure_all).await?;
    candidates.sort_by_key(|candidate| candidate.since);
    let excess = candidates.iter().map(|candidate| candidate.size).sum::<u64>().saturating_sub(limit);
    let mut freed = 0;
    for candidate in candidates {
        if freed >= excess {
            break;
        }
        if remove(library, &candidate).await? {
            freed += candidate.size;
        }
    }
    Ok(freed)
}

/// All that could be had again from the bucket.
fn replaceable(read: &mut Read) -> Result<Vec<(Cached, String)>> {
    let in_bucket = media_items::table.filter(media_items::in_bucket);
    let items: Vec<(String, Option<CurrentPath>, Option<String>)> =
        read.all(in_bucket.select((media_items::id, media_items::current_path, media_items::sha256)))?;
    let stored = all_objects(read)?.into_iter().filter(|object| object.state == ObjectState::Stored);
    let stored: HashSet<String> = stored.map(|object| object.sha256).collect();
    let recordings =
        items.into_iter().filter_map(|(item, at, sha256)| Some((Cached::Recording { item, at: at? }, sha256?)));
    let prepared =
        runs::remakeable_artifacts(read)?.into_iter().map(|(run, sha256)| (Cached::Prepared { run }, sha256));
    Ok(recordings.chain(prepared).filter(|(_, sha256)| stored.contains(sha256)).collect())
}

/// `None` if it is not on the disk, or a person put it there.
fn measure(disk: &Disk, cached: Cached, sha256: String) -> Option<Candidate> {
    let stat = match &cached {
        Cached::Recording { item, at } => {
            disk.stat(at.location()).ok().filter(|_| disk.is_cache_file(at.location(), item))
        }
        Cached::Prepared { run } => disk.stat(&ArtifactKind::PreprocessedAudio.path_for(run)).ok(),
    }?;
    Some(Candidate { cached, sha256, size: stat.size, since: stat.changed_at })
}

/// Checks it all again, with nothing able to fetch or move it meanwhile. Returns whether it has gone.
async fn remove(library: &Library, candidate: &Candidate) -> Result<bool> {
    let (Cached::Recording { item: key, .. } | Cached::Prepared { run: key }) = &candidate.cached;
    let Some(_turn) = library.caching.try_take(key) else { return Ok(false) };
    let cached = candidate.cached.clone();
    let sha256 = candidate.sha256.clone();
    // Through the writer, so that the bucket holds the rows that the deletion rests on.
    let Some(object) = library.write(move |tx| object_if_idle(tx, &cached, &sha256)).await? else { return Ok(false) };
    let start = library.replica.log().bucket.peek(&object.key, 1).await;
    if start.map_err(|cause| Error::unavailable(format!("The bucket did not answer: {cause:#}")))?.is_none() {
        return Ok(false);
    }
    let cached = candidate.cached.clone();
    let delete = move |library: &Library, disk: &Disk| {
        Ok(match cached {
            Cached::Recording { item, at } => {
                let is_same = hash_recording(library, disk, &at).is_ok_and(|digest| digest.sha256 == object.sha256);
                is_same && disk.is_cache_file(at.location(), &item) && disk.evict(at.location(), &item).is_ok()
            }
            // Its peaks are small, and stay.
            Cached::Prepared { run } => disk.remove_artifact(&ArtifactKind::PreprocessedAudio.path_for(&run)).is_ok(),
        })
    };
    library.on_disk(delete).await
}

fn object_if_idle(tx: &mut Tx, cached: &Cached, sha256: &str) -> Result<Option<MediaObject>> {
    let is_idle = match cached {
        Cached::Recording { item, at } => {
            let item = get_item_unchecked(tx, item)?;
            item.in_bucket
                && item.current_path.as_ref() == Some(at)
                && item.ensure_at_rest(tx).is_ok()
                && runs::status_among(tx, &item.key, &[RunStatus::Preparing])?.is_none()
        }
        Cached::Prepared { run } => !RunStatus::UNFINISHED.contains(&runs::get_run_unchecked(tx, run)?.status),
    };
    Ok(stored_object(tx, sha256)?.filter(|_| is_idle))
}
