//! Limits on how many of something may go on at once.

use std::{num::NonZeroU32, sync::Arc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::base::{Client, Result, Share, Shares, Shortage};

/// One client alone can take three quarters of the permits.
const MULTIPLE: f64 = 3.0;

/// A limit that is shared out among clients, so that none can take it all.
pub struct SharedLimit {
    what: &'static str,
    flag: &'static str,
    count: NonZeroU32,
    shares: Arc<Shares>,
}

impl SharedLimit {
    pub fn new(what: &'static str, flag: &'static str, count: NonZeroU32) -> Self {
        Self { what, flag, count, shares: Shares::new(count.get() as usize, MULTIPLE) }
    }

    pub fn take(&self, client: &Client) -> Result<Share> {
        let Self { what, flag, count, shares } = self;
        let refusal = |shortage: Shortage| shortage.refusal(format!("{what} at once: {flag} is {count}"));
        shares.try_take(client, 1).map_err(|shortage| refusal(shortage).with("limit", *flag))
    }
}

/// A limit whose permits go to whoever asks first.
pub struct FixedLimit {
    what: &'static str,
    flag: &'static str,
    count: NonZeroU32,
    free: Arc<Semaphore>,
}

impl FixedLimit {
    pub fn new(what: &'static str, flag: &'static str, count: NonZeroU32) -> Self {
        Self { what, flag, count, free: Arc::new(Semaphore::new(count.get() as usize)) }
    }

    pub fn take(&self) -> Result<OwnedSemaphorePermit> {
        let Self { what, flag, count, free } = self;
        let refusal = |_| Shortage::Exhausted.refusal(format!("{what} at once: {flag} is {count}"));
        free.clone().try_acquire_owned().map_err(|full| refusal(full).with("limit", *flag))
    }
}
