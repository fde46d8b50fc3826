//! The root check. A marker file tells this library's directory from a mount point that has lost its mount.

use std::{
    fs,
    io::{self, ErrorKind, Read as _, Write as _},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};

use super::{Disk, open_regular, sync_directory};
use crate::{
    base::{Error, Result},
    domain::library::paths::{ARTIFACTS, MARKER, RootPath},
};

/// An empty file among the artifacts.
const RECREATED: &str = ".recreated";

/// The directories that should hold the library with this id.
#[derive(Clone)]
pub struct MediaRoot {
    /// Holds the marker and the reserved trees.
    own: PathBuf,
    /// Holds people's files, if they are not in `own`.
    collection: Option<PathBuf>,
    library_id: String,
}

impl MediaRoot {
    pub fn new(media_root: PathBuf, library_dir: Option<PathBuf>, library_id: String) -> Self {
        match library_dir {
            Some(own) => Self { own, collection: Some(media_root), library_id },
            None => Self { own: media_root, collection: None, library_id },
        }
    }

    /// For a library that holds nothing yet. It keeps a marker that is there, and takes that id for its own,
    /// so that it never locks another library out.
    pub fn set_up(self) -> Self {
        if let Ok((_, library_id)) = read_marker(&self.own) {
            return Self { library_id, ..self };
        }
        self.create();
        self
    }

    /// For a cache that has gone with its disk. A directory that holds anything is left alone.
    pub fn recreate_if_empty(&self) {
        let is_empty = match fs::read_dir(&self.own) {
            Ok(mut entries) => entries.next().is_none(),
            Err(cause) => cause.kind() == ErrorKind::NotFound,
        };
        if is_empty {
            self.create();
            // Without the note a scan is only readier to take a new file for a renamed one.
            fs::create_dir(self.own.join(ARTIFACTS))
                .and_then(|()| fs::write(self.own.join(ARTIFACTS).join(RECREATED), ""))
                .ok();
        }
    }

    fn create(&self) {
        if let Err(cause) = fs::create_dir_all(&self.own).and_then(|()| self.mark()) {
            tracing::warn!(path = ?self.own, %cause, "cannot mark the media root; if it is read-only, set --library-dir");
        }
    }

    /// Whether the library's own files are on the same file system as `directory`.
    pub fn shares_disk_with(&self, directory: &Path) -> Option<bool> {
        Some(self.own.metadata().ok()?.dev() == directory.metadata().ok()?.dev())
    }

    pub fn library_id(&self) -> &str {
        &self.library_id
    }

    pub fn mark(&self) -> io::Result<()> {
        if self.collection.is_some() {
            fs::create_dir_all(&self.own)?;
        }
        let root = Dir::open_ambient_dir(&self.own, ambient_authority())?;
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).follow(FollowSymlinks::No).nonblock(true);
        let mut marker = root.open_with(MARKER, &options)?;
        writeln!(marker, "{}", self.library_id)?;
        marker.sync_all()?;
        sync_directory(&root)
    }

    /// It opens the directories anew each time, so that it sees a mount come and go.
    pub fn mounted(&self) -> Result<Disk> {
        let problem = match read_marker(&self.own) {
            Ok((own, marked)) if marked == self.library_id => return self.disk_with(own),
            Ok(_) => format!("its {MARKER} names another library"),
            Err(cause) => format!("its {MARKER} cannot be read ({})", cause.kind()),
        };
        let remedy = "Mount it, or run `inspector media adopt-root` if it is the right directory. \
                      A read-only one needs --library-dir.";
        Err(root_unavailable(&format!("{problem}. {remedy}")))
    }

    fn disk_with(&self, own: Dir) -> Result<Disk> {
        let collection = match &self.collection {
            Some(path) => open_collection(path),
            None => own.try_clone(),
        };
        let collection = collection.map_err(|cause| root_unavailable(&format!("{cause}. Mount it.")))?;
        Ok(Disk { collection, own, own_path: self.own.clone(), has_separate_collection: self.collection.is_some() })
    }
}

impl Disk {
    /// Whether the root began empty under a library that had items. An absent file may then never have been on it.
    pub fn was_recreated(&self) -> bool {
        self.stat(&RootPath::root().join(ARTIFACTS).join(RECREATED)).is_ok()
    }
}

/// It cannot be given a marker, so an empty one is taken to have lost its mount.
fn open_collection(path: &Path) -> io::Result<Dir> {
    let collection = Dir::open_ambient_dir(path, ambient_authority())?;
    collection.entries()?.next().ok_or_else(|| io::Error::other("it is empty"))??;
    Ok(collection)
}

pub fn root_unavailable(problem: &str) -> Error {
    Error::unavailable(format!("The media root is unavailable: {problem}")).with("reason", "ROOT_UNAVAILABLE")
}

fn read_marker(path: &Path) -> io::Result<(Dir, String)> {
    let root = Dir::open_ambient_dir(path, ambient_authority())?;
    let mut text = String::new();
    open_regular(&root, MARKER)?.take(256).read_to_string(&mut text)?;
    match text.trim() {
        "" => Err(ErrorKind::UnexpectedEof.into()),
        id => Ok((root, id.into())),
    }
}
