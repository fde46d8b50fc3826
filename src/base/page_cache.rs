//! Keeps a large file that is only passing through from filling the system's page cache.
//!
//! Memory that the system has just taken back is far cheaper to fill than memory that it must first find, above all in a
//! virtual machine. The database's pages are not pushed out either.

use std::{fs::File, io, ops::Range, path::Path};

use tokio::task::JoinHandle;

/// Syncs a file that is still growing, and frees its first `size` bytes. Left to pile up, its data would hold up every
/// other sync on that disk, a commit's included.
///
/// A failure is ignored. This uses a handle of its own, so the writer's final sync still reports that failure.
pub fn write_out(path: &Path, size: u64) -> JoinHandle<()> {
    let path = path.to_owned();
    let sync_and_free = move || {
        File::open(&path)?.sync_data()?;
        advise(&path, 0..size)
    };
    tokio::task::spawn_blocking(move || drop(sync_and_free()))
}

/// Frees what is clean in `range`. It is only advice, so a failure is ignored, and nobody waits for it.
pub fn release_cached_pages(path: &Path, range: Range<u64>) {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || advise(&path, range));
}

#[cfg(target_os = "linux")]
fn advise(path: &Path, range: Range<u64>) -> io::Result<()> {
    let Some(length) = std::num::NonZeroU64::new(range.end.saturating_sub(range.start)) else { return Ok(()) };
    let file = File::open(path)?;
    Ok(rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::DontNeed)?)
}

#[cfg(not(target_os = "linux"))]
fn advise(_: &Path, _: Range<u64>) -> io::Result<()> {
    Ok(())
}
