//! Starts the log in a bucket that has none.

use std::path::Path;

use anyhow::{Context, Result};

use super::{
    Stamp, blocking,
    image::{Head, encode_file},
    log::{Log, snapshot_key},
    mirror::MIRROR_KEY,
    sidecar::Sidecar,
    wal,
};
use crate::base::Refusal;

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

/// [`holds_data`], for an async task.
pub async fn check_holds_data(path: &Path) -> Result<bool> {
    let path = path.to_owned();
    blocking(move || Ok(holds_data(&path))).await
}

/// Writes snapshot 1 from the first of: the mirror, the `local` file, a new database.
pub async fn seed_if_empty(log: &Log, local: &Path) -> Result<()> {
    if seed_from_mirror(log).await? {
        return Ok(());
    }
    if check_holds_data(local).await? {
        seed(log, Some(local), None).await.with_context(|| format!("{} cannot be used", local.display()))?;
    } else {
        refuse_legacy_stores(log).await?;
        seed(log, None, None).await?;
    }
    Ok(())
}

/// Seeds an empty log from the mirror, if there is one. Returns whether there is a log now.
pub async fn seed_from_mirror(log: &Log) -> Result<bool> {
    if !log.is_empty().await? {
        return Ok(true);
    }
    let Some(mirror) = log.fetch(MIRROR_KEY).await? else { return Ok(false) };
    let scratch = log.scratch.clone();
    let (digest, file) = blocking(move || Ok((mirror.digest()?, mirror.into_file(&scratch)?))).await?;
    seed(log, Some(&file), Some(digest)).await.with_context(|| format!("the bucket's {MIRROR_KEY} cannot be used"))?;
    Ok(true)
}

/// Returns the new log's id, unless another process seeded the log first.
pub async fn seed(log: &Log, source: Option<&Path>, seed_digest: Option<String>) -> Result<Option<String>> {
    let stamp = Stamp { seed_digest, ..Stamp::of_new_log(&log.random) };
    let (admitted, db_seq) = log.admit(source, stamp.clone()).await?;
    let written_at_millis = log.now().millis();
    let head = Head { slot: 1, link: log.random.number(), db_seq, written_at_millis, ..Head::default() };
    let header = log.snapshot_header(head);
    let scratch = log.scratch.clone();
    let snapshot = blocking(move || encode_file(&admitted, header, &scratch)).await?;
    // In this order, so that the sidecar of a log that has begun meanwhile is left alone.
    let sidecar = Sidecar::fetch(log).await?;
    if !log.is_empty().await? {
        return Ok(None);
    }
    Sidecar::forget_slot(log, sidecar).await?;
    Ok(log.create(&snapshot_key(1), snapshot).await?.then_some(stamp.log_id))
}

async fn refuse_legacy_stores(log: &Log) -> Result<()> {
    for prefix in LEGACY_STORES {
        if let Some(store) = log.list(prefix, None).await?.first() {
            let key = &store.key;
            return Err(Refusal(format!(
                "the bucket holds legacy JSON stores, such as {key}, and no database; run `inspector import` first"
            ))
            .into());
        }
    }
    Ok(())
}
