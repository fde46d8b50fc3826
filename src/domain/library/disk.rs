//! Every call on a file under the media root. None follows a link, and none runs before the root check.

mod cache;
mod root;
mod staged;
mod transfer;

use std::{
    fs::File,
    io::{self, ErrorKind, Read as _},
    path::PathBuf,
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions};

use rustix::{
    fs::{Access, AtFlags, accessat},
    io::Errno,
};

pub use root::{MediaRoot, root_unavailable};
pub use staged::{Receiving, Staged};

use super::paths::{ARTIFACTS, CurrentPath, RootPath};
use crate::base::Timestamp;

/// The media root, found to be this library's. Its calls block.
pub struct Disk {
    /// Where people's files are.
    collection: Dir,
    /// Where the reserved trees are. Without `--library-dir` it is the same directory.
    own: Dir,
    own_path: PathBuf,
    has_separate_collection: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    Link,
    /// A pipe or a device.
    Other,
}

pub struct Entry {
    pub name: std::ffi::OsString,
    pub kind: EntryKind,
}

/// What a regular file's directory entry says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stat {
    pub size: u64,
    /// The later of mtime and ctime: copying tools set the first back, and cannot set the second.
    pub changed_at: Timestamp,
}

impl Stat {
    fn of(found: &Metadata) -> Self {
        let (seconds, nanos) = (found.mtime(), found.mtime_nsec()).max((found.ctime(), found.ctime_nsec()));
        let changed_at = Timestamp::from_millis(seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000));
        Self { size: found.len(), changed_at: changed_at.unwrap_or(jiff::Timestamp::MAX.into()) }
    }
}

/// Whether an error says that no regular file is there, rather than that it cannot be read.
pub fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Disk {
    /// The only way to a recording's bytes.
    pub fn open_recording(&self, at: &CurrentPath) -> io::Result<File> {
        self.open(at.location())
    }

    pub fn is_missing(&self, at: &CurrentPath) -> bool {
        self.stat(at.location()).is_err_and(|cause| is_absent(&cause))
    }

    /// Refuses a path outside `artifacts/`, whatever its row says.
    pub fn open_artifact(&self, path: &RootPath) -> io::Result<File> {
        self.open(among_artifacts(path)?)
    }

    /// Removes a regular file under `artifacts/`, and returns its size.
    pub fn remove_artifact(&self, path: &RootPath) -> io::Result<u64> {
        let size = self.stat(among_artifacts(path)?)?.size;
        self.directory(&path.parent())?.remove_file(path.name())?;
        Ok(size)
    }

    /// Up to `most` bytes of a file that lies beside recordings, such as a sidecar.
    pub fn read_small_file(&self, path: &RootPath, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Anything but a regular file counts as absent.
    pub fn stat(&self, path: &RootPath) -> io::Result<Stat> {
        let found = self.directory(&path.parent())?.symlink_metadata(path.name())?;
        if !found.is_file() {
            return Err(not_regular());
        }
        Ok(Stat::of(&found))
    }

    /// It changes when an entry comes, goes or is renamed.
    pub fn directory_stat(&self, path: &RootPath) -> io::Result<Stat> {
        Ok(Stat::of(&self.directory(path)?.dir_metadata()?))
    }

    /// Whether a directory lies in a collection that cannot be changed.
    pub fn is_read_only(&self, path: &RootPath) -> bool {
        let Some(directory) =
            [path.clone()].into_iter().chain(path.ancestors()).find_map(|it| self.directory(&it).ok())
        else {
            return false;
        };
        match accessat(&directory, ".", Access::WRITE_OK, AtFlags::empty()) {
            Err(Errno::ROFS) => true,
            refused => refused.is_err() && self.has_separate_collection,
        }
    }

    pub fn is_directory(&self, path: &RootPath) -> bool {
        self.directory(path).is_ok()
    }

    /// In order of name.
    pub fn list(&self, path: &RootPath) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.directory(path)?.entries()? {
            let entry = entry?;
            let mut found = entry.file_type()?;
            // Some network file systems list no types.
            if !(found.is_file() || found.is_dir() || found.is_symlink()) {
                found = entry.metadata().map_or(found, |metadata| metadata.file_type());
            }
            let kind = match (found.is_file(), found.is_dir()) {
                (true, _) => EntryKind::File,
                (_, true) => EntryKind::Directory,
                _ if found.is_symlink() => EntryKind::Link,
                _ => EntryKind::Other,
            };
            entries.push(Entry { name: entry.file_name(), kind });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn open(&self, path: &RootPath) -> io::Result<File> {
        open_regular(&self.directory(&path.parent())?, path.name())
    }

    fn top_of(&self, path: &RootPath) -> io::Result<Dir> {
        if path.is_reserved() { &self.own } else { &self.collection }.try_clone()
    }

    /// Descends one name at a time, since a link anywhere on the way must stop it.
    fn directory(&self, path: &RootPath) -> io::Result<Dir> {
        path.components().try_fold(self.top_of(path)?, |parent, name| parent.open_dir_nofollow(name))
    }

    /// [`Self::directory`], durably making what is not there yet.
    fn make_directory(&self, path: &RootPath) -> io::Result<Dir> {
        path.components().try_fold(self.top_of(path)?, |parent, name| {
            match parent.create_dir(name) {
                Ok(()) => sync_directory(&parent)?,
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(cause),
            }
            parent.open_dir_nofollow(name)
        })
    }
}

fn among_artifacts(path: &RootPath) -> io::Result<&RootPath> {
    let is_inside = path.components().next() == Some(ARTIFACTS) && path.components().all(|name| name != "..");
    is_inside.then_some(path).ok_or_else(|| io::Error::other("it is not under artifacts/"))
}

fn open_regular(directory: &Dir, name: &str) -> io::Result<File> {
    if !directory.symlink_metadata(name)?.is_file() {
        return Err(not_regular());
    }
    // The flags hold if a link or a pipe takes the file's place after that look.
    let file = directory.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
    Ok(file.into_std())
}

fn not_regular() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "it is not a regular file")
}

/// A `Dir` may be a handle that cannot be synced, so this opens it for reading.
fn sync_directory(directory: &Dir) -> io::Result<()> {
    directory.open(".")?.sync_all()
}
