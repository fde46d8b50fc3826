//! What a transport attaches to the writes of one request.

use std::collections::HashSet;

use async_graphql::{Context, Request, Value};
use parking_lot::Mutex;

use crate::{
    base::{Result, sha256_hex},
    domain::{db::Tx, idempotency::IdempotencyKey},
};

#[derive(Default)]
pub struct WriteTerms {
    key: Option<IdempotencyKey>,
    toll: Option<Box<dyn Fn() -> Result<()> + Send + Sync>>,
    /// A field that writes in several transactions meets the terms in its first.
    begun: Mutex<HashSet<String>>,
}

impl WriteTerms {
    pub fn keyed(key: &str, request: &Request) -> Result<Self> {
        Ok(Self { key: Some(IdempotencyKey::new(key, request_hash(request)?)?), ..Self::default() })
    }

    /// Pays `toll` now for the first field, and again before each later one, so that aliases are not free.
    pub fn charge(&mut self, toll: impl Fn() -> Result<()> + Send + Sync + 'static) -> Result<()> {
        toll()?;
        self.toll = Some(Box::new(toll));
        Ok(())
    }

    pub(super) fn key(&self) -> Option<&IdempotencyKey> {
        self.key.as_ref()
    }

    /// Admits a write of the field. Its transaction must run what this returns.
    pub(super) fn admit(&self, ctx: &Context<'_>) -> Result<impl FnOnce(&mut Tx) -> Result<()> + Send + use<>> {
        let field = ctx.item.node.response_key().node.as_str();
        let mut due = None;
        let mut begun = self.begun.lock();
        if (self.key.is_some() || self.toll.is_some()) && !begun.contains(field) {
            if let Some(toll) = self.toll.as_ref().filter(|_| !begun.is_empty()) {
                toll()?;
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
