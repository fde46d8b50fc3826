//! Makes recordings with ffmpeg, and compares what a decoder makes of one with what ffmpeg does.

use std::{
    fs::{self, File},
    io::{BufReader, Seek},
    path::PathBuf,
    process::Command,
};

use inspector::internals::audio::{self, DecoderChoice, PrepareError, SAMPLE_RATE};
use tempfile::TempDir;

use crate::interop::output_of;

/// Noise matches itself at only one offset, which a tone would not.
const NOISE: &str = "anoisesrc=seed=1:r=44100:d=4:a=0.9,lowpass=2000,highpass=300";
const FRAMES_PER_MILLISECOND: usize = SAMPLE_RATE as usize / 1000;
const LENGTH_TOLERANCE_MILLISECONDS: f64 = 50.0;
const OFFSET_TOLERANCE: usize = 2 * FRAMES_PER_MILLISECOND;
const WINDOW: usize = 100 * FRAMES_PER_MILLISECOND;
/// Unrelated stretches of the noise stay far below this.
const LEAST_CORRELATION: f64 = 0.9;

/// A folder that starts with `noise.wav`: four seconds, in stereo.
pub struct Studio(TempDir);

#[derive(Debug)]
pub struct Decoded {
    pub samples: Vec<i16>,
    pub warnings: Vec<String>,
}

impl Studio {
    pub fn new() -> Self {
        let studio = Self(TempDir::new().unwrap());
        studio.ffmpeg(&format!("-f lavfi -i {NOISE} -ac 2 noise.wav"));
        studio
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// `arguments` are split at spaces.
    pub fn ffmpeg(&self, arguments: &str) {
        let mut command = Command::new("ffmpeg");
        command.current_dir(&self.0).args(["-nostdin", "-v", "error", "-y"]);
        output_of(command.args(arguments.split_whitespace()));
    }

    /// Encodes the noise as `name`.
    pub fn encode(&self, name: &str, arguments: &str) {
        self.ffmpeg(&format!("-i noise.wav {arguments} {name}"));
    }

    pub fn decode(&self, choice: DecoderChoice, name: &str) -> Result<Decoded, PrepareError> {
        let decoder = choice.choose().unwrap();
        let source = File::open(self.path(name)).unwrap();
        let mut wav = tempfile::tempfile().unwrap();
        let warnings = audio::prepare(&*decoder, source, &mut wav, &|| false)?.warnings;
        wav.rewind().unwrap();
        let samples = hound::WavReader::new(BufReader::new(wav)).unwrap().into_samples();
        Ok(Decoded { samples: samples.map(Result::unwrap).collect(), warnings })
    }

    /// What ffmpeg makes of the file when it is simply given its name. With several threads it would lose a frame for
    /// each where a FLAC changes format.
    pub fn reference(&self, name: &str) -> Vec<i16> {
        self.ffmpeg(&format!("-threads 1 -i {name} -vn -ac 1 -ar {SAMPLE_RATE} -f s16le reference.raw"));
        self.read("reference.raw").as_chunks().0.iter().copied().map(i16::from_le_bytes).collect()
    }
}

/// How far some audio is from a reference, in milliseconds.
#[derive(Debug, PartialEq)]
pub struct Difference {
    length: f64,
    /// The larger of those near either end. `None` if nothing within the tolerance matches.
    offset: Option<f64>,
}

impl Difference {
    pub fn between(samples: &[i16], reference: &[i16]) -> Self {
        let milliseconds = |frames: usize| frames as f64 / FRAMES_PER_MILLISECOND as f64;
        let [early, late] =
            [2 * WINDOW, reference.len() - 4 * WINDOW].map(|start| offset_at(start, samples, reference));
        Self {
            length: milliseconds(samples.len().abs_diff(reference.len())),
            offset: early.zip(late).map(|(early, late)| milliseconds(early.max(late))),
        }
    }

    pub fn is_tolerable(&self) -> bool {
        self.length <= LENGTH_TOLERANCE_MILLISECONDS && self.offset.is_some()
    }
}

/// In frames.
fn offset_at(start: usize, samples: &[i16], reference: &[i16]) -> Option<usize> {
    let expected = &reference[start..start + WINDOW];
    let nearby = samples.get(start - OFFSET_TOLERANCE..start + WINDOW + OFFSET_TOLERANCE)?;
    let correlations = nearby.windows(WINDOW).map(|found| correlation(found, expected)).enumerate();
    let matches = correlations.filter(|(_, correlation)| *correlation >= LEAST_CORRELATION);
    let (best, _) = matches.max_by(|left, right| left.1.total_cmp(&right.1))?;
    Some(best.abs_diff(OFFSET_TOLERANCE))
}

fn correlation(first: &[i16], second: &[i16]) -> f64 {
    let dot = |left: &[i16], right: &[i16]| -> f64 {
        left.iter().zip(right).map(|(left, right)| f64::from(*left) * f64::from(*right)).sum()
    };
    dot(first, second) / (dot(first, first) * dot(second, second)).sqrt()
}

#[test]
#[ignore = "needs ffmpeg"]
fn the_comparison_notices_3_ms_of_offset_and_51_of_length() {
    let noise = Studio::new().reference("noise.wav");
    let without_start =
        |milliseconds: usize| Difference::between(&noise[milliseconds * FRAMES_PER_MILLISECOND..], &noise);
    assert_eq!(without_start(2), Difference { length: 2.0, offset: Some(2.0) });
    assert!(!without_start(3).is_tolerable());
    assert!(!Difference::between(&noise[..noise.len() - 51 * FRAMES_PER_MILLISECOND], &noise).is_tolerable());
}
