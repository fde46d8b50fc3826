//! Hashes and writes a stream on blocking threads, one batch while the next arrives.
//!
//! No thread is held between batches, so slow senders cannot use them up.

use std::io::{self, Write};

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};

use super::digest::{Digest, Hasher};

const BATCH_BYTES: usize = 1 << 20;
/// A small chunk can keep the whole buffer that it was read into alive.
const BATCH_CHUNKS: usize = 256;

type Output = Box<dyn Write + Send>;

/// The work on one batch. Hashing takes about as long as writing, so each has a thread.
struct Working {
    hashing: JoinHandle<Hasher>,
    writing: JoinHandle<io::Result<Output>>,
}

impl Working {
    fn start(mut hasher: Hasher, mut out: Output, batch: Vec<Bytes>) -> Self {
        let to_hash = batch.clone();
        let hash = move || {
            to_hash.iter().for_each(|chunk| hasher.update(chunk));
            hasher
        };
        let write = move || batch.iter().try_for_each(|chunk| out.write_all(chunk)).map(|()| out);
        Self { hashing: spawn_blocking(hash), writing: spawn_blocking(write) }
    }

    async fn end(self) -> io::Result<(Hasher, Output)> {
        Ok((self.hashing.await?, self.writing.await??))
    }
}

/// A failure consumes it, so a stream with a hole in it never gets a digest.
pub struct HashingWriter {
    working: Working,
    batch: Vec<Bytes>,
    batch_bytes: usize,
    size: u64,
}

impl HashingWriter {
    pub fn new(out: impl Write + Send + 'static) -> Self {
        let working = Working::start(Hasher::default(), Box::new(out), Vec::new());
        Self { working, batch: Vec::new(), batch_bytes: 0, size: 0 }
    }

    /// How many bytes it has been given.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub async fn write(mut self, chunk: Bytes) -> io::Result<Self> {
        self.size += chunk.len() as u64;
        self.batch_bytes += chunk.len();
        self.batch.push(chunk);
        if self.batch_bytes < BATCH_BYTES && self.batch.len() < BATCH_CHUNKS {
            return Ok(self);
        }
        self.write_batch().await
    }

    async fn write_batch(self) -> io::Result<Self> {
        let (hasher, out) = self.working.end().await?;
        let working = Working::start(hasher, out, self.batch);
        Ok(Self { working, batch: Vec::new(), batch_bytes: 0, size: self.size })
    }

    /// Returns once every byte is written.
    pub async fn finish(self) -> io::Result<Digest> {
        let (hasher, mut out) = self.write_batch().await?.working.end().await?;
        spawn_blocking(move || out.flush()).await??;
        Ok(hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    async fn write_all(out: impl Write + Send + 'static, bytes: &[u8], chunk_size: usize) -> io::Result<Digest> {
        let mut writer = HashingWriter::new(out);
        for chunk in bytes.chunks(chunk_size) {
            writer = writer.write(Bytes::copy_from_slice(chunk)).await?;
        }
        writer.finish().await
    }

    #[tokio::test]
    async fn the_file_and_the_digest_are_the_same_however_the_stream_is_cut() {
        let bytes = Vec::from_iter((0..3 * BATCH_BYTES + 7).map(|index| (index % 251) as u8));
        let expected = Digest::of(&*bytes, &|| false).unwrap();
        for chunk_size in [1000, 100_000, BATCH_BYTES, bytes.len()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            assert_eq!(write_all(file.reopen().unwrap(), &bytes, chunk_size).await.unwrap(), expected);
            assert!(std::fs::read(file.path()).unwrap() == bytes, "in chunks of {chunk_size}");
        }
    }

    #[tokio::test]
    async fn a_write_that_fails_gives_no_digest_even_in_the_last_batch() {
        for size in [11, 3 * BATCH_BYTES] {
            let failure = write_all(Cursor::new([0; 10]), &vec![1; size], 100_000).await.unwrap_err();
            assert_eq!(failure.kind(), io::ErrorKind::WriteZero);
        }
    }
}
