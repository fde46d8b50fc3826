use futures_util::StreamExt;
use tokio_tungstenite::tungstenite::Error;

use crate::support::*;

const ACTIVITY: &str = "subscription { activityAdded { seq } }";

fn closed(code: u16) -> Value {
    json!({ "closed": code })
}

#[tokio::test]
async fn queries_and_mutations_are_answered_as_over_http() {
    let app = TestApp::builder().flag("--anonymous-write-rate=2").start().await;
    let add =
        json!({ "query": ADD_RECITER, "variables": reciter_input("husary"), "extensions": { "idempotencyKey": "k" } });
    let mut socket = app.operator().socket().await;
    assert!(socket.call(add.clone()).await["data"]["reciterAdd"].is_object());
    assert_eq!(app.stored("SELECT reciter_id FROM reciters"), ["husary"]);
    assert_eq!(socket.call(add.clone()).await["errors"][0]["extensions"]["reason"], "ALREADY_APPLIED");
    let query = "{ reciters { nodes { slug id } } dbSeq }";
    assert_eq!(socket.call(json!({ "query": query })).await, app.operator().send(query, json!({})).await.body);

    for wrong in ["{ nothing }".to_owned(), format!("{{ node(id: {}) }}", "[".repeat(2000))] {
        socket.start("again", &wrong).await;
        assert_eq!(socket.receive().await["payload"], app.operator().send(&wrong, json!({})).await.body["errors"]);
    }

    let mut anonymous = app.anonymous().socket().await;
    assert_eq!(anonymous.call(add.clone()).await, app.anonymous().try_add_reciter("husary").await.body);
    anonymous.send(json!({ "type": "subscribe", "id": "third", "payload": add })).await;
    assert_eq!(anonymous.failure().await["limit"], "--anonymous-write-rate");

    let over_http = app.anonymous().send(ACTIVITY, json!({})).await.error();
    assert!(over_http["message"].as_str().unwrap().contains("WebSocket"));
}

#[tokio::test]
async fn the_token_in_connection_init_wins_and_a_wrong_one_is_never_anonymous() {
    let app = TestApp::builder().flag("--failed-auth-rate=2").start().await;
    let amina = app.user("amina").await;
    let header = format!("Bearer {OPERATOR_TOKEN}");
    for (token, login) in [(None, "operator"), (amina.token.as_deref(), "amina")] {
        let mut socket = app.anonymous().upgrade(&[("authorization", &header)]).await.unwrap();
        socket.init(token).await;
        let viewer = socket.call(json!({ "query": "{ viewer { login } }" })).await;
        assert_eq!(viewer["data"]["viewer"]["login"], login, "{viewer}");
    }
    let refused = app.anonymous().upgrade(&[("authorization", "Bearer wrong")]).await;
    assert!(matches!(refused, Err(Error::Http(response)) if response.status() == 401));
    for (token, code) in [("wrong", 4403), ("wrong", 1013), (OPERATOR_TOKEN, 1013)] {
        assert_eq!(app.anonymous().upgrade(&[]).await.unwrap().init(Some(token)).await, closed(code));
    }
}

#[tokio::test]
async fn a_token_under_headers_counts_as_one_beside_them() {
    let app = TestApp::start().await;
    let init = async |payload: Value| {
        let mut socket = app.anonymous().upgrade(&[]).await.unwrap();
        socket.send(json!({ "type": "connection_init", "payload": payload })).await;
        (socket.receive().await, socket)
    };
    let token = format!("Bearer {OPERATOR_TOKEN}");
    for name in ["Authorization", "authorization"] {
        let (_, mut socket) = init(json!({ "headers": { name: token } })).await;
        let viewer = socket.call(json!({ "query": "{ viewer { login } viewerScope }" })).await;
        assert_eq!(viewer["data"], json!({ "viewer": { "login": "operator" }, "viewerScope": "FULL" }));
    }
    let (_, mut socket) = init(json!({ "headers": {} })).await;
    assert_eq!(socket.call(json!({ "query": "{ viewerScope }" })).await["data"], json!({ "viewerScope": null }));
    assert_eq!(init(json!({ "headers": { "Authorization": "Bearer wrong" } })).await.0, closed(4403));
}

#[tokio::test]
async fn a_breach_of_the_protocol_closes_the_socket_with_its_code() {
    let app = TestApp::builder().flag("--max-body-size=1000").start().await;
    let init = json!({ "type": "connection_init" });
    let start = |id: &str| json!({ "type": "subscribe", "id": id, "payload": { "query": ACTIVITY } });
    for (messages, code) in [
        (vec![json!({ "type": "é".repeat(200) })], 4400),
        (vec![start("a")], 4401),
        (vec![init.clone(), start("a"), start("a")], 4409),
        (vec![init.clone(), init.clone()], 4429),
        (vec![init.clone(), start(&"a".repeat(300))], 4400),
        (vec![init.clone(), json!({ "type": "ping", "payload": " ".repeat(100_000) })], 1009),
    ] {
        let mut socket = app.anonymous().upgrade(&[]).await.unwrap();
        for message in messages {
            socket.send(message).await;
        }
        let mut answer = socket.receive().await;
        if answer["type"] == "connection_ack" {
            answer = socket.receive().await;
        }
        assert_eq!(answer, closed(code));
    }
}

#[tokio::test]
async fn a_subscription_past_a_limit_is_refused_until_another_ends() {
    for flag in ["--max-subscriptions-per-connection", "--max-subscriptions"] {
        let app = TestApp::builder().flag(&format!("{flag}=1")).start().await;
        app.operator().add_reciter("husary").await;
        let log = "subscription { transitionAdded(afterSeq: 0) { seq } }";
        let mut socket = app.operator().subscribed(log).await;
        socket.event().await;
        socket.start("second", log).await;
        assert_eq!(socket.failure().await["limit"], flag);

        socket.send(json!({ "type": "complete", "id": "s" })).await;
        socket.assert_quiet().await;
        socket.start("second", log).await;
        assert_eq!(socket.event().await["seq"], 1);
    }
}

#[tokio::test]
async fn a_socket_that_never_begins_or_never_answers_pings_is_closed() {
    let builder = TestApp::builder().flag("--socket-init-timeout=500ms").flag("--idle-timeout=1500ms");
    let app = builder.start().await;
    let mut deaf = app.anonymous().socket().await;
    let mut alive = app.anonymous().socket().await;
    assert_eq!(app.anonymous().upgrade(&[]).await.unwrap().receive().await, closed(4408));
    for _ in 0..5 {
        assert!(alive.0.next().await.unwrap().unwrap().is_ping());
    }
    assert_eq!(deaf.receive().await, closed(1001));
}

#[tokio::test]
async fn shutdown_answers_a_mutation_in_flight_and_then_closes_the_socket() {
    let app = TestApp::start().await;
    let mut idle = app.anonymous().subscribed(ACTIVITY).await;
    let mut writing = app.operator().socket().await;
    idle.assert_quiet().await;
    let release = app.bucket.hold_next_slot();
    let bucket = app.bucket.clone();
    let client = async {
        let answer = writing.call(json!({ "query": ADD_RECITER, "variables": reciter_input("husary") })).await;
        assert!(answer["data"]["reciterAdd"].is_object());
        assert_eq!(writing.receive().await, closed(1001));
    };
    let server = async {
        eventually("the push is held", async || bucket.script_is_done()).await;
        tokio::join!(app.shut_down(), async {
            assert_eq!(idle.receive().await, closed(1001));
            release.notify_one();
        });
    };
    tokio::join!(client, server);
}

#[tokio::test]
async fn a_superseded_server_closes_its_sockets_and_tells_of_nothing_that_was_lost() {
    let old = TestApp::start().await;
    let mut socket = old.operator().subscribed("subscription { transitionAdded(afterSeq: 0) { seq } }").await;
    let _new = old.another().start().await;
    assert_eq!(old.operator().try_add_reciter("lost").await.code(), "UNAVAILABLE");
    assert_eq!(socket.receive().await, closed(1012));
}
