//! Hashes: filling them in, checking files against them, and mending what the check finds.

use std::{
    io,
    time::{Duration, Instant},
};

use async_graphql::SimpleObject;
use diesel::{prelude::*, sqlite::Sqlite};
use serde_json::json;

use super::{
    Integrity, Library, MediaItem,
    disk::{Disk, is_absent},
    get_item,
    operations::in_operation,
    owners::{Owner, owner},
    paths::{CurrentPath, RootPath},
    progress::TaskKind,
};
use crate::{
    base::{Digest, Error, Id, Result, text},
    domain::{
        access::Caller,
        audit::Entry,
        db::{Read, Tx, schema::media_items},
        viewer::Role,
    },
};

/// Findings are committed after this many files or this long, so that an interruption loses little.
const BATCH: usize = 200;
const BATCH_TIME: Duration = Duration::from_secs(5);

/// What reading the library's files found.
#[derive(Default, SimpleObject)]
#[graphql(name = "LibraryCheckPayload")]
pub struct Checked {
    /// How many files were looked at.
    pub checked: i64,
    /// How many of them were read, and match the hash that is stored now.
    pub ok: i64,
    /// How many of them were read, and have no hash to be compared with.
    pub unhashed: i64,
    /// The items whose files are changed, missing or unreadable. `integrity` says which.
    pub problems: Vec<MediaItem>,
}

fn hash(library: &Library, disk: &Disk, at: &CurrentPath) -> io::Result<Digest> {
    Digest::of(disk.open_recording(at)?, &|| library.is_stopping())
}

/// Hashes the files that have no hash yet.
pub async fn backfill_hashes(library: &Library, caller: &Caller) -> Result<Checked> {
    check(library, caller, TaskKind::BackfillHashes).await
}

/// Hashes every file anew and records how it compares. It neither fills in nor replaces a hash.
pub async fn verify(library: &Library, caller: &Caller) -> Result<Checked> {
    check(library, caller, TaskKind::Verify).await
}

fn due(kind: TaskKind) -> media_items::BoxedQuery<'static, Sqlite> {
    let placed = media_items::table.filter(media_items::current_path.is_not_null()).into_boxed();
    if kind == TaskKind::Verify { placed } else { placed.filter(media_items::sha256.is_null()) }
}

async fn check(library: &Library, caller: &Caller, kind: TaskKind) -> Result<Checked> {
    library.admit(caller).await?;
    library.ensure_mounted().await?;
    let task = library.tasks.begin(kind, library.read(|read| read.value(due(kind).count())).await?);
    let (mut report, mut after) = (Checked::default(), String::new());
    loop {
        let rest = due(kind).filter(media_items::source_path.gt(after)).order(media_items::source_path);
        let items: Vec<MediaItem> = library.read(|read| read.first(BATCH, rest.select(MediaItem::as_select()))).await?;
        let task = task.clone();
        let findings = library.on_disk(move |library, disk| {
            let (began, mut findings) = (Instant::now(), Vec::new());
            for item in items.into_iter().take_while(|_| began.elapsed() < BATCH_TIME) {
                let found = item.current_path.as_ref().map(|at| hash(library, disk, at));
                findings.extend(found.map(|found| (item, found)));
                task.lock().done += 1;
            }
            // What was not found because the server or the mount went away is no finding.
            library.ensure_running()?;
            library.root.mounted().map(|_| findings)
        });
        let findings = findings.await?;
        let Some((last, _)) = findings.last() else { return Ok(report) };
        after = last.source_path.to_string();
        for item in library.write(move |tx| record(tx, kind, findings)).await? {
            report.checked += 1;
            match item.integrity {
                Integrity::Ok => report.ok += 1,
                Integrity::Unhashed => report.unhashed += 1,
                Integrity::Changed | Integrity::Missing | Integrity::Unreadable => report.problems.push(item),
            }
        }
    }
}

/// Leaves out an item that has moved or been given another hash since it was read.
fn record(tx: &mut Tx, kind: TaskKind, findings: Vec<(MediaItem, io::Result<Digest>)>) -> Result<Vec<MediaItem>> {
    let moving = in_operation(tx, &findings.iter().map(|(item, _)| item.key.clone()).collect::<Vec<_>>())?;
    let mut recorded = Vec::new();
    for (seen, found) in findings {
        let mut item = get_item(tx, &seen.key)?;
        let was_rehashed = seen.sha256.is_some() && seen.sha256 != item.sha256;
        if moving.contains(&item.key) || item.current_path != seen.current_path || was_rehashed {
            continue;
        }
        let before = (item.integrity, item.sha256.clone());
        match found {
            Ok(_) if kind == TaskKind::Verify && item.sha256.is_none() => item.integrity = Integrity::Unhashed,
            Ok(digest) => item.observe(&digest),
            Err(cause) if is_absent(&cause) => item.integrity = Integrity::Missing,
            Err(_) => item.integrity = Integrity::Unreadable,
        }
        if before != (item.integrity, item.sha256.clone()) {
            item.save(tx)?;
        }
        recorded.push(item);
    }
    Ok(recorded)
}

/// An item as it was, and a file that was then hashed for it.
pub struct Hashed {
    item: MediaItem,
    at: CurrentPath,
    digest: Digest,
}

impl Hashed {
    /// The item as it is now, unless it has moved.
    fn item_now(&self, read: &mut Read) -> Result<MediaItem> {
        let item = get_item(read, &self.item.key)?;
        item.ensure_at_rest(read)?;
        if item.current_path != self.item.current_path {
            return Err(Error::conflict("ITEM_MOVED", "The recording was moved while it was being read. Try again."));
        }
        Ok(item)
    }
}

async fn placed(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<(MediaItem, CurrentPath)> {
    library.admit(caller).await?;
    let item = library.read(|read| get_item(read, &id.key()?)).await?;
    let none = || Error::conflict("NO_FILE", "This item has no file: it was purged, or is yet to be downloaded.");
    let at = item.current_path.clone().ok_or_else(none)?;
    Ok((item, at))
}

pub async fn hash_item(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<Hashed> {
    let (item, at) = placed(library, caller, id).await?;
    let unreadable =
        |cause| Error::conflict("UNREADABLE", format!("The file cannot be read: {cause}. Put it back first."));
    library
        .on_disk(move |library, disk| Ok(Hashed { digest: hash(library, disk, &at).map_err(unreadable)?, item, at }))
        .await
}

/// The one way to replace a stored hash.
pub fn accept_bytes(tx: &mut Tx, hashed: &Hashed, reason: &str) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let reason = text::required_reason(reason)?;
    let mut item = hashed.item_now(tx)?;
    let (integrity, replaced) = (item.integrity, item.sha256.take());
    item.observe(&hashed.digest);
    if (integrity, &replaced) != (item.integrity, &item.sha256) {
        item.save(tx)?;
        let payload = json!({ "media_id": item.key, "patch": { "sha256": { "from": replaced, "to": item.sha256 } } });
        Entry::new("media.bytes_accepted").reason(Some(reason)).payload(payload).append(tx)?;
    }
    Ok(item)
}

/// Hashes the file at `path` for an item whose own is missing.
pub async fn hash_replacement(library: &Library, caller: &Caller, id: &Id<MediaItem>, path: &str) -> Result<Hashed> {
    let (item, old) = placed(library, caller, id).await?;
    let at = CurrentPath::placed_at(RootPath::unreserved("path", path)?);
    let look = move |library: &Library, disk: &Disk| {
        if !disk.is_missing(&old) {
            return Err(Error::conflict("NOT_MISSING", "This item's file is where it should be. Move it instead."));
        }
        let unreadable = |cause| Error::invalid("path", format!("cannot be read: {cause}. Check its spelling."));
        Ok(Hashed { digest: hash(library, disk, &at).map_err(unreadable)?, item, at })
    };
    library.on_disk(look).await
}

/// Follows a rename that was made outside the library. The settings folder stays.
pub fn relink_item(tx: &mut Tx, hashed: Hashed) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut item = hashed.item_now(tx)?;
    item.ensure_in_service(tx)?;
    if owner(tx, hashed.at.location())?.is_some_and(|owner| owner != Owner::Former(item.key.clone())) {
        return Err(Error::conflict(
            "PATH_TAKEN",
            "That path belongs to another item. Rename the file, and relink to that.",
        ));
    }
    let same_name = |old: &CurrentPath| old.location().composed() == hashed.at.location().composed();
    match &item.sha256 {
        Some(stored) if *stored == hashed.digest.sha256 => {}
        None if item.current_path.as_ref().is_some_and(same_name) => {}
        Some(_) => {
            return Err(Error::conflict(
                "HASH_MISMATCH",
                "That file has other bytes than this item had. Submit it as a new one.",
            ));
        }
        None => {
            return Err(Error::conflict(
                "UNHASHED",
                "This item has no hash to know its file by. Give the file its old name back.",
            ));
        }
    }
    let patch = json!({ "current_path": { "from": item.current_path, "to": hashed.at } });
    item.current_path = Some(hashed.at);
    item.observe(&hashed.digest);
    item.save(tx)?;
    Entry::new("media.relinked").payload(json!({ "media_id": item.key, "patch": patch })).append(tx)?;
    Ok(item)
}
