//! Checks that an MP3 file's frames follow each other. The reader passes over bytes between two frames without a word,
//! and the audio that was lost there would make all later times early.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::unix::fs::FileExt,
};

/// More than the reader searches for the first frame.
const LONGEST_LEAD: u64 = 2 << 20;
/// The bits that open every frame.
const SYNC: u16 = 0xffe0;

/// It reads by position only, which leaves the reader's place in the file alone.
pub struct FrameChain {
    file: File,
    /// Where the last frame ended, or before the first, where the leading tags do.
    position: u64,
    has_begun: bool,
}

impl FrameChain {
    pub fn new(file: File, start: u64) -> Self {
        Self { file, position: start, has_begun: false }
    }

    /// Whether `frame` lies directly after the one before. Anything may come before the first.
    pub fn continues_with(&mut self, frame: &[u8]) -> io::Result<bool> {
        let length = if self.has_begun {
            frame.len() as u64
        } else {
            self.file.metadata()?.len().saturating_sub(self.position).min(LONGEST_LEAD)
        };
        let mut bytes = vec![0; length as usize];
        match self.file.read_exact_at(&mut bytes, self.position) {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Ok(false),
            read => read?,
        }
        let Some(skipped) = bytes.windows(frame.len().max(1)).position(|found| found == frame) else {
            return Ok(false);
        };
        self.position += (skipped + frame.len()) as u64;
        self.has_begun = true;
        Ok(true)
    }

    /// Whether another frame begins after the last one that was given.
    pub fn has_unread_frame(&self) -> bool {
        let mut mark = [0; 2];
        self.file.read_exact_at(&mut mark, self.position).is_ok() && u16::from_be_bytes(mark) & SYNC == SYNC
    }
}
