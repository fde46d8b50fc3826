//! What this layer needs to know about a database file, and asks the layer above for.

use std::path::Path;

use anyhow::Result;

use crate::base::Random;

/// What a database says about its own place in a log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub db_seq: u64,
    /// The `db_seq` of our own last write. Another program's writes leave it behind.
    pub log_seq: Option<u64>,
    pub log_id: Option<String>,
    /// The SHA-256 of the mirror that the log was seeded from.
    pub seed_digest: Option<String>,
}

/// What an incoming file is given as it joins a log.
#[derive(Debug, Clone)]
pub struct Stamp {
    pub log_id: String,
    pub seed_digest: Option<String>,
    /// Its `db_seq` is raised to this, if lower.
    pub lowest_db_seq: u64,
}

impl Stamp {
    pub(super) fn of_new_log(random: &Random) -> Self {
        Self { log_id: hex::encode(random.bytes::<16>()), seed_digest: None, lowest_db_seq: 0 }
    }
}

/// Every call blocks, and opens its file through SQLite, which may rewrite it.
pub trait DatabaseFiles: Send + Sync {
    /// Fills the empty file `target` with `source`, or a new database: at our page size, checked,
    /// migrated and stamped. Returns its `db_seq`.
    fn admit(&self, source: Option<&Path>, target: &Path, stamp: &Stamp) -> Result<u64>;

    fn identify(&self, file: &Path) -> Result<Identity>;

    /// Fails if this release cannot run on the file.
    fn migrate(&self, file: &Path) -> Result<()>;

    fn quick_check(&self, file: &Path) -> Result<()>;
}
