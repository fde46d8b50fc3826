//! One server's counters and histograms. Gauges are read from the server when it is scraped.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    responses: Family<[(&'static str, u16); 1], Counter>,
    operations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    errors: Family<Labels<1>, Counter>,
    commits: Histogram,
    pushes: Histogram,
    bucket_calls: Family<Labels<2>, Counter>,
}

/// From a quarter of a millisecond to 16 seconds.
fn latencies() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 2.0, 17))
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            responses: Family::default(),
            operations: Family::new_with_constructor(latencies),
            errors: Family::default(),
            commits: latencies(),
            pushes: latencies(),
            bucket_calls: Family::default(),
        }
    }
}

impl Metrics {
    pub fn response(&self, status: u16) {
        self.responses.get_or_create(&[("status", status)]).inc();
    }

    pub fn operation(&self, kind: &'static str, took: Duration) {
        self.operations.get_or_create(&[("kind", kind)]).observe(took.as_secs_f64());
    }

    pub fn error(&self, code: super::Code) {
        self.errors.get_or_create(&[("code", code.into())]).inc();
    }

    pub fn commit(&self, took: Duration) {
        self.commits.observe(took.as_secs_f64());
    }

    pub fn push(&self, took: Duration) {
        self.pushes.observe(took.as_secs_f64());
    }

    pub fn bucket_call(&self, call: &'static str, outcome: &'static str) {
        self.bucket_calls.get_or_create(&[("call", call), ("outcome", outcome)]).inc();
    }

    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("inspector");
        registry.register("http_responses", "HTTP responses, by status", self.responses.clone());
        registry.register("operation_seconds", "Time to answer a query or a mutation", self.operations.clone());
        registry.register("errors", "Errors sent to clients, by code", self.errors.clone());
        registry.register("commit_seconds", "Time to run and commit a transaction locally", self.commits.clone());
        registry.register("push_seconds", "Time for the bucket to confirm a slot", self.pushes.clone());
        registry.register("bucket_calls", "Calls to the bucket, by outcome", self.bucket_calls.clone());
        registry
    }
}
