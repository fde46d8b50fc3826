//! Opens a recording by its content, and names what it holds when that cannot be decoded.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

use symphonia::core::{
    codecs::audio::{AudioCodecId, well_known::*},
    errors::Error,
    formats::{FormatReader, probe::Hint},
    io::{MediaSourceStream, ReadOnlySource},
};

use super::{flac, mp4};
use crate::media::audio::{PrepareError, Result};

/// Formats that have no reader here. They are refused by their first bytes, since a search for MP3 frames inside one
/// may well find some, and yield noise.
const FOREIGN: &[(usize, &[u8], &str)] = &[
    (0, b"\x30\x26\xb2\x75\x8e\x66\xcf\x11", "Windows Media (WMA) audio"),
    (8, b"AVI ", "an AVI container"),
    (0, b"\x00\x00\x01\xba", "an MPEG program stream"),
    (0, b"FLV\x01", "a Flash Video container"),
    (0, b".RMF", "RealMedia audio"),
    (0, b"#!AMR", "AMR audio"),
    (0, b"\x0b\x77", "AC-3 audio"),
    (0, b"wvpk", "WavPack audio"),
    (0, b"MAC ", "Monkey's Audio"),
    (0, b"RF64", "RF64 audio"),
];
const TRANSPORT_PACKET: usize = 188;

pub struct Container {
    pub reader: Box<dyn FormatReader>,
    /// It shares its position with the reader.
    pub file: File,
    /// Where leading tags end.
    pub start: u64,
    /// What an MP4 file says of its tracks and the reader does not pass on.
    pub mp4_tracks: Vec<mp4::Track>,
    /// How many bytes of a FLAC file are frames of audio.
    pub flac_frame_bytes: Option<u64>,
}

pub fn open(mut file: File) -> Result<Container> {
    let (start, head) = after_tags(&mut file).map_err(PrepareError::unreadable)?;
    if head.is_empty() {
        return Err(PrepareError::empty());
    }
    if let Some(format) = foreign_format(&head) {
        return Err(PrepareError::unsupported(format));
    }
    let is_mp4 = [b"ftyp", b"moov", b"mdat", b"wide", b"free"].iter().any(|kind| holds(&head, 4, *kind));
    let mp4_tracks = if is_mp4 { mp4::tracks(&mut file).unwrap_or_default() } else { Vec::new() };

    let flac_frames = holds(&head, 0, b"fLaC").then(|| flac::frames(&mut file, start));
    let flac_frames = flac_frames.transpose().map_err(|_| PrepareError::damaged("it ends before its audio begins"))?;
    let flac_frame_bytes = flac_frames.as_ref().map(|frames| frames.end.saturating_sub(frames.start));

    let source = file.try_clone().map_err(PrepareError::unreadable)?;
    let stream = stream_of(source, start, flac_frames.map(|frames| frames.end)).map_err(PrepareError::unreadable)?;
    match symphonia::default::get_probe().probe(&Hint::new(), stream, Default::default(), Default::default()) {
        Ok(reader) => Ok(Container { reader, file, start, mp4_tracks, flac_frame_bytes }),
        // A reader calls a file unsupported when it ends before a part that every such file has.
        Err(Error::Unsupported(part)) if part.contains("missing") => Err(PrepareError::damaged(part)),
        Err(Error::Unsupported(feature)) if feature.contains("probe") => Err(PrepareError::not_audio()),
        Err(Error::Unsupported(feature)) => {
            Err(PrepareError::unsupported(wav_codec(&head).unwrap_or_else(|| format!("a rare variant ({feature})"))))
        }
        Err(cause) => Err(PrepareError::damaged(cause)),
    }
}

fn stream_of(mut file: File, start: u64, end: Option<u64>) -> io::Result<MediaSourceStream<'static>> {
    if let Some(end) = end {
        file.seek(SeekFrom::Start(start))?;
        let source = ReadOnlySource::new(file.take(end.saturating_sub(start)));
        return Ok(MediaSourceStream::new(Box::new(source), Default::default()));
    }
    file.rewind()?;
    let mut stream = MediaSourceStream::new(Box::new(file), Default::default());
    stream.seek(SeekFrom::Start(start))?;
    Ok(stream)
}

/// Where leading ID3v2 tags end, and the first bytes there. Tags go unread, so a broken one or a huge cover is harmless.
fn after_tags(file: &mut File) -> io::Result<(u64, Vec<u8>)> {
    let mut start = 0;
    loop {
        let mut head = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(4 * TRANSPORT_PACKET as u64).read_to_end(&mut head)?;
        let [b'I', b'D', b'3', _, _, _, a, b, c, d, ..] = head[..] else {
            return Ok((start, head));
        };
        start += 10 + [a, b, c, d].iter().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f));
    }
}

fn holds(head: &[u8], offset: usize, mark: &[u8]) -> bool {
    head.get(offset..).is_some_and(|rest| rest.starts_with(mark))
}

fn foreign_format(head: &[u8]) -> Option<&'static str> {
    if (0..4).all(|packet| holds(head, packet * TRANSPORT_PACKET, b"G")) {
        return Some("an MPEG transport stream");
    }
    FOREIGN.iter().find(|(offset, mark, _)| holds(head, *offset, mark)).map(|(_, _, name)| *name)
}

fn wav_codec(head: &[u8]) -> Option<String> {
    let tag = head.get(20..22).filter(|_| holds(head, 8, b"WAVEfmt "))?;
    Some(match u16::from_le_bytes([tag[0], tag[1]]) {
        0x31 => "GSM audio inside a WAV".to_owned(),
        0x50 | 0x55 => "MPEG audio inside a WAV".to_owned(),
        tag => format!("audio of the WAV codec {tag:#06x}"),
    })
}

pub fn codec_name(codec: AudioCodecId) -> Option<&'static str> {
    Some(match codec {
        CODEC_ID_OPUS => "Opus",
        CODEC_ID_AAC => "HE-AAC or multichannel AAC",
        CODEC_ID_SPEEX => "Speex",
        CODEC_ID_AC3 => "AC-3",
        CODEC_ID_EAC3 => "E-AC-3",
        CODEC_ID_DCA => "DTS",
        CODEC_ID_TRUEHD => "TrueHD",
        CODEC_ID_WMA => "WMA",
        CODEC_ID_WAVPACK => "WavPack",
        CODEC_ID_TTA => "TTA",
        CODEC_ID_MUSEPACK => "Musepack",
        _ => return None,
    })
}
