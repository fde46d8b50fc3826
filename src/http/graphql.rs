//! GraphQL over HTTP.

use async_graphql_axum::GraphQLRequest;
use axum::{
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};

use super::Shared;
use crate::{base::Result, domain::access::Caller, graphql::Asker};

pub async fn handle(
    State(services): Shared,
    caller: Caller,
    headers: axum::http::HeaderMap,
    request: GraphQLRequest,
) -> Result<Response> {
    let operation = match services.api.prepare(request.into_inner()) {
        Ok(operation) => operation,
        Err(errors) => return Ok(axum::Json(serde_json::json!({ "errors": errors })).into_response()),
    };
    let answer =
        services.api.execute(operation, Asker { caller, no_cache: headers.contains_key("cache-control") }).await?;
    Ok(([(CONTENT_TYPE, "application/json")], answer.body).into_response())
}
