//! All that the processes of one run share.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    faults::{Outages, Sabotage},
    history::History,
    ledger::{Event, Ledger, Violation},
};
use crate::{
    base::{Clock, Timestamp},
    bucket::ETag,
    replica::{
        Replica,
        log::{SLOTS, SNAPSHOTS},
        ltx::Header,
    },
};

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How much too soon a clock that is only minutes ahead may prune.
const SLACK: Duration = Duration::from_secs(60 * 60);

pub type Objects = BTreeMap<String, (Bytes, ETag)>;
pub type Shared = Arc<Mutex<Site>>;

pub struct Site {
    pub objects: Objects,
    pub ledger: Ledger,
    pub sabotage: Option<Sabotage>,
    pub retain: Duration,
    /// The clock that nobody sets wrong, and its first reading.
    pub true_clock: Clock,
    pub began: Timestamp,
    /// Whether links draw no faults.
    pub is_calm: bool,
    /// Whether clients send no writes.
    pub is_quiet: bool,
    /// Whether anything but the log's own code has changed the bucket.
    pub is_harmed: bool,
    /// Whether no server can reach another. They still reach the bucket.
    pub are_servers_apart: bool,
    pub standbys_may_act: bool,
    pub history: History,
    /// Every server that has been the writer.
    pub writers: Vec<(Arc<Replica>, Arc<Outages>)>,
    /// When each write was acknowledged, in order.
    pub acknowledged: Vec<(Instant, usize)>,
    /// The slots that the bucket turned down.
    pub refused: BTreeMap<String, Bytes>,
}

impl Site {
    pub fn new(sabotage: Option<Sabotage>, retain: Duration, began: Timestamp) -> Self {
        Self {
            objects: Objects::new(),
            ledger: Ledger::default(),
            sabotage,
            retain,
            true_clock: Clock::stopped_at(began),
            began,
            is_calm: false,
            is_quiet: false,
            is_harmed: false,
            are_servers_apart: false,
            standbys_may_act: true,
            history: History::default(),
            writers: Vec::new(),
            acknowledged: Vec::new(),
            refused: BTreeMap::new(),
        }
    }

    pub fn header(&self, key: &str) -> Option<Header> {
        Header::decode(self.objects.get(key)?.0.first_chunk()?).ok()
    }

    pub fn keys(&self, prefix: &str) -> Vec<String> {
        self.objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// Judges by the true time whether `key`, which has just been deleted, was old enough.
    pub fn note_pruned(&mut self, key: &str) {
        let now = self.true_clock.now().plus(SLACK);
        let is_too_soon = if key.starts_with(SLOTS) {
            self.ledger.count(Event::SlotPruned);
            false
        } else if key.starts_with(SNAPSHOTS) {
            let before_window = self.began.millis()..=now.millis() - self.retain.as_millis() as i64;
            let left = self.keys(SNAPSHOTS);
            // With no window, even a snapshot whose date is wrong is old enough.
            let is_old_enough = |its: Header| self.retain.is_zero() || before_window.contains(&its.written_at_millis);
            !left.iter().filter_map(|key| self.header(key)).any(is_old_enough)
        } else {
            let day = key.strip_prefix("db/inspector-").and_then(|name| name.strip_suffix(".db"));
            day.is_some_and(|day| now.since(day.parse().unwrap()) < 31 * DAY)
        };
        if is_too_soon && !self.is_harmed {
            self.ledger.violations.push(Violation::PrunedTooSoon(key.into()));
        }
    }
}
