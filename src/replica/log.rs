//! The log's objects: their names, their headers, and the one way to claim a slot.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::{
    Changes, DatabaseFiles, Stamp, blocking,
    image::Head,
    ltx::{Encoder, HEADER_SIZE, Header},
};
use crate::{
    base::{Clock, Metrics, Random},
    bucket::{Blob, Bucket, Condition, Metered, Put},
};

pub const SLOTS: &str = "db/log/0000/";
pub const SNAPSHOTS: &str = "db/log/0009/";
pub const YIELD_KEY: &str = "db/yield";

pub fn slot_key(slot: u64) -> String {
    format!("{SLOTS}{slot:016x}-{slot:016x}.ltx")
}

pub fn snapshot_key(slot: u64) -> String {
    format!("{SNAPSHOTS}{:016x}-{slot:016x}.ltx", 1)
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
    pub(super) metrics: Arc<Metrics>,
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
        let (nonce, progress) = (random.number() >> 16, Arc::new(|_, _| {}));
        let metrics = Arc::<Metrics>::default();
        let bucket = Arc::new(Metered(bucket, metrics.clone()));
        Self { bucket, files, scratch, clock, random, progress, metrics, nonce, _owned_scratch: None }
    }

    /// Makes `folder` the scratch folder, which is then removed with the last clone.
    pub fn owning(self, folder: TempDir) -> Self {
        Self { scratch: folder.path().to_owned(), _owned_scratch: Some(Arc::new(folder)), ..self }
    }

    /// Twelve hex digits that tell this process from any other.
    pub fn nonce(&self) -> String {
        format!("{:012x}", self.nonce)
    }

    pub(super) async fn fetch(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self.bucket.fetch(key, &self.scratch).await?.map(|(blob, _)| blob))
    }

    /// An object as a private file in the scratch folder.
    pub(super) async fn fetch_file(&self, key: &str) -> Result<Option<TempPath>> {
        let Some(blob) = self.fetch(key).await? else { return Ok(None) };
        let scratch = self.scratch.clone();
        blocking(move || Ok(Some(blob.into_file(&scratch)?))).await
    }

    /// What an object's header claims, unless the object is absent or the header unreadable.
    pub(super) async fn header(&self, key: &str) -> Result<Option<Header>> {
        let start = self.bucket.peek(key, HEADER_SIZE as u64).await?;
        Ok(start.and_then(|start| Header::decode(start.first_chunk()?).ok()))
    }

    /// A copy of `source`, or a new database, that is fit to join the log, and its `db_seq`.
    pub(super) async fn admit(&self, source: Option<&Path>, stamp: Stamp) -> Result<(TempPath, u64)> {
        let (files, source) = (self.files.clone(), source.map(Path::to_owned));
        let admitted = NamedTempFile::new_in(&self.scratch)?.into_temp_path();
        blocking(move || files.admit(source.as_deref(), &admitted, &stamp).map(|db_seq| (admitted, db_seq))).await
    }

    /// The highest slot that is listed, or `slot` if none is higher.
    pub(super) async fn last_slot_after(&self, slot: u64) -> Result<u64> {
        Ok(self.slots_after(slot).await?.pop_last().unwrap_or(slot))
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
        let number = |name: &str| {
            let digits = name.strip_suffix(".ltx")?.rsplit_once('-')?.1;
            i64::from_str_radix(digits, 16).ok().map(i64::unsigned_abs).filter(|number| key(*number) == name)
        };
        Ok(self
            .bucket
            .list(prefix, after)
            .await?
            .iter()
            .filter_map(|entry| Some((number(&entry.key)?, entry.size)))
            .collect())
    }

    /// The header of a slot that follows `head` and changes nothing.
    pub(super) fn slot_header(&self, head: Head) -> Header {
        let written_at_millis = self.clock.now().millis().max(head.written_at_millis);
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
        let (mut allowed, mut pause) = ((patience / 3).min(LONGEST_TRY), Duration::from_millis(10));
        loop {
            let outcome = tokio::time::timeout(allowed + for_size, self.try_claim(slot, object)).await;
            match outcome.context("the bucket did not answer in time").flatten() {
                Ok(claim) => return claim,
                Err(cause) => on_failure(cause),
            }
            tokio::time::sleep(pause).await;
            (allowed, pause) = ((allowed * 2).min(LONGEST_TRY), (pause * 2).min(LONGEST_PAUSE));
        }
    }

    async fn try_claim(&self, slot: u64, object: &Blob) -> Result<Claim> {
        let key = slot_key(slot);
        if self.bucket.put(&key, object.clone(), Condition::IfAbsent).await? != Put::Refused {
            return Ok(Claim::Ours);
        }
        // The refusal may be about our own earlier try, whose reply was lost.
        let stored = self.fetch(&key).await?.with_context(|| format!("{key} was refused, yet is absent"))?;
        Ok(if same(&stored, object).await? { Claim::Ours } else { Claim::Foreign(stored) })
    }
}

pub(super) async fn same(a: &Blob, b: &Blob) -> Result<bool> {
    if let (Blob::Memory(a), Blob::Memory(b)) = (a, b) {
        return Ok(a == b);
    }
    let (a, b) = (a.clone(), b.clone());
    blocking(move || Ok(a.size() == b.size() && a.digest()? == b.digest()?)).await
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
