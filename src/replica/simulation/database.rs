//! A database of four pages: its identity, two with a flag for each write that it holds, and one that never changes.
//! As in a real database, only a rollback or an import thus sends every page.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::Result;

use crate::replica::{Changes, DatabaseFiles, Identity, PAGE_SIZE, Stamp};

const PAGES: usize = 4;
const FLAG_PAGES: usize = 2;
const LOG_ID: std::ops::Range<usize> = 8..40;

pub struct Database(Vec<u8>);

impl Database {
    pub fn read(file: &Path) -> Self {
        Self(fs::read(file).unwrap())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn with_pages_of(mut self, other: &Self, pages: &BTreeSet<u32>) -> Self {
        for number in pages {
            let range = (*number as usize - 1) * PAGE_SIZE..*number as usize * PAGE_SIZE;
            self.0[range.clone()].copy_from_slice(&other.0[range]);
        }
        self
    }

    pub fn db_seq(&self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().unwrap())
    }

    fn set_db_seq(&mut self, db_seq: u64) {
        self.0[..8].copy_from_slice(&db_seq.to_be_bytes());
    }

    /// Writes take turns at the pages, so that a slot that is skipped leaves a hole.
    fn offset(write: usize) -> usize {
        (1 + write % FLAG_PAGES) * PAGE_SIZE + write / FLAG_PAGES
    }

    pub fn commit(&mut self, write: usize) -> Changes {
        self.0[Self::offset(write)] = 1;
        self.set_db_seq(self.db_seq() + 1);
        let page = |index: usize| (index as u32 + 1, Box::new(self.0.as_chunks().0[index]));
        Changes { pages: [page(0), page(Self::offset(write) / PAGE_SIZE)].into(), page_count: PAGES as u32 }
    }

    /// Which of the first `issued` writes it holds.
    pub fn writes(&self, issued: usize) -> BTreeSet<usize> {
        (0..issued).filter(|write| self.0[Self::offset(*write)] == 1).collect()
    }
}

pub struct Files;

impl DatabaseFiles for Files {
    fn admit(&self, source: Option<&Path>, target: &Path, stamp: &Stamp) -> Result<u64> {
        let mut database = source.map_or_else(|| Database(vec![0; PAGES * PAGE_SIZE]), Database::read);
        database.set_db_seq(database.db_seq().max(stamp.lowest_db_seq));
        database.0[LOG_ID].copy_from_slice(stamp.log_id.as_bytes());
        fs::write(target, &database.0)?;
        Ok(database.db_seq())
    }

    fn identify(&self, file: &Path) -> Result<Identity> {
        let database = Database::read(file);
        let db_seq = database.db_seq();
        let log_id = String::from_utf8(database.0[LOG_ID].to_vec())?;
        Ok(Identity { db_seq, log_seq: Some(db_seq), log_id: Some(log_id), seed_digest: None })
    }

    fn migrate(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn quick_check(&self, _: &Path) -> Result<()> {
        Ok(())
    }
}
