use std::collections::BTreeMap;

use tokio::time::Instant;

use crate::base::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    Writable,
    /// A push has gone unconfirmed for too long. It is still being tried.
    Stalled,
    /// For good: the log is no longer ours. See [`Status::has_lost`].
    Superseded(String),
    /// For good: a commit could not be captured, so the process must exit.
    Broken(String),
}

impl Phase {
    /// Why the server no longer serves, if it has stopped for good.
    pub fn stop_reason(&self) -> Option<&str> {
        match self {
            Self::Writable | Self::Stalled => None,
            Self::Superseded(reason) | Self::Broken(reason) => Some(reason),
        }
    }
}

/// Upkeep that can fail without failing a write, most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Chore {
    Mirror,
    Snapshot,
    DailyCopy,
    Prune,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub phase: Phase,
    /// Every commit up to this `db_seq` is in the bucket.
    pub durable_seq: u64,
    /// Commits up to this may be in the bucket, though we can no longer tell.
    pub doubtful_seq: u64,
    pub last_upload: Option<Timestamp>,
    pub push_error: Option<String>,
    /// The size of the slots written or replayed since the snapshot that we started from.
    pub slot_bytes: u64,
    pub mirror_seq: Option<u64>,
    /// The `db_seq` for which a refresh of the mirror last ended, well or not.
    pub mirror_tried_seq: u64,
    pub mirror_behind_since: Option<Instant>,
    /// Says where a fork was kept and how to adopt it.
    pub mirror_conflict: Option<String>,
    /// Why each chore failed, until it next succeeds.
    pub failed_chores: BTreeMap<Chore, String>,
}

impl Status {
    /// The most pressing thing that is wrong.
    pub fn last_error(&self) -> Option<&str> {
        self.push_error
            .iter()
            .chain(self.failed_chores.values())
            .chain(&self.mirror_conflict)
            .next()
            .map(String::as_str)
    }

    /// Whether this commit is not in the log, and never will be.
    pub fn has_lost(&self, db_seq: u64) -> bool {
        matches!(self.phase, Phase::Superseded(_)) && db_seq > self.durable_seq.max(self.doubtful_seq)
    }
}
