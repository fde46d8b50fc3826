//! The page log in the bucket. A commit is confirmed only once a slot that holds it is stored, and
//! only one server at a time can store slots. This layer knows pages and files, not tables.

pub mod backup;
mod daily;
mod files;
mod image;
mod keeper;
mod log;
pub mod ltx;
mod mirror;
mod preview;
mod prune;
mod publish;
mod pusher;
mod restore;
mod running;
mod seed;
mod shadow;
#[cfg(test)]
mod simulation;
mod start;
mod status;
pub mod wal;

#[cfg(test)]
mod properties;

use std::{collections::BTreeMap, time::Duration};

pub use files::{DatabaseFiles, Identity, Stamp};
pub use log::Log;
pub use preview::candidates;
pub use publish::{holds_database, publish};
pub use restore::{Damage, Point};
pub use running::{Replica, Workers};
pub use start::take_over;
pub use status::{Chore, Phase, Status};

pub const PAGE_SIZE: usize = 4096;

/// SQLite keeps its file locks in the page at 1 GiB, and never stores anything there.
const LOCK_PAGE: u32 = (1 << 30) / PAGE_SIZE as u32 + 1;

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

    /// How often the server checks that no other has taken over its bucket
    #[arg(long, env = "INSPECTOR_FENCE_CHECK_INTERVAL", default_value = "5s", value_parser = positive_duration, value_name = "DURATION")]
    pub fence_check_interval: Duration,

    /// How far back the log can be restored. Older snapshots and slots are pruned
    #[arg(long, env = "INSPECTOR_RETAIN", default_value = "7d", value_parser = humantime::parse_duration, value_name = "DURATION")]
    pub retain: Duration,

    /// Run on a store without conditional writes. You promise that only one server ever uses it
    #[arg(long, env = "INSPECTOR_UNFENCED", value_parser = clap::builder::BoolishValueParser::new())]
    pub unfenced: bool,
}

fn positive_duration(text: &str) -> anyhow::Result<Duration> {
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
