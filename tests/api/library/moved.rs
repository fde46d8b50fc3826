//! What holds for an item whose file has left the place where it was acquired.

use inspector::internals::watch;

use super::*;

async fn move_to(app: &TestApp, id: &Value, destination: &str) {
    let from = app.media(app.media_item(id).await["currentPath"].as_str().unwrap());
    let plan = "mutation($id: ID!, $to: String!) {
        mediaItemMove(id: $id, destination: $to) { ... on MediaItemPayload { mediaItem { id } } } }";
    app.operator().ok(plan, json!({ "id": id, "to": destination })).await;
    let unfinished = "SELECT id FROM media_operations WHERE state != 'completed'";
    eventually("the move is done", async || !from.exists() && app.stored(unfinished).is_empty()).await;
}

/// An item without a hash that has moved from `a` to `b`, with a decoy and its sidecar at the old place.
async fn moved_from_under_a_decoy() -> (TestApp, Value) {
    let app = TestApp::start().await;
    app.folder("b").await;
    app.put_media("a/001.wav", wav(1));
    app.put_media("a/001.yaml", "title: Real");
    let item = json!({ "source_path": "a/001.wav", "runs": [{ "status": "completed" }] });
    import(&app, json!({ "media_folders": ["a"], "items": [item] })).await;
    let id = app.media_items().await[0]["id"].take();
    move_to(&app, &id, "b/001.wav").await;
    app.put_media("a/001.wav", wav(2));
    app.put_media("a/001.yaml", "title: Decoy");
    (app, id)
}

#[tokio::test]
async fn a_backfill_and_a_rerun_read_only_the_moved_bytes_and_sidecar() {
    let (app, id) = moved_from_under_a_decoy().await;
    assert_eq!(check(&app, "libraryBackfillHashes").await["ok"], 1);
    let item = app.media_item(&id).await;
    assert_eq!(item["sha256"], sha256(&wav(1)));
    app.operator().ok(RERUN, json!({ "id": id, "run": item["runs"]["nodes"][0]["id"] })).await;
    app.prepared().await;
    let run = &app.media_item(&id).await["runs"]["nodes"][1];
    assert_eq!(json!([run["inputSha256"], run["sidecar"]]), json!([sha256(&wav(1)), { "title": "Real" }]));
}

#[tokio::test]
async fn the_new_path_is_known_and_a_file_at_the_old_one_is_a_new_item() {
    let (app, id) = moved_from_under_a_decoy().await;
    app.operator().ok(UPDATE_LIBRARY, json!({ "patch": { "watch": true } })).await;
    let watched = watch(&app.library()).await.unwrap();
    assert_eq!((watched.picked_up, watched.already_known, watched.held.len()), (1, 1, 0));
    let (newcomer, _) = app.submit("a/001.wav").await;
    assert_eq!(app.media_item(&newcomer).await["sourcePath"], "a/001.wav#2");
    assert_eq!(app.submit("b/001.wav").await.0, id);
}

#[tokio::test]
async fn a_move_changes_the_folder_of_a_path_member_and_never_an_explicit_choice_even_of_none() {
    let app = TestApp::start().await;
    let a = app.folder("a").await;
    app.folder("b").await;
    let mut ids = Vec::new();
    for name in ["assigned", "by-path", "cleared"] {
        app.put_media(&format!("a/{name}.wav"), wav(1));
        ids.push((name, app.submit(&format!("a/{name}.wav")).await.0));
    }
    app.operator().ok(ASSIGN, json!({ "ids": [ids[0].1], "folder": a })).await;
    app.operator().ok(ASSIGN, json!({ "ids": [ids[2].1] })).await;
    app.prepared().await;
    for (name, id) in &ids {
        move_to(&app, id, &format!("b/{name}.wav")).await;
    }
    assert_eq!(app.scan().await["alreadyKnown"], 3);
    assert_eq!(
        app.operator().all_nodes("mediaItems", "settingsFolder { path }").await,
        json!([{ "settingsFolder": { "path": "a" } }, { "settingsFolder": { "path": "b" } }, { "settingsFolder": null }])
    );
}

#[tokio::test]
async fn a_frozen_run_outlives_its_pack_and_the_place_of_its_file() {
    let app = with_packs(TestApp::builder()).await;
    app.put_media("a/001.wav", wav(1));
    let in_hafs = |path| json!({ "path": path, "options": { "pack": "hafs" } });
    let id = app.operator().ok(SUBMIT_PATH, in_hafs("a/001.wav")).await["it"]["mediaItem"]["id"].take();
    app.prepared().await;
    std::fs::remove_dir_all(app.path("packs/hafs")).unwrap();
    move_to(&app, &id, "a/moved.wav").await;
    let config = &app.operator().lease().await["config"];
    assert_eq!(json!([config["vocabulary"], config["corrections"]]), json!([["sakt"], [{ "id": "h" }]]));
    assert_eq!(app.refused(&app.operator(), SUBMIT_PATH, in_hafs("a/moved.wav")).await["extensions"]["field"], "pack");
}
