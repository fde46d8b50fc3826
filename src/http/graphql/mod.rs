//! GraphQL over HTTP, as its specification has it.

mod body;
mod media_type;
mod params;
mod run;
mod socket;

use axum::{
    Extension,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue, Method, StatusCode,
        header::{ACCEPT_ENCODING, ALLOW, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH, UPGRADE, VARY},
    },
    response::{IntoResponse, Response},
};
use serde_json::json;

use self::{
    media_type::MediaType,
    run::{Answered, Options},
};
use super::{
    Shared,
    following::Credentials,
    headers::{IDEMPOTENCY_KEY, listed},
    traffic::Visitor,
};
use crate::{
    base::{Code, Error},
    domain::access::Caller,
    graphql::{MutationGuards, OperationKind, Rejection, error_json},
};

/// Why a request was not run.
enum HttpRefusal {
    Whole(Error),
    /// It is not a GraphQL request, for a reason that HTTP has a status for.
    Malformed(StatusCode, Error),
    Method {
        allowed: &'static str,
        message: &'static str,
    },
    /// Its document or variables are wrong, and this is the body that says how.
    Invalid(serde_json::Value),
}

impl From<Error> for HttpRefusal {
    fn from(error: Error) -> Self {
        Self::Whole(error)
    }
}

impl From<Rejection> for HttpRefusal {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Invalid(errors) => Self::Invalid(json!({ "errors": errors })),
            Rejection::Refused(error) => Self::Whole(error),
        }
    }
}

impl HttpRefusal {
    fn malformed(status: StatusCode, message: impl Into<String>) -> Self {
        Self::Malformed(status, Error::new(Code::Invalid, message))
    }

    fn respond(self, media_type: MediaType) -> Response {
        let mut response = match self {
            Self::Whole(error) => error.into_response(),
            Self::Malformed(status, error) => (status, error).into_response(),
            Self::Method { allowed, message } => {
                (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, allowed)], Error::new(Code::Invalid, message)).into_response()
            }
            Self::Invalid(body) => {
                (media_type.status_without_data(), Extension(Code::Invalid), body.to_string()).into_response()
            }
        };
        response.headers_mut().insert(CONTENT_TYPE, media_type.header());
        response
    }
}

pub async fn handle(
    shared: Shared,
    Extension(visitor): Extension<Visitor>,
    caller: Caller,
    request: Request,
) -> Response {
    if listed(request.headers(), UPGRADE).any(|protocol| protocol.eq_ignore_ascii_case("websocket")) {
        return Box::pin(socket::upgrade(shared.0, visitor, caller, request)).await.into_response();
    }
    let Some(media_type) = MediaType::accepted(request.headers()) else {
        let message = "Accept must allow application/graphql-response+json or application/json.";
        return HttpRefusal::malformed(StatusCode::NOT_ACCEPTABLE, message).respond(MediaType::Json);
    };
    answer(shared, visitor, caller, request, media_type).await.unwrap_or_else(|refusal| refusal.respond(media_type))
}

async fn answer(
    State(services): Shared,
    visitor: Visitor,
    caller: Caller,
    request: Request,
    media_type: MediaType,
) -> Result<Response, HttpRefusal> {
    let (head, body) = request.into_parts();
    let requester = services.api.identify(caller, visitor.address()).await?;
    let (request, _body_permit) = match head.method {
        Method::POST => params::from_body(&head.headers, body, &services.traffic, &requester.client).await?,
        Method::GET | Method::HEAD => (params::from_url(&head.uri)?, None),
        _ => return Err(HttpRefusal::Method { allowed: "GET, HEAD, POST", message: "Send GraphQL by POST or GET." }),
    };
    let guards = match head.headers.get(IDEMPOTENCY_KEY) {
        Some(key) => MutationGuards::keyed(key.to_str().unwrap_or_default(), &request)?,
        None => MutationGuards::default(),
    };
    let admitted = run::admit(&services, visitor, requester, request, || Ok(Credentials::of(&head.headers))).await?;
    let is_post = head.method == Method::POST;
    match admitted.operation.kind() {
        OperationKind::Mutation if !is_post => {
            return Err(HttpRefusal::Method { allowed: "POST", message: "Send a mutation by POST." });
        }
        OperationKind::Subscription => {
            let message = "A subscription needs a WebSocket. Open one at this address with graphql-transport-ws.";
            return Err(HttpRefusal::Invalid(error_json(Error::new(Code::Invalid, message))));
        }
        _ => {}
    }
    let no_cache = listed(&head.headers, CACHE_CONTROL).any(|directive| directive.eq_ignore_ascii_case("no-cache"));
    let Answered { answer, relayed, .. } =
        run::query_or_mutate(&services, admitted, Options { may_reuse: !no_cache, guards })
            .await
            .map_err(Rejection::from)?;

    let respond = |answer| {
        let body = body::from_answer(answer, head.headers.contains_key(ACCEPT_ENCODING));
        ([(CONTENT_TYPE, media_type.header())], body).into_response()
    };
    if let Some(relayed) = relayed {
        return Ok((relayed.status, relayed.headers, respond(answer)).into_response());
    }
    if is_post {
        return Ok(respond(answer));
    }
    let (etag, answer) = body::with_etag(answer).await?;
    Ok(revalidated(respond(answer), &etag, &head.headers))
}

/// Lets the client's own cache keep an answer, provided that it asks each time whether it still holds.
fn revalidated(response: Response, etag: &str, request: &HeaderMap) -> Response {
    let unchanged = listed(request, IF_NONE_MATCH).any(|held| held == "*" || held.trim_start_matches("W/") == etag);
    let caching = [
        (CACHE_CONTROL, HeaderValue::from_static("private, no-cache")),
        (VARY, HeaderValue::from_static("accept, authorization, cookie")),
    ];
    // Weak, because one tag covers the plain body and the compressed one.
    let etag = [(ETAG, format!("W/{etag}"))];
    if unchanged {
        (StatusCode::NOT_MODIFIED, caching, etag).into_response()
    } else {
        (caching, etag, response).into_response()
    }
}
