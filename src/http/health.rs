//! `/healthz`: the Python service's keys, then ours.

use axum::{Json, extract::State, http::StatusCode, response::IntoResponse};
use serde::Serialize;

use super::{FollowerKind, Following, Role, Services, Shared};
use crate::{
    base::Timestamp,
    domain::library::Library,
    replica::{Phase, Replica, TAKEN_OVER},
};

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
    media_root_available: Option<bool>,
    role: Option<&'static str>,
    /// How long ago a follower last found that it had the whole log. 0 on the writer.
    lag_seconds: Option<f64>,
    /// Null unless it is a follower with a `--writer-url`.
    writer_reachable: Option<bool>,
}

impl Health {
    pub fn starting() -> Self {
        Self { error: Some("starting".into()), ..Self::default() }
    }

    pub fn closed(kind: FollowerKind, reason: &str) -> Self {
        Self { error: Some(reason.into()), role: Some(kind.into()), ..Self::default() }
    }
}

impl IntoResponse for Health {
    fn into_response(self) -> axum::response::Response {
        let status = if self.open { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (status, [(axum::http::header::CACHE_CONTROL, "no-store")], Json(self)).into_response()
    }
}

pub async fn handle(State(services): Shared) -> Health {
    let health = match &services.role {
        Role::Writer { replica, library } => of_writer(&services, replica, library).await,
        Role::Follower(following) => of_follower(following),
    };
    let unreadable = services.db.read().await.err().map(|error| error.disclosed().message);
    let error = health.error.or(unreadable);
    Health { open: error.is_none(), error, schema_version: Some(services.db.schema_version()), ..health }
}

async fn of_writer(services: &Services, replica: &Replica, library: &Library) -> Health {
    let root_problem = library.root_problem().await.map(|problem| problem.message);
    let status = replica.status().clone();
    let backlog = replica.backlog();
    Health {
        error: status.failure().map(str::to_owned),
        nonce: Some(replica.nonce()),
        last_bucket_upload_ts: status.last_upload,
        bucket_lag_seconds: backlog.age.as_secs_f64(),
        media_root_available: Some(root_problem.is_none()),
        last_error: services.db.disk_fault().or(status.last_error().map(str::to_owned)).or(root_problem),
        queue: backlog.db_seq.saturating_sub(status.durable_seq),
        writable: status.phase == Phase::Writable,
        db_seq: Some(backlog.db_seq),
        durable_seq: Some(status.durable_seq),
        mirror_seq: status.mirror_seq,
        role: Some("writer"),
        lag_seconds: Some(0.0),
        ..Health::default()
    }
}

fn of_follower(following: &Following) -> Health {
    let position = following.position().clone();
    Health {
        error: if following.kind == FollowerKind::Superseded {
            Some(TAKEN_OVER.into())
        } else {
            following.why_behind()
        },
        nonce: Some(following.nonce.clone()),
        last_error: position.last_error,
        db_seq: Some(position.db_seq),
        durable_seq: Some(position.db_seq),
        role: Some(following.kind.into()),
        lag_seconds: position.freshness.lag().map(|lag| lag.as_secs_f64()),
        writer_reachable: following.has_writer(),
        ..Health::default()
    }
}
