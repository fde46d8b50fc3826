//! Runs requests against the schema.

use std::sync::Arc;

use async_graphql::{Request, ServerError};
use bytes::Bytes;

use super::{
    Operation, QueryLimits, errors,
    roots::{self, Schema},
    session::Session,
};
use crate::{
    base::{Code, Result},
    domain::{access::Caller, db::Db},
};

/// Who asks, and on what terms.
pub struct Asker {
    pub caller: Caller,
    /// Execute the query even if its answer has been kept.
    pub no_cache: bool,
}

/// A GraphQL response that has `data`.
#[derive(Clone)]
pub struct Answer {
    /// JSON.
    pub body: Bytes,
    /// A quoted entity tag for a query's answer. It changes when the body does.
    pub etag: Option<Arc<str>>,
    /// The code of each entry in `errors`.
    pub codes: Vec<Code>,
}

pub struct Api {
    pub(super) schema: Schema,
    pub(super) db: Db,
}

impl Api {
    pub fn new(db: Db, limits: QueryLimits) -> Self {
        Self { schema: roots::builder().data(limits).finish(), db }
    }

    /// Parses, bounds and validates a request. `Err` holds the `errors` of a response without `data`.
    pub fn prepare(&self, request: Request) -> Result<Operation, Vec<ServerError>> {
        Operation::prepare(request).map_err(|mut refusals| {
            for refusal in &mut refusals {
                errors::stamp(refusal);
            }
            refusals
        })
    }

    /// Runs a query in one read transaction, or a mutation's fields in one transaction each, and then
    /// waits for the bucket. `Err` refuses the request as a whole.
    pub async fn execute(&self, operation: Operation, asker: Asker) -> Result<Answer> {
        let session = Arc::new(Session::new(self.db.clone(), asker.caller));
        session.authenticate().await?;
        let request = operation.into_request().data(session.clone());
        // Unconstrained, because a forced yield in the middle of a list would split a loader's batch.
        let mut response = tokio::task::unconstrained(self.schema.execute(request)).await;
        session.finish().await?;
        let codes = response.errors.iter_mut().map(errors::stamp).collect();
        let body = serde_json::to_vec(&response)?;
        let etag = Some(format!("\"{}\"", hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(&body)[..16])).into());
        Ok(Answer { body: body.into(), etag, codes })
    }
}
