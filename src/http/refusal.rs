//! An error as the answer to a whole request.

use axum::{
    Extension, Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    base::{Code, Error, RATE_LIMITED},
    graphql::error_json,
};

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let retry = (header::RETRY_AFTER, self.detail("retryAfter").and_then(|wait| wait.as_u64()).unwrap_or(1).into());
        let (status, extra) = match self.code {
            Code::Unauthenticated => {
                (StatusCode::UNAUTHORIZED, Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))))
            }
            Code::Forbidden => (StatusCode::FORBIDDEN, None),
            Code::NotFound => (StatusCode::NOT_FOUND, None),
            Code::Invalid => (StatusCode::BAD_REQUEST, None),
            Code::Conflict => (StatusCode::CONFLICT, None),
            Code::Unavailable if self.has_reason(RATE_LIMITED) => (StatusCode::TOO_MANY_REQUESTS, Some(retry)),
            Code::Unavailable | Code::NotDurable => (StatusCode::SERVICE_UNAVAILABLE, Some(retry)),
            Code::Internal => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        let mut response = (status, Extension(self.code), Json(error_json(self))).into_response();
        response.headers_mut().extend(extra);
        response
    }
}
