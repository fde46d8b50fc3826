//! What happens to every request, whatever its route. Plain functions rather than router layers, which allocate.

use std::{
    convert::Infallible,
    net::IpAddr,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{
        Extensions, HeaderMap, HeaderName, HeaderValue, StatusCode, Version,
        header::{ACCEPT_ENCODING, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use hyper::body::Incoming;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::{
    CompressionLevel,
    compression::{Compression, CompressionBody, Predicate, predicate::SizeAbove},
    cors::CorsLayer,
    timeout::TimeoutBody,
};
use tracing::Instrument;

use super::{HttpSettings, Services, cors, guesses, headers::listed, health::Health, traffic::Traffic};
use crate::base::{Error, Result};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_REQUEST_ID: usize = 128;
/// A smaller body fits one packet as it is.
const SMALLEST_COMPRESSED: u64 = 1400;

pub struct Front {
    pub traffic: Arc<Traffic>,
    cors: Option<CorsLayer>,
    ready: OnceLock<(Router, Arc<Services>)>,
}

impl Front {
    pub fn new(settings: &HttpSettings, traffic: Traffic) -> Self {
        Self { traffic: Arc::new(traffic), cors: cors::layer(&settings.cors_origins), ready: OnceLock::new() }
    }

    pub fn open(&self, services: Arc<Services>) {
        self.ready.get_or_init(|| (super::router(services.clone()), services));
    }

    pub async fn answer(
        self: Arc<Self>,
        peer: IpAddr,
        mut request: Request<Incoming>,
    ) -> Result<Response<CompressionBody<Body>>, Infallible> {
        accept_only_gzip(request.headers_mut());
        let service = service_fn(move |request| self.clone().across_origins(peer, request));
        let worth_it = SizeAbove::new(SMALLEST_COMPRESSED).and(is_text);
        Compression::new(service).quality(CompressionLevel::Fastest).compress_when(worth_it).oneshot(request).await
    }

    async fn across_origins(self: Arc<Self>, peer: IpAddr, request: Request<Incoming>) -> Result<Response, Infallible> {
        let front = self.clone();
        let service = service_fn(move |request| front.clone().identified(peer, request).map(Ok));
        match &self.cors {
            Some(cors) => Box::pin(cors.layer(service).oneshot(request)).await,
            None => service.oneshot(request).await,
        }
    }

    /// Gives the request its id, which every line that it logs carries, and outlives its panic.
    async fn identified(self: Arc<Self>, peer: IpAddr, request: Request<Incoming>) -> Response {
        let id = request_id(request.headers());
        let span = tracing::error_span!("request", id = id.to_str().unwrap_or_default());
        let answering = async {
            // Never the query string, which may hold a sign-in code or a query's variables.
            tracing::debug!(method = %request.method(), path = ?request.uri().path(), "received");
            let outcome = AssertUnwindSafe(self.route(peer, request)).catch_unwind().await;
            outcome.unwrap_or_else(|_| Err(Error::internal("a request panicked"))).into_response()
        };
        let mut response = answering.instrument(span).await;
        if let Some((_, services)) = self.ready.get() {
            let metrics = services.db.replica().metrics();
            metrics.response(response.status().as_u16());
            response.extensions().get().inspect(|code| metrics.error(**code));
        }
        let headers = response.headers_mut();
        headers.insert(REQUEST_ID, id);
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        // Nothing is kept by a cache unless its route says that it may be.
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        response
    }

    async fn route(&self, peer: IpAddr, request: Request<Incoming>) -> Result<Response> {
        let path = request.uri().path();
        let Some((routes, services)) = self.ready.get() else {
            return match path {
                "/healthz" => Ok(Health::starting().into_response()),
                _ => Err(Error::unavailable("The server is starting. Try again shortly.")),
            };
        };
        if !matches!(path, "/healthz" | "/metrics") {
            services.check_running()?;
        }
        // An upload may take any time while it keeps moving. A GraphQL body has a deadline of its own.
        let mut request = match path {
            "/graphql" => request.map(Body::new),
            _ => request.map(|body| Body::new(TimeoutBody::new(self.traffic.limits.idle_timeout, body))),
        };
        let visitor = self.traffic.visitor(peer, request.headers());
        request.extensions_mut().insert(visitor);

        let authorization = request.headers().get(AUTHORIZATION);
        let has_token = authorization.is_some();
        if let Some(wrong) = authorization.and_then(|given| guesses::stand_in(services, visitor, given.to_str().ok()?))
        {
            request.headers_mut().insert(AUTHORIZATION, HeaderValue::from_static(wrong));
        }
        let Ok(response) = routes.clone().oneshot(request).await;
        if has_token && response.status() == StatusCode::UNAUTHORIZED {
            guesses::count_failure(services, visitor)?;
        }
        Ok(response)
    }
}

/// The client's or its proxy's, if it is fit for a log line.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=LONGEST_REQUEST_ID).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
    };
    headers.get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(|| rand::random::<u64>().into())
}

/// Drops the other codings. The compression layer would answer `identity;q=0` with 406 after a mutation had run.
fn accept_only_gzip(headers: &mut HeaderMap) {
    let is_gzip = |coding: &&str| coding.get(..4).is_some_and(|name| name.eq_ignore_ascii_case("gzip"));
    let gzip = listed(headers, ACCEPT_ENCODING).find(is_gzip);
    match gzip.and_then(|coding| coding.parse().ok()) {
        Some(coding) => headers.insert(ACCEPT_ENCODING, coding),
        None => headers.remove(ACCEPT_ENCODING),
    };
}

/// Audio is dense already, and must keep its byte ranges.
fn is_text(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    kind.starts_with("text/") || kind.contains("json")
}
