//! Rebuilds the database from the newest snapshot and the slots after it.

use anyhow::Result;
use futures_util::{StreamExt, stream};

use super::{
    blocking,
    image::{ApplyError, Head, Image},
    log::{Log, slot_key, snapshot_key},
    mirror::Sidecar,
};
use crate::bucket::Blob;

const DOWNLOADS_AT_ONCE: usize = 16;

/// An object that the log needs is missing or altered.
#[derive(Debug, thiserror::Error)]
#[error("the log is damaged at {key}: {problem}")]
pub struct Damage {
    pub key: String,
    pub problem: String,
}

impl Damage {
    fn missing(key: String) -> anyhow::Error {
        Self { key, problem: "it is missing".into() }.into()
    }
}

pub struct Restored {
    pub image: Image,
    /// The snapshot that it started from.
    pub snapshot: Head,
    /// The size of the slots applied since.
    pub slot_bytes: u64,
}

/// The state at the end of the log.
pub async fn newest(log: &Log) -> Result<Restored> {
    // Read before any listing, so that every slot that it vouches for is listed.
    let vouched_for = Sidecar::fetch(log).await?.0.slot.unwrap_or(0);
    let mut snapshot = log.snapshots().await?.pop_last();
    let mut listed_again = false;
    loop {
        let damage = match from_snapshot(log, snapshot, vouched_for).await {
            Err(error) if error.is::<Damage>() => error,
            outcome => return outcome,
        };
        // A running server may have pruned what we were reading, or written while we listed.
        let newer = log.snapshots().await?.pop_last();
        if newer <= snapshot && std::mem::replace(&mut listed_again, true) {
            return Err(damage);
        }
        snapshot = newer;
    }
}

async fn from_snapshot(log: &Log, snapshot: Option<u64>, vouched_for: u64) -> Result<Restored> {
    let slot = snapshot.ok_or_else(|| Damage::missing(snapshot_key(1)))?;
    let object = log.fetch(&snapshot_key(slot)).await?.ok_or_else(|| Damage::missing(snapshot_key(slot)))?;
    let empty = Image::empty(&log.scratch)?;
    let image = blocking(move || apply(empty, snapshot_key(slot), slot, &object)).await?;
    Restored { snapshot: image.head(), image, slot_bytes: 0 }.catch_up(log, vouched_for).await
}

fn apply(image: Image, key: String, slot: u64, object: &Blob) -> Result<Image> {
    image.apply(slot, object).map_err(|error| match error {
        ApplyError::Damaged(_) => Damage { key, problem: error.to_string() }.into(),
        ApplyError::Disk(_) => error.into(),
    })
}

impl Restored {
    /// Applies every slot that the bucket lists, and at least those up to `vouched_for`.
    pub async fn catch_up(mut self, log: &Log, vouched_for: u64) -> Result<Self> {
        let applied = self.image.head().slot;
        let last = log.slots_after(applied).await?.pop_last().unwrap_or(0).max(vouched_for);
        let download = |slot| async move {
            let object = log.fetch(&slot_key(slot)).await?;
            Ok((slot, object.ok_or_else(|| Damage::missing(slot_key(slot)))?))
        };
        let downloads = stream::iter(applied + 1..=last).map(download).buffered(DOWNLOADS_AT_ONCE);
        let mut batches = std::pin::pin!(downloads.ready_chunks(DOWNLOADS_AT_ONCE));
        while let Some(batch) = batches.next().await {
            self = self.apply_all(batch).await?;
        }
        Ok(self)
    }

    pub async fn apply(self, slot: u64, object: Blob) -> Result<Self> {
        self.apply_all(vec![Ok((slot, object))]).await
    }

    async fn apply_all(mut self, slots: Vec<Result<(u64, Blob)>>) -> Result<Self> {
        blocking(move || {
            for download in slots {
                let (slot, object) = download?;
                self.image = apply(self.image, slot_key(slot), slot, &object)?;
                self.slot_bytes += object.size();
            }
            Ok(self)
        })
        .await
    }
}
