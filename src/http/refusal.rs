//! An error as the answer to a whole request.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    base::{Code, Error},
    graphql::error_json,
};

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, extra) = match self.code {
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, Some((header::WWW_AUTHENTICATE, "Bearer"))),
            Code::Forbidden => (StatusCode::FORBIDDEN, None),
            Code::NotFound => (StatusCode::NOT_FOUND, None),
            Code::Invalid => (StatusCode::BAD_REQUEST, None),
            Code::Conflict => (StatusCode::CONFLICT, None),
            Code::Unavailable | Code::NotDurable => (StatusCode::SERVICE_UNAVAILABLE, Some((header::RETRY_AFTER, "1"))),
            Code::Internal => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        let mut response = (status, Json(error_json(self))).into_response();
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
