//! The decoder that needs nothing installed.
//!
//! It repairs nothing. Where its result might differ from ffmpeg's in length or timing, it refuses the file.

mod container;
mod flac;
mod mp4;
mod mpeg;
mod stream;

use std::{fs::File, io::ErrorKind};

use symphonia::core::errors::Error;

use self::stream::Stream;
use super::{
    Failure, PrepareError, Result,
    decoder::{Decoder, Sink},
    wholeness::Wholeness,
};

const REMEDY: &str = " The built-in decoder reads less than ffmpeg does: install ffmpeg, restart the server with \
                      --decoder=ffmpeg, and requeue the run.";

pub struct Builtin;

impl Decoder for Builtin {
    fn decode(&self, source: File, sink: &mut Sink, cancelled: &dyn Fn() -> bool) -> Result<Wholeness> {
        decode_packets(source, sink, cancelled).map_err(|mut error| {
            if matches!(error.failure, Failure::UnsupportedFormat | Failure::DecodeFailed) {
                error.message.push_str(REMEDY);
            }
            error
        })
    }
}

fn decode_packets(source: File, sink: &mut Sink, cancelled: &dyn Fn() -> bool) -> Result<Wholeness> {
    let mut container = container::open(source)?;
    let mut stream = Stream::of(&container)?;
    while !cancelled() {
        match container.reader.next_packet() {
            Ok(Some(packet)) => stream.decode(packet, sink)?,
            Ok(None) => return stream.finish(&container, false),
            Err(Error::IoError(cause)) if cause.kind() == ErrorKind::UnexpectedEof => {
                return stream.finish(&container, true);
            }
            Err(Error::IoError(cause)) => return Err(PrepareError::unreadable(cause)),
            Err(Error::ResetRequired) => return Err(PrepareError::unsupported("several recordings joined together")),
            Err(cause) => return Err(PrepareError::damaged(cause)),
        }
    }
    Err(PrepareError::cancelled())
}
