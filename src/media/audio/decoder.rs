//! What a decoder does.

use std::fs::File;

use super::{Result, wholeness::Wholeness};

/// Takes a sample rate and the next samples of each channel at that rate.
pub type Sink<'a> = dyn FnMut(u32, &[Vec<f32>]) -> Result<()> + 'a;

pub trait Decoder: Send + Sync {
    /// Gives `sink` the audio of `source` from its start, without the silence that its encoder put first.
    fn decode(&self, source: File, sink: &mut Sink, cancelled: &dyn Fn() -> bool) -> Result<Wholeness>;
}
