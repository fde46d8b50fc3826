//! The log's objects: their names, their headers, and the one way to claim a slot.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::{
    Changes, DatabaseFiles, Stamp, blocking,
    image::Head,
    ltx::{self, Encoder, HEADER_SIZE, Header},
    retry::Retry,
    steady_clock::SteadyClock,
};
use crate::{
    base::{Clock, Metrics, Random, Timestamp},
    bucket::{Blob, Bucket, Condition, ETag, Entry, Metered, Put},
};

pub const LOG: &str = "db/log/";
pub const SLOTS: &str = "db/log/0000/";
pub const SNAPSHOTS: &str = "db/log/0009/";
pub const YIELD_KEY: &str = "db/yield";
pub const DOWNLOADS_AT_ONCE: usize = 16;

pub fn slot_key(slot: u64) -> String {
    format!("{SLOTS}{slot:016x}-{slot:016x}.ltx")
}

pub fn snapshot_key(slot: u64) -> String {
    format!("{SNAPSHOTS}{:016x}-{slot:016x}.ltx", 1)
}

pub fn nonce_text(nonce: u64) -> String {
    format!("{nonce:012x}")
}

/// The number of the object, if `key` would give it this name.
fn number_in(name: &str, key: fn(u64) -> String) -> Option<u64> {
    let digits = name.strip_suffix(".ltx")?.rsplit_once('-')?.1;
    i64::from_str_radix(digits, 16).ok().map(i64::unsigned_abs).filter(|number| key(*number) == name)
}

/// How far the log's objects go.
#[derive(Clone, Copy)]
pub struct LogEnd {
    pub last_slot: u64,
    pub last_snapshot: u64,
}

/// Whose bytes a slot holds.
pub enum Claim {
    Ours,
    Foreign(Blob),
}

/// One process's access to the log in a bucket.
#[derive(Clone)]
pub struct Log {
    pub bucket: Arc<dyn Bucket>,
    pub files: Arc<dyn DatabaseFiles>,
    /// A private folder for temporary files.
    pub scratch: PathBuf,
    pub clock: Clock,
    pub random: Random,
    /// Is told how many slots a restore has applied, and of how many.
    pub progress: Arc<dyn Fn(u64, u64) + Send + Sync>,
    metrics: Arc<Metrics>,
    retry: Retry,
    pub(super) steady_clock: Arc<SteadyClock>,
    nonce: u64,
    _owned_scratch: Option<Arc<TempDir>>,
}

impl Log {
    pub fn new(
        bucket: Arc<dyn Bucket>,
        files: Arc<dyn DatabaseFiles>,
        scratch: PathBuf,
        clock: Clock,
        random: Random,
    ) -> Self {
        let metrics = Arc::<Metrics>::default();
        Self {
            bucket: Arc::new(Metered(bucket, metrics.clone())),
            nonce: random.number() >> 16,
            steady_clock: Arc::new(SteadyClock::new(clock.clone())),
            progress: Arc::new(|_, _| {}),
            retry: Retry::Never,
            _owned_scratch: None,
            files,
            scratch,
            clock,
            random,
            metrics,
        }
    }

    /// The same log, with another way of meeting a call that fails. Calls made on `bucket` itself are tried once.
    pub fn retrying(&self, retry: Retry) -> Self {
        Self { retry, ..self.clone() }
    }

    /// Makes `folder` the scratch folder, which is then removed with the last clone.
    pub fn owning(self, folder: TempDir) -> Self {
        Self { scratch: folder.path().to_owned(), _owned_scratch: Some(Arc::new(folder)), ..self }
    }

    /// For a process that may become the writer a second time. Its earlier slots must then count as another's.
    pub(super) fn with_new_nonce(&self) -> Self {
        Self { nonce: self.random.number() >> 16, ..self.clone() }
    }

    /// Twelve hex digits that tell this process from any other.
    pub fn nonce(&self) -> String {
        nonce_text(self.nonce)
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.metrics
    }

    /// Whether this process wrote the object.
    pub(super) fn wrote(&self, header: &Header) -> bool {
        header.nonce == self.nonce
    }

    /// The time for all that is dated or aged in the bucket.
    pub fn now(&self) -> Timestamp {
        self.steady_clock.now()
    }

    pub(super) async fn fetch(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self.fetch_version(key).await?.map(|(blob, _)| blob))
    }

    pub(super) async fn fetch_version(&self, key: &str) -> Result<Option<(Blob, ETag)>> {
        self.retry.run(|| self.bucket.fetch(key, &self.scratch)).await
    }

    pub(super) async fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Entry>> {
        self.retry.run(|| self.bucket.list(prefix, after)).await
    }

    /// A refusal may be about our own earlier try, whose reply was lost.
    pub(super) async fn put(&self, key: &str, object: Blob, condition: Condition) -> Result<Put> {
        self.retry.run(|| self.bucket.put(key, object.clone(), condition.clone())).await
    }

    /// Stores `object` unless the key is taken. Returns whether the key now holds these bytes.
    pub(super) async fn create(&self, key: &str, object: Blob) -> Result<bool> {
        if self.put(key, object.clone(), Condition::IfAbsent).await? != Put::Refused {
            return Ok(true);
        }
        match self.fetch(key).await? {
            Some(stored) => same_bytes(&stored, &object).await,
            None => Ok(false),
        }
    }

    /// An object as a private file in the scratch folder.
    pub(super) async fn fetch_file(&self, key: &str) -> Result<Option<TempPath>> {
        let Some(blob) = self.fetch(key).await? else { return Ok(None) };
        let scratch = self.scratch.clone();
        blocking(move || Ok(Some(blob.into_file(&scratch)?))).await
    }

    /// What an object's header claims, unless the object is absent or the header unreadable.
    pub(super) async fn header(&self, key: &str) -> Result<Option<Header>> {
        Ok(self.peek_header(key).await?.flatten())
    }

    /// `None` if the object is absent, and `Some(None)` if it does not start with a header of ours.
    pub(super) async fn peek_header(&self, key: &str) -> Result<Option<Option<Header>>> {
        let start = self.retry.run(|| self.bucket.peek(key, HEADER_SIZE as u64)).await?;
        Ok(start.map(|start| Header::decode(start.first_chunk()?).ok()))
    }

    /// The header of each snapshot that has a readable one, oldest first.
    pub(super) async fn snapshot_headers(&self) -> Result<Vec<Header>> {
        let read = |slot| async move {
            anyhow::Ok(self.header(&snapshot_key(slot)).await?.filter(|header| header.last_slot == slot))
        };
        let reads = stream::iter(self.snapshots().await?).map(read).buffered(DOWNLOADS_AT_ONCE);
        Ok(reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// A copy of `source`, or a new database, that is fit to join the log, and its `db_seq`.
    pub(super) async fn admit(&self, source: Option<&Path>, stamp: Stamp) -> Result<(TempPath, u64)> {
        let files = self.files.clone();
        let source = source.map(Path::to_owned);
        let scratch = self.scratch.clone();
        blocking(move || {
            let admitted = NamedTempFile::new_in(scratch)?.into_temp_path();
            let db_seq = files.admit(source.as_deref(), &admitted, &stamp)?;
            Ok((admitted, db_seq))
        })
        .await
    }

    /// The highest slot that is listed, or `slot` if none is higher.
    pub(super) async fn last_slot_after(&self, slot: u64) -> Result<u64> {
        Ok(self.slots_after(slot).await?.pop_last().unwrap_or(slot))
    }

    /// Takes one listing, since snapshots sort after slots. `last_slot` is `slot` if none is higher.
    pub(super) async fn end_after(&self, slot: u64) -> Result<LogEnd> {
        let entries = self.list(LOG, Some(&slot_key(slot))).await?;
        let highest = |key| entries.iter().filter_map(|entry| number_in(&entry.key, key)).max();
        Ok(LogEnd { last_slot: highest(slot_key).unwrap_or(slot), last_snapshot: highest(snapshot_key).unwrap_or(0) })
    }

    pub(super) async fn slots_after(&self, slot: u64) -> Result<BTreeSet<u64>> {
        Ok(self.sizes(SLOTS, Some(&slot_key(slot)), slot_key).await?.into_keys().collect())
    }

    pub(super) async fn snapshots(&self) -> Result<BTreeSet<u64>> {
        Ok(self.snapshot_sizes().await?.into_keys().collect())
    }

    pub(super) async fn slot_sizes(&self) -> Result<BTreeMap<u64, u64>> {
        self.sizes(SLOTS, None, slot_key).await
    }

    pub(super) async fn snapshot_sizes(&self) -> Result<BTreeMap<u64, u64>> {
        self.sizes(SNAPSHOTS, None, snapshot_key).await
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.snapshots().await?.is_empty() && self.slots_after(0).await?.is_empty())
    }

    /// The size, by number, of each object under `prefix` that is named as `key` would name it.
    async fn sizes(&self, prefix: &str, after: Option<&str>, key: fn(u64) -> String) -> Result<BTreeMap<u64, u64>> {
        let entries = self.list(prefix, after).await?;
        Ok(entries.iter().filter_map(|entry| Some((number_in(&entry.key, key)?, entry.size))).collect())
    }

    /// The header of a slot that follows `head` and changes nothing.
    pub(super) fn slot_header(&self, head: Head) -> Header {
        let written_at_millis = self.now().millis();
        let slot = head.slot + 1;
        Header { first_slot: slot, last_slot: slot, written_at_millis, ..self.snapshot_header(head) }
    }

    pub(super) fn snapshot_header(&self, head: Head) -> Header {
        let Head { slot: last_slot, link, db_seq, page_count, written_at_millis } = head;
        Header {
            page_count,
            first_slot: 1,
            last_slot,
            written_at_millis,
            nonce: self.nonce,
            fence: false,
            db_seq,
            link,
        }
    }

    /// Stores `object` as `slot` unless another writer has. While the outcome is unknown it sends the
    /// identical bytes again, for ever, and tells `on_failure` why.
    pub(super) async fn claim(
        &self,
        slot: u64,
        object: &Blob,
        patience: Duration,
        mut on_failure: impl FnMut(anyhow::Error),
    ) -> Claim {
        const LONGEST_PAUSE: Duration = Duration::from_secs(2);
        const LONGEST_TRY: Duration = Duration::from_secs(30);
        const SLOWEST_UPLOAD: u64 = 256 << 10;
        let for_size = Duration::from_secs(object.size() / SLOWEST_UPLOAD);
        // Short at first, so that a dead connection is given up within `patience`.
        let mut allowed = (patience / 3).min(LONGEST_TRY);
        let mut pause = Duration::from_millis(10);
        loop {
            let outcome = tokio::time::timeout(allowed + for_size, self.try_claim(slot, object)).await;
            match outcome.context("the bucket did not answer in time").flatten() {
                Ok(claim) => return claim,
                Err(cause) => on_failure(cause),
            }
            tokio::time::sleep(pause).await;
            allowed = (allowed * 2).min(LONGEST_TRY);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn try_claim(&self, slot: u64, object: &Blob) -> Result<Claim> {
        let key = slot_key(slot);
        if self.bucket.put(&key, object.clone(), Condition::IfAbsent).await? != Put::Refused {
            return Ok(Claim::Ours);
        }
        // The refusal may be about our own earlier try, whose reply was lost.
        let stored = self.bucket.fetch(&key, &self.scratch).await?;
        let (stored, _) = stored.with_context(|| format!("{key} was refused, yet is absent"))?;
        Ok(if same_contents(&stored, object).await? { Claim::Ours } else { Claim::Foreign(stored) })
    }
}

async fn same_bytes(a: &Blob, b: &Blob) -> Result<bool> {
    let a = a.clone();
    let b = b.clone();
    blocking(move || Ok(a.size() == b.size() && a.digest()? == b.digest()?)).await
}

/// Compares checksums and not bytes, since a changed bit in a compressed page can leave the page as it was.
async fn same_contents(stored: &Blob, ours: &Blob) -> Result<bool> {
    let stored = stored.clone();
    let ours = ours.clone();
    blocking(move || {
        let expected = ltx::decode(ours.reader()?, |_, _| Ok(()))?;
        let found = ltx::decode(stored.reader()?, |_, _| Ok(()));
        Ok(found.is_ok_and(|found| found == expected))
    })
    .await
}

/// A slot, and the head that it leads to.
pub(super) fn encode_slot(header: &Header, changes: &Changes) -> Result<(Blob, Head)> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, header)?;
    for (number, page) in &changes.pages {
        encoder.page(*number, page)?;
    }
    let head = Head::after(header, encoder.finish()?);
    Ok((bytes.into(), head))
}
