use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{Router, response::Redirect, routing::get};

use super::*;

#[tokio::test]
async fn an_upload_sent_again_returns_its_run_and_other_bytes_conflict() {
    let app = idle().start().await;
    let (operator, folder) = (app.operator(), app.folder("a").await);
    let path = format!("{FIRST}/%D8%B3%20100%25%23.mp3?folder={}", folder.as_str().unwrap());
    let (one, other) = tokio::join!(upload(&operator, &path, "first"), upload(&operator, &path, "first"));
    assert_eq!((one.0.min(other.0), one.0.max(other.0), &one.1), (200, 201, &other.1));

    let before = app.db_seq().await;
    assert_eq!(upload(&operator, &path, "first").await, (200, one.1.clone()));
    assert_eq!(upload(&operator, &path, "other").await.0, 409);
    assert_eq!(upload(&operator, &format!("{FIRST}/renamed.mp3"), "first").await.0, 409);
    assert_eq!(app.db_seq().await, before);

    let place = format!("incoming/{FIRST}/س 100%#.mp3");
    assert_eq!(files_in(&app.media("incoming")), [app.media(&place)]);
    assert_eq!(fs::read(app.media(&place)).unwrap(), b"first");
    assert_eq!(
        app.node(&one.1["mediaItem"]["id"], "MediaItem", "currentPath sha256 membership settingsFolder { path }").await,
        json!({ "currentPath": place, "sha256": sha256(b"first"), "membership": "EXPLICIT", "settingsFolder": { "path": "a" } })
    );
}

#[tokio::test]
async fn an_upload_with_a_bad_name_or_over_the_cap_leaves_no_row_and_no_file() {
    let app = idle().flag("--max-upload-bytes=10").start().await;
    let (operator, before) = (app.operator(), (app.db_seq().await, files_in(&app.media(""))));
    for name in ["..%2Fx.mp3", "a/x.mp3", "a%5Cx.mp3", "x%0A.mp3", "%FF.mp3", &"x".repeat(201)] {
        assert_eq!(upload(&operator, &format!("{FIRST}/{name}"), "x").await.0, 400, "{name}");
    }
    assert_eq!(upload(&operator, "not-a-uuid/x.mp3", "x").await.0, 400);
    let path = format!("{FIRST}/x.mp3");
    assert_eq!(upload(&operator, &format!("{path}?folder=unknown"), "x").await.0, 404);
    assert_eq!(upload(&app.anonymous(), &path, "x").await.0, 401);
    assert_eq!(upload(&operator, &path, "eleven byte").await.0, 413);
    let undeclared = futures_util::stream::iter(["eleven", " byte"].map(Ok::<_, std::io::Error>));
    assert_eq!(upload(&operator, &path, reqwest::Body::wrap_stream(undeclared)).await.0, 413);
    assert_eq!((app.db_seq().await, files_in(&app.media(""))), before);
    assert_eq!(upload(&operator, &path, "ten bytes!").await.0, 201);
}

#[tokio::test]
async fn a_file_whose_row_was_lost_is_taken_up_by_the_same_upload_and_never_replaced() {
    let app = idle().start().await;
    app.put_media(&format!("incoming/{FIRST}/x.mp3"), "first");
    assert_eq!(upload(&app.operator(), &format!("{FIRST}/x.mp3"), "other").await.0, 409);
    assert_eq!(upload(&app.operator(), &format!("{FIRST}/x.mp3"), "first").await.0, 201);
}

#[tokio::test]
async fn a_url_under_a_new_id_is_a_second_item_and_another_url_under_the_old_id_conflicts() {
    let (address, _host) = host(Router::new().route("/a.wav", get(async || wav(1)))).await;
    let app = TestApp::builder().flag(&format!("--allow-private-hosts={address}")).start().await;
    let input = |id, name| json!({ "input": { "submissionId": id, "url": format!("http://{address}/{name}") } });
    let first = app.operator().ok(SUBMIT_URL, input(FIRST, "a.wav")).await;
    app.prepared().await;
    assert_eq!(app.operator().ok(SUBMIT_URL, input(FIRST, "a.wav")).await, first);
    assert_eq!(refusal(&app, SUBMIT_URL, input(FIRST, "b.wav")).await, "SUBMISSION_TAKEN");
    app.operator().ok(SUBMIT_URL, input(SECOND, "a.wav")).await;
    app.prepared().await;

    let items = app.media_items().await;
    assert_eq!(texts(&items, "currentPath"), [FIRST, SECOND].map(|id| format!("incoming/{id}/source")));
    assert_eq!(texts(&items, "sha256"), [sha256(&wav(1)), sha256(&wav(1))]);
    assert_eq!(app.stored("SELECT status FROM media_runs"), ["ready", "ready"]);
}

#[tokio::test]
async fn a_redirect_to_a_host_that_is_not_allowed_fails_the_run_and_is_not_followed() {
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    let (second, _second) =
        host(Router::new().fallback(async move || counter.fetch_add(1, Ordering::SeqCst).to_string())).await;
    let (first, _first) =
        host(Router::new().fallback(async move || Redirect::to(&format!("http://{second}/a.wav")))).await;
    let app = TestApp::builder().flag(&format!("--allow-private-hosts={first}")).start().await;
    let input = json!({ "input": { "submissionId": FIRST, "url": format!("http://{first}/a.wav?key=hush") } });
    let run = app.operator().ok(SUBMIT_URL, input).await["it"]["run"]["id"].take();
    app.prepared().await;
    let run = app.node(&run, "Run", "errorCode errorMessage mediaItem { currentPath }").await;
    assert_eq!(json!([run["errorCode"], run["mediaItem"]["currentPath"]]), json!(["url_refused", null]));
    assert!(!run.to_string().contains("hush"));
    assert_eq!((seen.load(Ordering::SeqCst), files_in(&app.media("incoming"))), (0, vec![]));
}

#[tokio::test]
async fn a_download_whose_file_has_gone_is_fetched_again_unless_its_bytes_have_changed() {
    let pitch = Arc::new(AtomicUsize::new(1));
    let served = pitch.clone();
    let (address, _host) =
        host(Router::new().route("/a", get(async move || wav(served.load(Ordering::SeqCst) as u32)))).await;
    let app = TestApp::builder().flag(&format!("--allow-private-hosts={address}")).start().await;
    let input = json!({ "input": { "submissionId": FIRST, "url": format!("http://{address}/a") } });
    let id = app.operator().ok(SUBMIT_URL, input).await["it"]["mediaItem"]["id"].take();
    let file = app.media(&format!("incoming/{FIRST}/source"));
    let rerun_without_file = async || {
        app.prepared().await;
        fs::remove_file(&file).unwrap();
        act(&app, "mediaItemsRun(filter: {}, again: true) { queuedCount }").await;
        app.prepared().await;
        app.node(&id, "MediaItem", "integrity runs(last: 1) { nodes { status errorCode } }").await
    };
    let item = rerun_without_file().await;
    assert_eq!([&item["integrity"], &item["runs"]["nodes"][0]["status"]], ["OK", "READY"]);
    assert_eq!(fs::read(&file).unwrap(), wav(1));

    pitch.store(2, Ordering::SeqCst);
    let item = rerun_without_file().await;
    assert_eq!([&item["integrity"], &item["runs"]["nodes"][0]["errorCode"]], ["MISSING", "source_changed"]);
    assert!(!file.exists());
}
