//! What a pass of a scan reports.

use async_graphql::{Enum, SimpleObject};

use crate::domain::library::{MediaItem, paths::RootPath};

/// What one pass found.
#[derive(Debug, Default, SimpleObject)]
#[graphql(name = "LibraryScanPayload", crate = "crate::base::engine")]
pub struct ScanSummary {
    /// How many new items it made. In a dry run, how many it would have made.
    pub picked_up: usize,
    /// How many files belong to items already.
    pub already_known: usize,
    /// How many items were found again under a new path. In a dry run, how many would have been.
    pub relinked: usize,
    /// How many items have no file, and were not found again. The first pass of a walk counts them all.
    pub missing: usize,
    /// How many items' files no longer match their hashes. The first pass of a walk counts them all.
    pub changed: usize,
    /// How many files changed too recently to be taken. Only the timer's passes wait for files to rest.
    pub settling: usize,
    /// How many files and directories could not be looked at.
    pub stat_errors: usize,
    /// How many recordings were held because of their sidecars.
    pub sidecar_errors: usize,
    /// Whether it stopped after 20,000 entries. The next pass goes on from there.
    pub hit_entry_cap: bool,
    /// Whether it stopped after 500 new files, or 20 seconds of hashing them. The next pass goes on from there.
    pub hit_file_cap: bool,
    /// How many files and directories it went through.
    pub seen_entries: usize,
    /// How many more it knows of, for the next pass. It grows as directories are opened.
    pub pending_entries: usize,
    /// Whether the media root was unavailable, so that nothing was looked at.
    pub root_missing: bool,
    /// What was left out, and why. Each pass looks at it again.
    pub held: Vec<HeldPath>,
    /// What is odd about the sidecars of the recordings that it took.
    pub warnings: Vec<ScanWarning>,
    /// In a dry run, the new files that have a missing item's hash.
    pub lookalikes: Vec<Lookalike>,
}

/// Why a scan left a file out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum HoldReason {
    /// An item was acquired at this path and has since left it.
    #[graphql(deprecation = "No scan gives it. A file at such a path becomes a new item.")]
    PathRetired,
    /// A missing item had this name, with its letters composed another way.
    NameVariant,
    /// The name is not UTF-8.
    NameNotUtf8,
    /// The file or directory could not be looked at.
    Unreadable,
    /// Its sidecar has a fault.
    Sidecar,
    /// Its folder's pack is unknown, or the global rules clash with the default pack's.
    Configuration,
    /// It has a missing item's bytes, and so have other files or items.
    Ambiguous,
    /// It is a symbolic link, which is never followed.
    Link,
    /// Its suffix is not that of a recording, nor of a picture, a text or a playlist.
    UnknownSuffix,
}

/// A file that a scan left out.
#[derive(Debug, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct HeldPath {
    /// Relative to the media root.
    pub path: RootPath,
    /// Why.
    pub reason: HoldReason,
    /// The cause and the remedy.
    pub message: String,
}

/// A new file that may be a missing item under another name.
#[derive(Debug, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Lookalike {
    /// The new file.
    pub path: RootPath,
    /// The item that has its hash.
    pub media_item: MediaItem,
}

/// Something odd about a recording that was taken all the same.
#[derive(Debug, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ScanWarning {
    /// The recording, relative to the media root.
    pub path: RootPath,
    /// What is odd, and the remedy.
    pub message: String,
}

impl ScanSummary {
    pub(super) fn hold(&mut self, path: RootPath, reason: HoldReason, message: impl Into<String>) {
        self.stat_errors += usize::from(reason == HoldReason::Unreadable);
        self.sidecar_errors += usize::from(reason == HoldReason::Sidecar);
        self.held.push(HeldPath { path, reason, message: message.into() });
    }
}
