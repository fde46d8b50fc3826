//! One pass over the registered folders. It adds items, and never removes or changes one.

use std::{collections::HashMap, time::Duration};

use async_graphql::{Enum, SimpleObject};

use super::submit::{Found, RESPELLED, RETIRED, RunOptions, ingest};
use crate::{
    base::{Code, Digest, Error, Result, Timestamp},
    domain::{
        access::Caller,
        db::Tx,
        library::{
            self, Library, MediaItem, Resolver, SIDECAR_INVALID, Sidecars, Walk,
            disk::{Disk, Stat},
            owners::{Owner, items_of_size, owners, respelled},
            paths::{CurrentPath, RootPath},
        },
    },
};

/// The most new items in one pass, and so in one transaction.
const MOST_NEW: usize = 500;
const REST: Duration = Duration::from_secs(60);

/// What one pass found.
#[derive(Debug, Default, SimpleObject)]
#[graphql(name = "LibraryScanPayload")]
pub struct ScanSummary {
    /// How many new items it made, each with one run. In a dry run, how many it would have made.
    pub picked_up: usize,
    /// How many files belong to items already.
    pub already_known: usize,
    /// How many files changed too recently to be taken. Only the timer's passes wait for files to rest.
    pub settling: usize,
    /// How many files and directories could not be looked at.
    pub stat_errors: usize,
    /// How many recordings were held because of their sidecars.
    pub sidecar_errors: usize,
    /// Whether it stopped after 20,000 entries. The next pass goes on from there.
    pub hit_entry_cap: bool,
    /// Whether it stopped after 500 new items. The next pass goes on from there.
    pub hit_file_cap: bool,
    /// Whether the media root was unavailable, so that nothing was looked at.
    pub root_missing: bool,
    /// What was left out, and why. Each pass looks at it again.
    pub held: Vec<HeldPath>,
    /// In a dry run, the new files that have a missing item's hash.
    pub lookalikes: Vec<Lookalike>,
}

/// Why a scan left a file out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum HoldReason {
    /// An item was acquired at this path and has since left it.
    PathRetired,
    /// A missing item had this name, with its letters composed another way.
    NameVariant,
    /// The name is not UTF-8.
    NameNotUtf8,
    /// The file or directory could not be looked at.
    Unreadable,
    /// Its sidecar has a fault.
    Sidecar,
    /// Its folder's pack is unknown, or the global rules clash with the default pack's.
    Configuration,
}

/// A file that a scan left out.
#[derive(Debug, SimpleObject)]
pub struct HeldPath {
    /// Relative to the media root.
    pub path: RootPath,
    /// Why.
    pub reason: HoldReason,
    /// The cause and the remedy.
    pub message: String,
}

/// A new file that may be a missing item under another name. It is only a hint.
#[derive(Debug, SimpleObject)]
pub struct Lookalike {
    /// The new file.
    path: RootPath,
    /// The item that could be relinked to it.
    media_item: MediaItem,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Asked,
    DryRun,
    Watch,
}

/// What became of one recording.
enum Verdict {
    PickedUp,
    Known,
    Settling,
    Held(HoldReason, String),
}

impl ScanSummary {
    fn count(&mut self, path: RootPath, verdict: Verdict) {
        match verdict {
            Verdict::PickedUp => self.picked_up += 1,
            Verdict::Known => self.already_known += 1,
            Verdict::Settling => self.settling += 1,
            Verdict::Held(reason, message) => {
                self.stat_errors += usize::from(reason == HoldReason::Unreadable);
                self.sidecar_errors += usize::from(reason == HoldReason::Sidecar);
                self.held.push(HeldPath { path, reason, message });
            }
        }
    }
}

pub async fn scan(library: &Library, caller: &Caller, dry_run: bool) -> Result<ScanSummary> {
    library.admit(caller).await?;
    pass(library, if dry_run { Pass::DryRun } else { Pass::Asked }).await
}

/// The timer's pass, over watched folders. It does nothing while watching is off.
pub async fn watch(library: &Library) -> Result<ScanSummary> {
    if !library.read(library::global_settings).await?.watch {
        return Ok(ScanSummary::default());
    }
    pass(library, Pass::Watch).await
}

async fn pass(library: &Library, kind: Pass) -> Result<ScanSummary> {
    let mut bookmarks = library.bookmarks.lock().await;
    let bookmark = if kind == Pass::Watch { &mut bookmarks.watch } else { &mut bookmarks.asked };
    let folders = library.read(library::all_folders).await?;
    let paths = Vec::from_iter(
        folders.into_iter().filter(|folder| folder.watch || kind != Pass::Watch).map(|folder| folder.path),
    );
    let after = bookmark.clone();
    let walked = library.on_disk(move |_, disk| Ok(library::walk(disk, &paths, after.as_ref()))).await;
    let Walk { recordings, misnamed, unreadable, capped_at } = match walked {
        Err(refusal) if refusal.code == Code::Unavailable => {
            return Ok(ScanSummary { root_missing: true, ..Default::default() });
        }
        walked => walked?,
    };

    let mut summary = ScanSummary::default();
    let (mut verdicts, stopped_at) = take_in(library, kind, recordings, &mut summary.lookalikes).await?;
    let not_utf8 = || Verdict::Held(HoldReason::NameNotUtf8, "The name is not UTF-8. Rename it.".into());
    verdicts.extend(misnamed.into_iter().map(|path| (path, not_utf8())));
    verdicts.extend(unreadable.into_iter().map(|(path, cause)| (path, cannot_look(cause))));
    for (path, verdict) in verdicts {
        if stopped_at.as_ref().is_none_or(|last| path <= *last) {
            summary.count(path, verdict);
        }
    }
    summary.held.sort_by(|a, b| a.path.cmp(&b.path));
    (summary.hit_file_cap, summary.hit_entry_cap) = (stopped_at.is_some(), stopped_at.is_none() && capped_at.is_some());
    if kind != Pass::DryRun {
        *bookmark = stopped_at.or(capped_at);
    }
    Ok(summary)
}

type Verdicts = Vec<(RootPath, Verdict)>;

/// Also returns the last file that was taken, if the cap left others behind.
async fn take_in(
    library: &Library,
    kind: Pass,
    recordings: Vec<RootPath>,
    lookalikes: &mut Vec<Lookalike>,
) -> Result<(Verdicts, Option<RootPath>)> {
    let mut owners = library.read(|read| owners(read, &recordings)).await?;
    let (mut verdicts, mut new) = (Vec::new(), Vec::new());
    for path in recordings {
        match owners.remove(&path) {
            Some(owner) => verdicts.push((path, owned(&owner))),
            None => new.push(path),
        }
    }
    let mut room = MOST_NEW;
    for batch in new.chunks(MOST_NEW) {
        library.ensure_running()?;
        let (paths, namesakes) = (batch.to_vec(), library.read(|read| respelled(read, batch)).await?);
        let look = move |library: &Library, disk: &Disk| {
            let rested_by = (kind == Pass::Watch).then(|| library.clock.now());
            let (mut sidecars, mut found, mut left) = (Sidecars::new(disk), Vec::new(), Vec::new());
            for path in paths {
                match examine(disk, &mut sidecars, &path, &namesakes, rested_by) {
                    Ok(file) => found.push(file),
                    Err(verdict) => left.push((path, verdict)),
                }
            }
            Ok((found, left))
        };
        let (found, left) = library.on_disk(look).await?;
        verdicts.extend(left);
        if found.is_empty() {
            continue;
        }
        if kind == Pass::DryRun {
            lookalikes.extend(find_lookalikes(library, &found).await?);
        }
        let (packs, writer) = (library.on_disk(|library, _| library.packs()).await?, library.clone());
        let decided = library.write(move |tx| {
            let resolver = Resolver::new(tx, packs)?;
            let mut decided = Ok(Vec::new());
            // The error only undoes a dry run's rows. The outcome is in `decided`.
            let kept = tx.nested(|tx| {
                decided = ingest_batch(tx, &writer, &resolver, &found, room);
                if kind == Pass::DryRun { Err(Error::internal("a dry run")) } else { Ok(()) }
            });
            if kind == Pass::DryRun { decided } else { kept.and(decided) }
        });
        let decided = decided.await?;
        room -= decided.iter().filter(|(_, verdict)| matches!(verdict, Verdict::PickedUp)).count();
        verdicts.extend(decided);
        if room == 0 {
            let last = verdicts.last().map(|(path, _)| path.clone());
            return Ok((verdicts, last.filter(|last| new.last() != Some(last))));
        }
    }
    Ok((verdicts, None))
}

fn owned(owner: &Owner) -> Verdict {
    match owner {
        Owner::Current(_) | Owner::Operation => Verdict::Known,
        Owner::Former(_) => Verdict::Held(HoldReason::PathRetired, RETIRED.into()),
    }
}

fn cannot_look(cause: std::io::Error) -> Verdict {
    Verdict::Held(HoldReason::Unreadable, format!("It cannot be looked at: {cause}."))
}

/// Given `rested_by`, the recording and its sidecar must both have been still for a while by then.
fn examine(
    disk: &Disk,
    sidecars: &mut Sidecars,
    path: &RootPath,
    namesakes: &HashMap<String, Vec<(String, CurrentPath)>>,
    rested_by: Option<Timestamp>,
) -> Result<Found, Verdict> {
    // A time far ahead of the clock comes from another clock, and would otherwise hold the file until then.
    let is_settling = |stat: &Stat| {
        rested_by.is_some_and(|now| now.since(stat.changed_at) < REST && stat.changed_at.since(now) <= REST)
    };
    let faulty = |fault: Error| Verdict::Held(HoldReason::Sidecar, fault.message);
    let (stat, at) = (disk.stat(path).map_err(cannot_look)?, CurrentPath::placed_at(path.clone()));
    if namesakes.get(&path.composed()).into_iter().flatten().any(|(_, at)| disk.is_missing(at)) {
        return Err(Verdict::Held(HoldReason::NameVariant, RESPELLED.into()));
    }
    if is_settling(&stat) {
        return Err(Verdict::Settling);
    }
    let sidecar = sidecars.locate(&at).map_err(faulty)?;
    if sidecar.as_ref().is_some_and(|sidecar| disk.stat(sidecar).is_ok_and(|stat| is_settling(&stat))) {
        return Err(Verdict::Settling);
    }
    let sidecar = sidecar.map(|path| sidecars.read(&path)).transpose().map_err(faulty)?;
    Ok(Found { at, size: stat.size, sidecar })
}

/// Stops once `room` files have become items.
fn ingest_batch(
    tx: &mut Tx,
    library: &Library,
    resolver: &Resolver,
    found: &[Found],
    mut room: usize,
) -> Result<Verdicts> {
    let paths = Vec::from_iter(found.iter().map(|file| file.at.location().clone()));
    let (owners, mut verdicts) = (owners(tx, &paths)?, Vec::new());
    for (file, path) in found.iter().zip(paths) {
        let verdict = match owners.get(&path) {
            _ if room == 0 => break,
            Some(owner) => owned(owner),
            None => match ingest(tx, library, resolver, file, &RunOptions::default()) {
                Ok(_) => Verdict::PickedUp,
                Err(fault) if fault.code == Code::Internal => return Err(fault),
                Err(fault) if fault.has_reason(SIDECAR_INVALID) => Verdict::Held(HoldReason::Sidecar, fault.message),
                Err(fault) => Verdict::Held(HoldReason::Configuration, fault.message),
            },
        };
        room -= usize::from(matches!(verdict, Verdict::PickedUp));
        verdicts.push((path, verdict));
    }
    Ok(verdicts)
}

/// Reads only the files that have a missing item's size.
async fn find_lookalikes(library: &Library, found: &[Found]) -> Result<Vec<Lookalike>> {
    let (files, sizes): (Vec<_>, Vec<_>) = found.iter().map(|file| (file.at.clone(), file.size)).unzip();
    let mut items = library.read(|read| items_of_size(read, &sizes)).await?;
    let compare = move |library: &Library, disk: &Disk| {
        items.retain(|item| item.current_path.as_ref().is_some_and(|at| disk.is_missing(at)));
        let mut lookalikes = Vec::new();
        for (at, size) in files.iter().zip(sizes) {
            if items.iter().any(|item| item.size_bytes == Some(size.into()))
                && let Ok(digest) = disk.open_recording(at).and_then(|file| Digest::of(file, &|| library.is_stopping()))
            {
                let same = items.iter().filter(|item| item.sha256.as_ref() == Some(&digest.sha256));
                lookalikes.extend(same.map(|item| Lookalike { path: at.location().clone(), media_item: item.clone() }));
            }
        }
        Ok(lookalikes)
    };
    library.on_disk(compare).await
}
