//! So many a minute for each visitor.

use std::{convert::Infallible, num::NonZeroU32, sync::Arc, time::Duration};

use governor::{
    Quota, RateLimiter,
    clock::Clock as _,
    middleware::NoOpMiddleware,
    state::{InMemoryState, NotKeyed},
};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::Visitor;
use crate::base::{Clock, Error, Result};

/// The `reason` of a refusal that is about one visitor rather than the server.
pub const RATE_LIMITED: &str = "RATE_LIMITED";

/// Beyond this many, the least active visitors are forgotten.
const MOST_VISITORS: usize = 16_384;

pub struct Rate {
    what: &'static str,
    flag: &'static str,
    per_minute: NonZeroU32,
    clock: SinceEpoch,
    allowances: Cache<Visitor, Arc<Allowance>>,
}

struct Allowance {
    limiter: RateLimiter<NotKeyed, InMemoryState, SinceEpoch, NoOpMiddleware<Duration>>,
    refused_until: Mutex<Duration>,
}

impl Rate {
    pub fn new(what: &'static str, flag: &'static str, per_minute: NonZeroU32, clock: Clock) -> Self {
        Self { what, flag, per_minute, clock: SinceEpoch(clock), allowances: Cache::new(MOST_VISITORS) }
    }

    /// Counts one against the visitor.
    pub fn spend(&self, visitor: Visitor) -> Result<()> {
        let Ok(allowance) = self.allowances.get_or_insert_with(&visitor, || {
            let limiter = RateLimiter::direct_with_clock(Quota::per_minute(self.per_minute), self.clock.clone());
            Ok::<_, Infallible>(Arc::new(Allowance { limiter, refused_until: Mutex::default() }))
        });
        allowance.limiter.check().map_err(|refused| {
            *allowance.refused_until.lock() = refused.earliest_possible();
            self.refusal(refused.wait_time_from(self.clock.now()))
        })
    }

    /// Refuses a visitor who has been told to wait and has not. It counts nothing.
    pub fn check(&self, visitor: Visitor) -> Result<()> {
        let until = self.allowances.get(&visitor).map(|allowance| *allowance.refused_until.lock());
        match until.map(|until| until.saturating_sub(self.clock.now())) {
            Some(wait) if !wait.is_zero() => Err(self.refusal(wait)),
            _ => Ok(()),
        }
    }

    fn refusal(&self, wait: Duration) -> Error {
        let Self { what, flag, per_minute, .. } = self;
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        Error::unavailable(format!(
            "Your address has sent too many {what}: {flag} is {per_minute} a minute. Try again in {seconds} s."
        ))
        .with("reason", RATE_LIMITED)
        .with("limit", *flag)
        .with("retryAfter", seconds)
    }
}

#[derive(Clone)]
struct SinceEpoch(Clock);

impl governor::clock::Clock for SinceEpoch {
    type Instant = Duration;

    fn now(&self) -> Duration {
        Duration::from_millis(self.0.now().millis().try_into().unwrap_or_default())
    }
}
