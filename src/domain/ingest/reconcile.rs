//! The start of each walk: which items' files have gone or changed, and which of them have only been renamed.
//!
//! It comes before any new item is made, and sees all folders at once. Otherwise a renamed file could become a duplicate
//! in one pass before the next had missed its item, and no match could be known to be the only one.

use std::collections::{HashMap, HashSet};

use diesel::prelude::*;

use super::{
    follow::{Follow, apply_follows, still_at},
    matching::{Candidate, Lost, match_up},
    pass::Pass,
    report::{Lookalike, ScanSummary},
};
use crate::{
    base::{Result, Timestamp},
    domain::{
        db::{Read, Tx, schema::media_items},
        library::{
            self, Folder, Integrity, Library, MediaItem, Sidecars,
            bucket::keep_sidecar,
            disk::{Disk, is_absent},
            get_item_unchecked, hash_recording,
            journal::items_in_operation,
            owners::holders,
            paths::{CurrentPath, RootPath},
            walk::{Met, Resemblance, Walk},
        },
    },
};

/// Of items or files that are held in memory at once, and of changes in one transaction.
const BATCH: usize = 1000;

/// What the look at every item found.
#[derive(Default)]
struct Findings {
    lost: Vec<Lost>,
    /// The files at items' own paths that hold other bytes.
    candidates: Vec<Candidate>,
    /// For each lost item, what to record unless it is found again. `None` if it is only absent from the cache.
    fates: HashMap<String, Option<Integrity>>,
    /// When the file had last changed, for the lost items that may never have been on this disk.
    maybe_never_here: HashMap<String, Option<Timestamp>>,
}

pub(super) async fn reconcile(
    library: &Library,
    pass: Pass,
    folders: &[Folder],
    walk: &mut Walk,
    summary: &mut ScanSummary,
) -> Result<()> {
    walk.resemblances.clear();
    let mut findings = look_at_items(library, pass, folders).await?;
    if findings.lost.is_empty() {
        return Ok(());
    }
    let sizes = findings.lost.iter().map(|item| item.size).collect();
    findings.candidates.extend(hash_new_files(library, pass, walk.anew(), sizes).await?);
    let Findings { mut lost, candidates, mut fates, maybe_never_here } = findings;
    // Such an item's file was renamed only if a file has its very time of change, which no copy has.
    let stamps: HashSet<_> = candidates.iter().map(|file| (Some(&file.sha256), Some(file.stat.changed_at))).collect();
    lost.retain(|item| {
        maybe_never_here.get(&item.key).is_none_or(|stamp| stamps.contains(&(item.sha256.as_ref(), *stamp)))
    });

    let matches = match_up(&lost, &candidates);
    walk.resemblances.extend(matches.held.iter().map(|(_, file, resemblance)| (file.path.clone(), *resemblance)));
    let follow = |(item, file): &(&Lost, &Candidate)| Follow {
        item: item.key.clone(),
        from: item.path.clone(),
        to: file.path.clone(),
        sha256: file.sha256.clone(),
        changed_at: file.stat.changed_at,
    };
    let mut follows = Vec::from_iter(matches.follows.iter().map(follow));
    // If a follow is overtaken, its file must still not become a duplicate.
    walk.resemblances.extend(follows.iter().map(|follow| (follow.to.clone(), Resemblance::Followed)));
    if pass == Pass::DryRun {
        let alike = matches.follows.iter().copied().chain(matches.held.iter().map(|(item, file, _)| (*item, *file)));
        for (item, file) in alike.filter(|(item, _)| item.sha256.is_some()) {
            let media_item = library.read(|read| get_item_unchecked(read, &item.key)).await?;
            summary.lookalikes.push(Lookalike { path: file.path.clone(), media_item });
        }
    } else {
        follows = apply_follows(library, follows, &lost).await?;
    }
    summary.relinked = follows.len();

    let taken: HashSet<_> = follows.iter().map(|follow| &follow.to).collect();
    for follow in &follows {
        fates.remove(&follow.item);
    }
    let unfound = lost.iter().filter(|item| !taken.contains(&item.path));
    let marks = Vec::from_iter(
        unfound.filter_map(|item| Some((item.key.clone(), item.path.clone(), (*fates.get(&item.key)?)?))),
    );
    summary.missing = marks.iter().filter(|(.., integrity)| *integrity == Integrity::Missing).count();
    summary.changed = marks.len() - summary.missing;
    for batch in marks.chunks(BATCH).filter(|_| pass != Pass::DryRun).map(<[_]>::to_vec) {
        library
            .write(move |tx| batch.iter().try_for_each(|(key, path, integrity)| mark(tx, key, path, *integrity)))
            .await?;
    }
    Ok(())
}

/// Also records the findings that need no matching, such as a file that is back.
async fn look_at_items(library: &Library, pass: Pass, folders: &[Folder]) -> Result<Findings> {
    let mut findings = Findings::default();
    let mut after = String::new();
    loop {
        library.ensure_running()?;
        let mut items = library.read(|read| items_after(read, after)).await?;
        let Some(last) = items.last() else { return Ok(findings) };
        after = last.label();
        let is_unwatched =
            |at: &CurrentPath| library::folder_containing(folders, at.location()).is_some_and(|folder| !folder.watch);
        items.retain(|item| pass != Pass::Watch || !item.current_path.as_ref().is_some_and(is_unwatched));
        let look = move |library: &Library, disk: &Disk| {
            let mut sidecars = Sidecars::new(disk);
            let mut changes = Vec::new();
            for item in items {
                let mut seen = item.clone();
                if look_at_item(library, disk, pass, &mut sidecars, &mut seen, &mut findings) {
                    changes.push((item, seen));
                }
            }
            // What was not found because the server or the mount went away is no finding.
            library.ensure_running()?;
            library.root.mounted().map(|_| (findings, changes))
        };
        let changes;
        (findings, changes) = library.on_disk(look).await?;
        if pass != Pass::DryRun && !changes.is_empty() {
            library.write(move |tx| changes.into_iter().try_for_each(|(before, seen)| note(tx, &before, seen))).await?;
        }
    }
}

fn items_after(read: &mut Read, path: String) -> Result<Vec<MediaItem>> {
    let at_rest = media_items::table.filter(media_items::id.ne_all(items_in_operation())).into_boxed();
    let rest = library::active_items(at_rest).filter(media_items::current_path.gt(path));
    read.first(BATCH, rest.order(media_items::current_path).select(MediaItem::as_select()))
}

/// Returns whether it changed `item`. A file is read only if its size or its time says that it may have changed.
fn look_at_item(
    library: &Library,
    disk: &Disk,
    pass: Pass,
    sidecars: &mut Sidecars,
    item: &mut MediaItem,
    findings: &mut Findings,
) -> bool {
    let Some(at) = item.current_path.clone() else { return false };
    let stat = match disk.stat(at.location()) {
        Ok(stat) if pass.must_wait_for(library, &stat) => return false,
        Ok(stat) => stat,
        Err(cause) if !is_absent(&cause) => return false,
        Err(_) if !library.can_fetch(item) => return findings.lose(item, &at, Some(Integrity::Missing)),
        // An upload that was evicted has not been renamed.
        Err(_) if at.location().is_reserved() => return false,
        Err(_) => {
            if disk.was_recreated() {
                findings.maybe_never_here.insert(item.key.clone(), item.file_changed_at);
            }
            return findings.lose(item, &at, None);
        }
    };
    let has_new_sidecar = item.in_bucket && keep_sidecar(sidecars, item, &at);
    let is_untouched = item.size_bytes == Some(stat.size.into())
        && item.file_changed_at.map_or(stat.changed_at <= item.created_at, |stamp| stamp == stat.changed_at);
    if is_untouched && matches!(item.integrity, Integrity::Ok | Integrity::Unhashed) {
        return has_new_sidecar;
    }
    if item.sha256.is_none() {
        item.integrity = Integrity::Unhashed;
        item.size_bytes = Some(stat.size.into());
    } else {
        let Ok(digest) = hash_recording(library, disk, &at) else { return has_new_sidecar };
        if item.sha256.as_ref() != Some(&digest.sha256) {
            findings.candidates.push(Candidate { path: at.location().clone(), stat, sha256: digest.sha256 });
            return findings.lose(item, &at, Some(Integrity::Changed));
        }
        item.observe(&digest);
    }
    item.file_changed_at = Some(stat.changed_at);
    true
}

impl Findings {
    /// Returns false, since the item stays as it is until it has been looked for.
    fn lose(&mut self, item: &MediaItem, at: &CurrentPath, fate: Option<Integrity>) -> bool {
        let size = item.size_bytes.map_or(0, |size| size.0.unsigned_abs());
        self.lost.push(Lost { key: item.key.clone(), path: at.location().clone(), size, sha256: item.sha256.clone() });
        self.fates.insert(item.key.clone(), fate);
        false
    }
}

/// Goes through the whole walk, and hashes the files that belong to no item and have one of `sizes`.
async fn hash_new_files(
    library: &Library,
    pass: Pass,
    mut walk: Walk,
    mut sizes: HashSet<u64>,
) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    while walk.remaining() > 0 {
        walk = library
            .on_disk(|_, disk| {
                walk.advance(disk, BATCH);
                Ok(walk)
            })
            .await?;
        let recordings = walk.met.drain(..).filter_map(|(path, met)| matches!(met, Met::Recording).then_some(path));
        let mut paths = Vec::from_iter(recordings);
        let taken = library.read(|read| holders(read, &paths)).await?;
        paths.retain(|path| !taken.contains_key(path));
        let hash = move |library: &Library, disk: &Disk| {
            for path in paths {
                let Some(stat) = disk.stat(&path).ok().filter(|stat| sizes.contains(&stat.size)) else { continue };
                if !pass.must_wait_for(library, &stat)
                    && let Ok(digest) = hash_recording(library, disk, &CurrentPath::placed_at(path.clone()))
                {
                    candidates.push(Candidate { path, stat, sha256: digest.sha256 });
                }
            }
            library.ensure_running().map(|()| (candidates, sizes))
        };
        (candidates, sizes) = library.on_disk(hash).await?;
    }
    Ok(candidates)
}

fn note(tx: &mut Tx, before: &MediaItem, seen: MediaItem) -> Result<()> {
    let item = get_item_unchecked(tx, &seen.key)?;
    if (&item.current_path, &item.sha256, item.integrity) != (&before.current_path, &before.sha256, before.integrity) {
        return Ok(());
    }
    let MediaItem { integrity, size_bytes, file_changed_at, kept_sidecar, .. } = seen;
    MediaItem { integrity, size_bytes, file_changed_at, kept_sidecar, ..item }.save(tx)
}

fn mark(tx: &mut Tx, key: &str, path: &RootPath, integrity: Integrity) -> Result<()> {
    match still_at(tx, key, path)? {
        Some(item) if item.integrity != integrity => {
            tracing::warn!(recording = ?path.as_str(), %integrity, "a scan found that a file has gone or changed");
            MediaItem { integrity, ..item }.save(tx)
        }
        _ => Ok(()),
    }
}
