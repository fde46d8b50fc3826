//! What happens to every request, whatever its route. Plain functions rather than router layers, which allocate.

use std::{convert::Infallible, net::IpAddr, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{
        Extensions, HeaderMap, HeaderValue, StatusCode, Uri, Version,
        header::{ACCEPT_ENCODING, AUTHORIZATION, CACHE_CONTROL, CONNECTION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use hyper::body::Incoming;
use tokio::sync::watch;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::{
    CompressionLevel,
    compression::{Compression, CompressionBody, Predicate, predicate::SizeAbove},
    cors::CorsLayer,
    timeout::TimeoutBody,
};
use tracing::Instrument;

use super::{
    FollowerKind, HttpSettings, Services, cors,
    following::{DURABLE_SEQ, FORWARDED},
    guesses,
    headers::{REQUEST_ID, listed},
    health::Health,
    path_prefix,
    request_body::WatchedBody,
    traffic::Traffic,
};
use crate::base::{Error, Result};

const LONGEST_REQUEST_ID: usize = 128;
/// A smaller body fits one packet as it is.
const SMALLEST_COMPRESSED: u64 = 1400;
/// While a server changes its role, a request waits for it this long rather than fail.
const LONGEST_CHANGE: Duration = Duration::from_secs(5);

pub struct Front {
    pub traffic: Arc<Traffic>,
    cors: Option<CorsLayer>,
    state: watch::Sender<State>,
}

enum State {
    Starting,
    /// A follower that has its database, and is about to open it.
    Opening,
    /// A follower that has no database that it can read, and why.
    Closed(FollowerKind, Arc<str>),
    Open(Router, Arc<Services>),
}

impl State {
    fn is_changing(&self) -> bool {
        match self {
            Self::Opening => true,
            Self::Open(_, services) => services.is_ending(),
            Self::Starting | Self::Closed(..) => false,
        }
    }

    /// What a request is answered with. A probe is answered even by services that have stopped.
    fn admit(&self, address: &Uri) -> Result<(Router, Arc<Services>)> {
        match self {
            Self::Starting | Self::Opening => Err(Error::unavailable("The server is starting. Try again shortly.")),
            Self::Closed(_, reason) => Err(Error::unavailable(format!("This server cannot answer: {reason}."))),
            Self::Open(routes, services) => {
                let stripped = path_prefix::strip(services.sign_in.path_prefix(), address);
                if !matches!(stripped.as_ref().unwrap_or(address).path(), "/healthz" | "/metrics") {
                    services.check_running()?;
                }
                Ok((routes.clone(), services.clone()))
            }
        }
    }

    fn health_without_services(&self) -> Health {
        match self {
            Self::Closed(kind, reason) => Health::closed(*kind, reason),
            _ => Health::starting(),
        }
    }
}

impl Front {
    pub(super) fn new(settings: &HttpSettings, traffic: Traffic, is_follower: bool) -> Self {
        let state = watch::Sender::new(if is_follower { State::Opening } else { State::Starting });
        Self { traffic: Arc::new(traffic), cors: cors::layer(&settings.cors_origins), state }
    }

    /// Requests that have begun keep the services that they have.
    pub fn open(&self, services: Services) {
        let services = Arc::new(services);
        self.state.send_replace(State::Open(super::router(services.clone()), services));
    }

    pub fn close(&self, kind: FollowerKind, reason: &str) {
        self.state.send_replace(State::Closed(kind, reason.into()));
    }

    fn services(&self) -> Option<Arc<Services>> {
        match &*self.state.borrow() {
            State::Open(_, services) => Some(services.clone()),
            _ => None,
        }
    }

    /// Waits out a change of role. A request is refused only by a state that is there to stay.
    async fn admit(&self, address: &Uri) -> Result<(Router, Arc<Services>)> {
        let mut admitted = self.state.borrow().admit(address);
        if admitted.is_err() {
            let mut states = self.state.subscribe();
            let settled = states.wait_for(|state| {
                admitted = state.admit(address);
                admitted.is_ok() || !state.is_changing()
            });
            drop(tokio::time::timeout(LONGEST_CHANGE, settled).await);
        }
        admitted
    }

    /// Whether a client should look for another server.
    fn is_draining(&self) -> bool {
        self.services().is_none_or(|services| {
            let is_superseded = services.following().is_some_and(|it| it.kind == FollowerKind::Superseded);
            is_superseded || services.check_running().is_err()
        })
    }

    pub(super) async fn answer(
        self: Arc<Self>,
        peer: IpAddr,
        mut request: Request<Incoming>,
    ) -> Result<Response<CompressionBody<Body>>, Infallible> {
        accept_only_gzip(request.headers_mut());
        let request = request.map(WatchedBody::new);
        let body = request.body().progress();
        let service = service_fn(|request| self.clone().with_cors(peer, request));
        let worth_it = SizeAbove::new(SMALLEST_COMPRESSED).and(is_text);
        let compressing = Compression::new(service).quality(CompressionLevel::Fastest).compress_when(worth_it);
        let Ok(mut response) = compressing.oneshot(request).await;
        // A new connection may reach the server that has taken over.
        if !body.is_finished() || (response.status() == StatusCode::SERVICE_UNAVAILABLE && self.is_draining()) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    async fn with_cors(self: Arc<Self>, peer: IpAddr, request: Request<WatchedBody>) -> Result<Response, Infallible> {
        let front = self.clone();
        let service = service_fn(move |request| front.clone().with_request_id(peer, request).map(Ok));
        match &self.cors {
            Some(cors) => Box::pin(cors.layer(service).oneshot(request)).await,
            None => service.oneshot(request).await,
        }
    }

    /// Gives the request an id, which every line that it logs carries, and turns a panic into an `INTERNAL` error.
    async fn with_request_id(self: Arc<Self>, peer: IpAddr, request: Request<WatchedBody>) -> Response {
        let id = request_id(request.headers());
        let is_forwarded = request.headers().contains_key(FORWARDED);
        let span = tracing::error_span!("request", id = id.to_str().unwrap_or_default());
        let answering = async {
            // Never the query string, which may hold a sign-in code or a query's variables.
            tracing::debug!(method = %request.method(), path = ?request.uri().path(), "received");
            let outcome = AssertUnwindSafe(self.route(peer, request)).catch_unwind().await;
            outcome.unwrap_or_else(|_| Err(Error::internal("a request panicked"))).into_response()
        };
        let mut response = answering.instrument(span).await;
        let services = self.services();
        if let Some(Services { metrics, .. }) = services.as_deref() {
            metrics.response(response.status().as_u16());
            response.extensions().get().inspect(|code| metrics.error(**code));
        }
        let headers = response.headers_mut();
        if is_forwarded {
            headers.entry(DURABLE_SEQ).or_insert(0.into());
        }
        headers.insert(REQUEST_ID, id);
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        // Nothing is kept by a cache unless its route says that it may be.
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        response
    }

    async fn route(&self, peer: IpAddr, mut request: Request<WatchedBody>) -> Result<Response> {
        let (routes, services) = match self.admit(request.uri()).await {
            Err(_) if request.uri().path() == "/healthz" => {
                return Ok(self.state.borrow().health_without_services().into_response());
            }
            admitted => admitted?,
        };
        let services = &services;
        if let Some(address) = path_prefix::strip(services.sign_in.path_prefix(), request.uri()) {
            *request.uri_mut() = address;
        }
        let path = request.uri().path();
        let is_writers_route = path.starts_with("/media/") || path.starts_with("/api/auth/");
        let is_forwarded = request.headers().contains_key(FORWARDED);
        // An upload may take any time while it keeps moving. A GraphQL body has a deadline of its own.
        let mut request = match path {
            "/graphql" => request.map(Body::new),
            _ => request.map(|body| Body::new(TimeoutBody::new(self.traffic.limits.idle_timeout, body))),
        };
        let visitor = self.traffic.visitor(peer, request.headers());
        request.extensions_mut().insert(visitor);

        let authorization = request.headers().get(AUTHORIZATION);
        let has_token = authorization.is_some();
        if let Some(wrong) =
            authorization.and_then(|given| guesses::mask_operator_token(services, visitor, given.to_str().ok()?))
        {
            request.headers_mut().insert(AUTHORIZATION, HeaderValue::from_static(wrong));
        }
        let mut response = match services.following() {
            Some(following) if is_writers_route && following.forwards() => {
                Box::pin(following.forward_as_it_is(request, visitor)).await?
            }
            _ => routes.oneshot(request).await.into_response(),
        };
        if is_forwarded {
            response.headers_mut().insert(DURABLE_SEQ, services.db.durable_seq().into());
        }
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
