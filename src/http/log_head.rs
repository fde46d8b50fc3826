//! `/log/head`: how a follower finds the writer, and hears at once that the log has grown.

use std::time::Duration;

use axum::{
    Json,
    extract::{RawQuery, State},
};
use serde::{Deserialize, Serialize};

use super::Shared;
use crate::{
    base::{Error, Result},
    replica::Phase,
};

pub const ROUTE: &str = "/log/head";
/// How long an answer is held back for a new slot.
pub const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Query {
    after: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct LogHead {
    /// The writer's, which each of its slots carries too.
    pub nonce: String,
    pub slot: u64,
}

/// Only a server that can take writes answers with its head.
pub async fn handle(State(services): Shared, RawQuery(query): RawQuery) -> Result<Json<LogHead>> {
    let query: Query = serde_urlencoded::from_str(&query.unwrap_or_default())
        .map_err(|_| Error::invalid("after", "must be the number of a slot."))?;
    let replica = services.db.replica()?;
    let has_news = replica.when(|status| status.phase != Phase::Writable || Some(replica.last_slot()) > query.after);
    services.traffic.closing.run_until_cancelled(tokio::time::timeout(LONGEST_WAIT, has_news)).await;
    if replica.status().phase != Phase::Writable {
        return Err(Error::unavailable("This server cannot store writes at the moment."));
    }
    Ok(Json(LogHead { nonce: replica.nonce(), slot: replica.last_slot() }))
}
