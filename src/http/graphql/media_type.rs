//! The media types of requests and responses.

use axum::http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use mime::Mime;

use super::listed;

const JSON: &str = "application/json";
const GRAPHQL_RESPONSE: &str = "application/graphql-response+json";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MediaType {
    Json,
    GraphqlResponse,
}

impl MediaType {
    /// The one that the client prefers. A wildcard means JSON, which older clients expect.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        if listed(headers, ACCEPT).all(|range| range == "*/*" || range == JSON) {
            return Some(Self::Json);
        }
        let ranges: Vec<Mime> = listed(headers, ACCEPT).filter_map(|range| range.parse().ok()).collect();
        let weight = |name: &str| {
            let range = ranges.iter().find(|range| range.essence_str() == name && is_utf8(range))?;
            range.get_param("q").map_or(Some(1.0), |weight| weight.as_str().parse::<f32>().ok())
        };
        let json = [JSON, "application/*", "*/*"].into_iter().find_map(weight).unwrap_or_default();
        match weight(GRAPHQL_RESPONSE) {
            Some(weight) if weight > 0.0 && weight >= json => Some(Self::GraphqlResponse),
            _ => (json > 0.0).then_some(Self::Json),
        }
    }

    pub fn header(self) -> HeaderValue {
        HeaderValue::from_static(match self {
            Self::Json => "application/json; charset=utf-8",
            Self::GraphqlResponse => "application/graphql-response+json; charset=utf-8",
        })
    }

    /// A client of plain JSON cannot tell our 400 from a proxy's, so it gets 200.
    pub fn status_without_data(self) -> StatusCode {
        match self {
            Self::Json => StatusCode::OK,
            Self::GraphqlResponse => StatusCode::BAD_REQUEST,
        }
    }
}

/// No other type will do: a page on any site can post a form or plain text without asking first.
pub fn has_json_body(headers: &HeaderMap) -> bool {
    let declared = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    declared == JSON || declared.parse().is_ok_and(|kind: Mime| kind.essence_str() == JSON && is_utf8(&kind))
}

fn is_utf8(kind: &Mime) -> bool {
    kind.get_param(mime::CHARSET).is_none_or(|charset| charset == mime::UTF_8 || charset == "utf8")
}
