//! SHA-256, in lowercase hex.

use std::io::{self, ErrorKind, Read};

use sha2::{Digest as _, Sha256};

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The hash of a stream, and how many bytes it had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Digest {
    pub sha256: String,
    pub size: u64,
}

impl Digest {
    /// Streams `source` to its end, or until `stopped` says so.
    pub fn of(mut source: impl Read, stopped: &dyn Fn() -> bool) -> io::Result<Self> {
        let mut hasher = Hasher::default();
        let mut buffer = vec![0; 256 << 10];
        while !stopped() {
            match source.read(&mut buffer)? {
                0 => return Ok(hasher.finish()),
                count => hasher.update(&buffer[..count]),
            }
        }
        Err(ErrorKind::Interrupted.into())
    }
}

/// Makes a [`Digest`] of bytes that arrive in chunks.
#[derive(Default)]
pub(super) struct Hasher {
    state: Sha256,
    size: u64,
}

impl Hasher {
    pub fn update(&mut self, chunk: &[u8]) {
        self.state.update(chunk);
        self.size += chunk.len() as u64;
    }

    pub fn finish(self) -> Digest {
        Digest { sha256: hex::encode(self.state.finalize()), size: self.size }
    }
}
