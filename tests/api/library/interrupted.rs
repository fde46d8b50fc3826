//! What the library says when a takeover or its disk gets in the way.

use std::sync::Arc;

use rustix::fs::{CWD, Mode, mkfifoat};
use tokio::sync::Notify;

use super::*;

const VERIFY: &str = "libraryVerify { checked }";

/// A library of `count` items whose files have all gone, so that a verification changes every one.
async fn with_vanished_files(count: usize) -> TestApp {
    let app = idle().flag("--fence-check-interval=1h").start().await;
    for number in 0..count {
        app.put_media(&format!("takes/{number}.wav"), "sound");
    }
    app.folder("takes").await;
    while app.scan().await["pickedUp"] != 0 {}
    std::fs::remove_dir_all(app.media("takes")).unwrap();
    app
}

/// Lets the request's first push through, and has another server take over before its second.
async fn code_across_a_takeover(old: &TestApp, document: &str) -> String {
    let first = Arc::new(Notify::new());
    let second = Arc::new(Notify::new());
    first.notify_one();
    old.bucket.script("db/log/0000/", Fault::Hold(first));
    old.bucket.script("db/log/0000/", Fault::Hold(second.clone()));
    let operator = old.operator();
    let (reply, _new) = tokio::join!(operator.send(document, json!({})), async {
        eventually("the second push is on its way", async || old.bucket.script_is_done()).await;
        let new = old.another().start().await;
        second.notify_one();
        new
    });
    reply.code().to_owned()
}

#[tokio::test]
async fn a_verification_that_a_takeover_cuts_short_does_not_claim_that_nothing_changed() {
    let app = with_vanished_files(201).await;
    assert_eq!(code_across_a_takeover(&app, &format!("mutation {{ {VERIFY} }}")).await, "NOT_DURABLE");
    assert_eq!(app.stored("SELECT count(*) FROM media_items WHERE integrity = 'missing'"), ["200"]);
}

#[tokio::test]
async fn nor_does_a_request_whose_later_field_is_lost() {
    let app = with_vanished_files(1).await;
    let document = format!(r#"mutation {{ {VERIFY} projectCreate(input: {{ name: "Lost" }}) {{ __typename }} }}"#);
    assert_eq!(code_across_a_takeover(&app, &document).await, "NOT_DURABLE");
    assert_eq!(app.stored("SELECT integrity FROM media_items"), ["missing"]);
}

#[tokio::test]
async fn a_manifest_that_is_a_pipe_is_refused_wherever_packs_are_read() {
    let app = with_packs(idle()).await;
    let folder = app.folder("takes").await;
    app.put_media("takes/one.wav", wav(1));
    app.submit("takes/one.wav").await;
    let manifest = app.path("packs/warsh/manifest.yaml");
    std::fs::remove_file(&manifest).unwrap();
    mkfifoat(CWD, &manifest, Mode::RUSR | Mode::WUSR).unwrap();

    let own = app.anonymous().url;
    let url = format!(r#"input: {{ submissionId: "00000000-0000-4000-8000-000000000001", url: "{own}/a.mp3" }}"#);
    for (document, variables) in [
        ("{ library { packs { name } } }", json!({})),
        ("{ mediaItems { nodes { effectiveConfig { name } } } }", json!({})),
        (r#"{ folderPreflight(json: "{\"media_folders\":[]}") { blocked } }"#, json!({})),
        (&format!("mutation {{ mediaSubmitUrl({url}) {{ created }} }}"), json!({})),
        (UPDATE_FOLDER, json!({ "id": folder, "patch": { "domainPack": "hafs" } })),
        (UPDATE_LIBRARY, json!({ "patch": { "corrections": [] } })),
        (SUBMIT_PATH, json!({ "path": "takes/one.wav" })),
    ] {
        assert_eq!(refusal(&app, document, variables).await, "PACK_UNREADABLE", "{document}");
    }
    assert_eq!(app.anonymous().health().await.status, 200);
    app.shut_down().await.start().await.operator().add_reciter("husary").await;
}

#[tokio::test]
async fn health_reports_a_missing_root_and_stays_green_since_the_rest_is_served() {
    let app = idle().start().await;
    app.folder("takes").await;
    std::fs::rename(app.path("media"), app.path("unmounted")).unwrap();
    let health = app.anonymous().health().await;
    assert_eq!((health.status, &health.body["media_root_available"]), (200, &json!(false)));
    assert!(health.body["last_error"].as_str().unwrap().starts_with("The media root is unavailable"));

    std::fs::rename(app.path("unmounted"), app.path("media")).unwrap();
    let health = app.anonymous().health().await;
    assert_eq!([&health.body["media_root_available"], &health.body["last_error"]], [&json!(true), &Value::Null]);
}
