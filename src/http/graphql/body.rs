//! Sends an answer as an HTTP body, without holding an async worker for long however large it is.

use std::convert::Infallible;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use crate::{
    base::{Error, Result},
    graphql::Answer,
};

/// Hashing or compressing this much takes about a millisecond.
const PART: usize = 256 << 10;

/// The answer counts against its client's memory until the connection has written the last of it, or has closed.
pub fn from_answer(answer: Answer, will_be_compressed: bool) -> Body {
    let json = Bytes::from_owner(answer);
    if json.len() <= PART || !will_be_compressed {
        return Body::from(json);
    }
    let starts = (0..json.len()).step_by(PART);
    let parts = starts.map(move |start| json.slice(start..json.len().min(start + PART)));
    Body::from_stream(stream::iter(parts).then(async |part| {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(part)
    }))
}

pub async fn with_etag(answer: Answer) -> Result<(String, Answer)> {
    let is_small = answer.as_ref().len() <= PART;
    let tag = move || (answer.etag().to_owned(), answer);
    if is_small { Ok(tag()) } else { tokio::task::spawn_blocking(tag).await.map_err(Error::internal) }
}
