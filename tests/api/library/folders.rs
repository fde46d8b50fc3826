use std::fs;

use super::*;

const REGISTER: &str = "mutation($path: String!) { folderRegister(path: $path) { folder { id } } }";
const PREFLIGHT: &str =
    "query($json: String!) { folderPreflight(json: $json) { blocked findings { kind paths blocks } } }";

#[tokio::test]
async fn a_folder_above_or_inside_a_registered_one_is_refused_with_the_fix() {
    let app = idle().start().await;
    let hafs = app.folder("a/hafs").await;
    fs::create_dir(app.media("a/hafs/x")).unwrap();
    for (path, fix) in [
        ("a", r#"Keep the child, or unregister "a/hafs" and then register the parent."#),
        ("a/hafs/x", r#"Keep the parent, or unregister "a/hafs" and then register the child."#),
    ] {
        let error = app.refused(&app.operator(), REGISTER, json!({ "path": path })).await;
        assert!(error["message"].as_str().unwrap().ends_with(fix), "{error}");
    }
    fs::create_dir(app.media("incoming")).unwrap();
    for path in ["absent", "incoming", "../bucket", "/a"] {
        assert_eq!(refusal(&app, REGISTER, json!({ "path": path })).await, "INVALID", "{path}");
    }
    app.folder("a/hafs2").await;
    assert_eq!(app.folder("./a/hafs/").await, hafs);
    assert_eq!(texts(&app.operator().query("{ folders { path } }").await["folders"], "path"), ["a/hafs", "a/hafs2"]);
}

#[tokio::test]
async fn unregistering_counts_the_items_and_registering_again_adopts_none() {
    let app = idle().start().await;
    let id = app.folder("a").await;
    for path in ["a/1.mp3", "a/2.mp3", "elsewhere/3.mp3"] {
        app.put_media(path, "x");
    }
    app.scan().await;
    let (third, _) = app.submit("elsewhere/3.mp3").await;
    app.operator().ok(ASSIGN, json!({ "ids": [third], "folder": id })).await;
    let snapshots = app.stored("SELECT domain_pack || provenance FROM media_runs");
    for count in [3, 0] {
        let unregister = "mutation($id: ID!) { folderUnregister(id: $id) { revertedCount } }";
        assert_eq!(
            app.operator().ok(unregister, json!({ "id": id })).await["folderUnregister"]["revertedCount"],
            count
        );
    }
    assert_eq!(app.stored("SELECT domain_pack || provenance FROM media_runs"), snapshots);
    app.folder("a").await;
    app.scan().await;
    app.submit("a/1.mp3").await;
    assert_eq!(app.stored("SELECT media_folder_id FROM media_items"), ["NULL"; 3]);
}

#[tokio::test]
async fn a_legacy_list_with_a_duplicate_a_nested_pair_and_a_dead_directory_is_reported_and_refused() {
    let app = with_packs(idle()).await;
    for path in ["a/inner", "b", "c"] {
        fs::create_dir_all(app.media(path)).unwrap();
    }
    let legacy = json!({
        "media_folders": ["a", "a/inner", "b", "./b/", "c", "c/", "dead", "/abs"],
        "folder_domain_packs": { "a": "hafs", "c": "hafs", "c/": "warsh", "stray": "hafs" },
        "items": [{ "source_path": "a/inner/1.mp3" }],
    });
    let variables = json!({ "json": legacy.to_string() });
    let finding = |kind, paths: &[&str], blocks| json!({ "kind": kind, "paths": paths, "blocks": blocks });
    let findings = [
        finding("INVALID_PATH", &["/abs"], true),
        finding("DUPLICATE", &["b", "./b/"], false),
        finding("DUPLICATE", &["c", "c/"], true),
        finding("DEAD_DIRECTORY", &["dead"], false),
        finding("UNLISTED_PACK_KEY", &["stray"], true),
        finding("PACK_WOULD_CHANGE", &["a/inner/1.mp3"], true),
        finding("NESTED", &["a", "a/inner"], true),
    ];
    let report = app.operator().ok(PREFLIGHT, variables.clone()).await["folderPreflight"].take();
    assert_eq!(report, json!({ "blocked": true, "findings": findings }));
    assert_eq!(refusal(&app, IMPORT, variables).await, "PREFLIGHT_BLOCKED");
}

#[tokio::test]
async fn a_legacy_item_that_cannot_be_a_recording_is_refused() {
    let app = idle().start().await;
    let listing = |item| json!({ "json": json!({ "media_folders": [], "items": [item] }).to_string() });
    let misplaced = [".", ".media-root", "incoming", "artifacts", "_trash/1.mp3"];
    let negative = json!({ "source_path": "1.mp3", "duration_seconds": -1 });
    for item in misplaced.map(|path| json!({ "source_path": path })).into_iter().chain([negative]) {
        assert_eq!(app.operator().send(IMPORT, listing(item.clone())).await.code(), "INVALID", "{item}");
    }
    let uploaded = listing(json!({ "source_path": "incoming/a/1.mp3" }));
    assert_eq!(app.operator().ok(IMPORT, uploaded).await["folderImport"]["itemCount"], 1);
}

#[tokio::test]
async fn the_cutover_keeps_snapshots_byte_for_byte_and_is_safe_to_repeat() {
    let app = with_packs(idle()).await;
    let snapshot = r#"{ "vocabulary":  ["\u0633"],"name": "old", "weight": 1.50 }"#;
    let legacy = format!(
        r#"{{ "media_folders": ["a", "a/"], "folder_domain_packs": {{ "a": "hafs" }}, "items": [
            {{ "source_path": "a/x/1.mp3", "runs": [{{ "status": "completed", "domain_pack": {snapshot} }}] }},
            {{ "source_path": "b/2.mp3" }} ] }}"#
    );
    for added in [
        json!({ "folderCount": 1, "itemCount": 2, "runCount": 1 }),
        json!({ "folderCount": 0, "itemCount": 0, "runCount": 0 }),
    ] {
        assert_eq!(app.operator().ok(IMPORT, json!({ "json": legacy })).await["folderImport"], added);
    }
    assert_eq!(app.stored("SELECT domain_pack FROM media_runs"), [snapshot]);
    assert_eq!(
        app.operator().all_nodes("mediaItems", "currentPath settingsFolder { domainPack }").await,
        json!([{ "currentPath": "a/x/1.mp3", "settingsFolder": { "domainPack": "hafs" } }, { "currentPath": "b/2.mp3", "settingsFolder": null }])
    );
    let half_bad = json!({ "media_folders": ["c"], "items": [{ "source_path": "c/1.mp3" }, { "source_path": "c/2.mp3", "sha256": "short" }] });
    assert_eq!(refusal(&app, IMPORT, json!({ "json": half_bad.to_string() })).await, "INVALID");
}
