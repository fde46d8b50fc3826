//! How far behind the bucket a follower may be, going by when it last looked.

use std::time::Duration;

use tokio::time::Instant;

/// Shows a write within two seconds, for about 65 cents a month in reads at S3's prices.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(1600);
const POLLS_WITHIN_MAX_LAG: u32 = 6;
/// A check is made this many polls before it would be too late, so that it can fail and be tried again.
const POLLS_FOR_A_CHECK: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub struct Freshness {
    pub max_lag: Duration,
    /// When a poll began that found the slot after ours free.
    pub(super) polled_at: Option<Instant>,
    /// When a check began that ruled out the other reasons for a free slot: pruning, damage and a changed bucket.
    pub(super) checked_at: Option<Instant>,
}

impl Freshness {
    pub fn unknown(max_lag: Duration) -> Self {
        Self { max_lag, polled_at: None, checked_at: None }
    }

    pub fn poll_interval(&self) -> Duration {
        LONGEST_POLL_INTERVAL.min(self.max_lag / POLLS_WITHIN_MAX_LAG)
    }

    pub(super) fn is_check_due(&self) -> bool {
        self.time_left() <= self.poll_interval() * POLLS_FOR_A_CHECK
    }

    /// The time since the follower was last seen to have the whole log.
    pub fn lag(&self) -> Option<Duration> {
        self.polled_at.map(|at| at.elapsed())
    }

    /// How much longer the follower may answer, unless it hears from the bucket again.
    pub fn time_left(&self) -> Duration {
        self.checked_at.map_or(Duration::ZERO, |at| self.max_lag.saturating_sub(at.elapsed()))
    }

    pub fn is_fresh(&self) -> bool {
        !self.time_left().is_zero()
    }
}
