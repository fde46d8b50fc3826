//! Keeps any one visitor, and overload, from stalling the server. Work past a limit is refused, never queued.

mod addresses;
mod connections;
mod rate;
mod settings;

use std::{net::IpAddr, sync::Arc};

use async_graphql::parser::types::OperationType;
use axum::http::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use addresses::Visitor;
pub use connections::Seat;
pub use rate::RATE_LIMITED;
pub use settings::TrafficLimits;

use self::{connections::Connections, rate::Rate};
use crate::base::{Clock, Error, Result};

/// A body over this many bytes needs one of a few places, which bounds the memory that bodies take.
pub const LARGE_BODY: usize = 64 << 10;

pub struct Traffic {
    pub limits: TrafficLimits,
    /// Connections, sockets and mutations: all that shutdown waits for.
    pub tasks: TaskTracker,
    pub closing: CancellationToken,
    pub anonymous_writes: Rate,
    pub failed_authentication: Rate,
    pub large_bodies: Places,
    connections: Arc<Connections>,
    queries: Places,
    /// Apart from queries, so that a slow bucket leaves room for reads.
    mutations: Places,
    subscriptions: Places,
}

impl Traffic {
    pub fn new(limits: TrafficLimits, clock: &Clock) -> Self {
        let rate = |what, flag, count| Rate::new(what, flag, count, clock.clone());
        Self {
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            anonymous_writes: rate("anonymous writes", "--anonymous-write-rate", limits.anonymous_write_rate),
            failed_authentication: rate("wrong tokens", "--failed-auth-rate", limits.failed_auth_rate),
            large_bodies: Places::new("large request bodies", "--max-large-bodies", limits.max_large_bodies.get()),
            connections: Connections::new(&limits),
            queries: Places::new("queries", "--max-queries", limits.max_queries.get()),
            mutations: Places::new("mutations", "--max-mutations", limits.max_mutations.get()),
            subscriptions: Places::new("subscriptions", "--max-subscriptions", limits.max_subscriptions.get()),
            limits,
        }
    }

    pub fn seat(&self, peer: IpAddr) -> Result<Seat> {
        let is_proxy = addresses::is_among(peer, &self.limits.trusted_proxies);
        self.connections.seat((!is_proxy).then(|| Visitor::at(peer)))
    }

    pub fn visitor(&self, peer: IpAddr, headers: &HeaderMap) -> Visitor {
        Visitor::behind(peer, headers, &self.limits.trusted_proxies)
    }

    pub fn place_for(&self, kind: OperationType) -> Result<OwnedSemaphorePermit> {
        match kind {
            OperationType::Query => self.queries.take(),
            OperationType::Mutation => self.mutations.take(),
            OperationType::Subscription => self.subscriptions.take(),
        }
    }
}

/// Room for a fixed number of things at once.
pub struct Places {
    what: &'static str,
    flag: &'static str,
    count: u32,
    free: Arc<Semaphore>,
}

impl Places {
    pub fn new(what: &'static str, flag: &'static str, count: u32) -> Self {
        Self { what, flag, count, free: Arc::new(Semaphore::new(count as usize)) }
    }

    pub fn take(&self) -> Result<OwnedSemaphorePermit> {
        let Self { what, flag, count, free } = self;
        free.clone().try_acquire_owned().map_err(|_| {
            let message = format!("There are too many {what} at once: {flag} is {count}. Try again shortly.");
            Error::unavailable(message).with("reason", "OVERLOADED").with("limit", *flag)
        })
    }
}
