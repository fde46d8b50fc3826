//! Keeps a large file that is only passing through from filling the system's page cache.
//!
//! Left to pile up there, its data would hold up every other sync on that disk, a commit's included. Memory that the
//! system has just taken back is also far cheaper to fill than memory that it must first find, above all in a virtual
//! machine. The database's pages are not pushed out either.

use std::{
    fs::File,
    io::{self, Write},
    ops::Range,
    path::Path,
    thread::{self, JoinHandle},
};

/// Each time that this much has been written, it is sent on to the disk.
const WRITE_OUT_STEP: u64 = 16 << 20;

/// Writes a new file, and syncs and frees it step by step while it grows.
pub struct WriteThrough {
    file: File,
    size: u64,
    written_out: u64,
    writing_out: Option<JoinHandle<io::Result<()>>>,
}

impl WriteThrough {
    pub fn new(file: File) -> Self {
        Self { file, size: 0, written_out: 0, writing_out: None }
    }

    /// Waits for the step before, so that a slow disk slows the writer down.
    fn begin_step(&mut self) -> io::Result<()> {
        self.flush()?;
        let file = self.file.try_clone()?;
        let size = self.size;
        let sync_and_free = move || {
            file.sync_data()?;
            advise(&file, 0..size);
            Ok(())
        };
        self.writing_out = Some(thread::Builder::new().name("write-out".into()).spawn(sync_and_free)?);
        self.written_out = size;
        Ok(())
    }
}

impl Write for WriteThrough {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.size - self.written_out >= WRITE_OUT_STEP {
            self.begin_step()?;
        }
        let count = self.file.write(bytes)?;
        self.size += count as u64;
        Ok(count)
    }

    /// Call it at the end. The system reports a failed sync only once, so a later sync of the file would succeed.
    fn flush(&mut self) -> io::Result<()> {
        let Some(step) = self.writing_out.take() else { return Ok(()) };
        step.join().map_err(|_| io::Error::other("a sync panicked"))?
    }
}

/// Frees what is clean in `range`. Nobody waits for it.
pub fn release_cached_pages(path: &Path, range: Range<u64>) {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || File::open(path).map(|file| advise(&file, range)));
}

/// It is only advice, so a failure is ignored.
#[cfg(target_os = "linux")]
fn advise(file: &File, range: Range<u64>) {
    if let Some(length) = std::num::NonZeroU64::new(range.end.saturating_sub(range.start)) {
        rustix::fs::fadvise(file, range.start, Some(length), rustix::fs::Advice::DontNeed).ok();
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_: &File, _: Range<u64>) {}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use super::*;

    #[test]
    fn a_sync_that_fails_is_reported_even_if_it_is_the_last() {
        // A pipe takes bytes, and cannot be synced.
        let (mut reader, writer) = io::pipe().unwrap();
        thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
        let mut out = WriteThrough::new(OwnedFd::from(writer).into());
        out.write_all(&vec![0; WRITE_OUT_STEP as usize]).unwrap();
        out.write_all(b"more").unwrap();
        assert_eq!(out.flush().unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
