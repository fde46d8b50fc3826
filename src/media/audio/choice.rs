//! Which decoder a server uses.

use std::{env, sync::Arc};

use super::{builtin::Builtin, decoder::Decoder, ffmpeg::Ffmpeg};
use crate::base::Refusal;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DecoderChoice {
    /// ffmpeg if it is on the PATH at start, and otherwise the built-in one
    #[default]
    Auto,
    /// The ffmpeg on the PATH, which reads the most formats
    Ffmpeg,
    /// Needs nothing installed, and refuses Opus, HE-AAC, WMA and damaged files
    Builtin,
}

impl DecoderChoice {
    /// Looks along the `PATH`, and changes nothing.
    pub fn choose(self) -> Result<Arc<dyn Decoder>, Refusal> {
        let path = env::var_os("PATH").filter(|_| self != Self::Builtin);
        match path.and_then(|path| Ffmpeg::find(&path)) {
            Some(ffmpeg) => Ok(Arc::new(ffmpeg)),
            None if self == Self::Ffmpeg => Err(Refusal(
                "--decoder is ffmpeg, but no ffmpeg is on the PATH; install it, or pass --decoder=builtin".to_owned(),
            )),
            None => Ok(Arc::new(Builtin)),
        }
    }
}
