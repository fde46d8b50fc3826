use std::fs;

use super::*;

#[tokio::test]
async fn the_media_commands_report_and_exit_by_what_they_find() {
    let app = idle().start().await;
    app.folder("a").await;
    for number in 0..501 {
        app.put_media(&format!("a/{number}.mp3"), "x");
    }
    assert_eq!(run(&app, &["media", "scan"]).await, (0, "501 picked up, 0 already known, 0 held.\n".into()));
    assert_eq!(run(&app, &["media", "submit", "a/1.mp3", "--pack", "generic"]).await.0, 0);
    assert_eq!(run(&app, &["media", "submit", "a/1.mp3", "--pack", "unknown"]).await, (2, String::new()));
    assert_eq!(
        run(&app, &["media", "backfill-hashes"]).await,
        (0, "501 checked: 501 ok, 0 without a hash, 0 with a problem.\n".into())
    );
    app.put_media("a/7.mp3", "y");
    let report = "changed \"a/7.mp3\"\n501 checked: 500 ok, 0 without a hash, 1 with a problem.\n";
    assert_eq!(run(&app, &["media", "verify"]).await, (1, report.into()));

    fs::remove_file(app.media(".media-root")).unwrap();
    assert_eq!(run(&app, &["media", "scan"]).await.0, 1);
    assert_eq!(run(&app, &["media", "adopt-root"]).await.0, 0);
    assert_eq!(
        run(&app, &["media", "scan", "--dry-run"]).await,
        (0, "0 would be picked up, 501 already known, 0 held, 1 changed.\n".into())
    );
}

#[tokio::test]
async fn a_legacy_list_is_imported_once_nothing_blocks_it_however_its_file_was_saved() {
    let app = idle().start().await;
    fs::create_dir_all(app.media("a/b")).unwrap();
    fs::write(app.path("list.json"), r#"{ "media_folders": ["a", "a/b"] }"#).unwrap();
    for command in ["preflight", "import"] {
        let report = "blocks  nested: \"a/b\" lies inside \"a\". Keep the parent or the child.\n";
        assert_eq!(run(&app, &["folders", command, "list.json"]).await, (2, report.into()));
    }
    fs::write(app.path("list.json"), "\u{FEFF}{\r\n\t\"media_folders\": [\"a\"]\r\n}\r\n").unwrap();
    assert_eq!(run(&app, &["folders", "preflight", "list.json"]).await, (0, "Nothing blocks the import.\n".into()));
    assert_eq!(
        run(&app, &["folders", "import", "list.json"]).await,
        (0, "Added folders: 1, items: 0, runs: 0.\n".into())
    );
}

#[tokio::test]
async fn media_root_works_without_its_prefix() {
    let folder = tempfile::TempDir::new().unwrap();
    let _server = Process::serve(inspector(folder.path()).env("MEDIA_ROOT", "recordings")).await;
    assert!(folder.path().join("recordings/.media-root").is_file());
}

#[tokio::test]
async fn a_scan_with_no_folders_says_what_to_do() {
    let app = idle().start().await;
    let (code, output) = run(&app, &["media", "scan"]).await;
    assert!(code == 0 && output.contains("Run `inspector media register PATH`"), "{output}");
}

#[tokio::test]
async fn the_commands_take_a_directory_from_registering_to_its_failures() {
    let app = TestApp::start().await;
    delivery(&app, "husary", "BY_SURAH").await;
    for (name, bytes) in
        [("001.wav", wav(1)), ("001 again.wav", wav(2)), ("002.wav", b"no audio".to_vec()), ("intro.wav", wav(3))]
    {
        app.put_media(&format!("a/{name}"), bytes);
    }
    let mut transcript = String::new();
    for command in [
        "register a --no-auto-run",
        "scan",
        "link a husary --dry-run",
        "link a nobody",
        "link a husary",
        "status",
        "run --delivery husary",
        "status --delivery husary",
        "failures",
        "requeue --directory a",
        "cancel",
    ] {
        let (code, output) = run(&app, &Vec::from_iter(["media"].into_iter().chain(command.split(' ')))).await;
        transcript += &format!("$ media {command}  # exits with {code}\n{output}");
        app.prepared().await;
    }
    insta::assert_snapshot!(transcript);
}
