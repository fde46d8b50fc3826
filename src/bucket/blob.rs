use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::base::{Digest, OffWorker};

const MOST_IN_MEMORY: u64 = 1 << 20;
const BUFFER: usize = 256 << 10;

/// The content of an object. It is cheap to clone and never changes, so a retry sends identical bytes.
#[derive(Debug, Clone)]
pub enum Blob {
    Memory(Bytes),
    /// Deleted with its last clone.
    File {
        path: Arc<OffWorker<TempPath>>,
        size: u64,
    },
}

impl Blob {
    /// It asks the disk for the size, so it blocks.
    pub fn from_file(path: TempPath) -> io::Result<Self> {
        let size = path.metadata()?.len();
        Ok(Self::of_size(OffWorker::new(path), size))
    }

    fn of_size(path: OffWorker<TempPath>, size: u64) -> Self {
        Self::File { path: Arc::new(path), size }
    }

    /// A file that stays its owner's, who must keep it unchanged for as long as this lives.
    pub fn borrowing(path: &Path, size: u64) -> io::Result<Self> {
        let mut path = TempPath::try_from_path(path)?;
        path.disable_cleanup(true);
        Ok(Self::of_size(OffWorker::new(path), size))
    }

    pub(super) async fn receive(mut body: impl AsyncRead + Unpin, scratch: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        if ((&mut body).take(MOST_IN_MEMORY).read_to_end(&mut start).await? as u64) < MOST_IN_MEMORY {
            return Ok(start.into());
        }
        let scratch = scratch.to_owned();
        let (file, path) = tokio::task::spawn_blocking(|| NamedTempFile::new_in(scratch)).await??.into_parts();
        let path = OffWorker::new(path);
        let mut file = tokio::io::BufWriter::with_capacity(BUFFER, tokio::fs::File::from_std(file));
        file.write_all(&start).await?;
        let rest = tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(BUFFER, body), &mut file).await?;
        file.flush().await?;
        Ok(Self::of_size(path, start.len() as u64 + rest))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { size, .. } => *size,
        }
    }

    pub fn reader(&self) -> io::Result<Box<dyn BufRead + Send>> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Self::File { path, .. } => Box::new(BufReader::with_capacity(BUFFER, File::open(&***path)?)),
        })
    }

    /// The content as a file of its own in `scratch`, which the caller may change.
    pub fn into_file(self, scratch: &Path) -> io::Result<TempPath> {
        let shared = match self {
            Self::File { path, size } => match Arc::try_unwrap(path) {
                Ok(path) => return Ok(path.into_inner()),
                Err(path) => Self::File { path, size },
            },
            memory => memory,
        };
        let mut file = NamedTempFile::new_in(scratch)?;
        io::copy(&mut shared.reader()?, &mut file)?;
        Ok(file.into_temp_path())
    }

    /// SHA-256, in hex.
    pub fn digest(&self) -> io::Result<String> {
        digest(self.reader()?)
    }
}

pub(super) fn digest(content: impl Read) -> io::Result<String> {
    Ok(Digest::of(content, &|| false)?.sha256)
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Memory(bytes.into())
    }
}
