use std::time::Duration;

use reqwest::RequestBuilder;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{header, held_write, sent};
use crate::support::*;

const WRITE: &str = r#"reciterAdd(input: { slug: "minshawi", nameEn: "Minshawi" }) { __typename }"#;

/// The status, and for a refusal by a limit its flag and `Retry-After`.
async fn outcome(request: RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let wait = header(&response, "retry-after").to_owned();
    let body: Value = response.json().await.unwrap();
    let limit = body["errors"][0]["extensions"]["limit"].as_str().unwrap_or_default();
    format!("{status} {limit} {wait}").trim().to_owned()
}

fn write(client: &Client) -> RequestBuilder {
    client.graphql(&format!("mutation {{ {WRITE} }}"), json!({}))
}

fn read(client: &Client) -> RequestBuilder {
    client.graphql("{ dbSeq }", json!({}))
}

async fn connection_sending(app: &TestApp, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(app.app.address()).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

fn post_head(length: usize) -> String {
    format!("POST /graphql HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n")
}

#[tokio::test]
async fn anonymous_writes_are_limited_by_address_and_by_field() {
    let app = TestApp::builder().flag("--anonymous-write-rate=2").flag("--trusted-proxy=127.0.0.1").start().await;
    let from = |address| write(&app.anonymous()).header("x-forwarded-for", address);
    assert_eq!([outcome(from("192.0.2.1")).await, outcome(from("192.0.2.1")).await], ["200", "200"]);
    assert_eq!(outcome(from("192.0.2.7, 192.0.2.1")).await, "429 --anonymous-write-rate 30");
    assert_eq!(outcome(from("192.0.2.2")).await, "200");
    for allowed in [read(&app.anonymous()), write(&app.operator())] {
        assert_eq!(outcome(allowed.header("x-forwarded-for", "192.0.2.1")).await, "200");
    }
    app.advance(Duration::from_secs(30));
    assert_eq!(outcome(from("192.0.2.1")).await, "200");

    let aliases = format!("mutation {{ a: {WRITE} b: {WRITE} c: {WRITE} }}");
    let (_, body) = sent(app.anonymous().graphql(&aliases, json!({}))).await;
    let codes = [0, 1, 2].map(|index| &body["errors"][index]["extensions"]["code"]);
    assert_eq!(codes, ["UNAUTHENTICATED", "UNAUTHENTICATED", "UNAVAILABLE"]);
}

#[tokio::test]
async fn wrong_tokens_are_limited_without_locking_users_out() {
    let app = TestApp::builder().flag("--failed-auth-rate=2").start().await;
    let amina = app.user("amina").await;
    let mut answers = Vec::new();
    for number in 0..3 {
        let request = read(&app.anonymous().bearing("wrong")).header("x-forwarded-for", format!("192.0.2.{number}"));
        answers.push(outcome(request).await);
    }
    assert_eq!(answers, ["401", "401", "429 --failed-auth-rate 30"]);
    assert_eq!(outcome(read(&app.operator())).await, answers[2], "a right guess must look like a wrong one");
    for guesser in [app.operator(), app.anonymous().bearing("wrong")] {
        assert_eq!(guesser.request(reqwest::Method::GET, "/healthz").send().await.unwrap().status(), 200);
    }
    assert_eq!([outcome(read(&amina)).await, outcome(read(&app.anonymous())).await], ["200", "200"]);
    app.advance(Duration::from_secs(30));
    assert_eq!(outcome(read(&app.operator())).await, "200");
}

#[tokio::test]
async fn mutations_past_the_limit_are_shed_while_queries_go_on() {
    let app = TestApp::builder().flag("--max-mutations=1").start().await;
    let release = held_write(&app, "husary").await;
    assert_eq!(outcome(write(&app.operator())).await, "503 --max-mutations 1");
    assert_eq!(app.operator().reciter_slugs().await, ["husary"]);
    release().await;
    assert_eq!(outcome(write(&app.operator())).await, "200");
}

#[tokio::test]
async fn queries_past_the_limit_are_shed() {
    let app = TestApp::builder().flag("--max-queries=1").start().await;
    let mut every_reader = Vec::new();
    while let Some(reading) = futures_util::FutureExt::now_or_never(app.db().read()) {
        every_reader.push(reading);
    }
    let query = || Box::pin(outcome(read(&app.anonymous()).header("cache-control", "no-cache")));
    let (first, waiting) = futures_util::future::select(query(), query()).await.factor_first();
    assert_eq!(first, "503 --max-queries 1");
    drop(every_reader);
    assert_eq!(waiting.await, "200");
}

#[tokio::test]
async fn only_so_many_large_bodies_are_held() {
    let app = TestApp::builder().flag("--max-large-bodies=1").start().await;
    let large = |query: &str| app.operator().graphql(&format!("{query}{}", " ".repeat(100_000)), json!({}));
    let release = app.bucket.hold_next_slot();
    let writing = tokio::spawn(outcome(large(&format!("mutation {{ {WRITE} }}"))));
    eventually("the push is held", async || app.bucket.script_is_done()).await;
    assert_eq!(outcome(large("{ dbSeq }")).await, "503 --max-large-bodies 1");
    assert_eq!(outcome(read(&app.anonymous())).await, "200");
    release.notify_one();
    assert_eq!([writing.await.unwrap(), outcome(large("{ dbSeq }")).await], ["200", "200"]);
}

#[tokio::test]
async fn a_connection_past_a_cap_is_told_so() {
    for (flag, status) in [("--max-connections", 503), ("--max-connections-per-address", 429)] {
        let app = TestApp::builder().flag(&format!("{flag}=1")).start().await;
        let first = connection_sending(&app, "").await;
        assert_eq!(outcome(read(&app.anonymous())).await, format!("{status} {flag} 1"));
        drop(first);
        eventually("its seat is free", async || outcome(read(&app.anonymous())).await == "200").await;
    }
}

#[tokio::test]
async fn a_silent_or_slow_client_is_disconnected() {
    let app = TestApp::builder().flag("--idle-timeout=300ms").start().await;
    let until_closed = async |bytes: &str| {
        let mut heard = String::new();
        connection_sending(&app, bytes).await.read_to_string(&mut heard).await.unwrap();
        heard
    };
    let half_a_body = post_head(100) + "{";
    let (silent, half_a_head, half_a_body, idle) = tokio::join!(
        until_closed(""),
        until_closed("POST /graphql HTTP/1.1\r\n"),
        until_closed(&half_a_body),
        until_closed("GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n"),
    );
    assert_eq!([silent, half_a_head], ["", ""]);
    assert!(half_a_body.starts_with("HTTP/1.1 408") && half_a_body.contains("--idle-timeout"), "{half_a_body}");
    assert!(idle.starts_with("HTTP/1.1 200"), "{idle}");
}

#[tokio::test]
async fn a_mutation_may_wait_for_the_bucket_longer_than_a_client_may_be_idle() {
    let app = TestApp::builder().flag("--idle-timeout=300ms").start().await;
    let release = held_write(&app, "husary").await;
    assert_eq!(connection_sending(&app, "").await.read(&mut [0]).await.unwrap(), 0);
    release().await;
    assert_eq!(app.stored("SELECT reciter_id FROM reciters"), ["husary"]);
}
