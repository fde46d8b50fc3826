//! Writes through a follower.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

const MAKE_TOKEN: &str = r#"mutation { tokenCreate(input: { name: "once" }) { __typename } }"#;

struct Pair {
    writer: TestApp,
    relay: Relay,
    follower: TestApp,
}

async fn pair(builder: Builder) -> Pair {
    let writer = builder.start().await;
    let relay = Relay::to(&writer).await;
    let follower = writer.another().passing_on_to(&[&relay]).start_in_touch().await;
    Pair { writer, relay, follower }
}

/// The status, and the first error's reason or code.
async fn outcome(request: reqwest::RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let body: Value = response.json().await.unwrap();
    let error = &body["errors"][0]["extensions"];
    format!("{status} {}", error["reason"].as_str().or(error["code"].as_str()).unwrap_or("ok"))
}

async fn make_token(app: &TestApp) -> String {
    outcome(app.operator().graphql(MAKE_TOKEN, json!({})).header("idempotency-key", "k")).await
}

fn tokens_made(app: &TestApp) -> usize {
    app.stored("SELECT id FROM api_tokens WHERE name = 'once'").len()
}

#[tokio::test]
async fn a_client_reads_its_own_write_however_slow_the_followers_reads_of_the_bucket() {
    let Pair { writer, follower, relay: _relay } = pair(TestApp::builder()).await;
    *writer.bucket.get_latency.lock() = Duration::from_millis(100);
    let mut slugs = Vec::new();
    for slug in ["afasy", "basit", "budair"] {
        follower.operator().add_reciter(slug).await;
        slugs.push(slug);
        assert_eq!(follower.operator().reciter_slugs().await, slugs);
    }
}

#[tokio::test]
async fn the_writer_sees_the_callers_token_and_key() {
    let Pair { writer, follower, relay: _relay } = pair(TestApp::builder()).await;
    let amina = follower.user("amina").await;
    let marked = amina.query("mutation { guideMarkRead(guide: OVERVIEW) { user { login } } }").await;
    assert_eq!(marked["guideMarkRead"]["user"]["login"], "amina");
    assert_eq!(amina.try_add_reciter("afasy").await.code(), "FORBIDDEN");
    assert_eq!(follower.anonymous().try_add_reciter("afasy").await.code(), "UNAUTHENTICATED");
    assert_eq!(follower.anonymous().bearing("wrong").try_add_reciter("afasy").await.status, 401);

    assert_eq!(make_token(&follower).await, "200 ok");
    assert_eq!([make_token(&follower).await, make_token(&writer).await], ["200 ALREADY_APPLIED"; 2]);
    assert_eq!(tokens_made(&writer), 1);
}

#[tokio::test]
async fn the_writer_limits_each_caller_by_their_own_address() {
    let builder = TestApp::builder().flag("--anonymous-write-rate=1").flag("--trusted-proxy=127.0.0.1");
    let Pair { writer: _writer, follower, relay: _relay } = pair(builder).await;
    let from = |address| follower.anonymous().graphql(MAKE_TOKEN, json!({})).header("x-forwarded-for", address);
    assert_eq!(outcome(from("192.0.2.1")).await, "200 UNAUTHENTICATED");
    assert_eq!(outcome(from("192.0.2.2")).await, "200 UNAUTHENTICATED");
    let refused = from("192.0.2.1").send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (429, "60"));
}

#[tokio::test]
async fn a_socket_writes_with_its_token_and_key_and_hears_of_its_own_write() {
    let Pair { writer, follower, relay: _relay } = pair(TestApp::builder().flag("--push-timeout=1s")).await;
    let mut socket = follower.operator().socket().await;
    let keyed = json!({ "query": MAKE_TOKEN, "extensions": { "idempotencyKey": "k" } });
    assert_eq!(socket.call(keyed.clone()).await["data"]["tokenCreate"]["__typename"], "TokenCreatePayload");
    assert_eq!(socket.call(json!({ "query": "{ dbSeq }" })).await["data"]["dbSeq"], writer.db_seq().await);
    assert_eq!(socket.call(keyed).await["errors"][0]["extensions"]["reason"], "ALREADY_APPLIED");
    let anonymous = follower.anonymous().socket().await.call(json!({ "query": MAKE_TOKEN })).await;
    assert_eq!(anonymous["errors"][0]["extensions"]["code"], "UNAUTHENTICATED");

    writer.bucket.down.store(true, SeqCst);
    socket.start("doubtful", MAKE_TOKEN).await;
    assert_eq!(socket.failure().await["code"], "NOT_DURABLE");
}

#[tokio::test]
async fn uploads_audio_and_the_queries_that_need_the_writer_are_passed_on() {
    let Pair { writer, follower, relay: _relay } = pair(TestApp::builder()).await;
    let operator = follower.operator();
    let upload = operator.request(Method::PUT, "/media/uploads/5d0a3c52-1b7e-4f86-8a44-0c2f9b6e7d13/a%20b.wav");
    let response = upload.body(wav(1)).send().await.unwrap();
    assert_eq!(response.status(), 201);
    let run = response.json::<Value>().await.unwrap()["run"]["id"].take();
    assert_eq!(follower.node(&run, "Run", "id").await["id"], run);

    writer.prepared().await;
    follower.until_health("db_seq", writer.db_seq().await).await;
    let audio_url = follower.node(&run, "Run", "audioUrl").await["audioUrl"].take();
    let part = operator.request(Method::GET, audio_url.as_str().unwrap()).header("range", "bytes=0-3");
    let part = part.send().await.unwrap();
    assert_eq!((part.status().as_u16(), &part.bytes().await.unwrap()[..]), (206, &b"RIFF"[..]));
    assert_eq!(
        follower.anonymous().request(Method::GET, audio_url.as_str().unwrap()).send().await.unwrap().status(),
        401
    );

    let backups = "{ backupStatus { snapshots { key } } }";
    assert_eq!(operator.query(backups).await, writer.operator().query(backups).await);
}

#[tokio::test]
async fn a_media_path_does_not_lead_to_another_of_the_writers_routes() {
    let Pair { writer: _writer, follower, relay: _relay } = pair(TestApp::builder()).await;
    for path in ["/media/../metrics", "/media/%2E%2e/metrics", r"/media/..\metrics"] {
        let mut stream = TcpStream::connect(follower.app.address()).await.unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with("HTTP/1.1 400"), "{path}: {response}");
    }
}

#[tokio::test]
async fn a_write_that_never_left_is_unavailable_and_one_whose_answer_was_lost_is_not_durable() {
    let Pair { writer, relay, follower } = pair(TestApp::builder().flag("--push-timeout=1h")).await;
    let release = writer.bucket.hold_next_slot();
    let (unanswered, ()) = tokio::join!(make_token(&follower), async {
        eventually("the writer has it", async || writer.bucket.script_is_done()).await;
        relay.cut();
    });
    assert_eq!(unanswered, "503 NOT_DURABLE");
    release.notify_one();

    follower.until_health("writer_reachable", false).await;
    assert_eq!(follower.operator().try_add_reciter("never").await.code(), "UNAVAILABLE");
    assert_eq!(follower.anonymous().health().await.status, 200);

    relay.lead_to(&writer);
    follower.until_health("writer_reachable", true).await;
    assert_eq!(make_token(&follower).await, "200 ALREADY_APPLIED");
    assert_eq!((tokens_made(&writer), writer.operator().reciter_slugs().await), (1, Vec::new()));
}

#[tokio::test]
async fn a_request_is_passed_on_once_and_only_to_the_writer_of_this_log() {
    let Pair { writer, follower, relay: _relay } = pair(TestApp::builder()).await;
    let passed_on = follower.operator().graphql(MAKE_TOKEN, json!({})).header("x-inspector-forwarded", "another");
    assert_eq!(outcome(passed_on).await, "503 WRITER_ONLY");

    let elsewhere = TestApp::builder();
    // Otherwise the two sites' first servers would draw the same nonce.
    elsewhere.bucket.next_seed();
    let other_site = elsewhere.start().await;
    let relays = [Relay::new().await, Relay::to(&follower).await, Relay::to(&other_site).await];
    let lost = writer.another().passing_on_to(&relays.each_ref()).start().await;
    relays[0].lead_to(&lost);
    assert_eq!(make_token(&lost).await, "503 UNAVAILABLE");
    assert_eq!([tokens_made(&writer), tokens_made(&other_site)], [0, 0]);
}
