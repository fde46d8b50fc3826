//! `/metrics`, in the text format that Prometheus scrapes.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
};
use strum::IntoEnumIterator;

use super::Shared;
use crate::{
    base::{Error, Result},
    replica::{Chore, Phase},
};

pub async fn handle(State(services): Shared) -> Result<impl IntoResponse> {
    let replica = services.db.replica();
    let (status, backlog) = (replica.status().clone(), replica.backlog());
    let mirror_lag = status.mirror_behind_since.map_or(0.0, |since| since.elapsed().as_secs_f64());
    let mut registry = replica.metrics().registry();
    for (name, help, value) in [
        ("writable", "1 while writes are taken", (status.phase == Phase::Writable).into()),
        ("db_seq", "The newest local commit", backlog.db_seq as f64),
        ("durable_seq", "The newest commit that the bucket has confirmed", status.durable_seq as f64),
        ("pending_bytes", "Committed pages that the bucket has not confirmed", backlog.bytes as f64),
        ("pending_seconds", "The age of the oldest unconfirmed commit", backlog.age.as_secs_f64()),
        ("mirror_lag_seconds", "How long the mirror has lacked a confirmed commit", mirror_lag),
        ("mirror_conflict", "1 once this server has set a mirror aside", status.mirror_conflict.is_some().into()),
    ] {
        registry.register(name, help, ConstGauge::<f64>::new(value));
    }
    let failing = Family::<[(&str, &str); 1], Gauge>::default();
    for chore in Chore::iter() {
        failing.get_or_create(&[("task", chore.into())]).set(status.failed_chores.contains_key(&chore).into());
    }
    registry.register("upkeep_failing", "1 if the task failed when it last ran", failing);

    let mut text = String::new();
    encode(&mut text, &registry).map_err(Error::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
