use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use jiff::SignedDuration;
use parking_lot::Mutex;

use super::Timestamp;

static FIRST_READING: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The only source of the time of day, so that tests can pin it.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Mutex<Stopped>>>);

struct Stopped {
    time: Timestamp,
    elapsed: Duration,
}

impl Clock {
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that moves only through [`Clock::advance`] and [`Clock::jump`].
    pub fn stopped_at(time: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(Stopped { time, elapsed: Duration::ZERO }))))
    }

    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(|| jiff::Timestamp::now().into(), |stopped| stopped.lock().time)
    }

    /// The time that has passed since some fixed moment. Setting the time of day does not change it.
    pub fn elapsed(&self) -> Duration {
        self.0.as_ref().map_or_else(|| FIRST_READING.elapsed(), |stopped| stopped.lock().elapsed)
    }

    /// Lets time pass on a stopped clock. The system's moves by itself.
    pub fn advance(&self, by: Duration) {
        if let Some(stopped) = &self.0 {
            let mut stopped = stopped.lock();
            stopped.time = stopped.time.plus(by);
            stopped.elapsed += by;
        }
    }

    /// Sets a stopped clock forward or back, although no time passes.
    pub fn jump(&self, by: SignedDuration) {
        if let Some(stopped) = &self.0 {
            let mut stopped = stopped.lock();
            let moved = Timestamp::from_millis(stopped.time.millis() + by.as_secs() * 1000);
            stopped.time = moved.unwrap_or(stopped.time);
        }
    }
}
