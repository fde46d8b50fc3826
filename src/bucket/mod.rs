//! Object storage. A conditional put is atomic, and a put that succeeded is durable.

mod blob;
mod directory;
mod metered;
mod right_of_way;
mod s3;

use std::{fmt, path::Path, path::PathBuf, pin::Pin, str::FromStr, sync::Arc};

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt};

pub use blob::Blob;
pub use directory::DirectoryBucket;
pub use metered::Metered;
pub use right_of_way::{RightOfWay, RightOfWayGuard};
pub use s3::{S3Bucket, S3Endpoint};

/// An `Err` from `put` leaves the outcome unknown: the object may have been stored.
#[async_trait::async_trait]
pub trait Bucket: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<Object>>;

    /// The first `length` bytes of an object, or all of a shorter one.
    async fn peek(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>> {
        let (Some(object), mut start) = (self.get(key).await?, Vec::new()) else { return Ok(None) };
        object.body.take(length).read_to_end(&mut start).await?;
        Ok(Some(start))
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put>;

    /// Every key that starts with `prefix` and sorts after `after`, in order.
    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>>;

    /// Succeeds if there is no such object.
    async fn delete(&self, key: &str) -> Result<()>;

    /// What this bucket's uploads give way to. A recording that is arriving does too. By default nothing ever waits.
    fn right_of_way(&self) -> RightOfWay {
        RightOfWay::default()
    }
}

/// The store turned a call down, and will again until its credentials, rights or address are put right.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);

pub struct Object {
    pub etag: ETag,
    pub body: Pin<Box<dyn AsyncRead + Send>>,
}

/// Names one version of an object. Opaque.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ETag(pub String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Condition {
    Always,
    IfAbsent,
    IfMatch(ETag),
}

impl Condition {
    /// Holds while the object is still as it was seen: that version, or absent.
    pub fn unchanged(seen: Option<ETag>) -> Self {
        seen.map_or(Self::IfAbsent, Self::IfMatch)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Put {
    Stored(ETag),
    /// The condition did not hold.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub size: u64,
}

impl dyn Bucket {
    /// Downloads an object whole. A large one goes to a file in `scratch`.
    pub async fn fetch(&self, key: &str, scratch: &Path) -> Result<Option<(Blob, ETag)>> {
        let Some(object) = self.get(key).await? else { return Ok(None) };
        Ok(Some((Blob::receive(object.body, scratch).await?, object.etag)))
    }
}

/// A bucket as an operator names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Directory(PathBuf),
    S3 { name: String, prefix: String },
}

impl Location {
    /// Opens the bucket, which must exist.
    pub async fn open(&self) -> Result<Arc<dyn Bucket>> {
        Ok(match self {
            Self::Directory(root) => Arc::new(DirectoryBucket::open(root)?),
            Self::S3 { name, prefix } => Arc::new(S3Bucket::from_environment(name, prefix).await?),
        })
    }
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once("://") {
            None if !text.is_empty() => Ok(Self::Directory(text.into())),
            Some(("s3", rest)) if !rest.is_empty() && !rest.starts_with('/') => {
                let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::S3 { name: name.into(), prefix: prefix.trim_matches('/').into() })
            }
            _ => Err("a bucket is a directory or s3://name[/prefix]"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directory(root) => root.display().fmt(out),
            Self::S3 { name, prefix } if prefix.is_empty() => write!(out, "s3://{name}"),
            Self::S3 { name, prefix } => write!(out, "s3://{name}/{prefix}"),
        }
    }
}
