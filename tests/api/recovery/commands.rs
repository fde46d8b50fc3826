//! `inspector backup`, on a log that is whole.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// One reciter an hour from 09:00, at `db_seq` 1 to 3, a snapshot of those, and a fourth on the next day.
async fn three_hours() -> Builder {
    let app = TestApp::start().await;
    for slug in ["a_first", "b_second", "c_third"] {
        app.operator().add_reciter(slug).await;
        app.advance(Duration::from_secs(60 * 60));
    }
    app.snapshot_tomorrow().await;
    app.operator().add_reciter("d_fourth").await;
    eventually("the second daily copy", async || app.bucket.keys("db/inspector-").len() == 2).await;
    app.shut_down().await
}

#[tokio::test]
async fn list_verify_and_restore_only_read_and_say_what_they_found() {
    let builder = three_hours().await;
    let shell = Shell::on(&builder.bucket);
    let mut transcript = String::new();
    for command in ["backup list", "backup verify", "backup restore --output=a.db --at=2026-01-05T10:59:59Z"] {
        transcript += &format!("$ {command}\n{}\n", shell.reading(command).await.ok());
    }
    // Sizes change with every migration.
    let sized = |line: &str| match line.split_once("iB") {
        Some((key, rest)) => format!("  {}  SIZE{rest}\n", key.split_whitespace().next().unwrap()),
        None => format!("{line}\n"),
    };
    snapshot_text!("transcript", transcript.lines().map(sized).collect::<String>());
    let left: Vec<_> = fs::read_dir(&shell.folder).unwrap().map(|entry| entry.unwrap()).collect();
    assert_eq!(left.iter().map(|entry| entry.file_name()).collect::<Vec<_>>(), ["a.db"]);
    assert_eq!(left[0].metadata().unwrap().permissions().mode() & 0o777, 0o600);

    for (point, count) in [
        ("--seq=0", 0),
        ("--seq=2", 2),
        ("--seq=3", 3),
        ("--seq=99", 4),
        ("--at=2026-01-05T10:00:00", 2),
        ("--at=2026-01-05T12:59:59+03:00", 1),
        ("--at=2026-01-06", 3),
        ("", 4),
    ] {
        assert_eq!(shell.reciters_at(point).await.len(), count, "{point}");
    }
    assert!(fs::read(shell.folder.path().join("then.db")).unwrap() == builder.bucket.database().bytes());
}

#[tokio::test]
async fn a_wrong_call_is_refused_and_changes_nothing() {
    let app = TestApp::start().await;
    app.operator().add_reciter("husary").await;
    let shell = Shell::on(&app.bucket);
    fs::write(shell.folder.path().join("mine.db"), "mine").unwrap();
    fs::write(shell.folder.path().join("stale.db-wal"), "another database's").unwrap();
    let live = format!("backup restore --force --output={}", app.path("inspector.db").display());
    for (command, code, saying) in [
        ("backup restore --output=mine.db", 2, "mine.db exists; pass --force"),
        ("backup restore --output=stale.db", 2, "stale.db-wal exists"),
        ("backup restore --output=. --force", 2, "is a directory"),
        ("backup restore --output=absent/a.db", 1, "cannot write absent/a.db"),
        (&live, 2, "a server is using"),
        ("backup restore --output=a.db --at=2025-01-01", 2, "does not reach back to 2025-01-01T00:00:00Z"),
        ("backup restore --output=a.db --at=yesterday", 2, "--at"),
        ("backup restore --output=a.db --seq=1 --at=2026-01-05", 2, "cannot be used with"),
        ("backup rollback", 2, "--seq"),
        ("backup rollback --seq=1", 2, "nothing to undo"),
        ("backup list --bucket=absent", 2, "absent holds no log"),
        ("backup rollback --seq=0 --bucket=absent", 2, "absent holds no log"),
    ] {
        shell.reading(command).await.fails(code, saying);
    }
    assert_eq!(fs::read_dir(&shell.folder).unwrap().count(), 2);
    assert_eq!(fs::read(shell.folder.path().join("mine.db")).unwrap(), b"mine");
    shell.reading("backup restore --output=stale.db --force").await.ok();
    assert!(!shell.folder.path().join("stale.db-wal").exists());
}

#[tokio::test]
async fn verify_names_a_broken_foreign_key() {
    let orphan =
        "INSERT INTO guide_views (view_key, hf_user_id, viewed_at) VALUES ('overview', 'nobody', '2026-01-01')";
    let app = TestApp::builder().adopting(&SqliteFile::version_25().with(orphan)).start().await;
    let ran = Shell::on(&app.bucket).reading("backup verify").await.fails(1, "fails SQLite's checks");
    assert!(ran.out.contains("guide_views") && ran.out.contains("users"), "{ran:?}");
}

#[tokio::test]
async fn a_rollback_undoes_the_data_but_no_revocation_and_reuses_no_number() {
    const LAST_ROW: &str = "SELECT max(seq) FROM transitions";
    let item = |name| {
        format!(
            "INSERT INTO media_items (id, source_path, current_path, membership, integrity, created_at)
             VALUES ('{name}', '{name}.wav', '{name}.wav', 'path', 'ok', '2026-01-05T09:00:00Z');"
        )
    };
    let app = TestApp::start().await;
    let leaked = app.owner("amina").await;
    let demoted = app.owner("bilal").await;
    app.operator().add_reciter("kept").await;
    let builder = app.shut_down().await;
    builder.bucket.python_writes(&["moved", "purged", "still"].map(item).concat());
    let app = builder.start().await;
    let good = app.db_seq().await;

    app.operator().add_reciter("mistake").await;
    let token = app.stored("SELECT id FROM api_tokens WHERE hf_user_id = 'amina'").remove(0);
    let builder = app.shut_down().await;
    builder.bucket.python_writes(
        "UPDATE api_tokens SET revoked_at = '2026-01-05T10:00:00Z' WHERE hf_user_id = 'amina';
         UPDATE role_assignments SET role = 'maintainer' WHERE hf_user_id = 'bilal';
         UPDATE media_items SET current_path = 'else/where.wav' WHERE id = 'moved';
         UPDATE media_items SET current_path = NULL WHERE id = 'purged'",
    );
    let app = builder.start().await;
    let head = app.db_seq().await;
    let last_row = app.stored(LAST_ROW)[0].parse::<u64>().unwrap();
    let builder = app.shut_down().await;

    let shell = Shell::on(&builder.bucket);
    let planned = shell.reading(&format!("backup rollback --seq={good} --dry-run")).await.ok();
    let done = shell.run(&format!("backup rollback --seq={good}")).await.ok();
    assert_eq!(planned.split_once('\n').unwrap().1, done.split_once('\n').unwrap().1);
    snapshot_text!("rollback", done.replace(&token, "AMINAS_TOKEN"));
    assert_eq!(builder.bucket.mirror().column(RECITERS), ["kept"]);
    assert_eq!(shell.reciters_at(&format!("--seq={head}")).await, ["kept", "mistake"]);

    let app = builder.clone().start().await;
    assert_eq!((app.db_seq().await, app.bucket.set_aside().len()), (head + 1, 0));
    let as_before = |client: &Client| app.anonymous().bearing(client.token.as_ref().unwrap());
    assert_eq!(as_before(&leaked).send("{ dbSeq }", json!({})).await.status, 401);
    as_before(&demoted).add_reciter("next").await;
    assert_eq!(app.operator().reciter_slugs().await, ["kept", "next"]);
    assert_eq!(app.stored(LAST_ROW), [(last_row + 1).to_string()]);
}

#[tokio::test]
async fn a_token_stays_revoked_through_a_rollback_to_before_it_was_made() {
    let app = TestApp::start().await;
    app.operator().add_reciter("kept").await;
    let leaked = app.owner("amina").await;
    let live = app.db_seq().await;
    let builder = app.shut_down().await;
    builder.bucket.python_writes("UPDATE api_tokens SET revoked_at = '2026-01-05T10:00:00Z'");
    let builder = builder.start().await.shut_down().await;

    let shell = Shell::on(&builder.bucket);
    shell.run("backup rollback --seq=1").await.ok();
    assert!(shell.run(&format!("backup rollback --seq={live}")).await.ok().contains("Tokens that stay revoked"));
    let app = builder.clone().start().await;
    let client = app.anonymous().bearing(leaked.token.as_ref().unwrap());
    assert_eq!(client.send("{ dbSeq }", json!({})).await.status, 401);
}

#[tokio::test]
async fn a_rollback_works_beside_a_running_server_on_its_own_data_directory() {
    let folder = TempDir::new().unwrap();
    let server = Process::serve(&mut inspector(folder.path())).await;
    server.operator().add_reciter("kept").await;
    server.operator().add_reciter("mistake").await;
    Ran::from(inspector(folder.path()).args(["backup", "rollback", "--seq=1"]).output().unwrap()).ok();
    assert_eq!(server.operator().try_add_reciter("late").await.code(), "UNAVAILABLE");
    assert!(server.terminate().await.success());
    assert_eq!(Process::serve(&mut inspector(folder.path())).await.operator().reciter_slugs().await, ["kept"]);
}
