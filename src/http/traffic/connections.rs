//! Counts open connections, in all and by visitor.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{FixedLimit, TrafficLimits, Visitor};
use crate::base::{Error, RATE_LIMITED, Result};

pub struct Connections {
    all: FixedLimit,
    max_per_address: u32,
    open: Mutex<HashMap<Visitor, u32>>,
}

/// Held for as long as its connection is open.
pub struct ConnectionPermit {
    connections: Arc<Connections>,
    visitor: Option<Visitor>,
    _permit: OwnedSemaphorePermit,
}

impl Connections {
    pub fn new(limits: &TrafficLimits) -> Arc<Self> {
        let all = FixedLimit::new("connections", "--max-connections", limits.max_connections);
        Arc::new(Self { all, max_per_address: limits.max_connections_per_address.get(), open: Mutex::default() })
    }

    /// `visitor` is `None` for a proxy, which speaks for many.
    pub fn admit_connection(self: &Arc<Self>, visitor: Option<Visitor>) -> Result<ConnectionPermit> {
        let permit = self.all.take()?;
        if let Some(visitor) = visitor {
            let mut open = self.open.lock();
            let count = open.entry(visitor).or_default();
            if *count >= self.max_per_address {
                let flag = "--max-connections-per-address";
                let message = format!("Your address has too many connections: {flag} is {count}. Close some.");
                return Err(Error::unavailable(message).with("reason", RATE_LIMITED).with("limit", flag));
            }
            *count += 1;
        }
        Ok(ConnectionPermit { connections: self.clone(), visitor, _permit: permit })
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        if let Some(Entry::Occupied(mut count)) = self.visitor.map(|visitor| open.entry(visitor)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
