use crate::base::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    Writable,
    /// A push has gone unconfirmed for too long. It is still being tried.
    Stalled,
    /// For good: the log is no longer ours. Nothing unconfirmed will ever be in it.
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

#[derive(Debug, Clone)]
pub struct Status {
    pub phase: Phase,
    /// Every commit up to this `db_seq` is in the bucket.
    pub durable_seq: u64,
    pub last_upload: Option<Timestamp>,
    pub push_error: Option<String>,
    /// The size of the slots written or replayed since the snapshot that we started from.
    pub slot_bytes: u64,
    pub mirror_seq: Option<u64>,
    /// The `db_seq` for which a refresh of the mirror last ended, well or not.
    pub mirror_tried_seq: u64,
    pub mirror_error: Option<String>,
    /// Says where a fork was kept and how to adopt it.
    pub mirror_conflict: Option<String>,
    pub snapshot_error: Option<String>,
}

impl Status {
    /// The most pressing thing that is wrong.
    pub fn last_error(&self) -> Option<&str> {
        let errors = [&self.push_error, &self.mirror_error, &self.snapshot_error, &self.mirror_conflict];
        errors.into_iter().find_map(Option::as_deref)
    }
}
