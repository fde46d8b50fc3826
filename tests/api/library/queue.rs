//! Work that is done when it is wanted: by filter, within a bound, and in parts.

use std::time::Duration;

use super::*;

/// Recordings of a tenth of a second in the folder `a`, each with a run.
async fn scanned(builder: Builder, names: &[&str]) -> TestApp {
    let app = builder.start().await;
    app.folder("a").await;
    for (pitch, name) in (1..).zip(names) {
        app.put_media(&format!("a/{name}"), wav(pitch));
    }
    app.scan().await;
    app
}

async fn statuses(app: &TestApp) -> Vec<String> {
    texts(&app.operator().all_nodes("runs", "status").await, "status")
}

async fn come_to(app: &TestApp, expected: &[&str]) {
    eventually(&format!("the runs are {expected:?}"), async || statuses(app).await == expected).await;
}

#[tokio::test]
async fn a_folder_without_auto_run_is_hashed_and_gets_runs_only_when_asked() {
    let app = idle().start().await;
    catalogue_only(&app, "a").await;
    for path in ["a/1.mp3", "a/b/2.mp3", "a/b/3.mp3"] {
        app.put_media(path, "x");
    }
    app.scan().await;
    let items = app.media_items().await;
    assert_eq!(texts(&items, "sha256"), vec![sha256(b"x"); 3]);
    assert_eq!(app.operator().query("{ folders { autoRun } }").await["folders"], json!([{ "autoRun": false }]));
    assert!(statuses(&app).await.is_empty());

    app.put_media("a/b/3.yaml", "domain_pack: unknown");
    let run = r#"mediaItemsRun(filter: { directory: "a/b" }, options: { notes: "Asked for" }) { queuedCount skippedCount problems }"#;
    let problem = r#""a/b/3.mp3": The sidecar's `domain_pack` names no known pack. Correct it, or add the pack."#;
    assert_eq!(act(&app, run).await, json!({ "queuedCount": 1, "skippedCount": 0, "problems": [problem] }));
    assert_eq!(act(&app, run).await, json!({ "queuedCount": 0, "skippedCount": 1, "problems": [problem] }));
    assert_eq!(act(&app, &format!("mediaItemRerun(id: {}) {{ created }}", items[0]["id"])).await["created"], true);
    let runs = app.operator().all_nodes("runs", "operatorNotes").await;
    assert_eq!(runs, json!([{ "operatorNotes": "Asked for" }, { "operatorNotes": null }]));
}

#[tokio::test]
async fn no_more_is_prepared_than_may_wait_be_it_a_count_or_a_length() {
    for ahead in ["2", "150ms"] {
        let builder = TestApp::builder().flag("--prepare-jobs=1").flag(&format!("--prepare-ahead={ahead}"));
        let app = scanned(builder, &["1.wav", "2.wav", "3.wav", "4.wav"]).await;
        come_to(&app, &["READY", "READY", "QUEUED", "QUEUED"]).await;
        app.operator().lease().await;
        come_to(&app, &["LEASED", "READY", "READY", "QUEUED"]).await;
        assert_eq!(files_in(&app.media("artifacts")).len(), 6);
    }
}

#[tokio::test]
async fn a_worker_with_a_filter_gets_its_run_although_others_fill_the_bound() {
    let app = scanned(TestApp::builder().flag("--prepare-ahead=1"), &["1.wav", "2.wav", "mine/3.wav"]).await;
    come_to(&app, &["READY", "QUEUED", "QUEUED"]).await;
    let worker = app.worker("amina").await;
    let ask = r#"mutation { runLease(filter: { directory: "a/mine" }) { moreComing lease { fileName } } }"#;
    assert_eq!(worker.query(ask).await["runLease"], json!({ "moreComing": true, "lease": null }));
    come_to(&app, &["READY", "QUEUED", "READY"]).await;
    assert_eq!(worker.query(ask).await["runLease"]["lease"]["fileName"], "3.wav");
    assert_eq!(worker.query(ask).await["runLease"], json!({ "moreComing": false, "lease": null }));
}

#[tokio::test]
async fn a_lease_lasts_as_the_flag_says_and_a_maintainer_can_take_it_back_or_replace_its_run() {
    let app = scanned(TestApp::builder().flag("--lease-time=10m"), &["1.wav"]).await;
    app.prepared().await;
    let worker = app.worker("amina").await;
    let lease = worker.lease().await;
    assert_eq!(lease["expiresAt"], "2026-01-05T09:10:00Z");
    let replace = format!(
        "mediaItemRerun(id: {}, latestRunId: {}, replace: true)",
        app.media_items().await[0]["id"],
        lease["runId"]
    );
    assert_eq!(why_not(&app, &replace).await, "RUN_LEASED");

    let revoke = format!("runRevokeLease(id: {})", lease["runId"]);
    assert_eq!(worker.send(&format!("mutation {{ {revoke} {{ __typename }} }}"), json!({})).await.code(), "FORBIDDEN");
    assert_eq!(
        act(&app, &format!("{revoke} {{ run {{ status attempts }} }}")).await["run"],
        json!({ "status": "READY", "attempts": 0 })
    );
    assert_eq!(why_not(&app, &revoke).await, "RUN_NOT_LEASED");
    assert_eq!(refusal(&app, COMPLETE, answer(&lease, "late")).await, "LEASE_LOST");

    act(&app, &format!("{replace} {{ created }}")).await;
    come_to(&app, &["CANCELLED", "READY"]).await;
}

#[tokio::test]
async fn failed_runs_are_requeued_by_filter_unless_a_later_run_stands_in_for_them() {
    let app = scanned(TestApp::builder(), &["1.wav"]).await;
    for name in ["a/2.wav", "a/3.wav"] {
        app.put_media(name, "no audio");
    }
    app.scan().await;
    come_to(&app, &["READY", "FAILED", "FAILED"]).await;
    for name in ["a/2.wav", "a/3.wav"] {
        app.put_media(name, wav(2));
    }
    app.submit("a/3.wav").await;
    let requeue = |code| format!(r#"runsRequeue(filter: {{ errorCode: "{code}" }}) {{ changedCount skippedCount }}"#);
    assert_eq!(act(&app, &requeue("worker_failed")).await, json!({ "changedCount": 0, "skippedCount": 0 }));
    assert_eq!(act(&app, &requeue("unsupported_format")).await, json!({ "changedCount": 1, "skippedCount": 0 }));
    come_to(&app, &["READY", "READY", "FAILED", "READY"]).await;
    let latest = app.operator().query("{ runs(filter: { latestOnly: true }) { totalCount } }").await;
    assert_eq!(latest["runs"]["totalCount"], 3);
}

#[tokio::test]
async fn silence_is_prepared_with_a_warning() {
    let app = TestApp::start().await;
    app.put_media("1.wav", wav(0));
    let (_, run) = app.submit("1.wav").await;
    app.prepared().await;
    let run = app.node(&run, "Run", "status warnings").await;
    assert!(run["status"] == "READY" && run["warnings"][0].as_str().unwrap().contains("silent"), "{run}");
}

const ADD_PART: &str = "mutation($id: ID!, $token: String!, $number: Int!, $segments: [SegmentInput!]!) {
    runAddResultPart(id: $id, token: $token, number: $number, segments: $segments) { status } }";
const COMPLETE_PARTS: &str = r#"mutation($id: ID!, $token: String!, $count: Int!, $segments: [SegmentInput!]!) {
    runComplete(id: $id, token: $token,
        result: { workerName: "test", workerVersion: "1", segments: $segments, partCount: $count }) { status } }"#;

fn with(mut variables: Value, name: &str, number: i32) -> Value {
    variables[name] = number.into();
    variables
}

#[tokio::test]
async fn a_result_that_one_request_cannot_hold_is_sent_in_parts() {
    let app = scanned(TestApp::builder(), &["1.wav"]).await;
    app.prepared().await;
    let worker = app.operator();
    let lease = worker.lease().await;
    let large = |letter: &str| letter.repeat(750_000);
    let part = |number, letter| with(answer(&lease, &large(letter)), "number", number);
    let complete = |count| with(answer(&lease, "end"), "count", count);
    for (number, letter) in [(3, "c"), (1, "a"), (1, "a")] {
        worker.ok(ADD_PART, part(number, letter)).await;
    }
    assert_eq!(refusal(&app, ADD_PART, part(1, "x")).await, "PART_DIFFERS");
    assert_eq!(refusal(&app, COMPLETE_PARTS, complete(3)).await, "PART_MISSING");
    worker.ok(ADD_PART, part(2, "b")).await;
    assert_eq!(refusal(&app, COMPLETE, answer(&lease, "end")).await, "INVALID");
    worker.ok(COMPLETE_PARTS, complete(3)).await;
    worker.ok(COMPLETE_PARTS, complete(3)).await;

    let run = app.node(&lease["runId"], "Run", "result { segments { text } }").await;
    assert!(texts(&run["result"]["segments"], "text") == [large("a"), large("b"), large("c"), "end".into()]);
    assert_eq!(app.stored("SELECT count(*) FROM media_result_parts"), ["0"]);
}

#[tokio::test]
async fn the_parts_of_a_lease_that_ran_out_never_reach_the_next_workers_result() {
    let app = scanned(TestApp::builder(), &["1.wav"]).await;
    app.prepared().await;
    let lapsed = app.operator().lease().await;
    app.operator().ok(ADD_PART, with(answer(&lapsed, "stale"), "number", 1)).await;
    app.advance(Duration::from_secs(7 * 3600));
    let lease = app.operator().work("fresh").await;
    let run = app.node(&lease["runId"], "Run", "result { segments { text } }").await;
    assert_eq!(texts(&run["result"]["segments"], "text"), ["fresh"]);
    let items = app.operator().query("{ mediaItems { nodes { latestCompletedRun { id } } } }").await;
    assert_eq!(items["mediaItems"]["nodes"][0]["latestCompletedRun"]["id"], lease["runId"]);
}
