//! The plain SQLite file that other programs read. One of them, the Python service, also writes it,
//! so it is never replaced unseen.

use std::io::Read;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{Identity, blocking, image::Head, log::Log};
use crate::{
    base::Timestamp,
    bucket::{Blob, Condition, ETag, Put},
};

pub const MIRROR_KEY: &str = "db/inspector.db";
pub const CONFLICTS: &str = "db/conflicts/";
const SIDECAR_KEY: &str = "db/inspector.seq";

/// The Python service's three keys, then ours.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sidecar {
    pub seq: u64,
    nonce: String,
    ts: Option<Timestamp>,
    /// The log reaches at least this far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<u64>,
}

impl Sidecar {
    /// One that is missing or unreadable vouches for nothing.
    pub async fn fetch(log: &Log) -> Result<(Self, Option<ETag>)> {
        let Some((blob, etag)) = log.bucket.fetch(SIDECAR_KEY, &log.scratch).await? else {
            return Ok(Default::default());
        };
        let found = serde_json::from_reader(blob.reader()?.take(4096)).ok();
        Ok((found.filter(Self::can_be_counted_from).unwrap_or_default(), Some(etag)))
    }

    fn can_be_counted_from(&self) -> bool {
        self.seq.max(self.slot.unwrap_or(0)) < 1 << 62
    }

    /// The slot that the log must reach.
    pub async fn vouches_for(log: &Log) -> Result<u64> {
        Ok(Self::fetch(log).await?.0.slot.unwrap_or(0))
    }

    async fn store(&self, log: &Log, seen: Option<ETag>) -> Result<Put> {
        log.bucket.put(SIDECAR_KEY, serde_json::to_vec(self)?.into(), Condition::unchanged(seen)).await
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

pub enum Verdict {
    /// The mirror may be replaced: it is absent, ours, or a fork of which a copy has been kept.
    Settled,
    /// Another program has continued from our head.
    Continuation(TempPath, ETag),
}

/// The version of the mirror that we may replace.
struct Seen {
    etag: Option<ETag>,
    /// Only for a mirror of ours.
    db_seq: Option<u64>,
}

pub struct Mirror {
    log: Log,
    ours: Identity,
    seen: Option<Seen>,
    /// The key under which the last fork was kept.
    pub conflict: Option<String>,
}

impl Mirror {
    pub fn new(log: Log, ours: Identity) -> Self {
        Self { log, ours, seen: None, conflict: None }
    }

    /// The `db_seq` of the mirror, when it is known to be ours.
    pub fn db_seq(&self) -> Option<u64> {
        self.seen.as_ref()?.db_seq
    }

    /// Allows this version to be replaced, now that its content is safe elsewhere.
    pub fn release(&mut self, etag: ETag) {
        self.seen = Some(Seen { etag: Some(etag), db_seq: None });
    }

    /// Judges the mirror by its contents. `fence` is given only at start.
    pub async fn judge(&mut self, fence: Option<Head>) -> Result<Verdict> {
        let Some((blob, etag)) = self.log.bucket.fetch(MIRROR_KEY, &self.log.scratch).await? else {
            self.seen = Some(Seen { etag: None, db_seq: None });
            return Ok(Verdict::Settled);
        };
        let (log, content) = (self.log.clone(), blob.clone());
        let (file, found) = blocking(move || {
            let file = content.into_file(&log.scratch)?;
            let found = log.files.identify(&file).ok();
            Ok((file, found))
        })
        .await?;
        match found.filter(|found| found.log_id == self.ours.log_id) {
            Some(Identity { db_seq, log_seq, .. })
                if log_seq == Some(db_seq) && !self.outruns(fence, db_seq).await? =>
            {
                self.seen = Some(Seen { etag: Some(etag), db_seq: Some(db_seq) });
                return Ok(Verdict::Settled);
            }
            Some(Identity { log_seq, .. }) if log_seq.is_some() && log_seq == fence.map(|fence| fence.db_seq) => {
                return Ok(Verdict::Continuation(file, etag));
            }
            _ => self.keep_unless_seed(blob).await?,
        }
        self.release(etag);
        Ok(Verdict::Settled)
    }

    /// Whether a mirror of ours holds writes that the log has lost, rather than those of a later server.
    async fn outruns(&self, fence: Option<Head>, db_seq: u64) -> Result<bool> {
        let Some(fence) = fence.filter(|fence| fence.db_seq < db_seq) else { return Ok(false) };
        Ok(self.log.last_slot_after(fence.slot).await? == fence.slot)
    }

    async fn keep_unless_seed(&mut self, blob: Blob) -> Result<()> {
        let content = blob.clone();
        let digest = blocking(move || Ok(content.digest()?)).await?;
        if self.ours.seed_digest.as_ref() != Some(&digest) {
            // Named by content, so that a retry keeps no second copy.
            let key = format!("{CONFLICTS}inspector-{}.db", &digest[..16]);
            self.log.bucket.put(&key, blob, Condition::IfAbsent).await?;
            tracing::warn!("{}", conflict_notice(&key));
            self.conflict = Some(key);
        }
        Ok(())
    }

    /// Makes `database`, the state at `head`, the mirror, unless the mirror is ours and as new.
    pub async fn refresh(&mut self, database: Blob, head: Head) -> Result<()> {
        for _ in 0..3 {
            // Taken, because after a put whose outcome is unknown the mirror must be judged again.
            let Some(seen) = self.seen.take() else {
                self.judge(None).await?;
                continue;
            };
            if seen.db_seq >= Some(head.db_seq) {
                self.seen = Some(seen);
                return self.write_sidecar(head).await;
            }
            let put = self.log.bucket.put(MIRROR_KEY, database.clone(), Condition::unchanged(seen.etag)).await?;
            if let Put::Stored(etag) = put {
                self.seen = Some(Seen { etag: Some(etag), db_seq: Some(head.db_seq) });
                return self.write_sidecar(head).await;
            }
        }
        bail!("another program keeps replacing {MIRROR_KEY}")
    }

    async fn write_sidecar(&self, head: Head) -> Result<()> {
        let (stored, seen) = Sidecar::fetch(&self.log).await?;
        // A later server's sidecar stays.
        if self.db_seq() == Some(head.db_seq) && stored.slot < Some(head.slot) {
            let (nonce, ts) = (self.log.nonce(), Some(self.log.clock.now()));
            let put = Sidecar { seq: head.db_seq, nonce, ts, slot: Some(head.slot) }.store(&self.log, seen).await?;
            anyhow::ensure!(put != Put::Refused, "another program replaced {SIDECAR_KEY}");
        }
        Ok(())
    }
}

pub fn conflict_notice(key: &str) -> String {
    format!(
        "{MIRROR_KEY} held a database that does not continue this log; it is kept as {key}. \
         To make it the database instead, download it and run `inspector import --force --from FILE.db`"
    )
}
