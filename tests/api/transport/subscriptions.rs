use std::time::Duration;

use super::held_write;
use crate::support::*;

async fn log_seq(app: &TestApp) -> Value {
    app.anonymous().query("{ logSeq }").await["logSeq"].take()
}

fn log_after(seq: impl std::fmt::Display) -> String {
    format!("subscription {{ transitionAdded(afterSeq: {seq}) {{ seq event reciter {{ slug }} }} }}")
}

#[tokio::test]
async fn a_row_is_sent_once_it_is_durable_and_not_before() {
    let app = TestApp::start().await;
    app.operator().add_reciter("durable").await;
    let mut replaying = app.operator().subscribed(&log_after(0)).await;
    assert_eq!(replaying.event().await["reciter"]["slug"], "durable");
    let release = held_write(&app, "held").await;
    let mut live = app.operator().subscribed("subscription { ... { transitionAdded { seq } } }").await;
    replaying.assert_quiet().await;
    live.assert_quiet().await;
    assert_eq!(log_seq(&app).await, 1);

    release().await;
    assert_eq!(replaying.event().await["reciter"]["slug"], "held");
    assert_eq!([live.event().await["seq"].take(), log_seq(&app).await], [2, 2]);
}

#[tokio::test]
async fn an_event_carries_no_value_that_the_bucket_does_not_hold() {
    let app = TestApp::start().await;
    let id = app.operator().add_reciter("husary").await;
    let release = app.bucket.hold_next_slot();
    let rename = r#"mutation($id: ID!) { reciterUpdate(id: $id, patch: { nameEn: "Unconfirmed" }) { __typename } }"#;
    let renaming = tokio::spawn(app.operator().graphql(rename, json!({ "id": id })).send());
    eventually("the push is held", async || app.bucket.script_is_done()).await;

    // Its first row is durable, but the reciter's name is read as it is now.
    let mut socket =
        app.operator().subscribed("subscription { transitionAdded(afterSeq: 0) { reciter { nameEn } } }").await;
    socket.assert_quiet().await;
    release.notify_one();
    assert_eq!(socket.event().await["reciter"]["nameEn"], "Unconfirmed");
    renaming.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_write_makes_only_the_streams_that_it_concerns_look_at_the_log() {
    const STREAMS: u64 = 90;
    let app = TestApp::start().await;
    let operator = app.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    let quiet = operator.add_delivery("quiet", &reciter).await;
    let busy = operator.add_delivery("busy", &reciter).await;
    let changes_of =
        |id: &Value| format!("subscription {{ deliveryChanged(id: {id}) {{ delivery {{ chapterCount }} }} }}");
    let mut bystanders = app.anonymous().socket().await;
    for id in 0..STREAMS {
        let stream = if id % 2 == 0 { changes_of(&quiet) } else { "subscription { activityAdded { seq } }".into() };
        bystanders.start(&id.to_string(), &stream).await;
    }
    let mut concerned = app.anonymous().subscribed(&changes_of(&busy)).await;
    concerned.assert_quiet().await;

    // Streams also look every two seconds, which may fall within any one round.
    let mut fewest = u64::MAX;
    for count in 1..=5 {
        let before = app.db().statement_count();
        let edit = "mutation($id: ID!, $count: Int) { deliveryUpdate(id: $id, patch: { chapterCount: $count }) { __typename } }";
        operator.ok(edit, json!({ "id": busy, "count": count })).await;
        assert_eq!(concerned.event().await["delivery"]["chapterCount"], count);
        bystanders.assert_quiet().await;
        fewest = fewest.min(app.db().statement_count() - before);
    }
    assert!(fewest < STREAMS, "a write took {fewest} statements");
}

#[tokio::test]
async fn streams_that_look_while_writes_are_being_confirmed_miss_nothing() {
    const WRITES: i64 = 60;
    let app = TestApp::builder().flag("--worker-time=0s").start().await;
    let mut socket = app.operator().socket().await;
    for id in 0..8 {
        socket.start(&id.to_string(), &log_after(0)).await;
    }
    for number in 0..WRITES {
        app.operator().add_reciter(&format!("r_{number}")).await;
    }
    let mut last_seen = std::collections::HashMap::<String, i64>::new();
    for _ in 0..8 * WRITES {
        let message = socket.receive().await;
        let last = last_seen.entry(message["id"].to_string()).or_default();
        *last += 1;
        assert_eq!(message["payload"]["data"]["transitionAdded"]["seq"], *last);
    }
}

#[tokio::test]
async fn a_client_that_reconnects_to_another_server_misses_nothing_and_sees_nothing_twice() {
    let app = TestApp::start().await;
    let mut socket = app.operator().subscribed(&log_after(0)).await;
    let write = async |app: &TestApp, prefix: &str| {
        let operator = app.operator();
        let slugs = (0..20).map(|number| format!("{prefix}_{number}")).collect::<Vec<_>>();
        futures_util::future::join_all(slugs.iter().map(|slug| operator.add_reciter(slug))).await;
    };
    write(&app, "a").await;
    let mut seen = Vec::new();
    for _ in 0..5 {
        seen.push(socket.event().await["seq"].to_string());
    }
    let app = app.restart_on_empty_disk().await;
    let mut socket = app.operator().subscribed(&log_after(&seen[4])).await;
    write(&app, "b").await;
    for _ in 5..40 {
        seen.push(socket.event().await["seq"].to_string());
    }
    socket.assert_quiet().await;
    assert_eq!(seen, app.stored("SELECT seq FROM transitions ORDER BY seq"));
}

#[tokio::test]
async fn clients_that_do_not_read_hold_back_only_themselves() {
    let app = TestApp::start().await;
    let add =
        |number| format!(r#"a{number}: reciterAdd(input: {{ slug: "r_{number}", nameEn: "R" }}) {{ __typename }} "#);
    app.operator().query(&format!("mutation {{ {} }}", (0..100).map(add).collect::<String>())).await;
    // More streams than there are read connections, and far more bytes than the kernel buffers.
    let fields: String = (0..200).map(|number| format!("a{number:0250}: seq ")).collect();
    let large = format!("subscription {{ transitionAdded(afterSeq: 0) {{ {fields} }} }}");
    let mut socket = app.operator().socket().await;
    let before = app.db().statement_count();
    for id in 0..20 {
        socket.start(&id.to_string(), &large).await;
    }
    socket.event().await;
    let mut last = before;
    eventually("the server stops reading the log", async || {
        let count = app.db().statement_count();
        std::mem::replace(&mut last, count) == count
    })
    .await;
    assert!(last - before < 2000 * 2, "it ran {} statements for 2,000 events", last - before);
    app.operator().add_reciter("unhindered").await;
    assert_eq!(app.operator().reciter_slugs().await.len(), 101);
    socket.event().await;
}

#[tokio::test]
async fn the_log_is_for_maintainers_and_only_while_they_are_ones() {
    let app = TestApp::start().await;
    for (client, code) in [(app.anonymous(), "UNAUTHENTICATED"), (app.user("amina").await, "FORBIDDEN")] {
        assert_eq!(client.subscribed(&log_after(0)).await.failure().await["code"], code);
    }
    let maintainer = app.maintainer("bilal").await;
    let mut socket = maintainer.subscribed(&log_after(log_seq(&app).await)).await;
    socket.assert_quiet().await;
    let revoke = r#"mutation($id: ID!) { roleRevoke(userId: $id, reason: "Has left the team") { __typename } }"#;
    app.operator().ok(revoke, json!({ "id": app.user_id("bilal").await })).await;
    assert_eq!(socket.failure().await["code"], "FORBIDDEN");
}

#[tokio::test]
async fn a_token_that_is_revoked_or_expires_stops_an_idle_stream() {
    let app = TestApp::start().await;
    let activity = "subscription { activityAdded { seq } }";
    let input = json!({ "name": "brief", "userId": app.user_id("amina").await, "expiresAt": "2026-01-05T10:00:00Z" });
    let mut expiring = app.token(input).await.subscribed(activity).await;
    let bilal = app.user("bilal").await;
    let mut revoked = bilal.subscribed(activity).await;
    revoked.assert_quiet().await;

    let id = app.stored("SELECT id FROM api_tokens WHERE hf_user_id = 'bilal'").remove(0);
    let id = base64::Engine::encode(&base64::engine::general_purpose::URL_SAFE_NO_PAD, format!("Token:{id}"));
    bilal.ok("mutation($id: ID!) { tokenRevoke(id: $id) { __typename } }", json!({ "id": id })).await;
    assert_eq!(revoked.failure().await["code"], "UNAUTHENTICATED");

    expiring.assert_quiet().await;
    app.advance(Duration::from_secs(3600));
    assert_eq!(expiring.failure().await["code"], "UNAUTHENTICATED");
}

async fn perform(client: &Client, id: &Value, mutation: &str, arguments: &str) {
    client.query(&format!("mutation {{ {mutation}(id: {id} {arguments}) {{ __typename }} }}")).await;
}

#[tokio::test]
async fn public_streams_tell_nothing_of_discarded_deliveries_or_private_events() {
    let app = TestApp::start().await;
    let operator = app.operator();
    let reason = r#"reason: "A reason that is long enough""#;
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    let shown = operator.add_delivery("shown", &reciter).await;
    let hidden = operator.add_delivery("hidden", &reciter).await;
    let only = |id: &Value| format!("subscription {{ deliveryChanged(id: {id}) {{ delivery {{ state }} }} }}");
    let mut watching = app.anonymous().subscribed(&only(&hidden)).await;
    watching.assert_quiet().await;
    for step in ["deliveryRequest", "deliveryCompleteAlignment", "deliveryClaim", "deliveryMarkReady"] {
        perform(&operator, &shown, step, "").await;
    }
    perform(&operator, &hidden, "deliveryDiscard", reason).await;
    assert_eq!(watching.failure().await["code"], "NOT_FOUND");

    let rows = app.stored("SELECT concat_ws(' ', slug, event) FROM transitions ORDER BY seq");
    let heard = async |client: Client, field: &str, count: usize| {
        let mut socket = client.subscribed(&format!("subscription {{ {field}(afterSeq: 0) {{ seq }} }}")).await;
        let mut heard = Vec::new();
        for _ in 0..count {
            heard.push(rows[socket.event().await["seq"].as_u64().unwrap() as usize - 1].as_str());
        }
        socket.assert_quiet().await;
        heard
    };
    let public = [
        "shown catalog.added",
        "shown reciter.requested",
        "shown reciter.alignment_completed",
        "shown reciter.claimed",
    ];
    assert_eq!(heard(app.anonymous(), "deliveryChanged", 4).await, public);
    assert_eq!(heard(app.anonymous(), "activityAdded", 4).await, public);
    let all = heard(operator.clone(), "deliveryChanged", 7).await;
    assert_eq!(all[5..], ["shown reciter.marked_ready", "hidden reciter.discarded"]);

    let mut everything = app.anonymous().subscribed("subscription { deliveryChanged { delivery { slug } } }").await;
    everything.assert_quiet().await;
    perform(&operator, &hidden, "deliveryUndiscard", reason).await;
    assert_eq!(everything.event().await["delivery"]["slug"], "hidden");
}
