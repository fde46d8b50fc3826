//! Keeps a large file that is only passing through from filling the system's page cache.
//!
//! Memory that the system has just taken back is far cheaper to fill than memory that it must first find, above all in a
//! virtual machine. The database's pages are not pushed out either.

use std::{fs::File, ops::Range};

/// Starts writing out what is dirty in `range`, and frees what is clean. It may block. It is only advice, so it has no
/// failure worth knowing of.
#[cfg(target_os = "linux")]
pub fn release_cached_pages(file: &File, range: Range<u64>) {
    let length = std::num::NonZeroU64::new(range.end.saturating_sub(range.start));
    rustix::fs::fadvise(file, range.start, length, rustix::fs::Advice::DontNeed).ok();
}

#[cfg(not(target_os = "linux"))]
pub fn release_cached_pages(_: &File, _: Range<u64>) {}
