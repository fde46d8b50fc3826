//! Mixes channels down to one, and notices when nothing can be heard in the result.

/// 60 dB below full scale.
const QUIETEST_SOUND: f32 = 0.001;
/// The mean of n unrelated channels keeps 1/n of the energy, so with under 20 only opposed ones fall below this share.
const LEAST_ENERGY_KEPT: f64 = 0.05;

#[derive(Default)]
pub struct Mixer {
    mono: Vec<f32>,
    /// That of the average channel.
    energy_in: f64,
    energy_out: f64,
    peak_in: f32,
}

impl Mixer {
    /// The mean of the channels.
    pub fn mix(&mut self, channels: &[Vec<f32>]) -> &[f32] {
        let share = 1.0 / channels.len() as f32;
        self.mono.clear();
        self.mono.resize(channels.first().map_or(0, Vec::len), 0.0);
        for channel in channels {
            let mut energy = 0.0;
            for (mean, sample) in self.mono.iter_mut().zip(channel) {
                // One sample that is not a number would spread through a whole block of the resampler.
                let sample = if sample.is_finite() { *sample } else { 0.0 };
                *mean += sample * share;
                energy += sample * sample;
                self.peak_in = self.peak_in.max(sample.abs());
            }
            self.energy_in += f64::from(energy * share);
        }
        self.energy_out += f64::from(self.mono.iter().map(|mean| mean * mean).sum::<f32>());
        &self.mono
    }

    pub fn warning(&self) -> Option<String> {
        if self.peak_in < QUIETEST_SOUND {
            return Some("The recording is silent from start to end.".to_owned());
        }
        let cancels = self.energy_out < self.energy_in * LEAST_ENERGY_KEPT;
        cancels.then(|| {
            "The channels cancel each other, so the prepared audio is nearly silent. Save one of them as a mono file."
                .to_owned()
        })
    }
}
