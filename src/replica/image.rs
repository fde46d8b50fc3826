//! A database file built from log objects, byte for byte. SQLite only ever opens copies of it.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::{Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use super::{
    PAGE_SIZE,
    ltx::{self, Encoder, Header},
};
use crate::bucket::Blob;

/// A point in the log, and all that is needed to write the slot after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    pub slot: u64,
    /// What the next slot must carry as its link.
    pub link: u64,
    pub db_seq: u64,
    pub page_count: u32,
    pub written_at_millis: i64,
}

impl Head {
    /// The point reached by the file with this header and checksum.
    pub fn after(header: &Header, checksum: u64) -> Self {
        let Header { last_slot: slot, db_seq, page_count, written_at_millis, .. } = *header;
        let link = if header.is_snapshot() { header.link } else { checksum };
        Self { slot, link, db_seq, page_count, written_at_millis }
    }

    pub fn database_size(&self) -> u64 {
        u64::from(self.page_count) * PAGE_SIZE as u64
    }
}

/// Why an object could not be applied.
#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("{0:#}")]
    Damaged(anyhow::Error),
    #[error("cannot write to the local disk: {0}")]
    Disk(#[from] io::Error),
}

pub struct Image {
    file: NamedTempFile,
    head: Head,
}

impl Image {
    pub fn empty(scratch: &Path) -> io::Result<Self> {
        Ok(Self { file: NamedTempFile::new_in(scratch)?, head: Head::default() })
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Applies a snapshot to an empty image, or else the next slot. A failure consumes the image,
    /// which may be half written.
    pub fn apply(mut self, slot: u64, object: &Blob) -> Result<Self, ApplyError> {
        let (file, mut disk_failure) = (self.file.as_file(), None);
        let decoded = ltx::decode(object.reader()?, |number, page| {
            file.write_all_at(page, u64::from(number - 1) * PAGE_SIZE as u64).map_err(|cause| {
                let kind = cause.kind();
                disk_failure = Some(cause);
                kind.into()
            })
        });
        if let Some(cause) = disk_failure {
            return Err(cause.into());
        }
        let head = decoded.and_then(|(header, checksum)| self.follow(slot, &header, checksum));
        let head = head.map_err(ApplyError::Damaged)?;
        if head.page_count != self.head.page_count {
            file.set_len(head.database_size())?;
        }
        self.head = head;
        Ok(self)
    }

    fn follow(&self, slot: u64, header: &Header, checksum: u64) -> Result<Head> {
        ensure!(header.last_slot == slot, "it holds slot {}", header.last_slot);
        if self.head.slot == 0 {
            ensure!(header.is_snapshot(), "it is not a snapshot");
        } else {
            let follows = header.first_slot == slot && slot - 1 == self.head.slot && header.link == self.head.link;
            ensure!(follows, "it does not follow slot {}", self.head.slot);
        }
        Ok(Head::after(header, checksum))
    }

    pub fn into_file(self) -> TempPath {
        self.file.into_temp_path()
    }

    pub fn copy(&self, folder: &Path) -> io::Result<TempPath> {
        let mut copy = NamedTempFile::new_in(folder)?;
        io::copy(&mut File::open(&self.file)?, copy.as_file_mut())?;
        Ok(copy.into_temp_path())
    }
}

/// Encodes every page of a closed database file under `header`, whose page count is set from the file.
pub fn encode_file(database: &Path, header: Header, scratch: &Path) -> Result<Blob> {
    let file = File::open(database)?;
    let page_count = u32::try_from(file.metadata()?.len() / PAGE_SIZE as u64)?;
    let (out, path) = NamedTempFile::new_in(scratch)?.into_parts();
    let mut encoder = Encoder::new(BufWriter::with_capacity(256 << 10, out), &Header { page_count, ..header })?;
    let (mut pages, mut page) = (BufReader::with_capacity(256 << 10, file), [0; PAGE_SIZE]);
    for number in 1..=page_count {
        pages.read_exact(&mut page)?;
        encoder.page(number, &page)?;
    }
    encoder.finish()?;
    Ok(Blob::from_file(path)?)
}
