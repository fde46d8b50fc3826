//! Tells a file that the library fetched from one that a person put there, so that only the first is ever evicted.
//!
//! That is a fact about one disk, so it is kept on that disk: a small note for each fetched file, which names its inode
//! and its time. Both last through a move, and a file that someone puts in its place has others.

use std::io::{self, ErrorKind, Write};

use cap_std::fs::MetadataExt;

use super::{Disk, Staged};
use crate::domain::library::paths::{ARTIFACTS, INCOMING, RootPath};

const LONGEST_NOTE: u64 = 128;

fn note_path(item: &str) -> RootPath {
    RootPath::root().join(ARTIFACTS).join(".fetched").join(item)
}

impl Disk {
    /// Gives a fetched file its name, unless another file has taken that meanwhile.
    pub fn publish_fetched(&self, staged: Staged, path: &RootPath, item: &str) -> io::Result<()> {
        if self.publish_unless_taken(staged, path)? { self.note_fetched(path, item) } else { Ok(()) }
    }

    /// Returns whether the name was free.
    pub fn publish_unless_taken(&self, staged: Staged, path: &RootPath) -> io::Result<bool> {
        staged.file.sync_all()?;
        let temporary = path.parent().join(staged.path.name());
        let published = match self.give_name(&staged.path, path) {
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                let copied = self.copy(&staged.path, &temporary).and_then(|()| self.give_name(&temporary, path));
                self.unlink(&temporary).and(copied)
            }
            published => published,
        };
        match published {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
            published => published.map(|()| true),
        }
    }

    fn note_fetched(&self, path: &RootPath, item: &str) -> io::Result<()> {
        let mut note = self.stage(ARTIFACTS)?;
        note.file.write_all(self.identity_of(path)?.as_bytes())?;
        self.publish(note, &note_path(item))
    }

    /// Whether the file was uploaded, downloaded or fetched.
    pub fn is_cache_file(&self, path: &RootPath, item: &str) -> bool {
        let noted = || self.read_small_file(&note_path(item), LONGEST_NOTE);
        path.components().next() == Some(INCOMING)
            || noted().is_ok_and(|noted| self.identity_of(path).is_ok_and(|identity| identity.as_bytes() == noted))
    }

    pub fn evict(&self, path: &RootPath, item: &str) -> io::Result<()> {
        self.unlink(path)?;
        self.tidy_after(path);
        self.unlink(&note_path(item)).map(drop)
    }

    fn identity_of(&self, path: &RootPath) -> io::Result<String> {
        let found = self.directory(&path.parent())?.symlink_metadata(path.name())?;
        Ok(format!("{} {} {}.{}", found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
    }
}
