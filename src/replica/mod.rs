//! The page log in the bucket. This layer knows pages and files, not tables.
//!
//! The log is a row of numbered objects, the **slots**. Each holds the pages that some commits changed, and is stored
//! only if its number is still free. A commit is confirmed once its slot is stored. That one condition is all the
//! locking there is: of two servers that want the next slot, the store gives it to one, and the other stops writing.
//!
//! **Taking over** ([`start`], [`fence`]). A new server restores the newest snapshot and the slots after it, while the
//! old one still writes. It then stores an empty slot, its **fence**, under the next number. The old writer's next slot
//! is refused, so the newcomer has every confirmed write and nothing can be added behind its back. No clock or lease
//! is involved. What would break this is a store that ignores the condition, or a fence that is deleted.
//!
//! **Writing** ([`running`], [`pusher`], [`tenure`], [`upkeep`]). Commits queue in a [`Replica`], and the pusher sends
//! them as the next slot. Meanwhile the writer checks that the log is still its own, and keeps backups.
//!
//! **Following** ([`follower`], [`standby`]). A follower restores in the same way but puts no fence. It asks for the
//! slot after its own again and again. A standby is a follower that puts a fence once the writer seems to have gone,
//! and a writer that has been taken over goes on as a follower.

pub mod backup;
mod chain;
mod daily;
mod fence;
mod files;
mod follower;
mod freshness;
mod image;
mod local;
mod log;
pub mod ltx;
mod mirror;
mod present;
mod preview;
mod prune;
mod publish;
mod pusher;
mod restore;
mod retry;
mod running;
mod seed;
mod shadow;
mod sidecar;
#[cfg(test)]
mod simulation;
mod snapshots;
mod stand_down;
mod standby;
mod start;
mod status;
mod steady_clock;
mod supervisor;
mod tenure;
mod timeline;
mod upkeep;
pub mod wal;
mod workers;

#[cfg(test)]
mod properties;

use std::{collections::BTreeMap, time::Duration};

pub use files::{DatabaseFiles, Identity, Stamp};
pub use follower::{Change, Follower};
pub use freshness::Freshness;
pub use log::Log;
pub use present::Replaced;
pub use preview::candidates;
pub use publish::{holds_database, publish, would_replace};
pub use restore::{Damage, Point};
pub use retry::Retry;
pub use running::Replica;
pub use stand_down::TAKEN_OVER;
pub use standby::WriterContact;
pub use start::{Installed, probe, take_over};
pub use status::{Chore, Phase, Status};
pub use workers::Workers;

pub const PAGE_SIZE: usize = 4096;

/// SQLite keeps its file locks in the page at 1 GiB, and never stores anything there.
const LOCK_PAGE: u32 = (1 << 30) / PAGE_SIZE as u32 + 1;

/// How often upkeep looks at the calendar. A timer that was set for midnight would drift from it.
const UPKEEP_TICK: Duration = Duration::from_secs(1);
const UPKEEP_RETRY_AFTER: Duration = Duration::from_secs(5);

pub type Page = [u8; PAGE_SIZE];

/// What one or more commits did to the file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub pages: BTreeMap<u32, Box<Page>>,
    /// The size of the database afterwards.
    pub page_count: u32,
}

impl Changes {
    fn absorb(&mut self, later: Self) {
        self.pages.extend(later.pages);
        self.page_count = later.page_count;
        self.drop_pages_past_the_end();
    }

    fn drop_pages_past_the_end(&mut self) {
        self.pages.split_off(&self.page_count.saturating_add(1));
    }
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Durability")]
pub struct ReplicaSettings {
    /// How long a write waits for the bucket before it is answered NOT_DURABLE
    #[arg(long, env = "INSPECTOR_PUSH_TIMEOUT", default_value = "10s", value_parser = positive_duration, value_name = "DURATION")]
    pub push_timeout: Duration,

    /// How soon after a write db/inspector.db is refreshed; 0 refreshes it before every answer
    #[arg(long, env = "INSPECTOR_MIRROR_INTERVAL", default_value = "10s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub mirror_interval: Duration,

    /// How often the server checks that no other has taken over its bucket, and that the bucket is still the same
    #[arg(long, env = "INSPECTOR_FENCE_CHECK_INTERVAL", default_value = "5s", value_parser = positive_duration, value_name = "DURATION")]
    pub fence_check_interval: Duration,

    /// How often the server checks that no object that a start needs is missing. A snapshot then mends the log
    #[arg(long, env = "INSPECTOR_LOG_CHECK_INTERVAL", default_value = "1m", value_parser = positive_duration, value_name = "DURATION")]
    pub log_check_interval: Duration,

    /// How often the server downloads those objects, to check every checksum as well
    #[arg(long, env = "INSPECTOR_LOG_VERIFY_INTERVAL", default_value = "1h", value_parser = positive_duration, value_name = "DURATION")]
    pub log_verify_interval: Duration,

    /// How far back the log can be restored. Older snapshots and slots are pruned
    #[arg(long, env = "INSPECTOR_RETAIN", default_value = "7d", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub retain: Duration,

    /// Run on a store without conditional writes. You promise that only one server ever uses it
    #[arg(long, env = "INSPECTOR_UNFENCED", value_parser = clap::builder::BoolishValueParser::new())]
    pub unfenced: bool,
}

pub fn positive_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    anyhow::ensure!(!duration.is_zero(), "it must be longer than zero");
    Ok(duration)
}

/// Runs file work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> anyhow::Result<T> {
    // The simulation has no other thread, so that a seed gives the same run every time.
    if cfg!(test) {
        return work();
    }
    tokio::task::spawn_blocking(work).await?
}
