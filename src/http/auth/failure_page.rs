//! What a person sees when a sign-in fails. A program gets the usual JSON.

use axum::{
    body::Body,
    http::{
        HeaderMap, HeaderValue,
        header::{ACCEPT, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};

use super::{LOGIN, site::Site};
use crate::{base::Error, http::headers::listed};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/// `return_to` must have passed [`Site::return_address`].
pub fn respond(site: &Site, request: &HeaderMap, failure: Error, return_to: &str) -> Response {
    if !listed(request, ACCEPT).any(|accepted| accepted.starts_with("text/html")) {
        return failure.into_response();
    }
    let mut response = failure.clone().into_response();
    // The cause of an internal error was logged just now, and is not for the page.
    let message = if response.status() == 500 { "The server failed. Its log has the cause." } else { &failure.message };
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("return", return_to).finish();
    // The public address, since a sign-in that was begun under another host name cannot finish.
    let again = format!("{}?{query}", site.address_of(LOGIN));
    let page = format!(
        include_str!("failure_page.html"),
        message = escaped(message),
        again = escaped(&again),
        back = escaped(return_to),
    );
    *response.body_mut() = Body::from(page);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response
}

/// For an element's text, or an attribute in double quotes.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
