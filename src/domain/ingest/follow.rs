//! Pointing items at the files that a scan has found to be theirs.

use std::collections::{HashMap, HashSet};

use super::matching::Lost;
use crate::{
    base::{Result, Timestamp},
    domain::{
        access::acting_as_unchecked,
        audit::Entry,
        db::{Read, Tx},
        library::{
            self, Integrity, Library, MediaItem, get_item_unchecked,
            owners::{Owner, holders},
            paths::{CurrentPath, RootPath},
        },
        runs,
        viewer::{Actor, SYSTEM},
    },
};

/// Of items in one transaction.
const BATCH: usize = 1000;

#[derive(Clone)]
pub struct Follow {
    pub item: String,
    pub from: RootPath,
    pub to: RootPath,
    pub sha256: String,
    pub changed_at: Timestamp,
}

/// The item, if it is in service and still points at `path`.
pub fn still_at(read: &mut Read, key: &str, path: &RootPath) -> Result<Option<MediaItem>> {
    let item = get_item_unchecked(read, key)?;
    let is_there = item.current_path.as_ref().map(CurrentPath::location) == Some(path);
    Ok((is_there && item.ensure_in_service(read).is_ok()).then_some(item))
}

/// Returns those that took effect. Items that trade places do so in one transaction.
pub async fn apply_follows(library: &Library, follows: Vec<Follow>, lost: &[Lost]) -> Result<Vec<Follow>> {
    let holders: HashMap<_, _> = lost.iter().map(|item| (&item.path, &item.key)).collect();
    let (trades, plain): (Vec<_>, Vec<_>) = follows.into_iter().partition(|follow| holders.contains_key(&follow.to));
    let mut applied = Vec::new();
    // The plain ones first, since they free paths that the others take.
    for batch in plain.chunks(BATCH).map(<[_]>::to_vec) {
        applied.extend(library.write(move |tx| as_system(tx, batch, &HashSet::new())).await?);
    }
    if !trades.is_empty() {
        let moved: HashSet<_> = applied.iter().chain(&trades).map(|follow| &follow.item).collect();
        let at_destinations = trades.iter().filter_map(|follow| holders.get(&follow.to).copied());
        let overwritten = at_destinations.filter(|key| !moved.contains(key)).cloned().collect();
        applied.extend(library.write(move |tx| as_system(tx, trades, &overwritten)).await?);
    }
    Ok(applied)
}

/// The log names the server, since the timer scans too.
fn as_system(tx: &mut Tx, follows: Vec<Follow>, overwritten: &HashSet<String>) -> Result<Vec<Follow>> {
    acting_as_unchecked(tx, Actor::synthetic(SYSTEM), |tx| follow_all(tx, follows, overwritten))
}

/// Does nothing if any of it has been overtaken. An `overwritten` item has had another's file put in place of its own.
fn follow_all(tx: &mut Tx, follows: Vec<Follow>, overwritten: &HashSet<String>) -> Result<Vec<Follow>> {
    let leaving: HashSet<_> = follows.iter().map(|follow| &follow.item).chain(overwritten).collect();
    let taken = holders(tx, &Vec::from_iter(follows.iter().map(|follow| follow.to.clone())))?;
    let mut items = Vec::new();
    for follow in &follows {
        let is_free = match taken.get(&follow.to) {
            None | Some(Owner::Former(_)) => true,
            Some(Owner::Current(key)) => leaving.contains(key) && still_at(tx, key, &follow.to)?.is_some(),
            Some(Owner::Operation) => false,
        };
        match still_at(tx, &follow.item, &follow.from)? {
            Some(item) if is_free && item.sha256.as_ref().is_none_or(|stored| *stored == follow.sha256) => {
                items.push(item)
            }
            _ => return Ok(Vec::new()),
        }
    }
    for key in overwritten {
        runs::cancel_unfinished(tx, key)?;
        get_item_unchecked(tx, key)?.retire(tx)?;
    }
    // A path has one item at a time, so all that are traded are given up first.
    let destinations: HashSet<_> = follows.iter().map(|follow| &follow.to).collect();
    for (item, _) in items.iter().zip(&follows).filter(|(_, follow)| destinations.contains(&follow.from)) {
        MediaItem { current_path: None, ..item.clone() }.save(tx)?;
    }
    let folders = library::all_folders_unchecked(tx)?;
    let mut entries = Vec::new();
    for (mut item, follow) in items.into_iter().zip(&follows) {
        let from = item.current_path.clone();
        item.place_at(follow.to.clone(), library::folder_containing(&folders, &follow.to));
        item.sha256 = Some(follow.sha256.clone());
        item.integrity = Integrity::Ok;
        item.file_changed_at = Some(follow.changed_at);
        item.save(tx)?;
        entries.push(item.relink_entry(from.as_ref()));
        runs::requeue_after_relink(tx, &item.key)?;
    }
    Entry::append_together(tx, entries)?;
    Ok(follows)
}
