//! Scans of disks as people have them.

use std::fs;

use super::*;

#[tokio::test]
async fn what_systems_leave_behind_is_passed_over_and_an_unknown_suffix_is_reported() {
    let app = idle().start().await;
    app.folder("a").await;
    for junk in [
        "._001.mp3",
        ".Trashes/001.mp3",
        "@eaDir/001.mp3/SYNOAUDIO.mp3",
        "#recycle/001.mp3",
        "$Recycle.Bin/001.mp3",
        "b/__MACOSX/001.mp3",
        "System Volume Information/001.mp3",
        "cover.JPG",
        "Thumbs.db",
    ] {
        app.put_media(&format!("a/{junk}"), "x");
    }
    app.put_media("a/001.mp3", "x");
    app.put_media("a/002.mp3.part", "x");
    assert_eq!(app.scan().await["held"], json!([{ "path": "a/002.mp3.part", "reason": "UNKNOWN_SUFFIX" }]));
    assert_eq!(texts(&app.media_items().await, "sourcePath"), ["a/001.mp3"]);
}

#[tokio::test]
async fn ignore_files_apply_from_the_root_down_however_they_were_saved() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media(".inspectorignore", "*.wav\n");
    app.put_media("a/.inspectorignore", "\u{FEFF}drafts/\r\n# A comment\r\n/top.mp3 \r\n!kept.wav\r\n\u{622}*\r\n");
    for path in ["1.wav", "kept.wav", "drafts/1.mp3", "top.mp3", "b/top.mp3", "\u{627}\u{653}ية.mp3"] {
        app.put_media(&format!("a/{path}"), "x");
    }
    assert_eq!(app.scan().await["held"], json!([]));
    assert_eq!(texts(&app.media_items().await, "sourcePath"), ["a/b/top.mp3", "a/kept.wav"]);
}

#[tokio::test]
async fn a_faulty_ignore_file_holds_its_directory_and_is_named() {
    let app = idle().start().await;
    app.folder("a").await;
    app.put_media("a/1.mp3", "x");
    for (faulty, problem) in [(&b"\xFF\xFE*\0"[..], "is not UTF-8"), (b"[z-a]", "has a faulty pattern")] {
        app.put_media("a/.inspectorignore", faulty);
        let pass = act(&app, "libraryScan { pickedUp held { message } }").await;
        let message = pass["held"][0]["message"].as_str().unwrap();
        assert!(pass["pickedUp"] == 0 && message.starts_with(&format!("\"a/.inspectorignore\" {problem}")), "{pass}");
    }
}

#[tokio::test]
async fn a_slip_in_a_sidecar_or_its_name_is_a_warning_of_the_scan_and_of_the_run() {
    let app = idle().start().await;
    app.folder("a").await;
    delivery(&app, "husary", "BY_AYAH").await;
    for (number, name, sidecar) in [
        (1, "1.yml", "title: Al-Fatiha"),
        (2, "2.yaml", "delivery: husary\nchapter: ٢\nverse: ٤٥\nspeaker: Husary"),
        (3, "3.yaml", "delivery: husary\nchapter: 1\nverse: 8"),
    ] {
        app.put_media(&format!("a/{number}.mp3"), "x");
        app.put_media(&format!("a/{name}"), sidecar);
    }
    let pass =
        act(&app, "libraryScan { warnings { path message } held { path message } seenEntries pendingEntries }").await;
    let items = app.operator().all_nodes("mediaItems", "chapter verse runs { nodes { warnings } }").await;
    insta::assert_json_snapshot!(json!({ "pass": pass, "items": items }));
}

#[tokio::test]
async fn with_its_own_files_elsewhere_the_library_writes_nothing_to_the_collection() {
    let collection = tempfile::TempDir::new().unwrap();
    let own = tempfile::TempDir::new().unwrap();
    fs::write(collection.path().join("001.wav"), wav(1)).unwrap();
    let builder = TestApp::builder().flag(&format!("--media-root={}", collection.path().display()));
    let app = builder.flag(&format!("--library-dir={}", own.path().join("library").display())).start().await;
    act(&app, r#"folderRegister(path: ".") { __typename }"#).await;
    assert_eq!(app.scan().await["pickedUp"], 1);
    assert_eq!(upload(&app.operator(), &format!("{FIRST}/2.wav"), wav(2)).await.0, 201);
    app.prepared().await;
    assert_eq!(fetch(&app.operator(), &app.operator().work("").await["audioUrl"], &[]).await.status(), 200);
    assert_eq!(
        Vec::from_iter(collection.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name())),
        ["001.wav"]
    );

    fs::remove_file(collection.path().join("001.wav")).unwrap();
    assert_eq!(app.scan().await["rootMissing"], true, "an empty collection has lost its mount");
}

#[tokio::test]
async fn thousands_of_folders_are_scanned_and_each_item_gets_its_own() {
    let app = idle().start().await;
    let folders = Vec::from_iter((0..2000).map(|number| format!("reciters/{number}")));
    for number in [7, 70, 1999] {
        app.put_media(&format!("reciters/{number}/001.mp3"), "x");
    }
    assert_eq!(import(&app, json!({ "media_folders": folders })).await["folderCount"], 2000);
    assert_eq!(app.scan().await["pickedUp"], 3);
    let items = app.media_items().await;
    let folders = Vec::from_iter(items.as_array().unwrap().iter().map(|item| &item["settingsFolder"]["path"]));
    assert_eq!(folders, ["reciters/1999", "reciters/7", "reciters/70"]);
}
