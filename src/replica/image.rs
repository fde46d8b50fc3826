//! A database file built from log objects, byte for byte. SQLite only ever opens copies of it.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read},
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use super::{
    LOCK_PAGE, PAGE_SIZE,
    ltx::{self, Encoder, Header},
};
use crate::{base::OffWorker, bucket::Blob};

/// Where the schema cookie is, in the first page.
const SCHEMA_COOKIE: Range<usize> = 40..44;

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
    file: OffWorker<NamedTempFile>,
    /// A second file that is kept the same, so that a start has nothing left to copy once it has fenced. It is
    /// removed at once when dropped, because the next twin has the same name.
    twin: Option<NamedTempFile>,
    head: Head,
    /// Of the last object that was applied.
    header: Option<Header>,
    /// How many pages that object had.
    pages_applied: u32,
    schema_cookie: [u8; 4],
}

impl Image {
    pub fn empty(scratch: &Path) -> io::Result<Self> {
        let file = OffWorker::new(NamedTempFile::new_in(scratch)?);
        Ok(Self { file, twin: None, head: Head::default(), header: None, pages_applied: 0, schema_cookie: [0; 4] })
    }

    pub fn head(&self) -> Head {
        self.head
    }

    pub fn header(&self) -> Option<Header> {
        self.header
    }

    /// Whether the last object is the one with which a rollback or an import ends: a slot that has every page, or a
    /// snapshot above a damaged log.
    pub fn was_replaced(&self) -> bool {
        // The page that holds SQLite's locks is never sent.
        let every_page = self.head.page_count - u32::from(self.head.page_count >= LOCK_PAGE);
        self.header.is_some_and(|last| if last.is_snapshot() { last.fence } else { self.pages_applied >= every_page })
    }

    /// Nothing but this image may write to it.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The pages that the next slot would change. Unlike [`Self::apply`], it leaves the image whole if that is damaged.
    pub fn pages_in(&self, object: &Blob) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        let (header, checksum) = ltx::decode(object.reader()?, |number, _| {
            numbers.push(number);
            Ok(())
        })?;
        self.follow(self.head.slot + 1, &header, checksum)?;
        Ok(numbers)
    }

    /// SQLite changes this number whenever it changes the schema.
    pub fn schema_cookie(&self) -> [u8; 4] {
        self.schema_cookie
    }

    /// Applies a snapshot to an empty image, or else the next slot. A failure consumes the image,
    /// which may be half written.
    pub fn apply(mut self, slot: u64, object: &Blob) -> Result<Self, ApplyError> {
        let files = || [&*self.file].into_iter().chain(&self.twin).map(NamedTempFile::as_file);
        let mut disk_failure = None;
        let mut pages_applied = 0;
        let decoded = ltx::decode(object.reader()?, |number, page| {
            pages_applied += 1;
            if number == 1 {
                self.schema_cookie.copy_from_slice(&page[SCHEMA_COOKIE]);
            }
            let offset = u64::from(number - 1) * PAGE_SIZE as u64;
            files().try_for_each(|file| file.write_all_at(page, offset)).map_err(|cause| {
                let kind = cause.kind();
                disk_failure = Some(cause);
                kind.into()
            })
        });
        if let Some(cause) = disk_failure {
            return Err(cause.into());
        }
        let (header, checksum) = decoded.map_err(ApplyError::Damaged)?;
        let head = self.follow(slot, &header, checksum).map_err(ApplyError::Damaged)?;
        if head.page_count != self.head.page_count {
            files().try_for_each(|file| file.set_len(head.database_size()))?;
        }
        self.head = head;
        self.header = Some(header);
        self.pages_applied = pages_applied;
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

    /// Fills the empty file `twin`, which from then on gets every object too.
    pub fn add_twin(&mut self, mut twin: NamedTempFile) -> io::Result<()> {
        io::copy(&mut File::open(self.path())?, twin.as_file_mut())?;
        self.twin = Some(twin);
        Ok(())
    }

    pub fn remove_twin(&mut self) {
        self.twin = None;
    }

    /// Renames the twin to `path`, and lets go of it.
    pub fn persist_twin(&mut self, path: &Path) -> Result<()> {
        self.twin.take().context("no file was prepared")?.persist(path)?;
        Ok(())
    }

    pub fn into_file(self) -> TempPath {
        self.file.into_inner().into_temp_path()
    }

    pub fn copy(&self, folder: &Path) -> io::Result<TempPath> {
        let mut copy = NamedTempFile::new_in(folder)?;
        io::copy(&mut File::open(self.path())?, copy.as_file_mut())?;
        Ok(copy.into_temp_path())
    }
}

/// Encodes every page of a closed database file under `header`, whose page count is set from the file.
pub fn encode_file(database: &Path, header: Header, scratch: &Path) -> Result<Blob> {
    let file = File::open(database)?;
    let page_count = u32::try_from(file.metadata()?.len() / PAGE_SIZE as u64)?;
    let (out, path) = NamedTempFile::new_in(scratch)?.into_parts();
    let mut encoder = Encoder::new(BufWriter::with_capacity(256 << 10, out), &Header { page_count, ..header })?;
    let mut pages = BufReader::with_capacity(256 << 10, file);
    let mut page = [0; PAGE_SIZE];
    for number in 1..=page_count {
        pages.read_exact(&mut page)?;
        encoder.page(number, &page)?;
    }
    encoder.finish()?;
    Ok(Blob::from_file(path)?)
}
