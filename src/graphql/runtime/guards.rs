//! The idempotency key and the rate limit that a transport attaches to the writes of one request.

use std::collections::HashSet;

use async_graphql::{Request, Value};
use parking_lot::Mutex;

use crate::{
    base::{Result, sha256_hex},
    domain::{db::Tx, idempotency::IdempotencyKey},
};

#[derive(Default)]
pub struct MutationGuards {
    key: Option<IdempotencyKey>,
    rate_limit: Option<Box<dyn Fn() -> Result<()> + Send + Sync>>,
    /// The fields that have passed the guards. One that writes in several transactions passes them only in its first.
    begun: Mutex<HashSet<String>>,
}

impl MutationGuards {
    pub fn keyed(key: &str, request: &Request) -> Result<Self> {
        Ok(Self { key: Some(IdempotencyKey::new(key, request_hash(request)?)?), ..Self::default() })
    }

    /// Applies `rate_limit` now for the first field, and again before each later one, so that aliases are not free.
    pub fn limit_rate(&mut self, rate_limit: impl Fn() -> Result<()> + Send + Sync + 'static) -> Result<()> {
        rate_limit()?;
        self.rate_limit = Some(Box::new(rate_limit));
        Ok(())
    }

    pub(super) fn key(&self) -> Option<&IdempotencyKey> {
        self.key.as_ref()
    }

    /// Admits a write of the field. Its transaction must run what this returns.
    pub(super) fn admit(&self, field: &str) -> Result<impl FnOnce(&mut Tx) -> Result<()> + Send + use<>> {
        let mut due = None;
        let mut begun = self.begun.lock();
        if (self.key.is_some() || self.rate_limit.is_some()) && !begun.contains(field) {
            if let Some(rate_limit) = self.rate_limit.as_ref().filter(|_| !begun.is_empty()) {
                rate_limit()?;
            }
            begun.insert(field.to_owned());
            due = self.key.clone().map(|key| (key, field.to_owned()));
        }
        Ok(move |tx: &mut Tx| due.map_or(Ok(()), |(key, field)| key.spend(tx, &field)))
    }
}

/// The same however the variables are ordered, and whether the document is sent whole or by its persisted hash.
fn request_hash(request: &Request) -> Result<String> {
    let document = match request.extensions.get("persistedQuery") {
        Some(Value::Object(persisted)) if request.query.is_empty() => persisted.get("sha256Hash").cloned(),
        _ => Some(sha256_hex(&request.query).into()),
    };
    let mut parts = serde_json::to_value((document, &request.operation_name, &request.variables))?;
    parts.sort_all_objects();
    Ok(sha256_hex(parts.to_string()))
}
