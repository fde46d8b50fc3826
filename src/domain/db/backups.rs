//! What owners may see of the bucket, and the snapshot that they may ask for.

use async_graphql::SimpleObject;

use super::{Db, Read};
use crate::{
    base::{Error, Result, SafeInt, Timestamp},
    domain::viewer::Role,
    replica::backup::{self, Entry, State},
};

/// What the bucket can give back, going by its objects' names and headers. `inspector backup verify` reads them all.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct BackupStatus {
    /// The earliest state that can be restored. Null if no snapshot can be read.
    oldest: Option<RestorePoint>,
    /// The latest state in the bucket. Null if its object cannot be read.
    newest: Option<RestorePoint>,
    /// The full copies in the log, oldest first.
    snapshots: Vec<BackupObject>,
    /// The plain SQLite files that are kept for each UTC day, oldest first.
    daily_copies: Vec<BackupObject>,
    /// Mirrors that did not continue the log, and were set aside rather than overwritten.
    conflicts: Vec<BackupObject>,
    /// The `dbSeq` of the mirror. Null if this server has not been able to write it.
    mirror_db_seq: Option<SafeInt>,
    /// The most pressing failure of a push or of upkeep, as in `/healthz`. Null if there is none.
    last_error: Option<String>,
}

/// A state of the database that `inspector backup restore` and `rollback` can return to.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct RestorePoint {
    /// Its last commit: the value for `--seq`.
    db_seq: SafeInt,
    /// When it was sent to the bucket.
    written_at: Timestamp,
}

/// A copy of the database in the bucket.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct BackupObject {
    /// Its key, below the bucket's prefix.
    key: String,
    /// Its size as stored.
    size_bytes: SafeInt,
    /// The state that a snapshot holds. Null for other copies, and for a snapshot that cannot be read.
    point: Option<RestorePoint>,
}

/// A snapshot that the bucket now holds.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct BackupSnapshotPayload {
    /// It holds every write that was acknowledged before the request.
    snapshot: BackupObject,
    /// The damage that the log had, and that a start no longer has to get past. Null if none was found.
    mended: Option<String>,
}

impl From<State> for RestorePoint {
    fn from(state: State) -> Self {
        Self { db_seq: state.db_seq.into(), written_at: state.written_at }
    }
}

impl BackupObject {
    fn new(entry: Entry, state: Option<State>) -> Self {
        Self { key: entry.key, size_bytes: entry.size.into(), point: state.map(Into::into) }
    }
}

/// Shows that an owner is asking. It outlives the read transaction, which must not wait for the bucket.
pub struct MaySeeBackups(());

pub fn may_see_backups(read: &mut Read) -> Result<MaySeeBackups> {
    // The bucket changes without a commit.
    read.forbid_reuse();
    read.viewer().may_read(Role::Owner).map(|_| MaySeeBackups(()))
}

pub async fn status(db: &Db, _: MaySeeBackups) -> Result<BackupStatus> {
    let replica = db.replica()?;
    let inventory = backup::inventory(replica.log()).await.map_err(|cause| {
        tracing::warn!("cannot list the backups: {cause:#}");
        Error::unavailable("The bucket did not answer. Try again shortly.")
    })?;
    let status = replica.status();
    Ok(BackupStatus {
        oldest: inventory.oldest().map(Into::into),
        newest: inventory.newest.map(Into::into),
        snapshots: inventory.snapshots.into_iter().map(|(entry, state)| BackupObject::new(entry, state)).collect(),
        daily_copies: inventory.daily_copies.into_iter().map(|(_, entry)| BackupObject::new(entry, None)).collect(),
        conflicts: inventory.conflicts.into_iter().map(|entry| BackupObject::new(entry, None)).collect(),
        mirror_db_seq: status.mirror_seq.map(Into::into),
        last_error: status.last_error().map(str::to_owned),
    })
}

/// Shows that an owner is asking, with a credential that may change things.
pub struct MayTakeSnapshot(());

pub fn may_take_snapshot(read: &mut Read) -> Result<MayTakeSnapshot> {
    read.viewer().may_act(Role::Owner).map(|_| MayTakeSnapshot(()))
}

pub async fn take_snapshot(db: &Db, _: MayTakeSnapshot) -> Result<BackupSnapshotPayload> {
    let taken = db.replica()?.snapshot().await;
    let taken =
        taken.map_err(|cause| Error::unavailable(format!("No snapshot was confirmed: {cause:#}. Try again.")))?;
    Ok(BackupSnapshotPayload {
        snapshot: BackupObject::new(taken.object, Some(taken.state)),
        mended: taken.mended.map(|damage| format!("{}: {}", damage.key, damage.problem)),
    })
}
