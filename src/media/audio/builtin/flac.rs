//! Finds where a FLAC file's frames lie. The reader passes over frames that it does not expect without a word, so its
//! work is checked against their size.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

const SIGNATURE_BYTES: u64 = 4;
const LAST_BLOCK: u8 = 0x80;
/// The zeros of an unfinished download read as one empty block after another.
const MOST_BLOCKS: usize = 10_000;
const ID3V1_BYTES: u64 = 128;

/// From the end of the metadata to the end of the file. A trailing ID3v1 tag is left out, since the reader would take
/// it for part of the last frame.
pub fn frames(file: &mut File, signature_at: u64) -> io::Result<Range<u64>> {
    let start = end_of_metadata(file, signature_at + SIGNATURE_BYTES)?;
    let length = file.metadata()?.len();
    let tag_at = length.saturating_sub(ID3V1_BYTES);
    let is_tagged = tag_at >= start && four_bytes(file, tag_at)?.starts_with(b"TAG");
    Ok(start..if is_tagged { tag_at } else { length })
}

fn end_of_metadata(file: &mut File, mut at: u64) -> io::Result<u64> {
    for _ in 0..MOST_BLOCKS {
        let [kind, high, middle, low] = four_bytes(file, at)?;
        at += 4 + u64::from(u32::from_be_bytes([0, high, middle, low]));
        if kind & LAST_BLOCK != 0 {
            return Ok(at);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn four_bytes(file: &mut File, at: u64) -> io::Result<[u8; 4]> {
    let mut bytes = [0; 4];
    file.seek(SeekFrom::Start(at))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[test]
fn a_run_of_zeros_is_not_followed_to_its_end() {
    use std::io::Write;

    let frames_after = |empty_blocks: usize| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[b"fLaC", &*vec![0; 4 * empty_blocks], &[LAST_BLOCK, 0, 0, 0], b"audio"].concat()).unwrap();
        frames(&mut file, 0).ok()
    };
    assert_eq!(frames_after(2), Some(16..21));
    assert_eq!(frames_after(MOST_BLOCKS), None);
}
