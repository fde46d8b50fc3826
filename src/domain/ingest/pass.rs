//! The kinds of pass that a scan makes.

use std::time::Duration;

use crate::domain::library::{Library, disk::Stat};

const REST: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Asked,
    DryRun,
    /// The timer's.
    Watch,
}

impl Pass {
    /// Whether a file may still be being written. Only the timer waits, since a person who asks knows that it is whole.
    pub fn must_wait_for(self, library: &Library, file: &Stat) -> bool {
        let now = library.clock.now();
        // A time far ahead of the clock comes from another clock, and would otherwise hold the file until then.
        self == Self::Watch && now.since(file.changed_at) < REST && file.changed_at.since(now) <= REST
    }
}
