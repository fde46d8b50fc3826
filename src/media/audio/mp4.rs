//! Two facts from an MP4 file's index that the reader drops: the codec's tag and the encoder's lead-in.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

/// No real file has this many boxes side by side ahead of the ones wanted.
const MOST_SIBLINGS: usize = 1000;

pub struct Track {
    pub id: u32,
    /// Such as `mp4a` or `samr`.
    pub codec_tag: String,
    /// How much the encoder put before the first real sample.
    pub lead_in_seconds: f64,
}

/// The audio tracks.
pub fn tracks(file: &mut File) -> io::Result<Vec<Track>> {
    let whole = 0..file.metadata()?.len();
    let movie = descend(file, &whole, &[b"moov"])?;
    let tracks = children(file, &movie, b"trak")?;
    Ok(tracks.iter().filter_map(|track| audio_track(file, track).ok().flatten()).collect())
}

fn audio_track(file: &mut File, track: &Range<u64>) -> io::Result<Option<Track>> {
    let handler = descend(file, track, &[b"mdia", b"hdlr"])?;
    if &bytes(file, handler.start + 8)? != b"soun" {
        return Ok(None);
    }
    let descriptions = descend(file, track, &[b"mdia", b"minf", b"stbl", b"stsd"])?;
    let codec_tag = bytes::<4>(file, descriptions.start + 12)?.escape_ascii().to_string();
    let id = after_dates(file, track, &[b"tkhd"])?;
    let ticks_per_second = after_dates(file, track, &[b"mdia", b"mdhd"])?.max(1);
    let lead_in_seconds = first_edit(file, track).unwrap_or(0) as f64 / f64::from(ticks_per_second);
    Ok(Some(Track { id, codec_tag, lead_in_seconds }))
}

/// The field that follows a header's two dates, which are twice as wide in version 1.
fn after_dates(file: &mut File, track: &Range<u64>, path: &[&[u8; 4]]) -> io::Result<u32> {
    let header = descend(file, track, path)?.start;
    let offset = if bytes(file, header)? == [1] { 20 } else { 12 };
    bytes(file, header + offset).map(u32::from_be_bytes)
}

/// The tick at which playback starts. An edit of -1 is a pause, and skips nothing.
fn first_edit(file: &mut File, track: &Range<u64>) -> io::Result<i64> {
    let edits = descend(file, track, &[b"edts", b"elst"])?.start;
    let tick = match bytes(file, edits)? {
        [1] => i64::from_be_bytes(bytes(file, edits + 16)?),
        _ => i32::from_be_bytes(bytes(file, edits + 12)?).into(),
    };
    Ok(tick.max(0))
}

fn descend(file: &mut File, from: &Range<u64>, path: &[&[u8; 4]]) -> io::Result<Range<u64>> {
    path.iter().try_fold(from.clone(), |parent, kind| {
        children(file, &parent, kind)?.into_iter().next().ok_or_else(|| io::ErrorKind::NotFound.into())
    })
}

/// The contents of each box of this kind directly inside `parent`.
fn children(file: &mut File, parent: &Range<u64>, kind: &[u8; 4]) -> io::Result<Vec<Range<u64>>> {
    let mut found = Vec::new();
    let mut at = parent.start;
    for _ in 0..MOST_SIBLINGS {
        if at.saturating_add(8) > parent.end {
            break;
        }
        let (header, size) = match u32::from_be_bytes(bytes(file, at)?) {
            0 => (8, parent.end - at),
            1 => (16, u64::from_be_bytes(bytes(file, at + 8)?)),
            size => (8, size.into()),
        };
        let end = at.saturating_add(size.max(header)).min(parent.end);
        if &bytes(file, at + 4)? == kind {
            found.push(at + header..end);
        }
        at = end;
    }
    Ok(found)
}

fn bytes<const N: usize>(file: &mut File, at: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(at))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
