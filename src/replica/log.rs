//! The log's objects: their names, their headers, and the one way to claim a slot.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};

use super::{
    Changes, DatabaseFiles, blocking,
    image::Head,
    ltx::{Encoder, Header},
};
use crate::{
    base::{Clock, Random},
    bucket::{Blob, Bucket, Condition, Put},
};

const SLOTS: &str = "db/log/0000/";
const SNAPSHOTS: &str = "db/log/0009/";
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
    nonce: u64,
}

impl Log {
    pub fn new(
        bucket: Arc<dyn Bucket>,
        files: Arc<dyn DatabaseFiles>,
        scratch: PathBuf,
        clock: Clock,
        random: Random,
    ) -> Self {
        Self { bucket, files, scratch, clock, nonce: random.number() >> 16, random }
    }

    /// Twelve hex digits that tell this process from any other.
    pub fn nonce(&self) -> String {
        format!("{:012x}", self.nonce)
    }

    pub(super) async fn fetch(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self.bucket.fetch(key, &self.scratch).await?.map(|(blob, _)| blob))
    }

    pub(super) async fn slots_after(&self, slot: u64) -> Result<BTreeSet<u64>> {
        self.numbers(SLOTS, Some(&slot_key(slot)), slot_key).await
    }

    pub(super) async fn snapshots(&self) -> Result<BTreeSet<u64>> {
        self.numbers(SNAPSHOTS, None, snapshot_key).await
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.snapshots().await?.is_empty() && self.slots_after(0).await?.is_empty())
    }

    /// The numbers of the objects under `prefix` that are named as `key` names them.
    async fn numbers(&self, prefix: &str, after: Option<&str>, key: fn(u64) -> String) -> Result<BTreeSet<u64>> {
        let number = |name: &str| {
            let digits = name.strip_suffix(".ltx")?.rsplit_once('-')?.1;
            i64::from_str_radix(digits, 16).ok().map(i64::unsigned_abs).filter(|number| key(*number) == name)
        };
        Ok(self.bucket.list(prefix, after).await?.iter().filter_map(|entry| number(&entry.key)).collect())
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
