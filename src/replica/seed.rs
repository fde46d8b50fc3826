//! Starts the log in a bucket that has none.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{
    Stamp, blocking,
    image::{Head, encode_file},
    log::{Log, snapshot_key},
    mirror::{MIRROR_KEY, Sidecar},
    wal,
};
use crate::{
    base::Refusal,
    bucket::{Blob, Condition},
};

/// What a bucket held before it held a database.
const LEGACY_STORES: [&str; 9] = [
    "access/inspector_roles.json",
    "catalog/reciter_catalog.json",
    "state/reciter_state.json",
    "requests/pending.json",
    "requests/completed.json",
    "requests/returned.json",
    "requests/discarded.json",
    "activity/state.json",
    "audit/",
];

/// Whether there is a database at `path`, counting one that is still all in its write-ahead log.
pub fn holds_data(path: &Path) -> bool {
    [path, &wal::beside(path, "-wal")].iter().any(|file| file.metadata().is_ok_and(|file| file.len() > 0))
}

/// Writes snapshot 1 from the first of: the mirror, the `local` file, a new database.
pub async fn seed_if_empty(log: &Log, local: &Path) -> Result<()> {
    let sidecar = Sidecar::fetch(log).await?;
    if !log.is_empty().await? {
        return Ok(());
    }
    let snapshot = if let Some(mirror) = log.fetch(MIRROR_KEY).await? {
        let log = log.clone();
        blocking(move || {
            let digest = mirror.digest()?;
            first_snapshot(&log, Some(&mirror.into_file(&log.scratch)?), Some(digest))
        })
        .await
        .with_context(|| format!("the bucket's {MIRROR_KEY} cannot be used"))?
    } else if holds_data(local) {
        let (log, path) = (log.clone(), local.to_owned());
        blocking(move || first_snapshot(&log, Some(&path), None))
            .await
            .with_context(|| format!("{} cannot be used", local.display()))?
    } else {
        refuse_legacy_stores(log).await?;
        let log = log.clone();
        blocking(move || first_snapshot(&log, None, None)).await?
    };
    Sidecar::forget_slot(log, sidecar).await?;
    // If another server has just seeded the log, we restore from its snapshot instead.
    log.bucket.put(&snapshot_key(1), snapshot, Condition::IfAbsent).await?;
    Ok(())
}

fn first_snapshot(log: &Log, source: Option<&Path>, seed_digest: Option<String>) -> Result<Blob> {
    let stamp = Stamp { log_id: hex::encode(log.random.bytes::<16>()), seed_digest, lowest_db_seq: 0 };
    let admitted = NamedTempFile::new_in(&log.scratch)?.into_temp_path();
    let db_seq = log.files.admit(source, &admitted, &stamp)?;
    let written_at_millis = log.clock.now().millis();
    let head = Head { slot: 1, link: log.random.number(), db_seq, written_at_millis, ..Head::default() };
    encode_file(&admitted, log.snapshot_header(head), &log.scratch)
}

async fn refuse_legacy_stores(log: &Log) -> Result<()> {
    for prefix in LEGACY_STORES {
        if let Some(store) = log.bucket.list(prefix, None).await?.first() {
            let key = &store.key;
            return Err(Refusal(format!(
                "the bucket holds legacy JSON stores, such as {key}, and no database; run `inspector import` first"
            ))
            .into());
        }
    }
    Ok(())
}
