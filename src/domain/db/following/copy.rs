//! One copy of a follower's database, and the connections that read it.

use std::{collections::BTreeSet, fs::File, io, os::unix::fs::FileExt, path::Path, sync::Arc};

use anyhow::Result;
use tempfile::NamedTempFile;

use super::VisibleState;
use crate::{
    domain::db::{Read, connection::Access, connector::ReaderFactory, log_end, meta, migrate, readers::Readers},
    replica::PAGE_SIZE,
};

// Offsets in the header of a SQLite file.
const FORMAT_VERSIONS: u64 = 18;
const CHANGE_COUNTER: u64 = 24;
const PAGE_COUNT: u64 = 28;
const PAGE_COUNT_VALID_FOR: u64 = 92;
const WITHOUT_WRITE_AHEAD_LOG: [u8; 2] = [1, 1];

/// It is removed with its last clone.
#[derive(Clone)]
pub struct CopyFile(Arc<NamedTempFile>);

impl AsRef<Path> for CopyFile {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

impl CopyFile {
    pub fn of(source: &Path, scratch: &Path) -> Result<Self> {
        let mut file = NamedTempFile::new_in(scratch)?;
        io::copy(&mut File::open(source)?, file.as_file_mut())?;
        let copy = Self(Arc::new(file));
        copy.stamp(0)?;
        Ok(copy)
    }

    /// Makes it a file without a write-ahead log. A connection to such a file drops the pages that it has cached
    /// whenever it finds that the change counter has moved.
    fn stamp(&self, change_counter: u32) -> Result<()> {
        let file = self.0.as_file();
        let page_count = u32::try_from(file.metadata()?.len() / PAGE_SIZE as u64)?;
        file.write_all_at(&WITHOUT_WRITE_AHEAD_LOG, FORMAT_VERSIONS)?;
        file.write_all_at(&change_counter.to_be_bytes(), CHANGE_COUNTER)?;
        file.write_all_at(&page_count.to_be_bytes(), PAGE_COUNT)?;
        file.write_all_at(&change_counter.to_be_bytes(), PAGE_COUNT_VALID_FOR)?;
        Ok(())
    }
}

pub struct DatabaseCopy {
    file: CopyFile,
    change_counter: u32,
    /// The pages in which it differs from the newest state.
    pub stale_pages: BTreeSet<u32>,
    pub readers: Arc<Readers>,
    /// A connection outside the pool, which can be used while the readers are shut out.
    own: Read,
}

impl DatabaseCopy {
    pub fn new(file: CopyFile, factory: &ReaderFactory) -> Result<Self> {
        let own = factory.connector.connect(file.as_ref(), Access::Copy)?;
        let readers = factory.pool(file.clone(), Access::Copy)?;
        Ok(Self { file, change_counter: 0, stale_pages: BTreeSet::new(), readers, own })
    }

    /// Nobody may be reading it.
    pub fn refreshed_from(mut self, source: &File) -> Result<Self> {
        let file = self.file.0.as_file();
        let size = source.metadata()?.len();
        let mut page = [0; PAGE_SIZE];
        let offsets = self.stale_pages.iter().map(|number| u64::from(number - 1) * PAGE_SIZE as u64);
        for offset in offsets.take_while(|offset| *offset < size) {
            source.read_exact_at(&mut page, offset)?;
            file.write_all_at(&page, offset)?;
        }
        file.set_len(size)?;
        self.stale_pages.clear();
        self.change_counter = self.change_counter.wrapping_add(1);
        self.file.stamp(self.change_counter)?;
        Ok(self)
    }

    /// Fails on a migration that this release does not know, which need not have changed the schema.
    pub(super) fn describe(&mut self) -> Result<VisibleState> {
        migrate::ensure_current(&mut self.own.connection)?;
        let db_seq = meta::db_seq(&mut self.own.connection)?;
        Ok(VisibleState { readers: self.readers.clone(), db_seq, log_end: log_end(&mut self.own)? })
    }
}
