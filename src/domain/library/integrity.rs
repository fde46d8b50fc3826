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
    bucket::fetch_if_absent,
    disk::{Disk, is_absent},
    get_item_unchecked,
    journal::in_operation,
    owners::holders,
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
#[graphql(name = "LibraryCheckPayload", crate = "crate::base::engine")]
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

pub(in crate::domain) fn hash_recording(library: &Library, disk: &Disk, at: &CurrentPath) -> io::Result<Digest> {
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
            let began = Instant::now();
            let mut findings = Vec::new();
            let mut last = None;
            for item in items.into_iter().take_while(|_| began.elapsed() < BATCH_TIME) {
                let found = item.current_path.as_ref().map(|at| hash_recording(library, disk, at));
                let is_only_uncached =
                    |found: &io::Result<_>| library.can_fetch(&item) && found.as_ref().is_err_and(is_absent);
                last = Some(item.source_path.to_string());
                let found = found.filter(|found| !is_only_uncached(found));
                findings.extend(found.map(|found| (item, found)));
                task.lock().done += 1;
            }
            // What was not found because the server or the mount went away is no finding.
            library.ensure_running()?;
            library.root.mounted().map(|_| (findings, last))
        });
        let (findings, Some(last)) = findings.await? else { return Ok(report) };
        after = last;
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
        let mut item = get_item_unchecked(tx, &seen.key)?;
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
        let item = get_item_unchecked(read, &self.item.key)?;
        item.ensure_at_rest(read)?;
        if item.current_path != self.item.current_path {
            return Err(Error::conflict("ITEM_MOVED", "The recording was moved while it was being read. Try again."));
        }
        Ok(item)
    }
}

fn no_file() -> Error {
    Error::conflict("NO_FILE", "This item has no file: it was purged or retired, or is yet to be downloaded.")
}

async fn placed(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<(MediaItem, CurrentPath)> {
    library.admit(caller).await?;
    let item = library.read(|read| get_item_unchecked(read, &id.key()?)).await?;
    let at = item.current_path.clone().ok_or_else(no_file)?;
    Ok((item, at))
}

pub async fn hash_item(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<Hashed> {
    let (item, at) = placed(library, caller, id).await?;
    fetch_if_absent(library, &item.key).await?;
    let unreadable =
        |cause| Error::conflict("UNREADABLE", format!("The file cannot be read: {cause}. Put it back first."));
    library
        .on_disk(move |library, disk| {
            Ok(Hashed { digest: hash_recording(library, disk, &at).map_err(unreadable)?, item, at })
        })
        .await
}

/// The one way to replace a stored hash.
pub fn accept_bytes(tx: &mut Tx, hashed: &Hashed, reason: &str) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let reason = text::required_reason(reason)?;
    let mut item = hashed.item_now(tx)?;
    let (integrity, replaced) = (item.integrity, item.sha256.take());
    item.observe(&hashed.digest);
    item.in_bucket &= item.sha256 == replaced;
    if (integrity, &replaced) != (item.integrity, &item.sha256) {
        item.save(tx)?;
        let payload = json!({ "media_id": item.key, "patch": { "sha256": { "from": replaced, "to": item.sha256 } } });
        Entry::new("media.bytes_accepted").reason(Some(reason)).payload(payload).append(tx)?;
    }
    Ok(item)
}

/// Hashes the file at `path` for an item whose own is missing.
pub async fn hash_replacement(library: &Library, caller: &Caller, id: &Id<MediaItem>, path: &str) -> Result<Hashed> {
    library.admit(caller).await?;
    let item = library.read(|read| get_item_unchecked(read, &id.key()?)).await?;
    if item.current_path.is_none() && item.retired_at.is_none() {
        return Err(no_file());
    }
    let at = CurrentPath::placed_at(RootPath::unreserved("path", path)?);
    let look = move |library: &Library, disk: &Disk| {
        if item.current_path.as_ref().is_some_and(|old| !disk.is_missing(old)) {
            return Err(Error::conflict("NOT_MISSING", "This item's file is where it should be. Move it instead."));
        }
        let unreadable = |cause| Error::invalid("path", format!("cannot be read: {cause}. Check its spelling."));
        Ok(Hashed { digest: hash_recording(library, disk, &at).map_err(unreadable)?, item, at })
    };
    library.on_disk(look).await
}

/// Follows a rename that was made outside the library. The settings folder stays.
pub fn relink_item(tx: &mut Tx, hashed: Hashed) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut item = MediaItem { retired_at: None, ..hashed.item_now(tx)? };
    item.ensure_in_service(tx)?;
    if !holders(tx, std::slice::from_ref(hashed.at.location()))?.is_empty() {
        return Err(Error::conflict(
            "PATH_TAKEN",
            "That path belongs to another item. If the two have the same bytes, resolve the duplicates.",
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
                "This item has no hash to know its file by. Give the file its old name back, or retire the item.",
            ));
        }
    }
    let from = item.current_path.replace(hashed.at);
    item.observe(&hashed.digest);
    item.save(tx)?;
    item.relink_entry(from.as_ref()).append(tx)?;
    Ok(item)
}
