//! Linking, moving and trashing whole directories.

use std::{fs, sync::Arc};

use tokio::sync::Notify;

use super::*;

const OUTCOME: &str = "{ plannedCount completedCount unfinished { errorCode } warnings }";

#[tokio::test]
async fn names_give_chapters_and_a_delivery_says_what_it_lacks_and_has_twice() {
    let app = idle().start().await;
    app.folder("a").await;
    let id = delivery(&app, "husary", "BY_SURAH").await;
    for name in ["001.mp3", "2 Al-Baqarah.mp3", "٠٠٣.mp3", "old/002.mp3", "115.mp3", "intro.mp3"] {
        app.put_media(&format!("a/husary/{name}"), "x");
    }
    app.put_media("a/husary2/004.mp3", "x");
    app.scan().await;
    let link = |dry_run| {
        format!(
            r#"mediaDirectoryLink(path: "a/husary/", deliveryId: {id}, dryRun: {dry_run}) {{ linkedCount reassignedCount unrecognised }}"#
        )
    };
    let linked =
        json!({ "linkedCount": 4, "reassignedCount": 0, "unrecognised": ["a/husary/115.mp3", "a/husary/intro.mp3"] });
    let before = app.db_seq().await;
    assert_eq!(act(&app, &link(true)).await, linked);
    assert_eq!(app.db_seq().await, before);
    assert_eq!(act(&app, &link(false)).await, linked);
    assert_eq!(act(&app, &link(false)).await, linked);
    assert_eq!(app.db_seq().await, before + 1);

    let found =
        app.node(&id, "Delivery", "mediaItems { nodes { chapter } } mediaCoverage { missing duplicated }").await;
    assert_eq!(
        found["mediaItems"]["nodes"],
        json!([{ "chapter": 1 }, { "chapter": 2 }, { "chapter": 2 }, { "chapter": 3 }])
    );
    let missing = Vec::from_iter((4..=114).map(|chapter: u8| chapter.to_string()));
    assert_eq!(found["mediaCoverage"], json!({ "missing": missing, "duplicated": ["2"] }));
    for field in ["mediaItems { totalCount }", "mediaCoverage { missing }"] {
        let query = format!(r#"{{ delivery(slug: "husary") {{ {field} }} }}"#);
        assert_eq!(app.user("dawud").await.send(&query, json!({})).await.code(), "FORBIDDEN");
    }
    assert_eq!(why_not(&app, &format!(r#"mediaDirectoryLink(path: "b", deliveryId: {id})"#)).await, "INVALID");
}

#[tokio::test]
async fn names_give_verses_and_a_lease_carries_them() {
    let app = TestApp::start().await;
    app.folder("a").await;
    let id = delivery(&app, "husary", "BY_AYAH").await;
    for name in ["001008", "002045", "002_046", "003/007"] {
        app.put_media(&format!("a/{name}.wav"), wav(1));
    }
    app.scan().await;
    app.prepared().await;
    let link =
        format!(r#"mediaDirectoryLink(path: "a", deliveryId: {id}) {{ links {{ path chapter verse }} unrecognised }}"#);
    let links = json!([
        { "path": "a/002045.wav", "chapter": 2, "verse": 45 },
        { "path": "a/002_046.wav", "chapter": 2, "verse": 46 },
        { "path": "a/003/007.wav", "chapter": 3, "verse": 7 },
    ]);
    assert_eq!(act(&app, &link).await, json!({ "links": links, "unrecognised": ["a/001008.wav"] }));
    let one_chapter = act(&app, &link.replace(r#""a""#, r#""a/003""#)).await;
    assert_eq!(one_chapter["links"], json!([links[2]]));
    let missing = app.node(&id, "Delivery", "mediaCoverage { missing }").await["mediaCoverage"]["missing"].take();
    assert_eq!((missing.as_array().unwrap().len(), &missing[7]), (6233, &json!("2:1")));

    let odd = app.media_items().await[0]["id"].take();
    let by_hand = |verse| format!("mediaItemLink(id: {odd}, deliveryId: {id}, chapter: 1, verse: {verse})");
    assert_eq!(why_not(&app, &by_hand(8)).await, "INVALID");
    assert_eq!(act(&app, &format!("{} {{ mediaItem {{ verse }} }}", by_hand(7))).await["mediaItem"]["verse"], 7);

    let lease = act(&app, "runLease(filter: { chapter: 3 }) { lease { chapter verse fileName } }").await;
    assert_eq!(lease["lease"], json!({ "chapter": 3, "verse": 7, "fileName": "007.wav" }));
}

/// The folders `a` and `b`, with three queued recordings and a sidecar under `a/old`.
async fn collection() -> TestApp {
    let app = idle().start().await;
    app.folder("a").await;
    app.folder("b").await;
    for path in ["a/old/1.mp3", "a/old/2.mp3", "a/old/deep/3.mp3"] {
        app.put_media(path, path);
    }
    app.put_media("a/old/1.yaml", "title: One");
    app.scan().await;
    app
}

fn moved(app: &TestApp) -> Vec<std::path::PathBuf> {
    ["1.mp3", "1.mp3.yaml", "2.mp3", "deep/3.mp3"].map(|name| app.media("b/new").join(name)).into()
}

#[tokio::test]
async fn a_directory_moves_in_one_call_that_warns_of_settings_or_not_at_all() {
    let app = collection().await;
    let field = r#"mediaDirectoryMove(path: "a/old", destination: "b/new""#;
    app.put_media("b/new/2.mp3", "in the way");
    assert_eq!(why_not(&app, &format!("{field})")).await, "DESTINATION_EXISTS");
    assert_eq!(why_not(&app, r#"mediaDirectoryMove(path: "a", destination: "a/b")"#).await, "INVALID");
    fs::remove_file(app.media("b/new/2.mp3")).unwrap();

    let warning =
        r#"The settings of 3 of the recordings change, from those of the folder "a" to those of the folder "b"."#;
    let outcome =
        |completed| json!({ "plannedCount": 3, "completedCount": completed, "unfinished": [], "warnings": [warning] });
    assert_eq!(act(&app, &format!("{field}, dryRun: true) {OUTCOME}")).await, outcome(0));
    assert_eq!(act(&app, &format!("{field}) {OUTCOME}")).await, outcome(3));
    assert_eq!(files_in(&app.media("b")), moved(&app));
    assert_eq!(app.media("a").read_dir().unwrap().count(), 0);
    assert_eq!(app.scan().await["alreadyKnown"], 3);
}

#[tokio::test]
async fn a_directory_move_that_loses_its_server_is_finished_by_the_next() {
    let app = collection().await;
    let plan = Arc::new(Notify::new());
    plan.notify_one();
    app.bucket.script("db/log/0000/", Fault::Hold(plan));
    app.bucket.script("db/log/0000/", Fault::Hold(Arc::default()));
    let operator = app.operator();
    tokio::select! {
        _ = operator.query(r#"mutation { mediaDirectoryMove(path: "a/old", destination: "b/new") { __typename } }"#) => panic!("it was answered"),
        () = eventually("the second push is on its way", async || app.bucket.script_is_done()) => {}
    }
    assert_eq!(app.stored("SELECT count(*) FROM media_operations WHERE state != 'completed'"), ["3"]);
    let successor = app.another().flag(&format!("--media-root={}", app.media("").display())).start().await;
    let completed = "SELECT count(*) FROM media_operations WHERE state = 'completed'";
    eventually("all have moved", async || successor.stored(completed) == ["3"]).await;
    assert_eq!((files_in(&app.media("a")), files_in(&app.media("b"))), (vec![], moved(&app)));
}

#[tokio::test]
async fn a_directory_is_trashed_once_its_runs_are_cancelled_and_a_missing_file_does_not_stop_it() {
    let app = collection().await;
    let field = r#"mediaDirectoryTrash(path: "a")"#;
    assert_eq!(why_not(&app, field).await, "RUN_UNFINISHED");
    let cancelled = act(&app, r#"runsCancel(filter: { mediaItem: { directory: "a" } }) { changedCount }"#).await;
    assert_eq!(cancelled["changedCount"], 3);
    fs::remove_file(app.media("a/old/2.mp3")).unwrap();
    let warning = r#""a/old/2.mp3" has no file, and is left as it is."#;
    assert_eq!(
        act(&app, r#"mediaDirectoryTrash(path: "a", dryRun: true) { completedCount }"#).await["completedCount"],
        0
    );
    assert_eq!(
        act(&app, &format!("{field} {OUTCOME}")).await,
        json!({ "plannedCount": 2, "completedCount": 2, "unfinished": [], "warnings": [warning] })
    );
    assert_eq!((app.media("a").read_dir().unwrap().count(), files_in(&app.media("_trash")).len()), (0, 3));
}

#[tokio::test]
async fn a_chosen_settings_folder_outlasts_a_directory_move_unless_it_rehomes() {
    let app = collection().await;
    app.operator().ok(ASSIGN, json!({ "ids": texts(&app.media_items().await, "id") })).await;
    let folder = async || app.media_items().await[0]["settingsFolder"]["path"].take();
    let kept = act(&app, r#"mediaDirectoryMove(path: "a/old", destination: "b/one") { warnings }"#).await;
    assert_eq!((&kept["warnings"], folder().await), (&json!([]), Value::Null));
    act(&app, r#"mediaDirectoryMove(path: "b/one", destination: "b/two", rehome: true) { warnings }"#).await;
    assert_eq!(folder().await, "b");
}
