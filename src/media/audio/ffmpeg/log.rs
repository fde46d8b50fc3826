//! Reads ffmpeg's log, which is the only place where it tells of damage or of why it failed.

use std::{
    io::{BufRead, BufReader, Read},
    process::ExitStatus,
};

use crate::media::audio::{Failure, PrepareError, wholeness::Wholeness};

const LONGEST_LINE: u64 = 4096;
const LONGEST_QUOTE: usize = 200;
/// ffmpeg's exit code when over two thirds of the packets do not decode.
const TOO_MANY_ERRORS: i32 = 69;

// Where versions of ffmpeg word a thing differently, each wording is listed.
const BAD_PACKET: &[&str] = &["Error while decoding stream", "Error submitting packet to decoder", "Decoding error"];
const ABRUPT_END: &[&str] = &["partial file", "File ended prematurely", "Packet corrupt", "Input/output error"];
const NO_AUDIO: &[&str] = &["does not contain any stream"];
const NO_CODEC: &[&str] = &["not found for input stream", "no decoder found"];
const NOT_ALLOWED: &[&str] = &["Format not on whitelist"];
const NOT_RECOGNIZED: &[&str] = &["Invalid data found when processing input"];

#[derive(Default)]
pub struct Log {
    stated_seconds: Option<f64>,
    is_length_estimated: bool,
    /// Cover art does not count.
    streams: usize,
    is_input_described: bool,
    ends_abruptly: bool,
    bad_packets: u64,
    first_error: Option<String>,
    /// Why the file cannot be decoded at all, if ffmpeg said.
    refusal: Option<PrepareError>,
}

impl Log {
    /// Reads to the end, and keeps little however much there is.
    pub fn read(pipe: impl Read) -> Self {
        let mut log = Self::default();
        let mut pipe = BufReader::new(pipe);
        let mut line = Vec::new();
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            match level_and_text(String::from_utf8_lossy(&line).trim_end()) {
                ("info", text) => log.note_description(text),
                ("warning", text) => log.note_complaint(text),
                (_, text) => log.note_error(text),
            }
            line.clear();
        }
        log
    }

    /// A file's own tags are printed too, but indented further, so they cannot pass for these lines.
    fn note_description(&mut self, text: &str) {
        self.is_input_described |= text.starts_with("Stream mapping:") || text.starts_with("Output #");
        if self.is_input_described {
            return;
        }
        if let Some(rest) = text.strip_prefix("  Duration: ") {
            self.stated_seconds = rest.split(',').next().and_then(clock_seconds);
        } else if text.starts_with("  Stream #") && !text.contains("(attached pic)") {
            self.streams += 1;
        }
    }

    fn note_complaint(&mut self, text: &str) {
        self.is_length_estimated |= text.starts_with("Estimating duration from bitrate");
        self.ends_abruptly |= says(text, ABRUPT_END);
    }

    fn note_error(&mut self, text: &str) {
        self.note_complaint(text);
        self.bad_packets += u64::from(says(text, BAD_PACKET));
        if says(text, NO_AUDIO) {
            self.refusal = Some(PrepareError::empty());
        } else if says(text, NO_CODEC) {
            self.refusal = Some(PrepareError::unsupported("audio of a codec that this ffmpeg lacks"));
        } else if says(text, NOT_ALLOWED) {
            self.refusal = Some(PrepareError::unsupported("a playlist, or another format that is not allowed"));
        } else if says(text, NOT_RECOGNIZED) && self.first_error.is_none() && self.streams == 0 {
            self.refusal = Some(PrepareError::not_audio());
        }
        self.first_error
            .get_or_insert_with(|| text.chars().filter(|it| !it.is_control()).take(LONGEST_QUOTE).collect());
    }

    pub fn wholeness(&self) -> Wholeness {
        // With other streams beside it, the audio of a whole file may well end before the file does.
        let is_of_audio = self.streams == 1 || self.ends_abruptly;
        Wholeness {
            stated_seconds: self.stated_seconds.filter(|_| is_of_audio && !self.is_length_estimated),
            ends_abruptly: self.ends_abruptly,
            bad_packets: self.bad_packets,
        }
    }

    pub fn failure(self, status: ExitStatus) -> PrepareError {
        match (self.refusal, status.code(), self.first_error) {
            (Some(refusal), ..) => refusal,
            (None, Some(TOO_MANY_ERRORS), _) => {
                PrepareError::damaged(format_args!("{} of its packets do not decode", self.bad_packets))
            }
            (None, Some(_), Some(error)) => PrepareError::damaged(format_args!("ffmpeg says: {error}")),
            _ => PrepareError::new(Failure::DecodeFailed, format!("ffmpeg stopped ({status}). Requeue the run.")),
        }
    }
}

/// Splits a line such as `[mp3 @ 0x55] [warning] text`. The rest of a line that was broken has no level, and no meaning.
fn level_and_text(line: &str) -> (&str, &str) {
    let mut rest = line;
    while let Some((label, text)) = rest.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        if matches!(label, "info" | "warning" | "error" | "fatal" | "panic") {
            return (label, text);
        }
        rest = text;
    }
    ("info", "")
}

fn says(text: &str, wordings: &[&str]) -> bool {
    wordings.iter().any(|wording| text.contains(wording))
}

/// Reads `01:02:03.45`.
fn clock_seconds(clock: &str) -> Option<f64> {
    clock.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
}
