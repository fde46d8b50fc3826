//! `/healthz`: the Python service's keys, then ours.

use axum::{Json, extract::State, http::StatusCode, response::IntoResponse};
use serde::Serialize;

use super::Shared;
use crate::{base::Timestamp, replica::Phase};

#[derive(Default, Serialize)]
pub struct Health {
    open: bool,
    schema_version: Option<i32>,
    error: Option<String>,
    nonce: Option<String>,
    last_bucket_upload_ts: Option<Timestamp>,
    /// The age of the oldest unconfirmed commit.
    bucket_lag_seconds: f64,
    last_error: Option<String>,
    /// How many commits are unconfirmed.
    queue: u64,
    writable: bool,
    db_seq: Option<u64>,
    durable_seq: Option<u64>,
    mirror_seq: Option<u64>,
}

impl Health {
    pub fn starting() -> Self {
        Self { error: Some("starting".into()), ..Self::default() }
    }
}

impl IntoResponse for Health {
    fn into_response(self) -> axum::response::Response {
        let status = if self.open { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, [(axum::http::header::CACHE_CONTROL, "no-store")], Json(self)).into_response()
    }
}

pub async fn handle(State(services): Shared) -> Health {
    let replica = services.db.replica();
    let unreadable = services.db.read().await.err().map(|error| error.disclosed().message);
    let status = replica.status().clone();
    let backlog = replica.backlog();
    let error = status.phase.stop_reason().map(str::to_owned).or(unreadable);
    Health {
        open: error.is_none(),
        schema_version: Some(services.db.schema_version()),
        error,
        nonce: Some(replica.nonce()),
        last_bucket_upload_ts: status.last_upload,
        bucket_lag_seconds: backlog.age.as_secs_f64(),
        last_error: status.last_error().map(str::to_owned),
        queue: backlog.db_seq.saturating_sub(status.durable_seq),
        writable: status.phase == Phase::Writable,
        db_seq: Some(backlog.db_seq),
        durable_seq: Some(status.durable_seq),
        mirror_seq: status.mirror_seq,
    }
}
