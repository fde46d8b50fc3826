//! Turns a recording into what workers and players get: a 16 kHz mono WAV and its peaks.
//!
//! A [`Decoder`] only yields samples and says how whole the file was. Mixing, writing and the verdict on damage are
//! shared, so they do not depend on which decoder a server has. Audio is streamed a block at a time, so memory does not
//! grow with a recording's length.

mod builtin;
mod choice;
mod decoder;
mod error;
mod ffmpeg;
mod mix;
mod peaks;
mod resample;
#[cfg(test)]
mod tests;
mod wholeness;

use std::{
    fs::File,
    io::BufWriter,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use self::{
    choice::DecoderChoice,
    decoder::Decoder,
    error::{Failure, PrepareError},
};
use self::{mix::Mixer, resample::Normalizer};

pub const SAMPLE_RATE: u32 = 16_000;

#[derive(Debug)]
pub struct Prepared {
    pub frames: u64,
    pub duration_seconds: f64,
    pub peaks_json: Vec<u8>,
    /// What someone should know before trusting the audio, as sentences.
    pub warnings: Vec<String>,
}

type Result<T> = std::result::Result<T, PrepareError>;

/// Decodes `source` from its start, whatever its name says, into `wav`. Blocks, asking `cancelled` as it goes.
///
/// `wav` must be empty and open for **reading as well as writing**: it is read back to check it and to take the peaks.
/// The caller syncs it.
pub fn prepare(decoder: &dyn Decoder, source: File, wav: &mut File, cancelled: &dyn Fn() -> bool) -> Result<Prepared> {
    if source.metadata().map_err(PrepareError::unreadable)?.len() == 0 {
        return Err(PrepareError::empty());
    }
    let mut mixer = Mixer::default();
    let mut normalizer = Normalizer::new(BufWriter::with_capacity(1 << 18, &mut *wav))?;
    let mut sink = |rate, channels: &[Vec<f32>]| normalizer.push(rate, mixer.mix(channels));
    // Decoders parse whatever bytes they are given. One that trips must fail only its own file.
    let wholeness = catch_unwind(AssertUnwindSafe(|| decoder.decode(source, &mut sink, cancelled)))
        .unwrap_or_else(|_| Err(PrepareError::damaged("the decoder could not make sense of it")))?;
    let frames = normalizer.finish()?;
    let duration_seconds = seconds(frames);

    let mut warnings = wholeness.judge(duration_seconds)?;
    if frames == 0 {
        return Err(PrepareError::empty());
    }
    warnings.extend(mixer.warning());
    let peaks_json = peaks::of_wav(wav, frames).map_err(PrepareError::unwritable)?;
    Ok(Prepared { frames, duration_seconds, peaks_json, warnings })
}

fn seconds(frames: u64) -> f64 {
    frames as f64 / f64::from(SAMPLE_RATE)
}
