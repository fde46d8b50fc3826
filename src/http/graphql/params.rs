//! Reads a request's `query`, `operationName`, `variables` and `extensions`.

use async_graphql::{Extensions, Request, Variables};
use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_ENCODING},
};
use http_body_util::BodyExt;
use serde::{Deserialize, de::DeserializeOwned};

use super::{HttpRefusal, media_type};
use crate::{
    base::{Client, Code, Error, Result, Share},
    http::traffic::{LARGE_BODY, Traffic},
};

/// A large body's permit, to be held until its request is answered.
type LargeBodyPermit = Option<Share>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<V, E> {
    query: Option<String>,
    operation_name: Option<String>,
    variables: Option<V>,
    extensions: Option<E>,
}

impl Params<Variables, Extensions> {
    fn into_request(self) -> Result<Request> {
        let extensions = self.extensions.unwrap_or_default();
        if self.query.is_none() && !extensions.contains_key("persistedQuery") {
            return Err(Error::invalid("query", "is missing. Send the GraphQL document in it."));
        }
        let mut request = Request::new(self.query.unwrap_or_default());
        request.operation_name = self.operation_name.filter(|name| !name.is_empty());
        request.variables = self.variables.unwrap_or_default();
        request.extensions = extensions;
        Ok(request)
    }
}

pub(super) fn from_url(url: &Uri) -> Result<Request> {
    let Params::<String, String> { query, operation_name, variables, extensions } =
        serde_urlencoded::from_str(url.query().unwrap_or_default())
            .map_err(|cause| Error::new(Code::Invalid, format!("The query string cannot be read: {cause}.")))?;
    let variables = object("variables", variables)?;
    let extensions = object("extensions", extensions)?;
    Params { query, operation_name, variables, extensions }.into_request()
}

fn object<T: DeserializeOwned>(name: &str, json: Option<String>) -> Result<Option<T>> {
    let parsed = json.filter(|json| !json.is_empty()).map(|json| serde_json::from_str(&json)).transpose();
    parsed.map_err(|cause| Error::invalid(name, format!("must be a JSON object: {cause}.")))
}

pub(super) async fn from_body(
    headers: &HeaderMap,
    body: Body,
    traffic: &Traffic,
    client: &Client,
) -> Result<(Request, LargeBodyPermit), HttpRefusal> {
    if !media_type::has_json_body(headers) || headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        let message = "Send the body uncompressed, in UTF-8, with Content-Type: application/json.";
        return Err(HttpRefusal::malformed(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let idle_timeout = traffic.limits.idle_timeout;
    let (bytes, permit) =
        tokio::time::timeout(idle_timeout, receive(body, traffic, client)).await.map_err(|_| {
            let limit = humantime::format_duration(idle_timeout);
            over_limit(
                StatusCode::REQUEST_TIMEOUT,
                "--idle-timeout",
                format!("is {limit}, and the body took longer to arrive."),
            )
        })??;
    // A large body can take milliseconds to parse.
    let request = match permit {
        Some(_) => tokio::task::spawn_blocking(move || parse(&bytes)).await.map_err(Error::internal)?,
        None => parse(&bytes),
    };
    Ok((request?, permit))
}

async fn receive(
    mut body: Body,
    traffic: &Traffic,
    client: &Client,
) -> Result<(Vec<u8>, LargeBodyPermit), HttpRefusal> {
    let mut bytes = Vec::new();
    let mut permit = None;
    let max_size = traffic.limits.max_body_size;
    loop {
        // With a Content-Length, this is the whole size before any of it is read.
        if (bytes.len() as u64).saturating_add(body.size_hint().lower()) > max_size as u64 {
            let problem = format!("is {max_size} bytes, and the body is larger. Split the request.");
            return Err(over_limit(StatusCode::PAYLOAD_TOO_LARGE, "--max-body-size", problem));
        }
        if bytes.len() > LARGE_BODY && permit.is_none() {
            permit = Some(traffic.large_bodies.take(client)?);
        }
        let Some(frame) = body.frame().await else { return Ok((bytes, permit)) };
        let frame = frame.map_err(|_| HttpRefusal::malformed(StatusCode::BAD_REQUEST, "The body was cut short."))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
}

fn over_limit(status: StatusCode, flag: &'static str, problem: String) -> HttpRefusal {
    HttpRefusal::Malformed(status, Error::new(Code::Invalid, format!("{flag} {problem}")).with("limit", flag))
}

fn parse(body: &[u8]) -> Result<Request> {
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would take a list as the fields in their order.
    if !json.trim_ascii_start().starts_with(b"{") {
        let message = r#"The body must be one JSON object, such as {"query": "{ dbSeq }"}."#;
        return Err(Error::new(Code::Invalid, message));
    }
    serde_json::from_slice::<Params<Variables, Extensions>>(json)
        .map_err(|cause| Error::new(Code::Invalid, format!("The body is not a GraphQL request: {cause}.")))?
        .into_request()
}
