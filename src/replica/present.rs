//! The state that a rollback or an import replaces.

use std::path::Path;

use anyhow::Result;
use tempfile::TempPath;

use super::{
    blocking,
    image::Head,
    log::{Log, slot_key, snapshot_key},
    mirror::{Download, MIRROR_KEY},
    restore::{self, Point, Unrestorable, checked_header},
    sidecar::Sidecar,
};

pub struct Present {
    /// The newest copy that can be had. Of a damaged log it may be behind `db_seq`.
    pub file: Option<TempPath>,
    /// The last commit of which the bucket has any sign.
    pub db_seq: u64,
    pub is_damaged: bool,
}

/// What is known of a state that is replaced, or in a dry run would be.
pub struct Replaced<T> {
    pub db_seq: u64,
    pub log_id: Option<String>,
    /// If so, a rollback cannot bring it back.
    pub is_damaged: bool,
    /// What comparing it with its replacement gave. `None` if no copy of it could be had.
    pub reconciled: Option<Result<T>>,
}

impl Present {
    /// What a start would serve now. It only reads the bucket, which must hold a database.
    pub async fn read(log: &Log) -> Result<Self> {
        let mirror = Download::fetch(log).await?;
        if log.is_empty().await? {
            return Self::of_mirror(log, mirror).await;
        }
        let image = match restore::newest(log).await {
            Ok(newest) => newest.image,
            Err(error) => return Self::of_damaged_log(log, &error.downcast()?, highest_known_head(log).await?).await,
        };
        let head = image.head();
        let files = log.files.clone();
        let (identity, file) = blocking(move || {
            let file = image.into_file();
            Ok((files.identify(&file).ok(), file))
        })
        .await?;
        match mirror.zip(identity) {
            Some((mirror, ours)) if mirror.continues(&ours, head) => Self::of_mirror(log, Some(mirror)).await,
            _ => Ok(Self { file: Some(file), db_seq: head.db_seq, is_damaged: false }),
        }
    }

    async fn of_mirror(log: &Log, mirror: Option<Download>) -> Result<Self> {
        let Some(mirror) = mirror else { return Ok(Self { file: None, db_seq: 0, is_damaged: false }) };
        let db_seq = mirror.db_seq().unwrap_or(0);
        Ok(Self { file: Some(mirror.into_file(log).await?), db_seq, is_damaged: false })
    }

    pub async fn of_damaged_log(log: &Log, damage: &Unrestorable, furthest: Head) -> Result<Self> {
        Ok(Self { file: best_copy(log, damage).await?, db_seq: furthest.db_seq, is_damaged: true })
    }

    /// Gives `reconcile` the file `replacement`, which it may change, and this state's.
    pub async fn reconcile<T: Send + 'static>(
        self,
        log: &Log,
        replacement: &Path,
        reconcile: impl FnOnce(&Path, &Path) -> Result<T> + Send + 'static,
    ) -> Result<Replaced<T>> {
        let files = log.files.clone();
        let replacement = replacement.to_owned();
        let Self { file, db_seq, is_damaged } = self;
        blocking(move || {
            let log_id = file.as_ref().and_then(|file| files.identify(file).ok()?.log_id);
            let reconciled = file.map(|file| reconcile(&replacement, &file));
            Ok(Replaced { db_seq, log_id, is_damaged, reconciled })
        })
        .await
    }
}

/// The newest state that can still be had of a damaged log: the mirror, or the last good point.
async fn best_copy(log: &Log, damage: &Unrestorable) -> Result<Option<TempPath>> {
    let last_good = damage.last_good.map(|head| head.db_seq);
    if let Some(file) = log.fetch_file(MIRROR_KEY).await? {
        let files = log.files.clone();
        let usable = blocking(move || {
            files.quick_check(&file)?;
            files.migrate(&file)?;
            Ok((files.identify(&file)?.db_seq, file))
        });
        if let Ok((db_seq, file)) = usable.await
            && Some(db_seq) > last_good
        {
            return Ok(Some(file));
        }
    }
    let Some(db_seq) = last_good else { return Ok(None) };
    Ok(Some(restore::at(log, Point::Seq(db_seq)).await?.image.into_file()))
}

/// The highest slot and `db_seq` of which the bucket has any sign.
pub async fn highest_known_head(log: &Log) -> Result<Head> {
    let sidecar = Sidecar::fetch(log).await?.0;
    let snapshot = log.snapshots().await?.pop_last().unwrap_or(1);
    let slots = log.slots_after(snapshot.saturating_sub(1)).await?;
    let slot = slots.last().copied().max(sidecar.slot).unwrap_or(0).max(snapshot);
    let mut db_seq = sidecar.seq;
    for key in slots.into_iter().rev().map(slot_key).chain([snapshot_key(snapshot)]) {
        let Some(object) = log.fetch(&key).await? else { continue };
        if let Ok(header) = blocking(move || checked_header(&object)).await {
            db_seq = db_seq.max(header.db_seq);
            break;
        }
    }
    Ok(Head { slot, db_seq, link: log.random.number(), page_count: 1, written_at_millis: 0 })
}
