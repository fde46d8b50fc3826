//! New files. Each is written under a temporary name, so that its real name never holds half of it.

use std::{fs::File, io};

use cap_std::fs::{Dir, OpenOptions};

use super::{Disk, sync_directory};
use crate::{
    base::Random,
    domain::library::paths::{ARTIFACTS, INCOMING, RootPath},
};

const PREFIX: &str = ".tmp-";

/// A temporary file, removed when dropped.
pub struct Staged {
    pub file: File,
    directory: Dir,
    name: String,
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.directory.remove_file(&self.name).ok();
    }
}

impl Disk {
    /// A temporary file at the top of a reserved tree, where the next start finds it after a crash.
    pub fn stage(&self, tree: &str) -> io::Result<Staged> {
        let directory = self.make_directory(&RootPath::root().join(tree))?;
        let name = Random::system().id(PREFIX);
        let file = directory.open_with(&name, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok(Staged { file: file.into_std(), directory, name })
    }

    /// Syncs the file and gives it its name, in place of anything that has that name.
    pub fn publish(&self, staged: Staged, path: &RootPath) -> io::Result<()> {
        staged.file.sync_all()?;
        let directory = self.make_directory(&path.parent())?;
        staged.directory.rename(&staged.name, &directory, path.name())?;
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
    pub(in crate::domain::library) fn sweep_staged(&self) {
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
