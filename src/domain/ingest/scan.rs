//! One pass over the registered folders. A walk through all of them takes as many passes as its caps call for.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    pass::Pass,
    reconcile::reconcile,
    report::{HoldReason, ScanSummary, ScanWarning},
    submit_path::{Found, RESPELLED},
};
use crate::{
    base::{Code, Error, Result},
    domain::{
        access::Caller,
        db::Tx,
        library::{
            self, Folder, Library, Resolver, SIDECAR_INVALID, Sidecars,
            disk::{Disk, is_absent},
            hash_recording,
            owners::{Owner, holders},
            paths::{CurrentPath, RootPath},
            walk::{Met, Resemblance, Walk},
        },
        runs::{Beside, RunOptions},
    },
};

/// The most new files in one pass, and so in one transaction.
const MOST_NEW: usize = 500;
const MOST_ENTRIES: usize = 20_000;
/// Keeps a pass that hashes large files short enough for a proxy.
const LONGEST_PASS: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

const AMBIGUOUS: &str = "It matches a missing recording, but so do other files or items. \
                         Relink the item to the right file, or retire it.";
const LINK: &str = "Links are not followed. Put the file itself here, or mount its directory.";
const UNKNOWN_SUFFIX: &str =
    "Its suffix is not a recording's. Rename it if it is one, or name it in an .inspectorignore.";

pub async fn scan(library: &Library, caller: &Caller, dry_run: bool) -> Result<ScanSummary> {
    library.admit(caller).await?;
    run_pass(library, if dry_run { Pass::DryRun } else { Pass::Asked }).await
}

/// The timer's pass, over watched folders. It does nothing while watching is off.
pub async fn watch(library: &Library) -> Result<ScanSummary> {
    if !library.read(library::global_settings_unchecked).await?.watch {
        return Ok(ScanSummary::default());
    }
    run_pass(library, Pass::Watch).await
}

/// A pass that is under way. It goes to the disk's threads and back.
struct Scanning {
    pass: Pass,
    folders: Arc<Vec<Folder>>,
    walk: Walk,
    summary: ScanSummary,
    found: Vec<Found>,
    began: Instant,
}

async fn run_pass(library: &Library, pass: Pass) -> Result<ScanSummary> {
    let mut walks = library.walks.lock().await;
    if library.ensure_mounted().await.is_err() {
        return Ok(ScanSummary { root_missing: true, ..Default::default() });
    }
    let folders = Arc::new(library.read(library::all_folders_unchecked).await?);
    let walked = folders.iter().filter(|folder| folder.watch || pass != Pass::Watch);
    let paths = Vec::from_iter(walked.map(|folder| folder.path.clone()));
    // A pass that fails takes the walk with it, so the next starts anew and misses nothing.
    let kept = if pass == Pass::Watch { &mut walks.timed } else { &mut walks.asked };
    let unfinished = if pass == Pass::DryRun { kept.clone() } else { kept.take() };
    let mut summary = ScanSummary::default();
    let resumed = unfinished.filter(|walk| walk.folders == paths);
    let mut walk = resumed.unwrap_or_else(|| Walk::new(paths, library.flags.media_in_bucket));
    // What was renamed during a pause must not become a duplicate either.
    if pass == Pass::Watch || walk.paused_at.is_none_or(|paused_at| paused_at.elapsed() > LONGEST_PAUSE) {
        reconcile(library, pass, &folders, &mut walk, &mut summary).await?;
    }

    let scanning = Scanning { pass, folders, walk, summary, found: Vec::new(), began: Instant::now() };
    let Scanning { mut walk, mut summary, found, .. } = scanning.gather(library).await?;
    if !found.is_empty() {
        summary = take_in(library, pass, found, summary).await?;
    }
    summary.held.sort_by(|one, other| one.path.cmp(&other.path));
    summary.pending_entries = walk.remaining();
    if pass != Pass::DryRun && walk.remaining() > 0 {
        walk.paused_at = Some(Instant::now());
        *kept = Some(walk);
    }
    Ok(summary)
}

impl Scanning {
    /// Walks on until a cap or the end, sorting what it meets.
    async fn gather(mut self, library: &Library) -> Result<Self> {
        while self.walk.remaining() > 0 {
            library.ensure_running()?;
            self.summary.hit_file_cap = self.is_full();
            self.summary.hit_entry_cap =
                !self.is_full() && self.walk.met.is_empty() && self.summary.seen_entries >= MOST_ENTRIES;
            if self.summary.hit_file_cap || self.summary.hit_entry_cap {
                break;
            }
            if self.walk.met.is_empty() {
                let advance = |_: &Library, disk: &Disk| {
                    self.summary.seen_entries +=
                        self.walk.advance(disk, MOST_NEW.min(MOST_ENTRIES - self.summary.seen_entries));
                    Ok(self)
                };
                self = library.on_disk(advance).await?;
            }
            let paths = Vec::from_iter(self.walk.met.iter().map(|(path, _)| path.clone()));
            let taken = library.read(|read| holders(read, &paths)).await?;
            self = library.on_disk(move |library, disk| Ok(self.sort(library, disk, &taken))).await?;
        }
        Ok(self)
    }

    fn is_full(&self) -> bool {
        self.found.len() == MOST_NEW || (!self.found.is_empty() && self.began.elapsed() > LONGEST_PASS)
    }

    fn sort(mut self, library: &Library, disk: &Disk, taken: &HashMap<RootPath, Owner>) -> Self {
        let mut sidecars = Sidecars::resuming(disk, self.walk.listings.clone());
        while !self.is_full()
            && let Some((path, met)) = self.walk.met.pop_front()
        {
            let resemblance = self.walk.resemblances.remove(&path);
            let (reason, message) = match (met, resemblance) {
                (_, Some(Resemblance::Followed)) => continue,
                _ if taken.contains_key(&path) => {
                    self.summary.already_known += 1;
                    continue;
                }
                (_, Some(Resemblance::Ambiguous)) => (HoldReason::Ambiguous, AMBIGUOUS.into()),
                (_, Some(Resemblance::Respelled)) => (HoldReason::NameVariant, RESPELLED.into()),
                (Met::Link, _) => (HoldReason::Link, LINK.into()),
                (Met::UnknownSuffix, _) => (HoldReason::UnknownSuffix, UNKNOWN_SUFFIX.into()),
                (Met::NameNotUtf8, _) => (HoldReason::NameNotUtf8, "The name is not UTF-8. Rename it.".into()),
                (Met::Unreadable(message), _) => (HoldReason::Unreadable, message),
                (Met::Recording, None) => match self.examine(library, disk, &mut sidecars, &path) {
                    Ok(()) => continue,
                    Err(held) => held,
                },
            };
            self.summary.hold(path, reason, message);
        }
        self.walk.listings = sidecars.listings;
        self
    }

    /// Adds a new recording to `found`, unless it has gone since it was listed, or it or its sidecar is settling.
    fn examine(
        &mut self,
        library: &Library,
        disk: &Disk,
        sidecars: &mut Sidecars,
        path: &RootPath,
    ) -> Result<(), (HoldReason, String)> {
        let unreadable = |cause| (HoldReason::Unreadable, format!("It cannot be looked at: {cause}."));
        let faulty = |fault: Error| (HoldReason::Sidecar, fault.message);
        let stat = match disk.stat(path) {
            Err(cause) if is_absent(&cause) => return Ok(()),
            stat => stat.map_err(unreadable)?,
        };
        let at = CurrentPath::placed_at(path.clone());
        let sidecar = sidecars.locate(&at).map_err(faulty)?;
        let sidecar_stat = sidecar.as_ref().and_then(|sidecar| disk.stat(sidecar).ok());
        if sidecar_stat.iter().chain([&stat]).any(|stat| self.pass.must_wait_for(library, stat)) {
            self.summary.settling += 1;
            return Ok(());
        }
        let sidecar = sidecar.map(|path| sidecars.read(&path)).transpose().map_err(faulty)?;
        let beside = Beside { warnings: sidecars.warnings(&at, sidecar.as_ref()), sidecar };
        // Preparing a run hashes its file. Where that may be far off, the hash is taken now, so a rename can be followed.
        let is_prepared_soon = gets_run(&self.folders, path) && library.flags.prepare_ahead.is_none();
        let needs_hash = !is_prepared_soon && self.pass != Pass::DryRun;
        let digest = needs_hash.then(|| hash_recording(library, disk, &at)).transpose().map_err(unreadable)?;
        self.found.push(Found { at, stat, beside, digest });
        Ok(())
    }
}

fn gets_run(folders: &[Folder], path: &RootPath) -> bool {
    library::folder_containing(folders, path).is_none_or(|folder| folder.auto_run)
}

async fn take_in(library: &Library, pass: Pass, found: Vec<Found>, mut summary: ScanSummary) -> Result<ScanSummary> {
    let packs = library.packs().await?;
    let writer = library.clone();
    let insert = move |tx: &mut Tx| {
        let resolver = Resolver::new(tx, packs)?;
        if pass != Pass::DryRun {
            return insert_all(tx, &writer, &resolver, found, &mut summary).map(|()| summary);
        }
        let mut outcome = Ok(());
        // The error only undoes the rows.
        let _undone = tx.nested(|tx| -> Result<()> {
            outcome = insert_all(tx, &writer, &resolver, found, &mut summary);
            Err(Error::internal("a dry run"))
        });
        outcome.map(|()| summary)
    };
    library.write(insert).await
}

fn insert_all(
    tx: &mut Tx,
    library: &Library,
    resolver: &Resolver,
    found: Vec<Found>,
    summary: &mut ScanSummary,
) -> Result<()> {
    let paths = Vec::from_iter(found.iter().map(|file| file.at.location().clone()));
    let taken = holders(tx, &paths)?;
    for (file, path) in found.into_iter().zip(paths) {
        if taken.contains_key(&path) {
            summary.already_known += 1;
            continue;
        }
        let inserted = if gets_run(&resolver.folders, &path) {
            file.submit(tx, library, resolver, &RunOptions::default()).map(drop)
        } else {
            file.item(tx, resolver).and_then(|mut item| item.insert(tx, library))
        };
        match inserted {
            Ok(()) => {
                summary.picked_up += 1;
                let warning = |message| ScanWarning { path: path.clone(), message };
                summary.warnings.extend(file.beside.warnings.into_iter().map(warning));
            }
            Err(fault) if fault.code == Code::Internal => return Err(fault),
            Err(fault) if fault.has_reason(SIDECAR_INVALID) => summary.hold(path, HoldReason::Sidecar, fault.message),
            Err(fault) => summary.hold(path, HoldReason::Configuration, fault.message),
        }
    }
    Ok(())
}
