use std::collections::{BTreeMap, BTreeSet};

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
    FenceCheck,
    Snapshot,
    Mirror,
    LogCheck,
    DailyCopy,
    Prune,
}

impl Chore {
    fn failure(self) -> &'static str {
        match self {
            Self::FenceCheck => "the fence could not be checked",
            Self::Snapshot => "a snapshot could not be written",
            Self::Mirror => "the mirror could not be refreshed",
            Self::LogCheck => "the check of the log failed",
            Self::DailyCopy => "the daily copy could not be written",
            Self::Prune => "old backups could not be pruned",
        }
    }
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
    /// Says what damage this server last found in the log, and that a snapshot has mended it.
    pub log_mended: Option<String>,
    /// Says which task has ended that should not have.
    pub dead_task: Option<String>,
    /// The chores that have had their first turn, well or not.
    pub tried_chores: BTreeSet<Chore>,
    /// Why each chore failed, until it next succeeds.
    pub failed_chores: BTreeMap<Chore, String>,
}

impl Status {
    /// Why the server needs a restart, if it does.
    pub fn failure(&self) -> Option<&str> {
        self.phase.stop_reason().or(self.dead_task.as_deref())
    }

    /// Notes how a turn of `chore` ended. Returns whether that changed anything.
    pub(super) fn record(&mut self, chore: Chore, failure: Option<&anyhow::Error>) -> bool {
        let is_first = self.tried_chores.insert(chore);
        let Some(cause) = failure else { return self.failed_chores.remove(&chore).is_some() || is_first };
        let error = format!("{}: {cause:#}", chore.failure());
        tracing::warn!(error, "upkeep failed");
        self.failed_chores.insert(chore, error);
        true
    }

    /// The most pressing thing that is wrong.
    pub fn last_error(&self) -> Option<&str> {
        self.push_error
            .iter()
            .chain(self.failed_chores.values())
            .chain(&self.mirror_conflict)
            .chain(&self.log_mended)
            .next()
            .map(String::as_str)
    }

    /// Whether this commit is not in the log, and never will be.
    pub fn has_lost(&self, db_seq: u64) -> bool {
        matches!(self.phase, Phase::Superseded(_)) && db_seq > self.durable_seq.max(self.doubtful_seq)
    }
}
