use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::Timestamp;

/// The only source of the time of day, so that tests can pin it.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Mutex<Timestamp>>>);

impl Clock {
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that moves only through [`Clock::advance`].
    pub fn stopped_at(time: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(time))))
    }

    pub fn now(&self) -> Timestamp {
        self.0.as_ref().map_or_else(|| jiff::Timestamp::now().into(), |time| *time.lock())
    }

    /// Moves a stopped clock. The system's moves by itself.
    pub fn advance(&self, by: Duration) {
        if let Some(time) = &self.0 {
            let mut time = time.lock();
            *time = time.plus(by);
        }
    }
}
