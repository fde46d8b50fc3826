//! Which other sites' pages may call the server.

use std::time::Duration;

use axum::http::{HeaderValue, header, request::Parts};
use tower_http::cors::{AllowCredentials, AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};
use url::Url;

use super::headers::REQUEST_ID;

/// Every origin, though never with cookies.
const ANY: &str = "*";

/// An origin in the form that browsers send.
pub fn origin(text: &str) -> Result<String, &'static str> {
    if text.trim() == ANY {
        return Ok(ANY.into());
    }
    let is_origin = |url: &Url| url.origin().is_tuple() && url.path() == "/" && !url.as_str().contains(ANY);
    let url = Url::parse(text).ok().filter(is_origin);
    url.map(|url| url.origin().ascii_serialization()).ok_or("write an origin such as https://app.example.org, or *")
}

pub fn layer(origins: &[String]) -> Option<CorsLayer> {
    let listed = origins.to_vec();
    let is_listed = move |origin: &HeaderValue, _: &Parts| listed.iter().any(|listed| origin == listed);
    let allowed = match origins {
        [] => return None,
        _ if origins.iter().any(|origin| origin == ANY) => AllowOrigin::mirror_request(),
        _ => AllowOrigin::predicate(is_listed.clone()),
    };
    let exposed = [REQUEST_ID, header::ETAG, header::RETRY_AFTER, header::CONTENT_RANGE, header::ACCEPT_RANGES];
    let layer = CorsLayer::new()
        .allow_origin(allowed)
        .allow_credentials(AllowCredentials::predicate(is_listed))
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(exposed)
        .max_age(Duration::from_secs(2 * 60 * 60));
    Some(layer)
}
