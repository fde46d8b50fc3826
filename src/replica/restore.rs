//! Rebuilds the database from a snapshot and the slots after it.

use std::fmt;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use tempfile::TempPath;

use super::{
    blocking,
    image::{ApplyError, Head, Image},
    log::{DOWNLOADS_AT_ONCE, Log, slot_key, snapshot_key},
    ltx::{self, Header},
    sidecar::Sidecar,
    timeline,
};
use crate::{
    base::{Refusal, Timestamp},
    bucket::Blob,
};

/// An object that the log needs is missing or altered.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the log is damaged at {key}: {problem}")]
pub struct Damage {
    pub key: String,
    pub problem: String,
    /// The state just before the object, unless it is a snapshot.
    pub reached: Option<Head>,
}

impl Damage {
    pub(super) fn missing(key: String, reached: Option<Head>) -> Self {
        Self { key, problem: "it is missing".into(), reached }
    }
}

/// Damage that stands between us and the state that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{damage}. {}", self.way_out())]
pub struct Unrestorable {
    pub damage: Damage,
    pub last_good: Option<Head>,
}

impl Unrestorable {
    fn way_out(&self) -> String {
        let lossless = "If a server still runs on this bucket, run `inspector backup snapshot`, which loses nothing. \
                        If not, put the object back, or run `inspector import --force --from FILE.db` on the last \
                        server's database file, or failing that on db/inspector.db or a daily copy";
        match self.last_good {
            Some(Head { db_seq, .. }) => format!(
                "{lossless}. As a last resort, `inspector backup rollback --seq {db_seq}` drops every later write"
            ),
            None => format!("{lossless}. No earlier point can be restored"),
        }
    }
}

/// Where a restore stops: after the last slot at or before this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    Newest,
    Seq(u64),
    Time(Timestamp),
}

/// A [`Point`] that each header can be held against by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    None,
    Seq(u64),
    Slot(u64),
}

impl Limit {
    fn covers(self, header: &Header) -> bool {
        match self {
            Self::None => true,
            Self::Seq(db_seq) => header.db_seq <= db_seq,
            Self::Slot(slot) => header.last_slot <= slot,
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Newest => out.write_str("the newest state"),
            Self::Seq(db_seq) => write!(out, "db_seq {db_seq}"),
            Self::Time(time) => time.fmt(out),
        }
    }
}

pub struct Restored {
    pub image: Image,
    /// The snapshot that it started from.
    pub snapshot: Head,
    /// The size of the slots applied since.
    pub slot_bytes: u64,
}

/// The state at the end of the log, by way of the newest snapshot.
pub async fn newest(log: &Log) -> Result<Restored> {
    // Read before any listing, so that every slot that it vouches for is listed.
    let vouched_for = Sidecar::vouches_for(log).await?;
    let mut snapshot = log.snapshots().await?.pop_last();
    let mut listed_again = false;
    loop {
        let attempt =
            async { Restored::at_snapshot(log, snapshot.unwrap_or(1)).await?.catch_up(log, vouched_for).await };
        let damage = match attempt.await {
            Ok(state) => return Ok(state),
            Err(error) => error.downcast::<Damage>()?,
        };
        // A running server may have pruned what we were reading, or written while we listed.
        let newer = log.snapshots().await?.pop_last();
        if newer <= snapshot && std::mem::replace(&mut listed_again, true) {
            return Err(explain(log, damage).await);
        }
        snapshot = newer;
    }
}

/// Adds the last good point, which for a damaged snapshot is as far as an older one leads.
async fn explain(log: &Log, damage: Damage) -> anyhow::Error {
    let last_good = match damage.reached {
        Some(head) => Some(head),
        None => match at(log, Point::Newest).await {
            Ok(state) => Some(state.image.head()),
            Err(error) => match error.downcast::<Unrestorable>() {
                Ok(further) => further.last_good,
                Err(error) => return error.context(damage),
            },
        },
    };
    Unrestorable { damage, last_good }.into()
}

/// The state at `point`, by way of the newest snapshot before it that is intact.
pub async fn at(log: &Log, point: Point) -> Result<Restored> {
    let too_early = || Refusal(format!("the log does not reach back to {point}; see `inspector backup list`"));
    let limit = match point {
        Point::Newest => Limit::None,
        Point::Seq(db_seq) => Limit::Seq(db_seq),
        Point::Time(time) => Limit::Slot(timeline::slot_at(log, time).await?.ok_or_else(too_early)?),
    };
    let vouched_for = Sidecar::vouches_for(log).await?;
    let snapshots = log.snapshots().await?;
    let mut first_damage = None;
    for &slot in snapshots.iter().rev() {
        if log.header(&snapshot_key(slot)).await?.is_some_and(|header| !limit.covers(&header)) {
            continue;
        }
        let state = match Restored::at_snapshot(log, slot).await {
            Ok(state) => state,
            Err(error) => {
                first_damage.get_or_insert(error.downcast::<Damage>()?);
                continue;
            }
        };
        let last = log.last_slot_after(slot).await?.max(vouched_for);
        return state.replay(log, last, limit).await.map_err(|error| match error.downcast::<Damage>() {
            Ok(damage) => Unrestorable { last_good: damage.reached, damage }.into(),
            Err(error) => error,
        });
    }
    match first_damage.or_else(|| snapshots.is_empty().then(|| Damage::missing(snapshot_key(1), None))) {
        Some(damage) => Err(Unrestorable { damage, last_good: None }.into()),
        None => Err(too_early().into()),
    }
}

fn apply(image: Image, key: String, slot: u64, object: &Blob) -> Result<Image> {
    let reached = Some(image.head()).filter(|head| head.slot > 0);
    image.apply(slot, object).map_err(|error| match error {
        ApplyError::Damaged(_) => Damage { key, problem: error.to_string(), reached }.into(),
        ApplyError::Disk(_) => error.into(),
    })
}

/// The header of an object whose every byte is intact.
pub(super) fn checked_header(object: &Blob) -> Result<Header> {
    Ok(ltx::decode(object.reader()?, |_, _| Ok(()))?.0)
}

impl Restored {
    pub async fn at_snapshot(log: &Log, slot: u64) -> Result<Self> {
        let key = snapshot_key(slot);
        let object = log.fetch(&key).await?.ok_or_else(|| Damage::missing(key.clone(), None))?;
        let scratch = log.scratch.clone();
        let image = blocking(move || apply(Image::empty(&scratch)?, key, slot, &object)).await?;
        Ok(Self { snapshot: image.head(), image, slot_bytes: 0 })
    }

    /// A private copy of the file.
    pub async fn copy(self, log: &Log) -> Result<(Self, TempPath)> {
        let scratch = log.scratch.clone();
        blocking(move || Ok(self.image.copy(&scratch).map(|copy| (self, copy))?)).await
    }

    /// Applies every slot that the bucket lists, and at least those up to `vouched_for`.
    pub async fn catch_up(self, log: &Log, vouched_for: u64) -> Result<Self> {
        let last = log.last_slot_after(self.image.head().slot).await?.max(vouched_for);
        self.replay(log, last, Limit::None).await
    }

    /// Applies the slots up to `last`, or to `limit` if that comes first.
    pub async fn replay(mut self, log: &Log, last: u64, limit: Limit) -> Result<Self> {
        let start = self.image.head().slot;
        let download = |slot| async move { log.fetch(&slot_key(slot)).await };
        let downloads = stream::iter(start + 1..=last).map(download).buffered(DOWNLOADS_AT_ONCE);
        let mut batches = std::pin::pin!(downloads.ready_chunks(DOWNLOADS_AT_ONCE));
        let mut arrived = false;
        while !arrived && let Some(batch) = batches.next().await {
            (self, arrived) = blocking(move || self.apply_until(limit, batch)).await?;
            (log.progress)(self.image.head().slot - start, last - start);
        }
        Ok(self)
    }

    pub async fn apply(self, object: Blob) -> Result<Self> {
        Ok(blocking(move || self.apply_until(Limit::None, vec![Ok(Some(object))])).await?.0)
    }

    /// Also returns whether `limit` has been reached.
    fn apply_until(mut self, limit: Limit, downloads: Vec<Result<Option<Blob>>>) -> Result<(Self, bool)> {
        for download in downloads {
            let head = self.image.head();
            // What lies beyond the very point that was asked for may be damaged, and does not matter.
            if limit == Limit::Seq(head.db_seq) {
                return Ok((self, true));
            }
            let key = slot_key(head.slot + 1);
            let object = download?.ok_or_else(|| Damage::missing(key.clone(), Some(head)))?;
            let is_beyond = |header: Header| header.link == head.link && !limit.covers(&header);
            if limit != Limit::None && checked_header(&object).is_ok_and(is_beyond) {
                return Ok((self, true));
            }
            self.image = apply(self.image, key, head.slot + 1, &object)?;
            self.slot_bytes += object.size();
        }
        Ok((self, false))
    }
}
