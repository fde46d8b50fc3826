//! Brings mono samples to 16 kHz and writes them as a WAV.

use std::{
    io::{Seek, Write},
    ops::RangeInclusive,
};

use hound::{SampleFormat, WavSpec, WavWriter};
use rubato::{Fft, FixedSync, Resampler, audioadapter_buffers::direct::InterleavedSlice};

use super::{PrepareError, Result, SAMPLE_RATE};

pub const SPEC: WavSpec =
    WavSpec { channels: 1, sample_rate: SAMPLE_RATE, bits_per_sample: 16, sample_format: SampleFormat::Int };
const SOURCE_RATES: RangeInclusive<u32> = 1_000..=768_000;
/// A WAV counts its bytes in 32 bits, which is a little over this.
const MOST_HOURS: u64 = 36;
const BLOCK: usize = 1024;

pub struct Normalizer<W: Write + Seek> {
    wav: WavWriter<W>,
    converter: Option<Converter>,
}

impl<W: Write + Seek> Normalizer<W> {
    pub fn new(out: W) -> Result<Self> {
        Ok(Self { wav: WavWriter::new(out, SPEC).map_err(PrepareError::unwritable)?, converter: None })
    }

    pub fn push(&mut self, rate: u32, samples: &[f32]) -> Result<()> {
        if let Some(finished) = self.converter.take_if(|converter| converter.rate != rate) {
            finished.drain(&mut self.wav)?;
        }
        match &mut self.converter {
            Some(converter) => converter.push(samples, &mut self.wav),
            None if rate == SAMPLE_RATE => write(&mut self.wav, samples),
            None => self.converter.insert(Converter::new(rate)?).push(samples, &mut self.wav),
        }
    }

    /// The number of frames written.
    pub fn finish(mut self) -> Result<u64> {
        if let Some(converter) = self.converter {
            converter.drain(&mut self.wav)?;
        }
        let frames = self.wav.len();
        self.wav.finalize().map_err(PrepareError::unwritable)?;
        Ok(frames.into())
    }
}

/// A resampler for one source rate, with its delay taken out: the output starts and ends when the input does.
struct Converter {
    rate: u32,
    resampler: Fft<f32>,
    waiting: Vec<f32>,
    block: Vec<f32>,
    delay_left: usize,
    frames_in: u64,
    frames_out: u64,
}

impl Converter {
    fn new(rate: u32) -> Result<Self> {
        let resampler = Some(rate)
            .filter(|rate| SOURCE_RATES.contains(rate))
            .and_then(|rate| Fft::new(rate as usize, SAMPLE_RATE as usize, BLOCK, 1, FixedSync::Both).ok())
            .ok_or_else(|| PrepareError::unsupported(format_args!("audio sampled at {rate} Hz")))?;
        let block = vec![0.0; resampler.output_frames_max()];
        let delay_left = resampler.output_delay();
        Ok(Self { rate, resampler, waiting: Vec::new(), block, delay_left, frames_in: 0, frames_out: 0 })
    }

    fn push(&mut self, samples: &[f32], wav: &mut WavWriter<impl Write + Seek>) -> Result<()> {
        self.frames_in += samples.len() as u64;
        self.waiting.extend_from_slice(samples);
        self.convert_whole_blocks(wav)
    }

    fn drain(mut self, wav: &mut WavWriter<impl Write + Seek>) -> Result<()> {
        while self.frames_due() > 0 {
            self.waiting.resize(self.resampler.input_frames_next(), 0.0);
            self.convert_whole_blocks(wav)?;
        }
        Ok(())
    }

    /// How many more frames must be written for the output to last as long as the input so far.
    fn frames_due(&self) -> usize {
        let rate = u64::from(self.rate);
        ((self.frames_in * u64::from(SAMPLE_RATE) + rate / 2) / rate - self.frames_out) as usize
    }

    fn convert_whole_blocks(&mut self, wav: &mut WavWriter<impl Write + Seek>) -> Result<()> {
        let size = self.resampler.input_frames_next();
        let room = self.block.len();
        let whole = self.waiting.len() / size * size;
        for samples in self.waiting[..whole].chunks(size) {
            let input = InterleavedSlice::new(samples, 1, size).map_err(PrepareError::unwritable)?;
            let mut output = InterleavedSlice::new_mut(&mut self.block, 1, room).map_err(PrepareError::unwritable)?;
            let (_, made) =
                self.resampler.process_into_buffer(&input, &mut output, None).map_err(PrepareError::unwritable)?;
            let early = self.delay_left.min(made);
            let count = (made - early).min(self.frames_due());
            write(wav, &self.block[early..early + count])?;
            self.delay_left -= early;
            self.frames_out += count as u64;
        }
        self.waiting.drain(..whole);
        Ok(())
    }
}

fn write(wav: &mut WavWriter<impl Write + Seek>, samples: &[f32]) -> Result<()> {
    if u64::from(wav.len()) + samples.len() as u64 > MOST_HOURS * 3600 * u64::from(SAMPLE_RATE) {
        let message = format!("The recording is longer than {MOST_HOURS} hours. Split it.");
        return Err(PrepareError::new(super::Failure::UnsupportedFormat, message));
    }
    let mut writer = wav.get_i16_writer(samples.len() as u32);
    for sample in samples {
        // The cast cuts toward zero and clips. With the half added it rounds, at less cost than `round`.
        writer.write_sample((sample * 32768.0 + 0.5f32.copysign(*sample)) as i16);
    }
    writer.flush().map_err(PrepareError::unwritable)
}
