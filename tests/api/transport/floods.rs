//! One client asks for too much, and only that client goes without.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::sent;
use crate::support::*;

const FLOODER: &str = "192.0.2.1";
const VISITOR: &str = "192.0.2.2";

fn behind_a_proxy() -> Builder {
    TestApp::builder().flag("--trusted-proxy=127.0.0.1").flag("--worker-time=2ms")
}

/// One reciter with twelve deliveries, so that each turn round the cycle multiplies an answer by twelve.
async fn add_prolific_reciter(app: &TestApp) {
    let operator = app.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    for number in 0..12 {
        operator.add_delivery(&format!("husary_{number}"), &reciter).await;
    }
}

fn cycle(turns: usize, leaves: &str) -> String {
    format!(
        r#"{{ reciter(slug: "husary") {{ {} {leaves} {} }} }}"#,
        "deliveries { reciter { ".repeat(turns),
        "} } ".repeat(turns)
    )
}

/// Its answer has 11 MB, which is more than the system buffers for a connection.
fn large_query() -> String {
    cycle(3, &(0..24).map(|number| format!("a{number:0250}: slug ")).collect::<String>())
}

/// It would run for many minutes, and with the limits below nothing but its client's leaving stops it.
fn endless_query() -> String {
    cycle(8, "slug")
}

fn without_limits() -> Builder {
    behind_a_proxy()
        .flag("--max-cost=1000000000000")
        .flag("--max-answer-size=16000")
        .flag("--answer-memory=64000")
        .flag("--query-timeout=1h")
}

/// A connection that has sent the query and reads nothing.
async fn send_and_ignore(app: &TestApp, address: &str, query: &str) -> TcpStream {
    let body = json!({ "query": query }).to_string();
    let head = format!(
        "POST /graphql HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncache-control: no-cache\r\n\
         x-forwarded-for: {address}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut stream = TcpStream::connect(app.app.address()).await.unwrap();
    stream.write_all((head + &body).as_bytes()).await.unwrap();
    stream
}

async fn ask(app: &TestApp, address: &str, query: &str) -> (u16, Value) {
    sent(
        app.anonymous()
            .graphql(query, json!({}))
            .header("x-forwarded-for", address)
            .header("cache-control", "no-cache"),
    )
    .await
}

#[tokio::test]
async fn answers_that_are_left_unread_hold_back_only_their_own_client() {
    let app = behind_a_proxy()
        .flag("--max-answer-size=16")
        .flag("--answer-memory=64")
        .flag("--query-timeout=1h")
        .start()
        .await;
    add_prolific_reciter(&app).await;
    let mut unread = Vec::new();
    for _ in 0..2 {
        let stream = send_and_ignore(&app, FLOODER, &large_query()).await;
        stream.readable().await.unwrap();
        unread.push(stream);
    }

    let third = send_and_ignore(&app, FLOODER, &large_query()).await;
    for _ in 0..2 {
        let (status, body) = ask(&app, VISITOR, &large_query()).await;
        assert_eq!((status, body.get("errors")), (200, None));
    }
    assert!(third.readable().now_or_never().is_none(), "the flooder was given more than its share");
    assert_eq!(ask(&app, FLOODER, "{ dbSeq }").await.0, 200);

    drop(unread);
    let mut status_line = [0; 12];
    third.peek(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 200");
}

#[tokio::test]
async fn a_socket_that_has_read_a_large_answer_holds_no_memory() {
    let app = behind_a_proxy().flag("--max-answer-size=2").flag("--answer-memory=2").start().await;
    add_prolific_reciter(&app).await;
    let query = cycle(3, &format!("{0}a: nameEn {0}b: slug", "a".repeat(250)));
    let over_http = app.anonymous().query(&query).await;
    let mut idle = Vec::new();
    for _ in 0..4 {
        let mut socket = app.anonymous().socket().await;
        assert_eq!(socket.call(json!({ "query": query })).await["data"], over_http);
        idle.push(socket);
    }
}

#[tokio::test]
async fn slow_queries_wait_for_each_other_and_stop_when_their_clients_go() {
    let app = without_limits().flag("--max-queries=128").start().await;
    add_prolific_reciter(&app).await;
    let mut flood = Vec::new();
    for _ in 0..100 {
        flood.push(send_and_ignore(&app, FLOODER, &endless_query()).await);
    }
    eventually("the flooder has used its places", async || ask(&app, FLOODER, "{ dbSeq }").await.0 == 429).await;

    // The fragment sends it to a thread, like the flood.
    let on_a_thread = "{ ...all } fragment all on Query { reciters { nodes { deliveries { slug } } } }";
    assert_eq!(ask(&app, VISITOR, on_a_thread).await.0, 200);
    assert_eq!(app.anonymous().health().await.status, 200);
    app.operator().add_reciter("minshawi").await;

    drop(flood);
    let again = on_a_thread.replace("slug", "id");
    eventually("the flooder's turns come free", async || ask(&app, FLOODER, &again).await.0 == 200).await;
}

#[tokio::test]
async fn a_query_that_is_queued_holds_up_nobody_else_who_asks_the_same() {
    let app = without_limits().flag("--worker-time=0s").start().await;
    add_prolific_reciter(&app).await;
    let mut flood = Vec::new();
    for _ in 0..16 {
        flood.push(send_and_ignore(&app, FLOODER, &endless_query()).await);
    }
    let shared =
        |address| app.anonymous().graphql("{ styles { slug } }", json!({})).header("x-forwarded-for", address).send();
    let mut queued = tokio::spawn(shared(FLOODER));
    assert!(tokio::time::timeout(Duration::from_millis(100), &mut queued).await.is_err(), "it had a turn");
    assert_eq!(shared(VISITOR).await.unwrap().status(), 200);
    drop(flood);
    assert_eq!(queued.await.unwrap().unwrap().status(), 200);
}

#[tokio::test]
async fn the_operator_can_subscribe_however_many_addresses_flood() {
    let app = behind_a_proxy().flag("--max-subscriptions=32").start().await;
    let mut sockets = Vec::new();
    let mut reasons = Vec::new();
    for address in 1..=5 {
        let address = format!("192.0.2.{address}");
        let mut socket = app.anonymous().upgrade(&[("x-forwarded-for", &address)]).await.unwrap();
        socket.init(None).await;
        for id in 0..32 {
            socket.start(&id.to_string(), "subscription { activityAdded { seq } }").await;
        }
        let refusal = socket.failure().await;
        assert_eq!(refusal["limit"], "--max-subscriptions");
        reasons.push(refusal["reason"].clone());
        sockets.push(socket);
    }
    assert_eq!([&reasons[0], &reasons[4]], ["RATE_LIMITED", "OVERLOADED"]);
    app.operator().add_reciter("husary").await;
    let mut log = app.operator().subscribed("subscription { transitionAdded(afterSeq: 0) { seq } }").await;
    assert_eq!(log.event().await["seq"], 1);
}

#[tokio::test]
async fn anonymous_writes_have_a_budget_in_bytes_that_counts_each_use_of_a_variable() {
    let app = behind_a_proxy().flag("--anonymous-write-bytes=10000").start().await;
    let write = async |client: &Client, address: &str, uses: usize| {
        let field =
            |number| format!("a{number}: reciterAdd(input: {{ slug: \"aa\", nameEn: $name }}) {{ __typename }} ");
        let query = format!("mutation($name: String!) {{ {} }}", (0..uses).map(field).collect::<String>());
        let (status, body) =
            sent(client.graphql(&query, json!({ "name": "a".repeat(4000) })).header("x-forwarded-for", address)).await;
        (status, body["errors"][0]["extensions"]["limit"] == "--anonymous-write-bytes")
    };
    let anonymous = app.anonymous();
    assert_eq!(write(&anonymous, FLOODER, 3).await, (200, true), "it could never fit, so it is INVALID");
    assert_eq!(write(&anonymous, FLOODER, 2).await, (200, false));
    assert_eq!(write(&anonymous, FLOODER, 1).await, (429, true));
    assert_eq!(write(&anonymous, VISITOR, 1).await, (200, false));
    assert_eq!(write(&app.operator(), FLOODER, 3).await, (200, false));
    app.advance(Duration::from_secs(60 * 60));
    assert_eq!(write(&anonymous, FLOODER, 2).await, (200, false));
}
