//! Automatic persisted queries: a client sends a document's SHA-256, and the text only if we lack it.

use std::sync::Arc;

use async_graphql::Request;
use quick_cache::{Weighter, sync::Cache};
use serde::Deserialize;

use crate::base::{Code, Error, sha256_hex};

const CAPACITY: u64 = 8 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    version: u32,
    sha256_hash: String,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<String, Arc<str>> for ByLength {
    fn weight(&self, _: &String, text: &Arc<str>) -> u64 {
        text.len() as u64 + 200
    }
}

pub struct PersistedQueries(Cache<String, Arc<str>, ByLength>);

impl PersistedQueries {
    pub fn new() -> Self {
        Self(Cache::with_weighter(256, CAPACITY, ByLength))
    }

    /// Fills in the text of a request that gives only a hash, or keeps the text of one that gives both.
    pub fn resolve(&self, request: &mut Request) -> Result<(), Error> {
        let Some(reference) = request.extensions.remove("persistedQuery") else { return Ok(()) };
        let refusal = |message| Error::new(Code::Invalid, message);
        let reference =
            async_graphql::from_value(reference).ok().filter(|reference: &Reference| reference.version == 1);
        let reference = reference.ok_or_else(|| refusal("`persistedQuery` needs `version: 1` and a `sha256Hash`."))?;
        let hash = reference.sha256_hash.to_ascii_lowercase();
        if request.query.is_empty() {
            request.query = self.0.get(&hash).ok_or_else(not_found)?.to_string();
        } else if sha256_hex(&request.query) == hash {
            self.0.insert(hash, request.query.as_str().into());
        } else {
            return Err(refusal("`sha256Hash` is not the SHA-256 of the query."));
        }
        Ok(())
    }
}

/// Client libraries look for exactly this message and code, and then send the text.
fn not_found() -> Error {
    Error::new(Code::NotFound, "PersistedQueryNotFound").with("code", "PERSISTED_QUERY_NOT_FOUND")
}
