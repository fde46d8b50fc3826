//! Giving a file a second place and taking its first away. Nothing here replaces a file.

use std::io::{self, ErrorKind};

use cap_std::fs::{MetadataExt, OpenOptions};
use rustix::fs::{RenameFlags, renameat_with};

use super::{Disk, is_absent, sync_directory};
use crate::{base::Digest, domain::library::paths::RootPath};

/// A device and an inode. Two names that share one are the same file.
pub type FileId = (u64, u64);

impl Disk {
    /// Whatever has this name, be it a file, a directory or a link.
    pub(in crate::domain) fn occupant(&self, path: &RootPath) -> io::Result<Option<FileId>> {
        match self.directory(&path.parent()).and_then(|parent| parent.symlink_metadata(path.name())) {
            Ok(found) => Ok(Some((found.dev(), found.ino()))),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// `None` unless a regular file is there.
    pub(in crate::domain) fn digest_at(
        &self,
        path: &RootPath,
        stopped: &dyn Fn() -> bool,
    ) -> io::Result<Option<String>> {
        match self.open(path) {
            Ok(file) => Ok(Some(Digest::of(file, stopped)?.sha256)),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// The first of `path`'s directories whose name a file or a link has taken.
    pub(in crate::domain) fn obstacle_above(&self, path: &RootPath) -> io::Result<Option<RootPath>> {
        let mut above = RootPath::root();
        for name in path.parent().components() {
            above = above.join(name);
            if !self.is_directory(&above) {
                return Ok(self.occupant(&above)?.map(|_| above));
            }
        }
        Ok(None)
    }

    /// Durably puts the file at `from` at `to` as well, or fails as `AlreadyExists`. Across devices it goes by way of
    /// `temporary`, which stays as proof of whose file `to` is, and fails as `InvalidData` unless the copy has `digest`.
    pub(in crate::domain) fn duplicate(
        &self,
        [from, temporary, to]: [&RootPath; 3],
        digest: &str,
        stopped: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        match self.give_name(from, to) {
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {}
            outcome => return outcome,
        }
        let copied = self.copy(from, temporary).and_then(|()| match self.digest_at(temporary, stopped)? {
            Some(found) if found == digest => self.give_name(temporary, to),
            _ => Err(io::Error::new(ErrorKind::InvalidData, "the copy differs from the original")),
        });
        // The original is untouched, and a full disk needs the room.
        copied.inspect_err(|_| drop(self.unlink(temporary)))
    }

    pub(super) fn copy(&self, from: &RootPath, to: &RootPath) -> io::Result<()> {
        self.unlink(to)?;
        let mut original = self.open(from)?;
        let directory = self.directory(&to.parent())?;
        let mut copy = directory.open_with(to.name(), OpenOptions::new().write(true).create_new(true))?.into_std();
        io::copy(&mut original, &mut copy)?;
        // Not every file system keeps these, and the bytes matter more.
        let kept = original.metadata()?;
        copy.set_permissions(kept.permissions()).ok();
        kept.modified().and_then(|time| copy.set_modified(time)).ok();
        copy.sync_all()
    }

    /// A hard link, or where there are none a rename that cannot replace.
    pub(in crate::domain) fn give_name(&self, from: &RootPath, to: &RootPath) -> io::Result<()> {
        let (source, target) = (self.directory(&from.parent())?, self.make_directory(&to.parent())?);
        match source.hard_link(from.name(), &target, to.name()) {
            Err(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::Unsupported | ErrorKind::TooManyLinks
                ) =>
            {
                renameat_with(&source, from.name(), &target, to.name(), RenameFlags::NOREPLACE)?;
            }
            linked => linked?,
        }
        sync_directory(&target)
    }

    /// Makes sure of a file that an interrupted attempt published, and may not have synced.
    pub(in crate::domain) fn sync_name(&self, path: &RootPath) -> io::Result<()> {
        sync_directory(&self.directory(&path.parent())?)
    }

    /// Returns whether anything was there.
    pub(in crate::domain) fn unlink(&self, path: &RootPath) -> io::Result<bool> {
        let removed = self.directory(&path.parent()).and_then(|parent| {
            parent.remove_file(path.name())?;
            sync_directory(&parent)
        });
        removed.map(|()| true).or_else(|cause| if is_absent(&cause) { Ok(false) } else { Err(cause) })
    }

    /// Removes the directory that held `path` if it is empty and the library made it. People's directories stay.
    pub(in crate::domain) fn tidy_after(&self, path: &RootPath) {
        let directory = path.parent();
        if directory.is_reserved() && directory.components().count() == 2 {
            self.remove_if_empty(&directory);
        }
    }

    pub(in crate::domain) fn remove_if_empty(&self, directory: &RootPath) {
        self.directory(&directory.parent()).and_then(|parent| parent.remove_dir(directory.name())).ok();
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use cap_std::{ambient_authority, fs::Dir};

    use super::*;

    #[test]
    fn across_devices_only_a_verified_copy_is_published_and_nothing_is_replaced() {
        let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap());
        let files = [here.path().canonicalize().unwrap().join("a"), there.path().join("tmp"), there.path().join("b")];
        let [from, temporary, to] =
            files.each_ref().map(|file| RootPath::typed("path", &file.to_str().unwrap()[1..]).unwrap());
        let top = || Dir::open_ambient_dir("/", ambient_authority()).unwrap();
        let disk = Disk { collection: top(), own: top(), own_path: "/".into(), has_separate_collection: false };
        let duplicate =
            |digest: &str| disk.duplicate([&from, &temporary, &to], digest, &|| false).map_err(|cause| cause.kind());
        fs::write(&files[0], "recording").unwrap();
        let digest = disk.digest_at(&from, &|| false).unwrap().unwrap();

        assert_eq!(duplicate("another digest"), Err(ErrorKind::InvalidData));
        assert_eq!(fs::read_dir(&there).unwrap().count(), 0);

        fs::write(&files[1], "rec").unwrap();
        assert_eq!(duplicate(&digest), Ok(()));
        assert_eq!(files.each_ref().map(|file| fs::read_to_string(file).unwrap()), ["recording"; 3]);
        assert_eq!(disk.occupant(&to).unwrap(), disk.occupant(&temporary).unwrap());

        fs::write(&files[2], "theirs").unwrap();
        assert_eq!(duplicate(&digest), Err(ErrorKind::AlreadyExists));
        assert_eq!(fs::read_to_string(&files[2]).unwrap(), "theirs");
    }
}
