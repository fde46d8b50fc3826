//! What a walk passes over: what systems leave on a disk, and whatever an ignore file names.

use std::sync::{Arc, LazyLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::{
    base::text::excerpt,
    domain::library::{
        disk::{Disk, is_absent},
        paths::RootPath,
    },
};

const FILE_NAME: &str = ".inspectorignore";
const MOST_BYTES: usize = 65_536;

/// Hidden entries, and what macOS, Windows, Synology, QNAP and ext4 keep for themselves.
const JUNK: &str = r"
.*
@eaDir
@Recycle
@Recently-Snapshot
@tmp
\#recycle
\#snapshot
$RECYCLE.BIN
RECYCLER
__MACOSX
System Volume Information
Network Trash Folder
Temporary Items
lost+found
";

static BUILT_IN: LazyLock<Result<Arc<Rules>, String>> =
    LazyLock::new(|| Ok(Arc::new(Rules { directory: RootPath::root(), patterns: compile(JUNK, true)?, outer: None })));

/// The patterns of one ignore file, and those that apply from further out.
pub struct Rules {
    directory: RootPath,
    patterns: Gitignore,
    outer: Option<Arc<Rules>>,
}

impl Rules {
    /// Those of the directories from the root down to the one that holds `path`.
    pub fn above(disk: &Disk, path: &RootPath) -> Result<Arc<Self>, String> {
        let ancestors = Vec::from_iter(path.ancestors());
        ancestors.iter().rev().try_fold(BUILT_IN.clone()?, |outer, directory| Self::within(outer, disk, directory))
    }

    /// A faulty file is an error, since going on without it would take in what it was meant to keep out.
    pub fn within(outer: Arc<Self>, disk: &Disk, directory: &RootPath) -> Result<Arc<Self>, String> {
        let file = directory.join(FILE_NAME);
        let fault = |problem: &str| format!("{} {problem}. Mend it, or remove it.", excerpt(file.as_str()));
        let bytes = match disk.read_small_file(&file, MOST_BYTES as u64 + 1) {
            Ok(bytes) if bytes.len() > MOST_BYTES => return Err(fault("is larger than 64 KiB")),
            Ok(bytes) => bytes,
            Err(cause) if is_absent(&cause) => return Ok(outer),
            Err(cause) => return Err(fault(&format!("cannot be read: {cause}"))),
        };
        let text = str::from_utf8(&bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| fault("is not UTF-8 text"))?;
        let patterns = compile(text.trim_start_matches('\u{FEFF}'), false).map_err(|problem| fault(&problem))?;
        Ok(Arc::new(Self { directory: directory.clone(), patterns, outer: Some(outer) }))
    }

    /// The nearest file that says anything of the entry decides.
    pub fn ignore(&self, path: &RootPath, is_directory: bool) -> bool {
        let found = self.patterns.matched(path.moved(&self.directory, &RootPath::root()).composed(), is_directory);
        match &self.outer {
            Some(outer) if found.is_none() => outer.ignore(path, is_directory),
            _ => found.is_ignore(),
        }
    }
}

fn compile(text: &str, ignores_case: bool) -> Result<Gitignore, String> {
    let faulty = |cause: ignore::Error| format!("has a faulty pattern: {cause}");
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(ignores_case).map_err(faulty)?;
    for line in text.split(['\n', '\r']) {
        builder.add_line(None, &line.nfc().collect::<String>()).map_err(faulty)?;
    }
    builder.build().map_err(faulty)
}
