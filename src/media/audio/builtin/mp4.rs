//! Facts from an MP4 file's index that the reader drops: the codec's tag, and which part of a track is to be played.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

/// No real file has this many boxes side by side ahead of the ones wanted.
const MOST_SIBLINGS: usize = 1000;
/// A longer delay in an iTunes tag is a mistake, which ffmpeg ignores too.
const LONGEST_DELAY: u64 = 16_383;

pub struct Track {
    pub id: u32,
    /// Such as `mp4a` or `samr`.
    pub codec_tag: String,
    /// How much the encoder put before the first real sample.
    pub lead_in_seconds: f64,
    /// How much is played after the lead-in, if the file says.
    pub played_seconds: Option<f64>,
    /// Whether an editor left the track in several pieces, to be joined by the player.
    pub is_spliced: bool,
}

/// A piece of a track that is played.
struct Edit {
    /// In the track's ticks.
    start: u64,
    /// In the movie's ticks. A file that was written as a stream has 0.
    length: u64,
}

/// The audio tracks.
pub fn tracks(file: &mut File) -> io::Result<Vec<Track>> {
    let whole = 0..file.metadata()?.len();
    let movie = descend(file, &whole, &[b"moov"])?;
    let tracks = children(file, &movie, b"trak")?;
    let movie_ticks_per_second = after_dates(file, &movie, &[b"mvhd"])?.max(1);
    let itunes_delay = itunes_delay(file, &movie).unwrap_or_default();
    let read = |track| audio_track(file, track, movie_ticks_per_second, itunes_delay).ok().flatten();
    Ok(tracks.iter().filter_map(read).collect())
}

fn audio_track(
    file: &mut File,
    track: &Range<u64>,
    movie_ticks_per_second: u32,
    itunes_delay: Option<u64>,
) -> io::Result<Option<Track>> {
    let handler = descend(file, track, &[b"mdia", b"hdlr"])?;
    if &bytes(file, handler.start + 8)? != b"soun" {
        return Ok(None);
    }
    let descriptions = descend(file, track, &[b"mdia", b"minf", b"stbl", b"stsd"])?;
    let codec_tag = bytes::<4>(file, descriptions.start + 12)?.escape_ascii().to_string();
    let id = after_dates(file, track, &[b"tkhd"])?;
    let ticks_per_second = after_dates(file, track, &[b"mdia", b"mdhd"])?.max(1);
    let edits = edits(file, track).unwrap_or_default();
    let stated_delay = itunes_delay.filter(|_| codec_tag == "mp4a");
    let lead_in = stated_delay.or(edits.first().map(|edit| edit.start)).unwrap_or(0);
    let played = edits.first().map(|edit| edit.length).filter(|length| *length > 0);
    Ok(Some(Track {
        id,
        codec_tag,
        lead_in_seconds: lead_in as f64 / f64::from(ticks_per_second),
        played_seconds: played.map(|length| length as f64 / f64::from(movie_ticks_per_second)),
        is_spliced: edits.len() > 1,
    }))
}

/// The field that follows a header's two dates, which are twice as wide in version 1.
fn after_dates(file: &mut File, track: &Range<u64>, path: &[&[u8; 4]]) -> io::Result<u32> {
    let header = descend(file, track, path)?.start;
    let offset = if bytes(file, header)? == [1] { 20 } else { 12 };
    bytes(file, header + offset).map(u32::from_be_bytes)
}

/// Leaves out pauses, which start at -1 and skip nothing.
fn edits(file: &mut File, track: &Range<u64>) -> io::Result<Vec<Edit>> {
    let list = descend(file, track, &[b"edts", b"elst"])?;
    let is_wide = bytes(file, list.start)? == [1];
    let count = u32::from_be_bytes(bytes(file, list.start + 4)?);
    let mut edits = Vec::new();
    for at in (list.start + 8..list.end).step_by(if is_wide { 20 } else { 12 }).take(MOST_SIBLINGS.min(count as usize))
    {
        let (length, start) = if is_wide {
            (u64::from_be_bytes(bytes(file, at)?), i64::from_be_bytes(bytes(file, at + 8)?))
        } else {
            (u32::from_be_bytes(bytes(file, at)?).into(), i32::from_be_bytes(bytes(file, at + 4)?).into())
        };
        edits.extend(u64::try_from(start).ok().map(|start| Edit { start, length }));
    }
    Ok(edits)
}

/// Apple's encoders state their delay as the second hexadecimal number in a tag named `iTunSMPB`.
fn itunes_delay(file: &mut File, movie: &Range<u64>) -> io::Result<Option<u64>> {
    let meta = descend(file, movie, &[b"udta", b"meta"])?;
    let tags = descend(file, &(meta.start + 4..meta.end), &[b"ilst"])?;
    for tag in children(file, &tags, b"----")? {
        let name = descend(file, &tag, &[b"name"])?;
        if &bytes(file, name.start + 4)? == b"iTunSMPB" {
            let data = descend(file, &tag, &[b"data"])?;
            let text = bytes::<19>(file, data.start + 8)?;
            let text = String::from_utf8_lossy(&text);
            let delay = text.split_whitespace().nth(1).and_then(|number| u64::from_str_radix(number, 16).ok());
            return Ok(delay.filter(|delay| (1..=LONGEST_DELAY).contains(delay)));
        }
    }
    Ok(None)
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
