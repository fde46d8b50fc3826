//! What the bucket can give back: its inventory, a check of all of it, any retained state, and a rollback.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::civil::Date;
use tempfile::TempPath;

use super::{
    ReplicaSettings, daily,
    image::Head,
    log::{Log, slot_key, snapshot_key},
    ltx::Header,
    mirror::CONFLICTS,
    present::{Present, Replaced},
    publish,
    restore::{self, Damage, Limit, Point, Restored},
    sidecar::Sidecar,
};
use crate::base::{Refusal, Timestamp};
pub use crate::bucket::Entry;

/// A state of the database that the log holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub slot: u64,
    pub db_seq: u64,
    pub written_at: Timestamp,
}

impl From<Head> for State {
    fn from(head: Head) -> Self {
        let written_at = Timestamp::from_millis(head.written_at_millis).unwrap_or(jiff::Timestamp::UNIX_EPOCH.into());
        Self { slot: head.slot, db_seq: head.db_seq, written_at }
    }
}

impl From<Header> for State {
    fn from(header: Header) -> Self {
        Head::after(&header, 0).into()
    }
}

/// What the names and headers in the bucket say. Only [`verify`] shows that it is true.
pub struct Inventory {
    /// Oldest first, each with its state if its header can be read.
    pub snapshots: Vec<(Entry, Option<State>)>,
    pub newest: Option<State>,
    pub daily_copies: Vec<(Date, Entry)>,
    pub conflicts: Vec<Entry>,
}

impl Inventory {
    pub fn oldest(&self) -> Option<State> {
        self.snapshots.iter().find_map(|(_, state)| *state)
    }
}

pub async fn inventory(log: &Log) -> Result<Inventory> {
    let mut snapshots = Vec::new();
    let mut newest_snapshot = 0;
    for (slot, size) in log.snapshot_sizes().await? {
        let key = snapshot_key(slot);
        let state = log.header(&key).await?.map(State::from);
        snapshots.push((Entry { key, size }, state));
        newest_snapshot = slot;
    }
    let newest = match log.slots_after(newest_snapshot).await?.pop_last() {
        Some(slot) => log.header(&slot_key(slot)).await?.map(State::from),
        None => snapshots.last().and_then(|(_, state)| *state),
    };
    let (daily_copies, conflicts) = tokio::try_join!(daily::list(log), log.list(CONFLICTS, None))?;
    Ok(Inventory { snapshots, newest, daily_copies, conflicts })
}

/// The state at `point`, as a file in the log's scratch folder.
pub async fn restore(log: &Log, point: Point) -> Result<(TempPath, State)> {
    let image = restore::at(log, point).await?.image;
    let state = image.head().into();
    Ok((image.into_file(), state))
}

pub struct Verification {
    pub snapshots: usize,
    /// How many slots were applied.
    pub slots: u64,
    /// The first bad object after each snapshot, where there is one.
    pub damage: Vec<Damage>,
    /// The same, from before a snapshot, a rollback or an import that went on above the damage.
    pub passed_over: Vec<Damage>,
    /// The newest state, or why a server cannot start.
    pub newest: Result<(TempPath, State)>,
}

/// Reads every snapshot and every slot after the oldest, and checks each checksum and link.
pub async fn verify(log: &Log) -> Result<Verification> {
    let vouched_for = Sidecar::vouches_for(log).await?;
    let snapshots = Vec::from_iter(log.snapshots().await?);
    let mut found = Vec::new();
    let mut passed_over = Vec::new();
    let mut slots = 0;
    let mut newest = None;
    for (index, &slot) in snapshots.iter().enumerate() {
        let next = snapshots.get(index + 1).copied();
        let next_header = match next {
            Some(next) => log.header(&snapshot_key(next)).await?,
            None => None,
        };
        // Such a snapshot starts afresh, and nothing links to it.
        let rescued = next_header.is_some_and(|header| header.fence);
        let last = match next {
            Some(next) => next - u64::from(rescued),
            None => log.last_slot_after(slot).await?.max(vouched_for),
        };
        let stretch = async { Restored::at_snapshot(log, slot).await?.replay(log, last, Limit::None).await };
        match stretch.await {
            Ok(Restored { image, .. }) => {
                slots += last - slot;
                let reached = image.head();
                if let Some(next) = next.filter(|_| !rescued && next_header.is_some_and(|its| its.link != reached.link))
                {
                    let problem = "it does not continue the slots before it".into();
                    found.push((slot, Damage { key: snapshot_key(next), problem, reached: Some(reached) }));
                }
                newest = next.is_none().then(|| (image.into_file(), reached.into()));
            }
            Err(error) => found.push((slot, error.downcast::<Damage>()?)),
        }
        if rescued {
            passed_over.extend(found.drain(..).map(|(_, damage)| damage));
        }
    }
    // A running server may have pruned what we were reading.
    let remaining = log.snapshots().await?;
    let damage = found.into_iter().filter(|(slot, _)| remaining.contains(slot)).map(|(_, damage)| damage).collect();
    let newest = match newest {
        Some(newest) => Ok(newest),
        None => restore::newest(log).await.map(|Restored { image, .. }| {
            let state = image.head().into();
            (image.into_file(), state)
        }),
    };
    Ok(Verification { snapshots: snapshots.len(), slots, damage, passed_over, newest })
}

pub struct RolledBack<T> {
    pub to: State,
    pub replaced: Replaced<T>,
    /// The `db_seq` that the state has now. `None` after a dry run.
    pub db_seq: Option<u64>,
}

/// Makes the state at `point` the newest. `reconcile` is given that state's file, which it may change, and
/// the present one's: first as a trial, and again once no server can write any more.
pub async fn roll_back<T: Send + 'static>(
    log: &Log,
    settings: &ReplicaSettings,
    point: Point,
    dry_run: bool,
    reconcile: impl Fn(&Path, &Path) -> Result<T> + Clone + Send + 'static,
) -> Result<RolledBack<T>> {
    let chosen = restore::at(log, point).await?;
    let to = State::from(chosen.image.head());
    let present = Present::read(log).await?;
    if present.is_damaged {
        tracing::warn!("tokens and roles that were revoked beyond the damage may come back; check them yourself");
    } else if present.db_seq == to.db_seq {
        bail!(Refusal(format!("nothing has been written since {point}, so there is nothing to undo")));
    }
    let amend =
        async |earlier: &Path, present: Present| match present.reconcile(log, earlier, reconcile.clone()).await? {
            Replaced { reconciled: Some(Err(cause)), .. } => Err(cause),
            replaced => Ok(replaced),
        };
    // On a copy, so that the real run still has all its changes to report.
    let (chosen, trial) = chosen.copy(log).await?;
    let replaced = amend(&trial, present).await?;
    drop(trial);
    if dry_run {
        return Ok(RolledBack { to, replaced, db_seq: None });
    }
    let chosen = chosen.image.into_file();
    let (db_seq, replaced) =
        publish::replace(log, settings, &chosen, async |present| amend(&chosen, present).await).await?;
    Ok(RolledBack { to, replaced, db_seq: Some(db_seq) })
}
