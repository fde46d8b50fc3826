//! Why a recording could not be prepared.

use std::{fmt::Display, io};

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

    pub(super) fn new(failure: Failure, message: impl Into<String>) -> Self {
        Self { failure, message: message.into() }
    }

    /// `what` completes "The file holds".
    pub(super) fn unsupported(what: impl Display) -> Self {
        let message = format!("The file holds {what}, which cannot be decoded here.");
        Self::new(Failure::UnsupportedFormat, message)
    }

    pub(super) fn damaged(cause: impl Display) -> Self {
        let message = format!("The file is cut short or damaged ({cause}). Replace it with a whole copy.");
        Self::new(Failure::DecodeFailed, message)
    }

    pub(super) fn unreadable(cause: io::Error) -> Self {
        Self::new(Failure::DecodeFailed, format!("The file could not be read: {cause}."))
    }

    pub(super) fn unwritable(cause: impl Display) -> Self {
        Self::new(Failure::WriteFailed, format!("The prepared audio could not be written: {cause}."))
    }

    pub(super) fn not_audio() -> Self {
        Self::new(Failure::UnsupportedFormat, "The file is not audio in any known format, whatever its name says.")
    }

    pub(super) fn cancelled() -> Self {
        Self::new(Failure::Cancelled, "Preparation was stopped.")
    }

    pub(super) fn empty() -> Self {
        Self::new(Failure::EmptyAudio, "The file holds no audio.")
    }
}
