//! Goes through the registered folders, a stretch at a time. A walk keeps the listings that it is in the middle of, so
//! that a directory is listed once however many passes of a scan it takes.

mod ignoring;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use ignoring::Rules;

use super::{
    Listings,
    disk::{Disk, EntryKind, is_absent},
    paths::RootPath,
};
use crate::media::sidecar::is_media_name;

/// What lies beside recordings in most collections. Any other suffix may be audio, so it is reported.
const COMPANION_SUFFIXES: [&str; 32] = [
    "bmp", "csv", "cue", "db", "doc", "docx", "gif", "htm", "html", "ini", "jpeg", "jpg", "json", "log", "lrc", "m3u",
    "m3u8", "md", "md5", "nfo", "pdf", "pls", "png", "sfv", "srt", "txt", "url", "vtt", "webp", "xml", "yaml", "yml",
];

/// The walks that a capped pass left unfinished.
#[derive(Default)]
pub struct Walks {
    pub asked: Option<Walk>,
    pub timed: Option<Walk>,
}

/// What a walk met that a scan must deal with or report.
#[derive(Clone)]
pub enum Met {
    Recording,
    Link,
    UnknownSuffix,
    NameNotUtf8,
    Unreadable(String),
}

/// What comparing a new file with the missing items showed, before the walk came to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resemblance {
    Followed,
    Ambiguous,
    Respelled,
}

#[derive(Clone)]
struct Pending {
    path: RootPath,
    kind: EntryKind,
    is_utf8: bool,
    /// Those of its directory. `None` for a registered folder, which is never ignored itself.
    rules: Option<Arc<Rules>>,
}

#[derive(Clone)]
pub struct Walk {
    pub folders: Vec<RootPath>,
    /// In reverse order.
    pending: Vec<Pending>,
    /// In a cache, a folder's directory need not be there.
    is_cache: bool,
    /// What has been met, and not yet dealt with.
    pub met: VecDeque<(RootPath, Met)>,
    pub resemblances: HashMap<RootPath, Resemblance>,
    pub listings: Listings,
    /// When its last pass ended.
    pub paused_at: Option<Instant>,
}

impl Walk {
    pub fn new(folders: Vec<RootPath>, is_cache: bool) -> Self {
        let start =
            |path: &RootPath| Pending { path: path.clone(), kind: EntryKind::Directory, is_utf8: true, rules: None };
        Self {
            pending: folders.iter().rev().map(start).collect(),
            folders,
            is_cache,
            met: VecDeque::new(),
            resemblances: HashMap::new(),
            listings: Listings::default(),
            paused_at: None,
        }
    }

    /// Another walk through the same folders, from their start.
    pub fn anew(&self) -> Self {
        Self::new(self.folders.clone(), self.is_cache)
    }

    /// How many entries it knows of and has not dealt with. Directories among them hold more.
    pub fn remaining(&self) -> usize {
        self.pending.len() + self.met.len()
    }

    /// Goes through up to `most` entries, adding to `met`, and returns how many they were.
    pub fn advance(&mut self, disk: &Disk, most: usize) -> usize {
        for count in 0..most {
            let Some(entry) = self.pending.pop() else { return count };
            if let Some(met) = self.visit(disk, &entry) {
                self.met.push_back((entry.path, met));
            }
        }
        most
    }

    fn visit(&mut self, disk: &Disk, entry: &Pending) -> Option<Met> {
        let Pending { path, kind, is_utf8, rules } = entry;
        if path.is_reserved() || rules.as_ref().is_some_and(|rules| rules.ignore(path, *kind == EntryKind::Directory)) {
            return None;
        }
        match kind {
            EntryKind::Link => Some(Met::Link),
            EntryKind::Other => is_media_name(path.name()).then(|| Met::Unreadable("It is not a regular file.".into())),
            EntryKind::File if !is_media_name(path.name()) => {
                (!is_companion(path.name())).then_some(Met::UnknownSuffix)
            }
            _ if !is_utf8 => Some(Met::NameNotUtf8),
            EntryKind::File => Some(Met::Recording),
            EntryKind::Directory => self.descend(disk, entry).err().map(Met::Unreadable),
        }
    }

    fn descend(&mut self, disk: &Disk, directory: &Pending) -> Result<(), String> {
        let entries = match disk.list(&directory.path) {
            Ok(entries) => entries,
            Err(cause) if is_absent(&cause) && (self.is_cache || directory.rules.is_some()) => return Ok(()),
            Err(cause) => return Err(format!("It cannot be looked at: {cause}.")),
        };
        let inherited = directory.rules.clone().map_or_else(|| Rules::above(disk, &directory.path), Ok)?;
        let rules = Rules::within(inherited, disk, &directory.path)?;
        self.pending.extend(entries.into_iter().rev().map(|entry| Pending {
            path: directory.path.join(&entry.name.to_string_lossy()),
            kind: entry.kind,
            is_utf8: entry.name.to_str().is_some(),
            rules: Some(rules.clone()),
        }));
        Ok(())
    }
}

fn is_companion(name: &str) -> bool {
    let suffix = name.rsplit_once('.').map_or("", |(_, suffix)| suffix);
    COMPANION_SUFFIXES.iter().any(|known| known.eq_ignore_ascii_case(suffix))
}
