//! A legacy list of folders: what is wrong with it, and taking it over.

use std::collections::{BTreeMap, BTreeSet};

use async_graphql::{Enum, SimpleObject};
use indexmap::IndexMap;

use crate::{
    base::{Error, Result, text::excerpt},
    domain::{
        db::{Read, Tx},
        library::{self, Library, all_folders_unchecked, disk::Disk, paths::RootPath},
    },
    media::packs::Packs,
};

/// As the old settings had them.
pub struct LegacyFolders {
    pub paths: Vec<String>,
    pub packs: IndexMap<String, String>,
}

/// What a preflight can find.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(name = "PreflightFindingKind")]
pub enum FindingKind {
    /// A path that is absolute, climbs out of the root or lies in a reserved tree.
    InvalidPath,
    /// One folder under several spellings. It blocks only if they have different packs.
    Duplicate,
    /// A folder inside another, listed or registered.
    Nested,
    /// A folder that is no directory under the root. It does not block.
    DeadDirectory,
    /// A pack for a path that is no listed folder.
    UnlistedPackKey,
    /// A pack that the server does not have. It does not block.
    UnknownPack,
    /// An item that would get another pack than it had.
    PackWouldChange,
    /// More than 10,000 folders in all.
    TooManyFolders,
}

/// One thing that is wrong with a legacy list.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(name = "PreflightFinding", crate = "crate::base::engine")]
pub struct Finding {
    /// What kind of thing.
    kind: FindingKind,
    /// The paths that it is about.
    paths: Vec<String>,
    /// Whether it must be mended before the list can be imported.
    blocks: bool,
    /// The cause and the remedy.
    message: String,
}

/// The report on a legacy list.
#[derive(Debug, Clone, Default, SimpleObject)]
#[graphql(name = "FolderPreflight", crate = "crate::base::engine")]
pub struct Preflight {
    /// Whether any finding blocks the import.
    blocked: bool,
    /// All that was found.
    findings: Vec<Finding>,
}

impl Preflight {
    fn add(&mut self, kind: FindingKind, blocks: bool, paths: &[&str], message: String) {
        self.blocked |= blocks;
        self.findings.push(Finding { kind, paths: paths.iter().map(|&path| path.into()).collect(), blocks, message });
    }
}

/// A legacy list in normal form, with all that can be found without the database.
pub struct Survey {
    folders: BTreeMap<RootPath, Option<String>>,
    report: Preflight,
}

impl Survey {
    /// `items` are the source paths of the legacy items.
    pub fn of(known: &Packs, disk: &Disk, legacy: &LegacyFolders, items: &[RootPath]) -> Result<Self> {
        let mut report = Preflight::default();
        let mut normal = |field, spelling: &str| {
            let invalid = |problem: &Error| {
                report.add(FindingKind::InvalidPath, true, &[spelling], format!("{}: {problem}", excerpt(spelling)));
            };
            RootPath::unreserved(field, spelling).inspect_err(invalid).ok()
        };
        let mut spellings: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (path, spelling) in legacy.paths.iter().filter_map(|path| Some((normal("media_folders", path)?, path))) {
            spellings.entry(path).or_default().push(spelling);
        }
        let mut packs: BTreeMap<_, BTreeSet<&String>> = BTreeMap::new();
        for (path, pack) in
            legacy.packs.iter().filter_map(|(path, pack)| Some((normal("folder_domain_packs", path)?, pack)))
        {
            packs.entry(path).or_default().insert(pack);
        }

        for (path, spellings) in &spellings {
            let (name, theirs) = (excerpt(path.as_str()), packs.get(path).cloned().unwrap_or_default());
            if theirs.len() > 1 {
                report.add(
                    FindingKind::Duplicate,
                    true,
                    spellings,
                    format!("{name} is given different packs. Keep one."),
                );
            } else if spellings.len() > 1 {
                let message = format!("{name} is listed {} times, and will be registered once.", spellings.len());
                report.add(FindingKind::Duplicate, false, spellings, message);
            }
            if !disk.is_directory(path) {
                let message = format!("{name} is not a directory under the media root. Scans will find nothing in it.");
                report.add(FindingKind::DeadDirectory, false, &[path.as_str()], message);
            }
            for pack in theirs.iter().filter(|pack| known.get(pack).is_none()) {
                let message =
                    format!("{name} names the unknown pack {}. Add it before submitting runs.", excerpt(pack));
                report.add(FindingKind::UnknownPack, false, &[path.as_str()], message);
            }
        }
        for path in packs.keys().filter(|path| !spellings.contains_key(path)) {
            let message =
                format!("{} has a pack and is not listed. List it, or drop the pack.", excerpt(path.as_str()));
            report.add(FindingKind::UnlistedPackKey, true, &[path.as_str()], message);
        }

        let pack_of = |path: &RootPath| packs.get(path).and_then(|packs| packs.first()).map(|&pack| pack.clone());
        for item in items {
            let had = item.ancestors().find_map(|path| pack_of(&path));
            let folder = item.ancestors().find(|path| spellings.contains_key(path));
            let gets = folder.and_then(|folder| pack_of(&folder));
            if had != gets && !item.is_reserved() {
                let [had, gets] = [had, gets].map(|pack| pack.map_or("none".into(), |pack| excerpt(&pack)));
                let message = format!("The pack of {} would change from {had} to {gets}.", excerpt(item.as_str()));
                report.add(FindingKind::PackWouldChange, true, &[item.as_str()], message);
            }
        }
        Ok(Self { folders: spellings.keys().map(|path| (path.clone(), pack_of(path))).collect(), report })
    }

    /// The whole report, given the folders that are registered already.
    pub fn report(&self, read: &mut Read) -> Result<Preflight> {
        let (mut report, registered) = (self.report.clone(), all_folders_unchecked(read)?);
        for folder in &registered {
            if let (Some(Some(listed)), Some(pack)) = (self.folders.get(&folder.path), &folder.domain_pack)
                && listed != pack
            {
                let (path, pack) = (folder.path.as_str(), excerpt(pack));
                let message = format!("{} is registered already, with the pack {pack}. Change one.", excerpt(path));
                report.add(FindingKind::Duplicate, true, &[path], message);
            }
        }
        let all: BTreeSet<_> = self.folders.keys().chain(registered.iter().map(|folder| &folder.path)).collect();
        for child in &all {
            if let Some(parent) = child.ancestors().find(|path| all.contains(path)) {
                let paths = [parent.as_str(), child.as_str()];
                let message =
                    format!("{} lies inside {}. Keep the parent or the child.", excerpt(paths[1]), excerpt(paths[0]));
                report.add(FindingKind::Nested, true, &paths, message);
            }
        }
        if all.len() > library::MOST_FOLDERS {
            let message =
                format!("There would be {} folders, and 10,000 is the most. Replace some by their parent.", all.len());
            report.add(FindingKind::TooManyFolders, true, &[], message);
        }
        Ok(report)
    }

    /// Registers the folders unless the report blocks, and returns how many are new.
    pub fn register(&self, tx: &mut Tx, library: &Library) -> Result<usize> {
        let report = self.report(tx)?;
        let mut blocking = report.findings.iter().filter(|finding| finding.blocks);
        if let Some(first) = blocking.next() {
            let rest = format!("The preflight lists all that blocks the import: {} in all.", 1 + blocking.count());
            return Err(Error::conflict("PREFLIGHT_BLOCKED", format!("{} {rest}", first.message)));
        }
        let before = all_folders_unchecked(tx)?.len();
        for (path, pack) in &self.folders {
            let folder = library::register_folder(tx, library, library::Directory(path.clone()))?;
            if pack.is_some() {
                library::give_pack(tx, folder, pack.clone())?;
            }
        }
        Ok(all_folders_unchecked(tx)?.len() - before)
    }
}
