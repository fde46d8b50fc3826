//! The small JSON object beside the mirror. It also shows how far the log must reach, so that a restore notices when
//! the last slots are gone.

use std::io::Read;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{blocking, log::Log};
use crate::{
    base::Timestamp,
    bucket::{Condition, ETag, Put},
};

pub const SIDECAR_KEY: &str = "db/inspector.seq";

/// The Python service's three keys, then ours.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sidecar {
    pub seq: u64,
    pub nonce: String,
    pub ts: Option<Timestamp>,
    /// The log reaches at least this far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u64>,
}

impl Sidecar {
    /// One that is missing or unreadable vouches for nothing.
    pub async fn fetch(log: &Log) -> Result<(Self, Option<ETag>)> {
        let Some((blob, etag)) = log.fetch_version(SIDECAR_KEY).await? else {
            return Ok(Default::default());
        };
        let found = blocking(move || Ok(serde_json::from_reader(blob.reader()?.take(4096)).ok())).await?;
        Ok((found.filter(Self::can_be_counted_from).unwrap_or_default(), Some(etag)))
    }

    fn can_be_counted_from(&self) -> bool {
        self.seq.max(self.slot.unwrap_or(0)) < 1 << 62
    }

    /// The slot that the log must reach.
    pub async fn vouches_for(log: &Log) -> Result<u64> {
        Ok(Self::fetch(log).await?.0.slot.unwrap_or(0))
    }

    pub async fn store(&self, log: &Log, seen: Option<ETag>) -> Result<Put> {
        log.put(SIDECAR_KEY, serde_json::to_vec(self)?.into(), Condition::unchanged(seen)).await
    }

    /// Before a new log is seeded: a slot of the old one would make the new one look damaged.
    pub async fn forget_slot(log: &Log, (mut sidecar, seen): (Self, Option<ETag>)) -> Result<()> {
        if sidecar.slot.take().is_some() {
            tracing::warn!("the bucket has a sidecar of ours but no log; starting a new log");
            sidecar.store(log, seen).await?;
        }
        Ok(())
    }
}
