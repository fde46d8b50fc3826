//! The plain SQLite file that other programs read. One of them, the Python service, also writes it,
//! so it is never replaced unseen.

use anyhow::{Result, bail};
use tempfile::TempPath;

use super::{
    Identity, blocking,
    image::Head,
    log::Log,
    sidecar::{SIDECAR_KEY, Sidecar},
    tenure::Tenure,
};
use crate::bucket::{Blob, Condition, ETag, Put};

pub const MIRROR_KEY: &str = "db/inspector.db";
pub const CONFLICTS: &str = "db/conflicts/";
/// How many puts and judgements one refresh may take.
const MOST_STEPS: usize = 4;

/// One version of the mirror, downloaded.
pub struct Download {
    blob: Blob,
    pub etag: ETag,
    /// `None` if it is no database of Inspector's or the Python service's.
    identity: Option<Identity>,
}

impl Download {
    pub async fn fetch(log: &Log) -> Result<Option<Self>> {
        let Some((blob, etag)) = log.fetch_version(MIRROR_KEY).await? else { return Ok(None) };
        let log = log.clone();
        blocking(move || {
            let identity = log.files.identify(&blob.clone().into_file(&log.scratch)?).ok();
            Ok(Some(Self { blob, etag, identity }))
        })
        .await
    }

    pub fn db_seq(&self) -> Option<u64> {
        self.identity.as_ref().map(|identity| identity.db_seq)
    }

    /// Whether another program has gone on from `head` in it.
    pub fn continues(&self, ours: &Identity, head: Head) -> bool {
        self.identity.as_ref().is_some_and(|found| {
            found.log_id == ours.log_id && found.log_seq == Some(head.db_seq) && found.db_seq != head.db_seq
        })
    }

    pub async fn into_file(self, log: &Log) -> Result<TempPath> {
        let scratch = log.scratch.clone();
        blocking(move || Ok(self.blob.into_file(&scratch)?)).await
    }
}

/// The version of the mirror that we may replace.
struct Seen {
    etag: Option<ETag>,
    /// Only for a mirror of ours.
    db_seq: Option<u64>,
}

pub struct Mirror {
    ours: Identity,
    seen: Option<Seen>,
    /// The key under which the last fork was kept.
    conflict: Option<String>,
}

impl Mirror {
    pub fn new(ours: Identity) -> Self {
        Self { ours, seen: None, conflict: None }
    }

    /// The `db_seq` of the mirror, when it is known to be ours.
    pub fn db_seq(&self) -> Option<u64> {
        self.seen.as_ref()?.db_seq
    }

    /// Allows this version to be replaced, now that its content is safe elsewhere.
    pub fn release(&mut self, etag: ETag) {
        self.seen = Some(Seen { etag: Some(etag), db_seq: None });
    }

    /// Says where the last fork was kept, and how to adopt it.
    pub fn conflict_notice(&self) -> Option<String> {
        let key = self.conflict.as_ref()?;
        Some(format!(
            "{MIRROR_KEY} held a database that does not continue this log; it is kept as {key}. \
             To make it the database instead, download it and run `inspector import --force --from FILE.db`"
        ))
    }

    /// Allows the mirror that was `found` to be replaced, after keeping a copy of it if it is a fork. One of ours that
    /// is past `highest_db_seq` holds writes that the log has lost, and is kept too.
    pub async fn judge(&mut self, log: &Log, found: Option<Download>, highest_db_seq: u64) -> Result<()> {
        let Some(Download { blob, etag, identity }) = found else {
            self.seen = Some(Seen { etag: None, db_seq: None });
            return Ok(());
        };
        let ours = identity.filter(|found| found.log_id == self.ours.log_id && found.log_seq == Some(found.db_seq));
        let db_seq = ours.map(|found| found.db_seq).filter(|db_seq| *db_seq <= highest_db_seq);
        if db_seq.is_none() {
            self.keep_unless_seed(log, blob).await?;
        }
        self.seen = Some(Seen { etag: Some(etag), db_seq });
        Ok(())
    }

    async fn keep_unless_seed(&mut self, log: &Log, blob: Blob) -> Result<()> {
        let content = blob.clone();
        let digest = blocking(move || Ok(content.digest()?)).await?;
        if self.ours.seed_digest.as_ref() != Some(&digest) {
            // Named by content, so that a retry keeps no second copy.
            let key = format!("{CONFLICTS}inspector-{}.db", &digest[..16]);
            log.put(&key, blob, Condition::IfAbsent).await?;
            self.conflict = Some(key);
            tracing::warn!("{}", self.conflict_notice().unwrap_or_default());
        }
        Ok(())
    }

    /// Makes `database`, the state at `head`, the mirror, unless the mirror is ours and as new.
    pub async fn refresh(&mut self, tenure: &Tenure, database: Blob, head: Head) -> Result<()> {
        let log = &tenure.log;
        for _ in 0..MOST_STEPS {
            // Taken, because after a put whose outcome is unknown the mirror must be judged again.
            let Some(seen) = self.seen.take() else {
                let found = Download::fetch(log).await?;
                tenure.ensure_same_log().await?;
                // A mirror of ours that is ahead of this server is a later server's.
                self.judge(log, found, u64::MAX).await?;
                continue;
            };
            if seen.db_seq >= Some(head.db_seq) {
                self.seen = Some(seen);
                return self.write_sidecar(tenure, head).await;
            }
            // Any other put is refused by a bucket that is not ours.
            if seen.etag.is_none() {
                tenure.ensure_same_log().await?;
            }
            if let Put::Stored(etag) = log.put(MIRROR_KEY, database.clone(), Condition::unchanged(seen.etag)).await? {
                self.seen = Some(Seen { etag: Some(etag), db_seq: Some(head.db_seq) });
                return self.write_sidecar(tenure, head).await;
            }
        }
        bail!("another program keeps replacing {MIRROR_KEY}")
    }

    async fn write_sidecar(&self, tenure: &Tenure, head: Head) -> Result<()> {
        let log = &tenure.log;
        let (stored, seen) = Sidecar::fetch(log).await?;
        // A later server's sidecar stays.
        if self.db_seq() == Some(head.db_seq) && stored.slot < Some(head.slot) {
            let nonce = log.nonce();
            if stored.nonce != nonce {
                tenure.ensure_same_log().await?;
            }
            let sidecar = Sidecar { seq: head.db_seq, nonce, ts: Some(log.now()), slot: Some(head.slot) };
            anyhow::ensure!(sidecar.store(log, seen).await? != Put::Refused, "another program replaced {SIDECAR_KEY}");
        }
        Ok(())
    }
}
