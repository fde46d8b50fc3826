//! A directory as a bucket. It protects as well as the disk that it is on.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Read, Seek},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::{Blob, Bucket, Condition, ETag, Entry, Object, Put, blob::digest};

/// Where objects are written before they get their name. Listings leave it out.
const STAGING: &str = ".staging";
/// A process that is paused while it holds a folder's lock would otherwise hold up every other for ever.
const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct DirectoryBucket {
    root: PathBuf,
}

impl DirectoryBucket {
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "the bucket {} is not a directory", root.display());
        Ok(Self::at(root))
    }

    /// While `root` is absent, the bucket reads as empty and takes no write.
    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Self, &str) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let bucket = self.clone();
        let name = key.to_owned();
        tokio::task::spawn_blocking(move || work(&bucket, &name))
            .await?
            .with_context(|| format!("cannot reach {key} in {}", self.root.display()))
    }

    /// Makes a folder beneath the root. The root itself is never made again: a bucket that
    /// vanished must fail writes, not take them into an empty one.
    fn folder(&self, relative: &str) -> io::Result<PathBuf> {
        let mut path = self.root.clone();
        for name in relative.split('/').filter(|name| !name.is_empty()) {
            let parent = path.clone();
            path.push(name);
            if !path.is_dir() {
                tolerate(ErrorKind::AlreadyExists, fs::create_dir(&path))?;
                File::open(parent)?.sync_all()?;
            }
        }
        Ok(path)
    }

    fn store(&self, key: &str, body: &Blob, condition: &Condition) -> io::Result<Put> {
        let mut staged = NamedTempFile::new_in(self.folder(STAGING)?)?;
        io::copy(&mut body.reader()?, &mut staged)?;
        staged.as_file().sync_all()?;
        let folder = File::open(self.folder(key.rsplit_once('/').map_or("", |(folder, _)| folder))?)?;
        let path = self.root.join(key);
        let stored = if *condition == Condition::IfAbsent {
            tolerate(ErrorKind::AlreadyExists, fs::hard_link(&staged, path))?.is_some()
        } else {
            lock(&folder)?;
            let holds = match condition {
                Condition::IfMatch(seen) => open_with_etag(&path)?.is_some_and(|(_, etag)| etag == *seen),
                _ => true,
            };
            if holds {
                staged.persist(path)?;
            }
            holds
        };
        // After a refusal too: the winner may have died before its own sync, and we act on its object.
        folder.sync_all()?;
        Ok(if stored { Put::Stored(ETag(body.digest()?)) } else { Put::Refused })
    }

    fn walk(
        &self,
        folder: &str,
        wanted: &dyn Fn(&str) -> bool,
        prefix: &str,
        found: &mut Vec<Entry>,
    ) -> io::Result<()> {
        let listing = if_present(&self.root.join(folder.trim_end_matches('/')), |path| path.read_dir())?;
        for entry in listing.into_iter().flatten() {
            let entry = entry?;
            let key = format!("{folder}{}", entry.file_name().to_string_lossy());
            if key == STAGING || !key.starts_with(prefix) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                self.walk(&format!("{key}/"), wanted, prefix, found)?;
            } else if wanted(&key)
                && let Some(metadata) = if_present(&entry.path(), |path| path.metadata())?
            {
                found.push(Entry { key, size: metadata.len() });
            }
        }
        Ok(())
    }
}

fn lock(folder: &File) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Err(TryLockError::WouldBlock) if began.elapsed() > LONGEST_WAIT_FOR_LOCK => {
                return Err(io::Error::new(ErrorKind::TimedOut, "another process holds the lock on its folder"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

fn tolerate<T>(expected: ErrorKind, outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == expected => Ok(None),
        other => other.map(Some),
    }
}

/// A link to nothing is a fault: taking it for an absent object would lose that object in silence.
fn if_present<T>(path: &Path, read: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
    match tolerate(ErrorKind::NotFound, read(path))? {
        None if path.is_symlink() => Err(io::Error::other(format!("{} is a link to nothing", path.display()))),
        found => Ok(found),
    }
}

fn open_with_etag(path: &Path) -> io::Result<Option<(File, ETag)>> {
    let Some(mut file) = if_present(path, |path| File::open(path))? else { return Ok(None) };
    let etag = ETag(digest(&mut file)?);
    file.rewind()?;
    Ok(Some((file, etag)))
}

#[async_trait::async_trait]
impl Bucket for DirectoryBucket {
    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let found = self.blocking(key, |bucket, key| open_with_etag(&bucket.root.join(key))).await?;
        Ok(found.map(|(file, etag)| Object { etag, body: Box::pin(tokio::fs::File::from_std(file)) }))
    }

    async fn peek(&self, key: &str, length: u64) -> Result<Option<Vec<u8>>> {
        self.blocking(key, move |bucket, key| {
            let file = if_present(&bucket.root.join(key), |path| File::open(path))?;
            let mut start = Vec::new();
            file.map(|file| file.take(length).read_to_end(&mut start).map(|_| start)).transpose()
        })
        .await
    }

    async fn put(&self, key: &str, body: Blob, condition: Condition) -> Result<Put> {
        self.blocking(key, move |bucket, key| bucket.store(key, &body, &condition)).await
    }

    async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        let after = after.unwrap_or_default().to_owned();
        self.blocking(prefix, move |bucket, prefix| {
            let mut found = Vec::new();
            let folder = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
            bucket.walk(folder, &|key| *key > *after, prefix, &mut found)?;
            found.sort_by(|a, b| a.key.cmp(&b.key));
            Ok(found)
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.blocking(key, |bucket, key| {
            tolerate(ErrorKind::NotFound, fs::remove_file(bucket.root.join(key))).map(drop)
        })
        .await
    }
}
