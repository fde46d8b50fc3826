//! Litestream's LTX file format, version 0.5.10, streamed in both directions.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut};
use crc::{CRC_64_GO_ISO, Crc, Digest, Table};
use integer_encoding::VarIntWriter;
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::{LOCK_PAGE, PAGE_SIZE, Page};

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_GO_ISO);

pub const HEADER_SIZE: usize = 100;
/// The size of a fence. Every other file has a page, and is larger.
pub const SIZE_WITHOUT_PAGES: u64 = (HEADER_SIZE + END_OF_PAGES.len() + 1 + 8 + 16) as u64;
const MAGIC: &[u8; 4] = b"LTX1";
/// Tells Litestream that the file carries no rolling checksum of the database.
const FLAGS: u32 = 2;
/// The version of what we keep in the header's reserved bytes.
const FORMAT: u8 = 1;
const CHECKSUM_FLAG: u64 = 1 << 63;
const END_OF_PAGES: [u8; 6] = [0; 6];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// The size of the database once this file is applied.
    pub page_count: u32,
    pub first_slot: u64,
    pub last_slot: u64,
    pub written_at_millis: i64,
    pub nonce: u64,
    /// In a snapshot, that it was written above damage, so that nothing before it need lead to it.
    pub fence: bool,
    pub db_seq: u64,
    /// In a slot, the checksum of the slot before. In a snapshot, that of its own slot.
    pub link: u64,
}

impl Header {
    pub fn is_snapshot(&self) -> bool {
        self.first_slot == 1
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32(FLAGS);
        bytes.put_u32(PAGE_SIZE as u32);
        bytes.put_u32(self.page_count);
        bytes.put_u64(self.first_slot);
        bytes.put_u64(self.last_slot);
        bytes.put_i64(self.written_at_millis);
        bytes.put_bytes(0, 32);
        bytes.put_u64(self.nonce);
        bytes.put_slice(&[FORMAT, self.fence.into(), 0, 0]);
        bytes.put_u64(self.db_seq);
        bytes.put_u64(self.link);
        bytes
    }

    /// Reads a header alone. Only [`decode`] proves that it is intact.
    pub fn decode(bytes: &[u8; HEADER_SIZE]) -> Result<Self> {
        let mut rest = bytes.strip_prefix(MAGIC).context("it is not an LTX file")?;
        ensure!(rest.get_u32() == FLAGS && rest.get_u32() == PAGE_SIZE as u32, "Inspector did not write it");
        let page_count = rest.get_u32();
        let first_slot = rest.get_u64();
        let last_slot = rest.get_u64();
        let written_at_millis = rest.get_i64();
        rest.advance(32);
        let nonce = rest.get_u64();
        let [format, fence, ..] = rest.get_u32().to_be_bytes();
        ensure!(format == FORMAT, "it is in log format {format}, and this release reads format {FORMAT}");
        let db_seq = rest.get_u64();
        let link = rest.get_u64();
        Ok(Self { page_count, first_slot, last_slot, written_at_millis, nonce, fence: fence != 0, db_seq, link })
    }
}

pub struct Encoder<W> {
    out: W,
    digest: Digest<'static, u64, Table<16>>,
    offset: usize,
    index: Vec<u8>,
    frames: FrameEncoder<Vec<u8>>,
}

impl<W: Write> Encoder<W> {
    pub fn new(out: W, header: &Header) -> io::Result<Self> {
        let frame = FrameInfo::new().block_size(BlockSize::Max64KB).content_checksum(true);
        let frames = FrameEncoder::with_frame_info(frame, Vec::new());
        let mut encoder = Self { out, digest: CRC.digest(), offset: 0, index: Vec::new(), frames };
        encoder.write(&header.encode())?;
        Ok(encoder)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.digest.update(bytes);
        self.offset += bytes.len();
        self.out.write_all(bytes)
    }

    /// Pages must come in ascending order.
    pub fn page(&mut self, number: u32, page: &Page) -> io::Result<()> {
        if number == LOCK_PAGE {
            return Ok(());
        }
        let start = self.offset;
        self.write(&number.to_be_bytes())?;
        self.write(&[0, 0])?;
        self.digest.update(page);
        self.frames.write_all(page)?;
        self.frames.try_finish()?;
        let frame = self.frames.get_mut();
        self.out.write_all(frame)?;
        self.offset += frame.len();
        frame.clear();
        for value in [number as usize, start, self.offset - start] {
            self.index.write_varint(value)?;
        }
        Ok(())
    }

    /// Returns the file's checksum.
    pub fn finish(mut self) -> io::Result<u64> {
        let mut index = std::mem::take(&mut self.index);
        index.push(0);
        for part in [&END_OF_PAGES[..], &index, &(index.len() as u64).to_be_bytes(), &[0; 8]] {
            self.write(part)?;
        }
        let checksum = self.digest.finalize() | CHECKSUM_FLAG;
        self.out.write_all(&checksum.to_be_bytes())?;
        self.out.flush()?;
        Ok(checksum)
    }
}

/// Hands over each page, then returns the header and the checksum. Until it returns `Ok`, the pages
/// are not known to be intact.
pub fn decode(mut input: impl Read, mut visit: impl FnMut(u32, &Page) -> io::Result<()>) -> Result<(Header, u64)> {
    const CUT_SHORT: &str = "it is cut short";
    let mut digest = CRC.digest();
    let mut header = [0; HEADER_SIZE];
    input.read_exact(&mut header).context(CUT_SHORT)?;
    digest.update(&header);
    let header = Header::decode(&header)?;

    let mut frames = FrameDecoder::new(input);
    let mut previous = 0;
    let mut count = 0;
    let mut page = [0; PAGE_SIZE];
    loop {
        let mut page_header = [0; 6];
        frames.get_mut().read_exact(&mut page_header).context(CUT_SHORT)?;
        digest.update(&page_header);
        if page_header == END_OF_PAGES {
            break;
        }
        let number = (&page_header[..]).get_u32();
        ensure!(previous < number && number <= header.page_count, "page {number} is out of place");
        let whole = frames.read_exact(&mut page).and_then(|()| frames.read(&mut [0]));
        ensure!(matches!(whole, Ok(0)), "page {number} does not decompress");
        digest.update(&page);
        visit(number, &page)?;
        previous = number;
        count += 1;
    }
    let every_page = header.page_count - u32::from(header.page_count >= LOCK_PAGE);
    ensure!(!header.is_snapshot() || count == every_page, "it is a snapshot that lacks pages");

    // An index entry is three varints, of at most ten bytes each.
    let mut tail = Vec::new();
    frames.get_mut().take(u64::from(count) * 30 + 32).read_to_end(&mut tail)?;
    let (index, stored) = tail.split_last_chunk::<8>().context(CUT_SHORT)?;
    digest.update(index);
    let checksum = digest.finalize() | CHECKSUM_FLAG;
    ensure!(checksum == u64::from_be_bytes(*stored), "its checksum is wrong");
    Ok((header, checksum))
}
