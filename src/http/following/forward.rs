//! Passes a request on to the writer, and its answer back once this follower has all that the answer rests on.
//!
//! `UNAVAILABLE` promises that nothing was changed. So it is given only when the request never left, or when the writer
//! itself says so. Once a write has been sent, any other failure is `NOT_DURABLE`. Nothing is ever sent twice.

use std::time::Duration;

use async_graphql::Variables;
use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header::*},
    response::Response,
};
use serde::Serialize;

use super::Following;
use crate::{
    base::{Client, Code, Error, Result},
    graphql::{Answer, Api},
    http::{
        auth,
        headers::{IDEMPOTENCY_KEY, REQUEST_ID},
        traffic::Visitor,
    },
};

/// Marks a request that a follower has passed on. No follower passes it on again.
pub const FORWARDED: HeaderName = HeaderName::from_static("x-inspector-forwarded");
/// In the answer to such a request: the last commit that the bucket held by then.
pub const DURABLE_SEQ: HeaderName = HeaderName::from_static("x-inspector-durable-seq");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FOR_ONE_HOP: [HeaderName; 7] =
    [CONNECTION, EXPECT, HOST, TE, TRANSFER_ENCODING, UPGRADE, HeaderName::from_static("keep-alive")];
/// A mutation may take any time. It is given up only once its server has not been the writer for this long.
const GRACE: Duration = Duration::from_secs(10);

/// The headers that say who sends a GraphQL request, and from which page.
#[derive(Clone, Default)]
pub struct Credentials(HeaderMap);

impl Credentials {
    pub fn of(headers: &HeaderMap) -> Self {
        let names = [AUTHORIZATION, COOKIE, ORIGIN, REFERER, IDEMPOTENCY_KEY, REQUEST_ID, FORWARDED];
        let kept = headers.iter().filter(|(name, _)| names.contains(name));
        Self(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// For what a WebSocket sends in its messages. `None` removes the header.
    pub fn with(mut self, name: HeaderName, value: Option<&str>) -> Result<Self> {
        let Some(value) = value else {
            self.0.remove(name);
            return Ok(self);
        };
        let value = HeaderValue::from_str(value).map_err(|_| Error::invalid(name.as_str(), "is not plain text."))?;
        self.0.insert(name, value);
        Ok(self)
    }
}

/// A GraphQL request as the client sent it, since an idempotency key is tied to exactly that.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forwardable {
    query: String,
    operation_name: Option<String>,
    variables: Variables,
    #[serde(skip)]
    credentials: Credentials,
}

impl Forwardable {
    pub fn new(request: &async_graphql::Request, credentials: Credentials) -> Self {
        Self {
            query: request.query.clone(),
            operation_name: request.operation_name.clone(),
            variables: request.variables.clone(),
            credentials,
        }
    }
}

/// What goes with the writer's answer besides its body.
pub struct Relayed {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

impl Following {
    pub async fn forward_graphql(
        &self,
        api: &Api,
        mut request: Forwardable,
        may_write: bool,
        visitor: Visitor,
        client: &Client,
    ) -> Result<(Answer, Relayed)> {
        let mut headers = std::mem::take(&mut request.credentials).0;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let body = serde_json::to_vec(&request)?.into();
        let response = self.send(Method::POST, "/graphql", headers, body, may_write, visitor).await?;

        let kept = response.headers().iter().filter(|(name, _)| [RETRY_AFTER, WWW_AUTHENTICATE].contains(name));
        let headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        let relayed = Relayed { status: response.status(), headers };
        let size = response.content_length().unwrap_or_default().try_into().unwrap_or(usize::MAX);
        let json = async {
            let received = tokio::time::timeout(GRACE, response.bytes()).await.map_err(Error::internal)?;
            received.map(Vec::from).map_err(Error::internal)
        };
        let answer = api.relay(client, size, json).await.map_err(|_| unanswered(may_write))?;
        Ok((answer, relayed))
    }

    /// Streams both bodies, since a recording may have any size.
    pub async fn forward_as_it_is(&self, request: Request, visitor: Visitor) -> Result<Response> {
        let (head, body) = request.into_parts();
        if leaves_its_route(head.uri.path()) {
            return Err(Error::new(Code::Invalid, "The path must have no `.` or `..` segment, and no backslash."));
        }
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let body = match body.is_end_stream() {
            true => reqwest::Body::default(),
            false => reqwest::Body::wrap_stream(body.into_data_stream()),
        };
        // Coming back from the provider records the sign-in, although it is a GET.
        let may_write = !head.method.is_safe() || head.uri.path() == auth::CALLBACK;
        let response = self.send(head.method, target, head.headers, body, may_write, visitor).await?;
        let mut response = Response::from(response).map(Body::new);
        let headers = response.headers_mut();
        // This server's own CORS settings apply.
        let is_ours_to_set = |name: &&HeaderName| name.as_str().starts_with("access-control-");
        let dropped: Vec<_> = headers.keys().filter(is_ours_to_set).cloned().collect();
        for name in dropped.into_iter().chain(FOR_ONE_HOP).chain([DURABLE_SEQ]) {
            headers.remove(name);
        }
        Ok(response)
    }

    async fn send(
        &self,
        method: Method,
        target: &str,
        mut headers: HeaderMap,
        body: reqwest::Body,
        may_write: bool,
        visitor: Visitor,
    ) -> Result<reqwest::Response> {
        let link = self.link.as_ref().filter(|_| !headers.contains_key(FORWARDED)).ok_or_else(Error::writer_only)?;
        let address = link.writer().await.ok_or_else(no_writer)?;
        for name in FOR_ONE_HOP.into_iter().chain([FORWARDED_FOR]) {
            headers.remove(name);
        }
        let request = link.http.request(method, format!("{address}{target}")).headers(headers).body(body);
        let request = request.header(FORWARDED, &self.nonce).header(FORWARDED_FOR, visitor.address().to_string());
        let response = tokio::select! {
            sent = request.send() => sent.map_err(|cause| {
                if cause.is_connect() { no_writer() } else { unanswered(may_write) }
            })?,
            () = link.lost_for(&address, GRACE) => return Err(unanswered(may_write)),
        };
        // Without it, the answer is that of a proxy in between, which cannot know what became of the request.
        let durable_seq = response.headers().get(DURABLE_SEQ).and_then(|value| value.to_str().ok()?.parse().ok());
        self.wait_for_db_seq(durable_seq.ok_or_else(|| unanswered(may_write))?).await;
        Ok(response)
    }
}

/// Whether the HTTP client would resolve the path to another one before it sent the request.
fn leaves_its_route(path: &str) -> bool {
    let path = path.to_ascii_lowercase().replace("%2e", ".");
    path.contains('\\') || path.split('/').any(|segment| matches!(segment, "." | ".."))
}

fn no_writer() -> Error {
    Error::unavailable("The writer cannot be reached. Nothing was changed; try again shortly.")
}

fn unanswered(may_write: bool) -> Error {
    if !may_write {
        return no_writer();
    }
    let message = "The writer was sent this write, and its answer did not arrive. The write may or may not be kept. \
                   Send it again only under the same Idempotency-Key.";
    Error::new(Code::NotDurable, message)
}
