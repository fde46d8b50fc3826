//! Lists the recordings in registered folders, in an order that a later pass can take up.

use super::{
    disk::{Disk, EntryKind},
    paths::RootPath,
};
use crate::media::sidecar::is_media_name;

const MOST_ENTRIES: usize = 20_000;

/// Where the last capped pass of each kind stopped.
#[derive(Default)]
pub struct Bookmarks {
    pub asked: Option<RootPath>,
    pub watch: Option<RootPath>,
}

#[derive(Default)]
pub struct Walk {
    pub recordings: Vec<RootPath>,
    /// Names that are not UTF-8, as near as they can be shown.
    pub misnamed: Vec<RootPath>,
    pub unreadable: Vec<(RootPath, std::io::Error)>,
    /// The last entry that was seen, if there are more.
    pub capped_at: Option<RootPath>,
}

/// Walks `folders`, which must be in order, from just past `after`.
pub fn walk(disk: &Disk, folders: &[RootPath], after: Option<&RootPath>) -> Walk {
    let mut pending: Vec<_> = folders.iter().rev().map(|path| (path.clone(), EntryKind::Directory, true)).collect();
    let (mut walk, mut seen, mut last) = (Walk::default(), 0, None);
    while let Some((path, kind, is_utf8)) = pending.pop() {
        let is_new = after.is_none_or(|after| path > *after);
        if path.is_reserved()
            || !(is_new || kind == EntryKind::Directory && after.is_some_and(|after| path.contains(after)))
        {
            continue;
        }
        if is_new {
            if seen == MOST_ENTRIES {
                walk.capped_at = last;
                break;
            }
            (seen, last) = (seen + 1, Some(path.clone()));
        }
        match kind {
            EntryKind::Other => {}
            EntryKind::File if !is_media_name(path.name()) => {}
            _ if !is_utf8 => walk.misnamed.push(path),
            EntryKind::File => walk.recordings.push(path),
            EntryKind::Directory => match disk.list(&path) {
                Ok(entries) => pending.extend(entries.iter().rev().map(|entry| {
                    (path.join(&entry.name.to_string_lossy()), entry.kind, entry.name.to_str().is_some())
                })),
                Err(cause) => walk.unreadable.push((path, cause)),
            },
        }
    }
    walk
}
