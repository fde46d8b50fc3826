//! Reads the samples that ffmpeg writes. They come as Sun AU, whose short header gives the number of channels.

use std::io::{self, Read};

/// The arguments that ask for what [`read`] expects.
pub const FORMAT: [&str; 4] = ["-c:a", "pcm_f32be", "-f", "au"];
const HEADER_BYTES: u64 = 24;
const SAMPLE_BYTES: usize = 4;
const BLOCK_FRAMES: usize = 8192;
const MOST_CHANNELS: u32 = 64;

/// Gives `take` each block as the samples of each channel, until it returns false.
pub fn read(mut pipe: impl Read, take: impl Fn(Vec<Vec<f32>>) -> bool) -> io::Result<()> {
    let header = up_to(&mut pipe, HEADER_BYTES)?;
    // With no header ffmpeg has failed, and its log says why.
    let [signature, audio_at, _length, _encoding, _rate, channels] = *header.as_chunks().0 else {
        return Ok(());
    };
    let channels = u32::from_be_bytes(channels);
    if &signature != b".snd" || !(1..=MOST_CHANNELS).contains(&channels) {
        return Err(io::Error::other("its output is not the audio that was asked for"));
    }
    let channels = channels as usize;
    let annotation = u64::from(u32::from_be_bytes(audio_at)).saturating_sub(HEADER_BYTES);
    io::copy(&mut pipe.by_ref().take(annotation), &mut io::sink())?;
    loop {
        let bytes = up_to(&mut pipe, (BLOCK_FRAMES * channels * SAMPLE_BYTES) as u64)?;
        let (samples, _) = bytes.as_chunks::<SAMPLE_BYTES>();
        let channel =
            |index: usize| samples.chunks_exact(channels).map(|frame| f32::from_be_bytes(frame[index])).collect();
        if samples.is_empty() || !take((0..channels).map(channel).collect()) {
            return Ok(());
        }
    }
}

/// Returns less than `most` only at the end.
fn up_to(pipe: &mut impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most as usize);
    pipe.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
