//! Giving up an item whose file has gone, and undoing the duplicate that a renamed file once became.

use async_graphql::SimpleObject;
use diesel::prelude::*;

use crate::{
    base::{Error, Id, Result},
    domain::{
        access::Caller,
        db::{Read, Tx, schema::media_items},
        library::{
            self, Integrity, Library, MediaItem,
            disk::{Disk, is_absent},
            get_item_unchecked, hash_recording,
            paths::CurrentPath,
        },
        runs,
        viewer::Role,
    },
};

/// An item whose bytes were not at its path.
pub struct Fileless(MediaItem);

/// Whether nothing is at the item's path, or other bytes than its own.
fn has_lost_file(library: &Library, disk: &Disk, item: &MediaItem) -> Result<bool> {
    let Some(at) = &item.current_path else { return Ok(true) };
    let found = hash_recording(library, disk, at);
    library.ensure_running()?;
    Ok(match found {
        Ok(digest) => item.sha256.as_ref().is_some_and(|stored| *stored != digest.sha256),
        Err(cause) => is_absent(&cause),
    })
}

pub async fn look_before_retiring(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<Fileless> {
    library.admit(caller).await?;
    let item = library.read(|read| get_item_unchecked(read, &id.key()?)).await?;
    let look = move |library: &Library, disk: &Disk| {
        let is_only_uncached =
            library.can_fetch(&item) && item.current_path.as_ref().is_some_and(|at| disk.is_missing(at));
        if is_only_uncached || !has_lost_file(library, disk, &item)? {
            return Err(Error::conflict("NOT_MISSING", "This item still has its file. Trash it instead."));
        }
        Ok(Fileless(item))
    };
    library.on_disk(look).await
}

/// The item as it is now, if it is in service and where it was seen.
fn unmoved(read: &mut Read, seen: &MediaItem) -> Result<MediaItem> {
    let item = get_item_unchecked(read, &seen.key)?;
    item.ensure_in_service(read)?;
    if (&item.current_path, &item.sha256) != (&seen.current_path, &seen.sha256) {
        return Err(Error::conflict("ITEM_MOVED", "The recording changed while it was being looked at. Try again."));
    }
    Ok(item)
}

/// Retiring it again changes nothing.
pub fn retire_item(tx: &mut Tx, Fileless(seen): Fileless) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    if seen.retired_at.is_some() {
        return Ok(seen);
    }
    let mut item = unmoved(tx, &seen)?;
    runs::cancel_unfinished(tx, &item.key)?;
    item.retire(tx)?;
    Ok(item)
}

/// An item without a file, and another whose file has its bytes.
pub struct Pair {
    original: MediaItem,
    duplicate: MediaItem,
}

/// What resolving duplicates did, or in a dry run would do.
#[derive(SimpleObject)]
#[graphql(name = "MediaDuplicatesResolvePayload", crate = "crate::base::engine")]
pub struct DuplicatesResolved {
    /// How many items have their files again.
    resolved_count: usize,
    /// Where those files are.
    paths: Vec<CurrentPath>,
}

/// The pair that is named, or else each missing item that has exactly one duplicate.
pub async fn look_at_duplicates(
    library: &Library,
    caller: &Caller,
    original: Option<Id<MediaItem>>,
    duplicate: Option<Id<MediaItem>>,
) -> Result<Vec<Pair>> {
    library.admit(caller).await?;
    let named = match (original, duplicate) {
        (Some(original), Some(duplicate)) => Some((original.key()?, duplicate.key()?)),
        (None, None) => None,
        _ => return Err(Error::invalid("duplicateId", "goes with `id`. Give both, or neither.")),
    };
    let pairs = library.read(|read| match &named {
        Some((original, duplicate)) => Ok(vec![Pair {
            original: get_item_unchecked(read, original)?,
            duplicate: get_item_unchecked(read, duplicate)?,
        }]),
        None => evident_pairs(read),
    });
    let pairs = pairs.await?;
    let check = move |library: &Library, disk: &Disk| {
        let mut sound = Vec::new();
        for pair in pairs {
            match check_pair(library, disk, &pair) {
                Ok(()) => sound.push(pair),
                Err(refusal) if named.is_some() => return Err(refusal),
                Err(_) => library.ensure_running()?,
            }
        }
        Ok(sound)
    };
    library.on_disk(check).await
}

fn evident_pairs(read: &mut Read) -> Result<Vec<Pair>> {
    let active = || library::active_items(media_items::table.into_boxed());
    let missing = active().filter(media_items::integrity.eq(Integrity::Missing)).select(media_items::sha256);
    let twins =
        active().filter(media_items::sha256.eq_any(missing)).order((media_items::sha256, media_items::source_path));
    let twins: Vec<MediaItem> = read.all(twins.select(MediaItem::as_select()))?;
    let is_missing = |item: &MediaItem| item.integrity == Integrity::Missing;
    let pair = |set: &[MediaItem]| match set {
        [one, other] if is_missing(one) != is_missing(other) => {
            let (original, duplicate) = if is_missing(one) { (one, other) } else { (other, one) };
            Some(Pair { original: original.clone(), duplicate: duplicate.clone() })
        }
        _ => None,
    };
    Ok(twins.chunk_by(|one, other| one.sha256 == other.sha256).filter_map(pair).collect())
}

fn check_pair(library: &Library, disk: &Disk, Pair { original, duplicate }: &Pair) -> Result<()> {
    if !has_lost_file(library, disk, original)? {
        return Err(Error::conflict("NOT_MISSING", "The item to keep still has its file. Trash the other instead."));
    }
    let found = duplicate.current_path.as_ref().and_then(|at| hash_recording(library, disk, at).ok());
    let stored = duplicate.sha256.clone().filter(|_| library.can_fetch(duplicate));
    let sha256 = found.map(|digest| digest.sha256).or(stored);
    if original.key == duplicate.key || sha256.is_none() || sha256 != original.sha256 {
        return Err(Error::conflict(
            "HASH_MISMATCH",
            "The duplicate's file does not have the bytes of the item to keep.",
        ));
    }
    Ok(())
}

/// Each original takes its duplicate's file, and its link if it has none. The duplicate is retired with its runs.
pub fn resolve_duplicates(tx: &mut Tx, pairs: Vec<Pair>, dry_run: bool) -> Result<DuplicatesResolved> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut paths = Vec::new();
    for pair in pairs {
        let mut original = unmoved(tx, &pair.original)?;
        let mut duplicate = unmoved(tx, &pair.duplicate)?;
        let Some(at) = duplicate.current_path.clone() else { continue };
        paths.push(at.clone());
        if dry_run {
            continue;
        }
        runs::cancel_unfinished(tx, &duplicate.key)?;
        duplicate.retire(tx)?;
        let from = original.current_path.clone();
        let folder = library::folder_holding(tx, at.location())?;
        original.place_at(at.location().clone(), folder.as_ref());
        original.integrity = Integrity::Ok;
        original.in_bucket |= duplicate.in_bucket;
        if original.delivery_slug.is_none() {
            original.delivery_slug = duplicate.delivery_slug;
            original.chapter = duplicate.chapter;
            original.verse = duplicate.verse;
        }
        original.save(tx)?;
        original.relink_entry(from.as_ref()).append(tx)?;
        runs::requeue_after_relink(tx, &original.key)?;
    }
    paths.sort_by(|one, other| one.location().cmp(other.location()));
    Ok(DuplicatesResolved { resolved_count: paths.len(), paths })
}
