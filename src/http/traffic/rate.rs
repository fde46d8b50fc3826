//! Rate limits: how often in a minute or an hour each visitor may do something.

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
use crate::base::{Clock, Code, Error, RATE_LIMITED, Result};

/// Beyond this many, the least active visitors are forgotten.
const MOST_VISITORS: usize = 16_384;

#[derive(Clone, Copy, strum::Display)]
pub enum Period {
    #[strum(to_string = "a minute")]
    Minute,
    #[strum(to_string = "an hour")]
    Hour,
}

pub struct RateLimit {
    what: &'static str,
    flag: &'static str,
    count: NonZeroU32,
    period: Period,
    clock: SinceEpoch,
    allowances: Cache<Visitor, Arc<Allowance>>,
}

struct Allowance {
    limiter: RateLimiter<NotKeyed, InMemoryState, SinceEpoch, NoOpMiddleware<Duration>>,
    refused_until: Mutex<Duration>,
}

impl RateLimit {
    pub fn new(what: &'static str, flag: &'static str, count: NonZeroU32, period: Period, clock: Clock) -> Self {
        Self { what, flag, count, period, clock: SinceEpoch(clock), allowances: Cache::new(MOST_VISITORS) }
    }

    /// Counts one against the visitor.
    pub fn spend(&self, visitor: Visitor) -> Result<()> {
        self.spend_many(visitor, 1)
    }

    /// Counts all of `amount` against the visitor, or refuses and counts nothing.
    pub fn spend_many(&self, visitor: Visitor, amount: usize) -> Result<()> {
        let Some(amount) = NonZeroU32::new(amount.try_into().unwrap_or(u32::MAX)) else { return Ok(()) };
        let Ok(allowance) = self.allowances.get_or_insert_with(&visitor, || {
            let quota = match self.period {
                Period::Minute => Quota::per_minute(self.count),
                Period::Hour => Quota::per_hour(self.count),
            };
            let limiter = RateLimiter::direct_with_clock(quota, self.clock.clone());
            Ok::<_, Infallible>(Arc::new(Allowance { limiter, refused_until: Mutex::default() }))
        });
        allowance.limiter.check_n(amount).map_err(|_| self.larger_than_allowance())?.map_err(|refused| {
            *allowance.refused_until.lock() = refused.earliest_possible();
            self.refusal(refused.wait_time_from(self.clock.now()))
        })
    }

    /// The refusal of a request that is larger than the whole allowance, for which waiting would not help.
    fn larger_than_allowance(&self) -> Error {
        let Self { what, flag, count, period, .. } = self;
        let message = format!(
            "The request alone has too many {what}: {flag} is {count} {period}. Send less, or say who you are."
        );
        Error::new(Code::Invalid, message).with("limit", *flag)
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
        let Self { what, flag, count, period, .. } = self;
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        Error::unavailable(format!(
            "Your address has sent too many {what}: {flag} is {count} {period}. Try again in {seconds} s."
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
