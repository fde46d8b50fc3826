//! New files. Each is written under a temporary name, so that its real name never holds half of it.

use std::{fs::File, io, path::PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::{Disk, sync_directory};
use crate::{
    base::{HashingWriter, OffWorker, Random, WriteThrough},
    bucket::Blob,
    domain::library::paths::{ARTIFACTS, INCOMING, RootPath},
};

const PREFIX: &str = ".tmp-";

/// A temporary file, removed when dropped.
pub struct Staged {
    pub file: File,
    directory: Dir,
    pub(super) path: RootPath,
    /// For a client of the bucket, which opens the file by itself.
    full_path: PathBuf,
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.directory.remove_file(self.path.name()).ok();
    }
}

/// A [`Staged`] file that an async task holds. Its removal never runs on that task's thread.
pub struct Receiving(OffWorker<Staged>);

impl Receiving {
    pub fn new(staged: Staged) -> Self {
        Self(OffWorker::new(staged))
    }

    pub fn writer(&self) -> io::Result<HashingWriter> {
        self.0.file.try_clone().map(WriteThrough::new).map(HashingWriter::new)
    }

    pub async fn sync(&self) -> io::Result<()> {
        tokio::fs::File::from_std(self.0.file.try_clone()?).sync_all().await
    }

    /// It must not outlive this, and nothing may be written meanwhile.
    pub fn as_blob(&self, size: u64) -> io::Result<Blob> {
        Blob::borrowing(&self.0.full_path, size)
    }

    /// The [`Disk`] shows that the caller may block.
    pub fn into_staged(self, _: &Disk) -> Staged {
        self.0.into_inner()
    }

    /// For reading it once, from its start. The disk has the space back when the handle is dropped.
    pub fn into_unnamed_file(self, disk: &Disk) -> io::Result<File> {
        disk.open(&self.into_staged(disk).path)
    }

    /// Unlike dropping it, this waits until the file has gone.
    pub async fn discard(self) {
        self.0.discard().await;
    }
}

impl Disk {
    /// A temporary file at the top of a reserved tree, where the next start finds it after a crash.
    pub fn stage(&self, tree: &str) -> io::Result<Staged> {
        let directory = self.make_directory(&RootPath::root().join(tree))?;
        let name = Random::system().id(PREFIX);
        let file = directory.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        let path = RootPath::root().join(tree).join(&name);
        Ok(Staged { file: file.into_std(), directory, full_path: self.own_path.join(path.as_str()), path })
    }

    /// Syncs the file and gives it its name, in place of anything that has that name.
    pub fn publish(&self, staged: Staged, path: &RootPath) -> io::Result<()> {
        staged.file.sync_all()?;
        let directory = self.make_directory(&path.parent())?;
        staged.directory.rename(staged.path.name(), &directory, path.name())?;
        sync_directory(&directory)
    }

    /// Takes back a file that was published for a row that never came to be.
    pub fn withdraw(&self, path: &RootPath) -> io::Result<()> {
        let parent = path.parent();
        self.directory(&parent)?.remove_file(path.name())?;
        // It stays if it holds anything else.
        self.directory(&parent.parent())?.remove_dir(parent.name()).ok();
        Ok(())
    }

    /// Removes what a crash left behind. Nothing may be staged meanwhile.
    pub(in crate::domain) fn sweep_staged(&self) {
        for tree in [INCOMING, ARTIFACTS] {
            let Ok(directory) = self.directory(&RootPath::root().join(tree)) else { continue };
            for entry in directory.entries().into_iter().flatten().flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
                    entry.remove_file().ok();
                }
            }
        }
    }
}
