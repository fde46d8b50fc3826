//! Makes a SQLite file the bucket's database. The log never rewinds: the file becomes its newest state.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use super::{
    Changes, ReplicaSettings, Stamp, blocking,
    image::{Head, encode_file},
    log::{Claim, Log, encode_slot, slot_key, snapshot_key},
    ltx::Header,
    mirror::{MIRROR_KEY, Mirror, Sidecar},
    restore::{self, Point, Restored, Unrestorable, checked_header},
    seed::{seed, seed_from_mirror},
    start::{Contender, Takeover, claim_or_give_up, probe},
};
use crate::bucket::{Blob, Condition, Put};

#[derive(Debug, Clone, Copy)]
pub struct Published {
    /// The `db_seq` that the file has in the log.
    pub db_seq: u64,
    /// Whether the bucket had a database before, in which case a running server must be restarted.
    pub replaced: bool,
}

/// Whether the bucket has a log, or a mirror from which one would be seeded. It only reads.
pub async fn holds_database(log: &Log) -> Result<bool> {
    Ok(!log.is_empty().await? || log.bucket.peek(MIRROR_KEY, 1).await?.is_some())
}

/// Seeds an empty bucket with `file`. In any other, supersedes the running server and appends `file`,
/// so that what it replaces can still be restored. A file that cannot be used changes nothing.
/// `reconcile` is given `file` and the state that it replaces.
pub async fn publish<T: Send + 'static>(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    reconcile: fn(&Path, &Path) -> Result<T>,
) -> Result<Published> {
    if !holds_database(log).await? {
        probe(log, settings).await?;
        if let Some(log_id) = seed(log, Some(file), None).await.context("the database cannot be used")? {
            let takeover = Takeover::fence(log.clone(), settings).await?;
            // If not, a whole log came and went while we were held up.
            if takeover.identity.log_id == Some(log_id) {
                return Ok(Published { replaced: false, ..finish(takeover.mirror, takeover.state).await });
            }
        }
    }
    let amend = async |present: Option<TempPath>| {
        let file = file.to_owned();
        // An import is also the way out of a database that cannot be read.
        if let Err(cause) = blocking(move || reconcile(&file, &present.context("none is left")?)).await {
            tracing::warn!("the replaced database cannot be read, so check the tokens yourself: {cause:#}");
        }
        Ok(())
    };
    replace(log, settings, file, amend).await
}

/// [`publish`] for a bucket that has a database. Once no server can add to that, `amend` is given a copy
/// of it, if any can be had, and may still change `file`.
pub(super) async fn replace(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    amend: impl AsyncFnOnce(Option<TempPath>) -> Result<()>,
) -> Result<Published> {
    probe(log, settings).await?;
    // A trial, so that a bad file unseats nobody.
    log.admit(Some(file), Stamp::of_new_log(log)).await.context("the database cannot be used")?;
    if let Err(cause) = seed_from_mirror(log).await {
        // The mirror then counts as a fork, and is kept.
        tracing::warn!("starting the log without the mirror: {cause:#}");
        seed(log, Some(file), None).await?;
    }
    let takeover = match Takeover::fence(log.clone(), settings).await {
        Ok(takeover) => takeover.settle_mirror().await?,
        Err(error) => return rescue(log, settings, file, &error.downcast()?, amend).await,
    };
    let (state, present) = takeover.state.copy(log).await?;
    amend(Some(present)).await?;
    let takeover = Takeover { state, ..takeover }.replace_state(file).await?;
    Ok(finish(takeover.mirror, takeover.state).await)
}

/// Goes on above a damaged log, and deletes nothing. The state gets a new `log_id`, so that the mirror and
/// local files, which may hold writes that the log has lost, count as foreign and are kept.
async fn rescue(
    log: &Log,
    settings: &ReplicaSettings,
    file: &Path,
    damage: &Unrestorable,
    amend: impl AsyncFnOnce(Option<TempPath>) -> Result<()>,
) -> Result<Published> {
    let fence = fence_above_everything(log, settings).await?;
    amend(best_copy(log, damage).await?).await?;
    let stamp = Stamp { lowest_db_seq: fence.db_seq + 1, ..Stamp::of_new_log(log) };
    let (admitted, db_seq) = log.admit(Some(file), stamp).await?;
    let (header, local) = (Header { fence: true, db_seq, ..log.snapshot_header(fence) }, log.clone());
    let (snapshot, identity) =
        blocking(move || Ok((encode_file(&admitted, header, &local.scratch)?, local.files.identify(&admitted)?)))
            .await?;
    let put = log.bucket.put(&snapshot_key(fence.slot), snapshot, Condition::IfAbsent).await?;
    ensure!(put != Put::Refused, "another server took over the bucket meanwhile; nothing was changed");
    let state = Restored::at_snapshot(log, fence.slot).await?;
    Ok(finish(Mirror::new(log.clone(), identity), state).await)
}

/// The newest state that can still be had of a damaged log: the mirror, or the last good point.
pub(super) async fn best_copy(log: &Log, damage: &Unrestorable) -> Result<Option<TempPath>> {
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

async fn fence_above_everything(log: &Log, settings: &ReplicaSettings) -> Result<Head> {
    let mut contender = Contender::default();
    loop {
        let header = Header { fence: true, ..log.slot_header(furthest_trace(log).await?) };
        let (object, head) = encode_slot(&header, &Changes::default())?;
        match claim_or_give_up(log, settings, head.slot, &object).await? {
            Claim::Ours => return Ok(head),
            Claim::Foreign(_) => contender.lost(log).await,
        }
    }
}

/// The highest slot and `db_seq` of which the bucket has any sign.
async fn furthest_trace(log: &Log) -> Result<Head> {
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

/// The state is in the log by now, so a mirror that fails is only late.
async fn finish(mut mirror: Mirror, state: Restored) -> Published {
    let head = state.image.head();
    let refresh = async { mirror.refresh(Blob::from_file(state.image.into_file())?, head).await };
    if let Err(cause) = refresh.await {
        tracing::warn!("the mirror will be refreshed at the next start: {cause:#}");
    }
    Published { db_seq: head.db_seq, replaced: true }
}
