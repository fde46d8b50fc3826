//! Turns a recording into what workers and players get: a 16 kHz mono WAV and its peaks.
//!
//! Audio is streamed a packet at a time, so memory does not grow with a recording's length.

mod container;
mod decode;
mod mp4;
mod peaks;
mod resample;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::{self, BufWriter},
    panic::{AssertUnwindSafe, catch_unwind},
};

use self::resample::Normalizer;

pub const SAMPLE_RATE: u32 = 16_000;

#[derive(Debug)]
pub struct Prepared {
    pub frames: u64,
    pub duration_seconds: f64,
    pub peaks_json: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    UnsupportedFormat,
    DecodeFailed,
    EmptyAudio,
    /// The WAV could not be written. The recording is not at fault.
    WriteFailed,
    Cancelled,
}

#[derive(Debug)]
pub struct PrepareError {
    pub failure: Failure,
    pub message: String,
}

impl PrepareError {
    pub fn code(&self) -> &'static str {
        match self.failure {
            Failure::UnsupportedFormat => "unsupported_format",
            Failure::DecodeFailed => "decode_failed",
            Failure::EmptyAudio => "empty_audio",
            Failure::WriteFailed => "write_failed",
            Failure::Cancelled => "cancelled",
        }
    }

    fn new(failure: Failure, message: impl Into<String>) -> Self {
        Self { failure, message: message.into() }
    }

    /// `what` completes "The file holds".
    fn unsupported(what: impl std::fmt::Display) -> Self {
        let message = format!("The file holds {what}, which cannot be decoded here. Convert it to FLAC, WAV or MP3.");
        Self::new(Failure::UnsupportedFormat, message)
    }

    fn damaged(cause: impl std::fmt::Display) -> Self {
        let message = format!("The file is cut short or damaged ({cause}). Replace it with a whole copy.");
        Self::new(Failure::DecodeFailed, message)
    }

    fn unreadable(cause: io::Error) -> Self {
        Self::new(Failure::DecodeFailed, format!("The file could not be read: {cause}."))
    }

    fn unwritable(cause: impl std::fmt::Display) -> Self {
        Self::new(Failure::WriteFailed, format!("The prepared audio could not be written: {cause}."))
    }

    fn empty() -> Self {
        Self::new(Failure::EmptyAudio, "The file holds no audio.")
    }
}

type Result<T> = std::result::Result<T, PrepareError>;

/// Decodes `source` from its start, whatever its name says, into `wav`. Blocks, asking `cancelled` between packets.
///
/// `wav` must be empty and open for **reading as well as writing**: it is read back to check it and to take the peaks.
/// The caller syncs it.
pub fn prepare(source: File, wav: &mut File, cancelled: &dyn Fn() -> bool) -> Result<Prepared> {
    // Decoders parse whatever bytes they are given. One that trips must fail only its own file.
    let frames = catch_unwind(AssertUnwindSafe(|| normalize(source, wav, cancelled)))
        .unwrap_or_else(|_| Err(PrepareError::damaged("the decoder could not make sense of it")))?;
    if frames == 0 {
        return Err(PrepareError::empty());
    }
    let peaks_json = peaks::of_wav(wav, frames).map_err(PrepareError::unwritable)?;
    Ok(Prepared { frames, duration_seconds: seconds(frames), peaks_json })
}

fn normalize(source: File, wav: &mut File, cancelled: &dyn Fn() -> bool) -> Result<u64> {
    let mut normalizer = Normalizer::new(BufWriter::with_capacity(1 << 18, wav))?;
    decode::to_mono(source, &mut |rate, samples| {
        if cancelled() {
            return Err(PrepareError::new(Failure::Cancelled, "Preparation was stopped."));
        }
        normalizer.push(rate, samples)
    })?;
    normalizer.finish()
}

fn seconds(frames: u64) -> f64 {
    frames as f64 / f64::from(SAMPLE_RATE)
}
