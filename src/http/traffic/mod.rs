//! Keeps any one visitor, and overload, from stalling the server. Work past a limit is refused, never queued.

mod addresses;
mod connections;
mod permits;
mod rate;
mod settings;

use std::{net::IpAddr, sync::Arc};

use axum::http::HeaderMap;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use addresses::Visitor;
pub use connections::ConnectionPermit;
pub use permits::FixedLimit;
pub use settings::TrafficLimits;

use self::{
    connections::Connections,
    permits::SharedLimit,
    rate::{Period, RateLimit},
};
use crate::{
    base::{Client, Clock, Result, Share},
    graphql::OperationKind,
};

/// A body over this many bytes needs one of a few permits, which bounds the memory that bodies take.
pub const LARGE_BODY: usize = 64 << 10;

pub struct Traffic {
    pub limits: TrafficLimits,
    /// Connections, sockets and mutations: all that shutdown waits for.
    pub tasks: TaskTracker,
    pub closing: CancellationToken,
    pub anonymous_writes: RateLimit,
    pub anonymous_bytes: RateLimit,
    pub failed_authentication: RateLimit,
    pub large_bodies: SharedLimit,
    connections: Arc<Connections>,
    queries: SharedLimit,
    /// Apart from queries, so that a slow bucket leaves room for reads.
    mutations: SharedLimit,
    subscriptions: SharedLimit,
}

impl Traffic {
    pub fn new(limits: TrafficLimits, clock: &Clock) -> Self {
        let rate = |what, flag, count| RateLimit::new(what, flag, count, Period::Minute, clock.clone());
        let bytes = limits.anonymous_write_bytes;
        Self {
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            anonymous_writes: rate("anonymous writes", "--anonymous-write-rate", limits.anonymous_write_rate),
            anonymous_bytes: RateLimit::new(
                "bytes in anonymous writes",
                "--anonymous-write-bytes",
                bytes,
                Period::Hour,
                clock.clone(),
            ),
            failed_authentication: rate("wrong tokens", "--failed-auth-rate", limits.failed_auth_rate),
            large_bodies: SharedLimit::new("large request bodies", "--max-large-bodies", limits.max_large_bodies),
            connections: Connections::new(&limits),
            queries: SharedLimit::new("queries", "--max-queries", limits.max_queries),
            mutations: SharedLimit::new("mutations", "--max-mutations", limits.max_mutations),
            subscriptions: SharedLimit::new("subscriptions", "--max-subscriptions", limits.max_subscriptions),
            limits,
        }
    }

    pub fn admit_connection(&self, peer: IpAddr) -> Result<ConnectionPermit> {
        let is_proxy = addresses::is_among(peer, &self.limits.trusted_proxies);
        self.connections.admit_connection((!is_proxy).then(|| Visitor::at(peer)))
    }

    pub fn visitor(&self, peer: IpAddr, headers: &HeaderMap) -> Visitor {
        Visitor::behind(peer, headers, &self.limits.trusted_proxies)
    }

    pub fn permit_for(&self, kind: OperationKind, client: &Client) -> Result<Share> {
        match kind {
            OperationKind::Query => self.queries.take(client),
            OperationKind::Mutation => self.mutations.take(client),
            OperationKind::Subscription => self.subscriptions.take(client),
        }
    }
}
