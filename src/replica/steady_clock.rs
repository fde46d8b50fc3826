//! The time of day that the log goes by.
//!
//! A host's clock can be wrong for a moment. Times in the log are written once, and pruning cannot be undone, so a
//! reading that disagrees with the time that has really passed is believed only once it has lasted. Until then the
//! earlier of the two is used: a time that is too early makes a rollback and a prune keep more, never less.

use std::time::Duration;

use parking_lot::Mutex;

use crate::base::{Clock, Timestamp};

/// Readings that differ by no more than this agree.
pub const TOLERANCE_MILLIS: i64 = 2000;
const BELIEVED_AFTER: Duration = Duration::from_secs(60);

pub struct SteadyClock {
    clock: Clock,
    readings: Mutex<Readings>,
}

struct Readings {
    /// The last reading that was believed, and [`Clock::elapsed`] at that moment.
    believed: (Timestamp, Duration),
    doubted_since: Option<Duration>,
}

impl SteadyClock {
    pub fn new(clock: Clock) -> Self {
        let readings = Readings { believed: (clock.now(), clock.elapsed()), doubted_since: None };
        Self { clock, readings: Mutex::new(readings) }
    }

    pub fn now(&self) -> Timestamp {
        let mut readings = self.readings.lock();
        let reading = self.clock.now();
        let elapsed = self.clock.elapsed();
        let (believed, believed_at) = readings.believed;
        let expected = believed.plus(elapsed.saturating_sub(believed_at));
        if (reading.millis() - expected.millis()).abs() > TOLERANCE_MILLIS {
            let since = *readings.doubted_since.get_or_insert_with(|| {
                tracing::warn!(%reading, %expected, "the clock has jumped");
                elapsed
            });
            if elapsed.saturating_sub(since) < BELIEVED_AFTER {
                return reading.min(expected);
            }
        }
        *readings = Readings { believed: (reading, elapsed), doubted_since: None };
        reading
    }

    /// `None` while a jump is in doubt.
    pub fn now_if_believed(&self) -> Option<Timestamp> {
        let now = self.now();
        self.readings.lock().doubted_since.is_none().then_some(now)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_jump_forward_counts_once_it_has_lasted_and_a_jump_back_at_once() {
        let clock = Clock::stopped_at("2026-01-05T09:00:00Z".parse().unwrap());
        let steady = SteadyClock::new(clock.clone());
        let after = |jump_in_hours, seconds| {
            clock.jump(SignedDuration::from_hours(jump_in_hours));
            clock.advance(Duration::from_secs(seconds));
            steady.now().to_string()
        };
        assert_eq!(after(5, 1), "2026-01-05T09:00:01Z");
        assert_eq!(after(-5, 1), "2026-01-05T09:00:02Z");
        assert_eq!(after(-5, 1), "2026-01-05T04:00:03Z");
        assert_eq!(after(5, 1), "2026-01-05T09:00:04Z");
        assert_eq!(after(5, 1), "2026-01-05T09:00:05Z");
        assert_eq!(after(0, 60), "2026-01-05T14:01:05Z");
    }
}
