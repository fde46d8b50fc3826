//! How requests reach the schema: HTTP, WebSockets, and the limits on both.

mod descriptions;
mod floods;
mod http;
mod idempotency;
mod limits;
mod socket_client;
mod sockets;
mod subscriptions;

use reqwest::{RequestBuilder, Response};

use crate::support::*;

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

/// The status and the body.
async fn sent(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// Starts adding a reciter, and returns once that is committed here and held back from the bucket.
async fn held_write(app: &TestApp, slug: &'static str) -> impl AsyncFnOnce() + use<> {
    let release = app.bucket.hold_next_slot();
    let operator = app.operator();
    let writing = tokio::spawn(async move { operator.add_reciter(slug).await });
    eventually("the push is held", async || app.bucket.script_is_done()).await;
    async move || {
        release.notify_one();
        writing.await.unwrap();
    }
}
