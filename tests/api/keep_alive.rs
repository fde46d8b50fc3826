//! A connection is either kept, or its last response says that it is closed.

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::*;

const BODY: &str = r#"{"query":"mutation { __typename }"}"#;

/// The status of a POST whose body is `sent` so far, and whether the response announces the end of the connection.
async fn post(app: &TestApp, header: &str, sent: &str) -> (String, bool) {
    let mut stream = BufReader::new(TcpStream::connect(app.app.address()).await.unwrap());
    let head = format!("POST /graphql HTTP/1.1\r\nHost: test\r\n{header}\r\nContent-Length: {}", BODY.len());
    stream.write_all(format!("{head}\r\n\r\n{sent}").as_bytes()).await.unwrap();
    let mut response = String::new();
    while !response.ends_with("\r\n\r\n") {
        assert_ne!(stream.read_line(&mut response).await.unwrap(), 0, "{response}");
    }
    (response[9..12].to_owned(), response.contains("connection: close"))
}

#[tokio::test]
async fn a_refusal_that_leaves_the_body_unread_and_a_superseded_server_announce_the_close() {
    let json = "Content-Type: application/json";
    let old = TestApp::builder().flag("--fence-check-interval=20ms").start().await;
    assert_eq!(post(&old, json, BODY).await, ("200".into(), false));
    assert_eq!(post(&old, "Authorization: Basic none", "").await, ("401".into(), true));

    let _new = old.another().start().await;
    eventually("it fails its health check", async || old.anonymous().health().await.status == 503).await;
    assert_eq!(post(&old, json, BODY).await, ("503".into(), true));
}
