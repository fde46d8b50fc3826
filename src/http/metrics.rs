//! `/metrics`, in the text format that Prometheus scrapes.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use strum::IntoEnumIterator;

use super::{Following, Role, Shared};
use crate::{
    base::{Error, Result},
    domain::library::bucket::{BucketCopy, bucket_copy_unchecked},
    replica::{Chore, Phase, Replica},
};

pub async fn handle(State(services): Shared) -> Result<impl IntoResponse> {
    let mut registry = services.metrics.registry();
    let role = match &services.role {
        Role::Writer { replica, library } => {
            describe_writer(&mut registry, replica);
            if let Some(copy) = bucket_copy_unchecked(library).await {
                describe_bucket_copy(&mut registry, &copy);
            }
            "writer"
        }
        Role::Follower(following) => {
            describe_follower(&mut registry, following);
            following.kind.into()
        }
    };
    let roles = Family::<[(&str, &str); 1], Gauge>::default();
    roles.get_or_create(&[("role", role)]).set(1);
    registry.register("role", "1 for the role that this server has now", roles);

    let mut text = String::new();
    encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

fn describe_follower(registry: &mut Registry, following: &Following) {
    let position = following.position().clone();
    let lag = position.freshness.lag().map_or(f64::INFINITY, |lag| lag.as_secs_f64());
    for (name, help, value) in [
        ("writable", "1 while writes are taken", 0.0),
        ("db_seq", "The newest local commit", position.db_seq as f64),
        ("lag_seconds", "How long ago this follower last found that it had the whole log", lag),
        ("writer_reachable", "1 while writes can be passed on", (following.has_writer() == Some(true)).into()),
    ] {
        registry.register(name, help, ConstGauge::<f64>::new(value));
    }
}

fn describe_writer(registry: &mut Registry, replica: &Replica) {
    let status = replica.status().clone();
    let backlog = replica.backlog();
    let mirror_lag = status.mirror_behind_since.map_or(0.0, |since| since.elapsed().as_secs_f64());
    for (name, help, value) in [
        ("writable", "1 while writes are taken", (status.phase == Phase::Writable).into()),
        ("db_seq", "The newest local commit", backlog.db_seq as f64),
        ("durable_seq", "The newest commit that the bucket has confirmed", status.durable_seq as f64),
        ("pending_bytes", "Committed pages that the bucket has not confirmed", backlog.bytes as f64),
        ("pending_seconds", "The age of the oldest unconfirmed commit", backlog.age.as_secs_f64()),
        ("mirror_lag_seconds", "How long the mirror has lacked a confirmed commit", mirror_lag),
        ("mirror_conflict", "1 once this server has set a mirror aside", status.mirror_conflict.is_some().into()),
        ("log_mended", "1 once this server has mended a damaged log", status.log_mended.is_some().into()),
    ] {
        registry.register(name, help, ConstGauge::<f64>::new(value));
    }
    let failing = Family::<[(&str, &str); 1], Gauge>::default();
    for chore in Chore::iter() {
        failing.get_or_create(&[("task", chore.into())]).set(status.failed_chores.contains_key(&chore).into());
    }
    registry.register("upkeep_failing", "1 if the task failed when it last ran", failing);
}

fn describe_bucket_copy(registry: &mut Registry, copy: &BucketCopy) {
    for (name, help, value) in [
        ("media_stored_items", "Recordings that the bucket holds", copy.stored_count),
        ("media_pending_items", "Recordings that are only on the disk", copy.pending_count),
        ("media_pending_bytes", "The size of those", copy.pending_bytes.0),
        ("media_blocked_items", "Those of them that are missing, changed or unreadable", copy.blocked_count),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
}
