//! Gives every error its `extensions.code`, and keeps internal detail out of responses.

use async_graphql::{Response, ServerError, Value};
use serde::Deserialize;

use crate::base::{Code, Error};

pub fn stamp(error: &mut ServerError) -> Code {
    // Errors that are not ours come from parsing, validation and reading arguments.
    let ours = error.source::<Error>().cloned().unwrap_or_else(|| Error::new(Code::Invalid, &error.message));
    if let Some(path) = ours.detail(Error::PATH).and_then(|path| Vec::deserialize(path).ok()) {
        error.path = path;
    }
    let Error { code, message, details } = ours.disclosed();
    error.message = message;
    let extensions = error.extensions.get_or_insert_default();
    extensions.set("code", <&str>::from(code));
    for (key, value) in details.into_iter().filter(|(key, _)| *key != Error::PATH) {
        extensions.set(key, Value::from_json(value).unwrap_or_default());
    }
    code
}

/// An error below a mutation's field may null that field, which would then look refused.
pub fn mark_payload_failures(response: &mut Response) {
    for error in response.errors.iter_mut().filter(|error| error.path.len() > 1) {
        error.extensions.get_or_insert_default().set("applied", true);
    }
}

/// The body that refuses a request as a whole: one error and no `data`.
pub fn error_json(error: Error) -> serde_json::Value {
    serde_json::json!({ "errors": error_response(error).errors })
}

pub fn error_response(error: Error) -> Response {
    let mut entry = server_error(error);
    stamp(&mut entry);
    Response::from_errors(vec![entry])
}

/// An entry for `errors` that belongs to no field.
pub fn server_error(error: Error) -> ServerError {
    ServerError { source: Some(std::sync::Arc::new(error)), ..ServerError::new("", None) }
}
