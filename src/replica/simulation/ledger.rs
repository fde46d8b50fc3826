//! What clients were told in one run, and which promises were broken.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Acknowledged,
    Unavailable,
    /// `NOT_DURABLE`, or none at all.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(usize),
    KeptThoughUnavailable(usize),
    Damaged(String),
    StartFailed(String),
    NobodyServes(String),
    /// A server said that the bucket had changed under it, and it had not.
    FalseAlarm(String),
    PrunedTooSoon(String),
    /// A follower showed a state, with this `db_seq`, that no object in the log has led to.
    ShownButNeverHeld(u64),
    /// A follower showed a write that the log then turned out not to have.
    ShownButNotKept(usize),
    /// A follower went to this `db_seq` from a later one, or dropped a write that no rollback removed.
    WentBack(u64),
    /// A follower answered without a write that was older than `--max-lag`.
    AnsweredWithout(usize),
    FollowerWrote(String),
    Takeovers {
        expected: usize,
        seen: usize,
    },
}

/// What the runs together must have come across, or they show nothing about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Event {
    Acknowledged,
    Unavailable,
    Unknown,
    Rollback,
    SlotPruned,
    BodyCutOff,
    ClockJump,
    OlderCopy,
    ObjectDamaged,
    LogMended,
    StateImported,
    FollowerReopened,
    FollowerRefused,
    StandbyTookOver,
    StandbyLost,
    SupersededServerFollowed,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub answers: Vec<Answer>,
    /// The writes that a rollback set out to remove.
    pub undone: BTreeSet<usize>,
    /// The writes that any follower has shown.
    pub shown: BTreeSet<usize>,
    pub events: BTreeMap<Event, usize>,
    pub violations: Vec<Violation>,
}

impl Ledger {
    pub fn count(&mut self, event: Event) {
        *self.events.entry(event).or_default() += 1;
    }

    pub fn times(&self, event: Event) -> usize {
        self.events.get(&event).copied().unwrap_or(0)
    }

    /// Holds every answer against the writes that the bucket has `kept`.
    pub fn judge(&mut self, kept: &BTreeSet<usize>) {
        for (write, answer) in self.answers.clone().into_iter().enumerate() {
            match answer {
                Answer::Acknowledged => {
                    self.count(Event::Acknowledged);
                    if !kept.contains(&write) && !self.undone.contains(&write) {
                        self.violations.push(Violation::Lost(write));
                    }
                }
                Answer::Unavailable => {
                    self.count(Event::Unavailable);
                    if kept.contains(&write) {
                        self.violations.push(Violation::KeptThoughUnavailable(write));
                    }
                }
                Answer::Unknown => self.count(Event::Unknown),
            }
        }
    }
}
