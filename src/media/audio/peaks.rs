//! The outline of a prepared WAV, for drawing its waveform.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
};

use hound::WavReader;

use super::{SAMPLE_RATE, resample::SPEC, seconds};

const MOST_BUCKETS: u64 = 2000;

/// Reads the WAV back, since a bucket's width is known only once the length is. Fails unless all `frames` are there.
pub fn of_wav(wav: &mut File, frames: u64) -> io::Result<Vec<u8>> {
    wav.rewind()?;
    let reader = WavReader::new(BufReader::new(wav)).map_err(io::Error::other)?;
    if reader.spec() != SPEC || u64::from(reader.duration()) != frames {
        return Err(io::Error::other("it reads back differently"));
    }
    let mut samples = reader.into_inner();

    let width = frames.div_ceil(MOST_BUCKETS);
    let mut bucket = Vec::new();
    let mut peaks = Vec::new();
    for start in (0..frames).step_by(width as usize) {
        bucket.resize(2 * width.min(frames - start) as usize, 0);
        samples.read_exact(&mut bucket)?;
        let (pairs, _) = bucket.as_chunks();
        let loudest = pairs.iter().fold(0, |loudest, pair| i16::from_le_bytes(*pair).unsigned_abs().max(loudest));
        peaks.push((f64::from(loudest) / 32768.0 * 1000.0).round() / 1000.0);
    }
    let document = serde_json::json!({
        "version": 1,
        "duration": seconds(frames),
        "sampleRate": SAMPLE_RATE,
        "frameCount": frames,
        "samplesPerBucket": width,
        "peaks": peaks,
    });
    Ok(document.to_string().into_bytes())
}
