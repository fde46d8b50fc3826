//! Makes a SQLite file the bucket's database. The log never rewinds: the file becomes its newest state.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    Changes, ReplicaSettings, Stamp, blocking,
    fence::{self, Fence, SlotRace},
    image::{Head, encode_file},
    log::{Claim, Log, encode_slot, snapshot_key},
    ltx::Header,
    mirror::{MIRROR_KEY, Mirror},
    present::{Present, Replaced, highest_known_head},
    restore::{Restored, Unrestorable},
    seed::{seed, seed_from_mirror},
    start::{Takeover, probe},
    tenure::Tenure,
};
use crate::bucket::Blob;

pub struct Published<T> {
    /// The `db_seq` that the file has in the log.
    pub db_seq: u64,
    /// The database that the bucket had before. If there was one, a running server must be restarted.
    pub replaced: Option<Replaced<T>>,
}

/// Whether the bucket has a log, or a mirror from which one would be seeded. It only reads.
pub async fn holds_database(log: &Log) -> Result<bool> {
    Ok(!log.is_empty().await? || log.peek_header(MIRROR_KEY).await?.is_some())
}

/// What [`publish`] would replace. It only reads the bucket, but `reconcile` may change `file`.
pub async fn would_replace<T: Send + 'static>(
    log: &Log,
    file: &Path,
    reconcile: impl FnOnce(&Path, &Path) -> Result<T> + Send + 'static,
) -> Result<Option<Replaced<T>>> {
    if !holds_database(log).await? {
        return Ok(None);
    }
    Ok(Some(Present::read(log).await?.reconcile(log, file, reconcile).await?))
}

/// Seeds an empty bucket with `file`. In any other, supersedes the running server and appends `file`,
/// so that what it replaces can still be restored. A file that cannot be used changes nothing.
/// `reconcile` is given `file` and the state that it replaces. Its failure stops nothing, since an import is also the
/// way out of a database that cannot be read.
pub async fn publish<T: Send + 'static>(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    reconcile: impl FnOnce(&Path, &Path) -> Result<T> + Send + 'static,
) -> Result<Published<T>> {
    if !holds_database(log).await? {
        probe(log, settings).await?;
        if let Some(log_id) = seed(log, Some(file), None).await.context("the database cannot be used")? {
            let takeover = Takeover::fence(log.clone(), settings, None).await?;
            // Another process may have emptied the bucket and seeded it again since our seed. Then the log is not ours.
            if takeover.identity.log_id == Some(log_id) {
                let db_seq = finish(log, takeover.fence, takeover.mirror, takeover.state).await;
                return Ok(Published { db_seq, replaced: None });
            }
        }
    }
    let amend = async |present: Present| present.reconcile(log, file, reconcile).await;
    let (db_seq, replaced) = replace(log, settings, file, amend).await?;
    Ok(Published { db_seq, replaced: Some(replaced) })
}

/// [`publish`] for a bucket that has a database. Once no server can add to that, `amend` is given it, and may still
/// change `file`. Returns the file's `db_seq` in the log, and what `amend` returned.
pub(super) async fn replace<T>(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    amend: impl AsyncFnOnce(Present) -> Result<T>,
) -> Result<(u64, T)> {
    probe(log, settings).await?;
    // A trial, so that a bad file unseats nobody.
    log.admit(Some(file), Stamp::of_new_log(&log.random)).await.context("the database cannot be used")?;
    if let Err(cause) = seed_from_mirror(log).await {
        // The mirror then counts as a fork, and is kept.
        tracing::warn!("starting the log without the mirror: {cause:#}");
        seed(log, Some(file), None).await?;
    }
    let takeover = match Takeover::fence(log.clone(), settings, None).await {
        Ok(takeover) => takeover,
        Err(error) => return rescue(log, settings, file, &error.downcast()?, amend).await,
    };
    let db_seq = takeover.head().db_seq;
    let (state, copy) = takeover.state.copy(log).await?;
    let amended = amend(Present { file: Some(copy), db_seq, is_damaged: false }).await?;
    let takeover = Takeover { state, ..takeover }.replace_state(file).await?;
    Ok((finish(log, takeover.fence, takeover.mirror, takeover.state).await, amended))
}

/// Goes on above a damaged log, and deletes nothing. The state gets a new `log_id`, so that the mirror and
/// local files, which may hold writes that the log has lost, count as foreign and are kept.
async fn rescue<T>(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    damage: &Unrestorable,
    amend: impl AsyncFnOnce(Present) -> Result<T>,
) -> Result<(u64, T)> {
    let (fence, head) = fence_above_everything(log, settings).await?;
    let amended = amend(Present::of_damaged_log(log, damage, head).await?).await?;
    let stamp = Stamp { lowest_db_seq: head.db_seq + 1, ..Stamp::of_new_log(&log.random) };
    let (admitted, db_seq) = log.admit(Some(file), stamp).await?;
    let header = Header { fence: true, db_seq, ..log.snapshot_header(head) };
    let (snapshot, identity) = {
        let log = log.clone();
        blocking(move || Ok((encode_file(&admitted, header, &log.scratch)?, log.files.identify(&admitted)?))).await?
    };
    let is_ours = log.create(&snapshot_key(head.slot), snapshot).await?;
    ensure!(is_ours, "another server took over the bucket meanwhile; nothing was changed");
    let state = Restored::at_snapshot(log, head.slot).await?;
    Ok((finish(log, fence, Mirror::new(identity), state).await, amended))
}

async fn fence_above_everything(log: &Log, settings: &ReplicaSettings) -> Result<(Fence, Head)> {
    let mut slot_race = SlotRace::default();
    loop {
        let header = Header { fence: true, ..log.slot_header(highest_known_head(log).await?) };
        let (object, head) = encode_slot(&header, &Changes::default())?;
        match fence::claim(log, settings, head.slot, &object).await? {
            Claim::Ours => return Ok((Fence { slot: head.slot, object }, head)),
            Claim::Foreign(_) => slot_race.note_loss(log).await,
        }
    }
}

/// Refreshes the mirror, and returns the state's `db_seq`. The state is in the log by now, so a mirror that fails is
/// only late.
async fn finish(log: &Log, fence: Fence, mut mirror: Mirror, state: Restored) -> u64 {
    let head = state.image.head();
    let tenure = Tenure::new(log.clone(), fence, state.snapshot, head);
    let refresh = async {
        let file = blocking(move || Ok(Blob::from_file(state.image.into_file())?)).await?;
        mirror.refresh(&tenure, file, head).await
    };
    if let Err(cause) = refresh.await {
        tracing::warn!("the mirror will be refreshed at the next start: {cause:#}");
    }
    head.db_seq
}
