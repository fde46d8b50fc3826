//! Reads what each commit appended to SQLite's write-ahead log.

use std::{
    fs::File,
    io::ErrorKind,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Buf;

use super::{Changes, PAGE_SIZE};

const HEADER_SIZE: usize = 32;
const FRAME_HEADER_SIZE: usize = 24;
const FRAME_SIZE: usize = FRAME_HEADER_SIZE + PAGE_SIZE;
/// The lowest bit, left out here, gives the byte order of checksums.
const MAGIC: u32 = 0x377f_0682;
/// Commits that between them claim to grow the file by more pages than this, without writing them, are corrupt.
const MOST_UNWRITTEN_PAGES: usize = 1 << 14;

/// The file that SQLite keeps beside `database` under `suffix`.
pub fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

#[derive(Clone, Copy)]
struct Position {
    salt: u64,
    offset: u64,
    checksum: (u32, u32),
}

pub struct WalReader {
    path: PathBuf,
    /// Just past the last commit that was read.
    position: Option<Position>,
    page_count: u32,
}

impl WalReader {
    /// For a database of `page_count` pages that has no write-ahead log yet.
    pub fn new(database: &Path, page_count: u32) -> Self {
        Self { path: beside(database, "-wal"), position: None, page_count }
    }

    /// How much of the log is in use.
    pub fn bytes_in_use(&self) -> u64 {
        self.position.map_or(0, |position| position.offset)
    }

    /// Everything committed since the last call. Call it after a successful `COMMIT`, before any
    /// checkpoint or `BEGIN`.
    pub fn read_commits(&mut self) -> Result<Changes> {
        let file = File::open(&self.path)?;
        let mut header = [0; HEADER_SIZE];
        file.read_exact_at(&mut header, 0)?;
        let magic = (&header[..]).get_u32();
        let page_size = (&header[8..]).get_u32();
        ensure!(magic & !1 == MAGIC && page_size == PAGE_SIZE as u32, "the write-ahead log has a foreign header");
        let sum = |start, bytes: &[u8]| checksum(start, bytes, magic & 1 == 1);

        // A new salt means that SQLite has started the file again from its top.
        let salt = (&header[16..]).get_u64();
        let top = Position { salt, offset: HEADER_SIZE as u64, checksum: sum((0, 0), &header[..24]) };
        let mut at = self.position.filter(|position| position.salt == salt).unwrap_or(top);

        let mut committed = None::<Changes>;
        let mut open = Changes::default();
        let mut frame = [0; FRAME_SIZE];
        let mut room = MOST_UNWRITTEN_PAGES;
        loop {
            match file.read_exact_at(&mut frame, at.offset) {
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => break,
                outcome => outcome?,
            }
            let (mut fields, page) = frame.split_at(FRAME_HEADER_SIZE);
            let number = fields.get_u32();
            let size_after_commit = fields.get_u32();
            if fields.get_u64() != salt || number == 0 {
                break;
            }
            at.checksum = sum(sum(at.checksum, &frame[..8]), page);
            if at.checksum != (fields.get_u32(), fields.get_u32()) {
                break;
            }
            at.offset += FRAME_SIZE as u64;
            open.pages.insert(number, Box::new(page.try_into()?));
            // Frames after the last commit frame were rolled back.
            if size_after_commit != 0 {
                self.close_commit(&mut open, size_after_commit, &mut room)?;
                committed.get_or_insert_default().absorb(std::mem::take(&mut open));
                self.position = Some(at);
            }
        }
        committed.context("the write-ahead log holds no new commit")
    }

    /// SQLite may grow the file by pages that it frees again and never writes. They are zeros.
    fn close_commit(&mut self, commit: &mut Changes, page_count: u32, room: &mut usize) -> Result<()> {
        let grown = page_count.saturating_sub(self.page_count) as usize;
        *room += commit.pages.len() * 1024;
        *room = room.checked_sub(grown).with_context(|| format!("a commit claims {page_count} pages"))?;
        for number in (self.page_count..page_count).map(|before| before + 1) {
            commit.pages.entry(number).or_insert_with(|| Box::new([0; PAGE_SIZE]));
        }
        (commit.page_count, self.page_count) = (page_count, page_count);
        Ok(())
    }
}

pub(super) fn checksum((mut first, mut second): (u32, u32), bytes: &[u8], big_endian: bool) -> (u32, u32) {
    let word = |bytes| if big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
    for &[a, b, c, d, e, f, g, h] in bytes.as_chunks().0 {
        first = first.wrapping_add(word([a, b, c, d])).wrapping_add(second);
        second = second.wrapping_add(word([e, f, g, h])).wrapping_add(first);
    }
    (first, second)
}
