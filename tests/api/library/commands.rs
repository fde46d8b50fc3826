use std::fs;

use super::*;

/// The exit code and the standard output of a command that is a client of `app`.
async fn run(app: &TestApp, arguments: &[&str]) -> (i32, String) {
    let mut command = inspector(app.disk.path());
    command.args(arguments).env("INSPECTOR_URL", app.anonymous().url);
    let output = tokio::process::Command::from(command).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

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
        (0, "0 would be picked up, 501 already known, 0 held.\n".into())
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
