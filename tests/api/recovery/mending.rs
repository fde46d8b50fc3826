//! A running server finds damage in its log, and mends it with a snapshot.

use super::*;

const SNAPSHOT: &str = "mutation { backupSnapshot { snapshot { key point { dbSeq } } mended } }";

/// Three reciters, at `db_seq` 1 to 3 in slots 3 to 5.
async fn three_writes(flag: &str) -> TestApp {
    let app = TestApp::builder().flag("--fence-check-interval=1h").flag(flag).start().await;
    for slug in ["a_first", "b_second", "c_third"] {
        app.operator().add_reciter(slug).await;
    }
    app
}

async fn assert_all_three_restore(app: TestApp) {
    Shell::on(&app.bucket).run("backup verify").await.ok();
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["a_first", "b_second", "c_third"]);
}

#[tokio::test]
async fn the_background_check_mends_each_kind_of_damage_and_says_so() {
    let cases: [(&str, String, Harm); 5] = [
        ("--log-check-interval=20ms", slot(4), FakeBucket::remove),
        ("--log-check-interval=20ms", snapshot_at(1), FakeBucket::remove),
        ("--log-verify-interval=20ms", slot(3), FakeBucket::alter),
        ("--log-verify-interval=20ms", slot(5), FakeBucket::alter),
        ("--log-verify-interval=20ms", snapshot_at(1), FakeBucket::alter),
    ];
    let mend = async |(flag, key, harm): (&str, String, Harm)| {
        let app = three_writes(flag).await;
        harm(&app.bucket, &key);
        let notice = async || app.anonymous().health().await.body["last_error"].to_string();
        eventually("it says so", async || notice().await.contains("has mended it")).await;
        assert!(notice().await.contains(&key));
        assert_eq!(app.anonymous().health().await.status, 200);
        assert_all_three_restore(app).await;
    };
    futures_util::future::join_all(cases.map(mend)).await;
}

#[tokio::test]
async fn a_shutdown_mends_a_missing_slot_first() {
    let app = three_writes("--log-check-interval=1h").await;
    app.bucket.remove(&slot(4));
    assert_all_three_restore(app.shut_down().await.start().await).await;
}

#[tokio::test]
async fn a_snapshot_on_request_is_there_when_it_answers_and_replaces_a_damaged_one() {
    let app = three_writes("--log-check-interval=1h").await;
    let expected = json!({ "snapshot": { "key": snapshot_at(5), "point": { "dbSeq": 3 } }, "mended": null });
    for _ in 0..2 {
        assert_eq!(app.operator().query(SNAPSHOT).await["backupSnapshot"], expected);
        assert_eq!(app.bucket.keys(SNAPSHOTS), [1, 5].map(snapshot_at));
    }
    app.bucket.alter(&snapshot_at(5));
    let mended = app.operator().query(SNAPSHOT).await["backupSnapshot"]["mended"].to_string();
    assert!(mended.contains(&snapshot_at(5)), "{mended}");
    assert_all_three_restore(app).await;
}

#[tokio::test]
async fn a_snapshot_that_fails_names_the_damage_and_is_tried_again_unasked() {
    let app = three_writes("--log-check-interval=1h").await;
    app.bucket.alter(&slot(4));
    app.bucket.script(SNAPSHOTS, Fault::Fail);
    let error = app.operator().send(SNAPSHOT, json!({})).await.error();
    assert!(error["extensions"]["code"] == "UNAVAILABLE" && error["message"].to_string().contains(&slot(4)), "{error}");
    eventually("it is mended", async || app.bucket.object(&snapshot_at(5)).is_some()).await;
    assert_all_three_restore(app).await;
}

#[tokio::test]
async fn a_fence_that_a_lifecycle_rule_removed_is_put_back() {
    let app = TestApp::builder().flag("--fence-check-interval=20ms").start().await;
    app.operator().add_reciter("husary").await;
    app.bucket.was_read(&slot(3));
    eventually("a check has seen the write", async || app.bucket.was_read(&slot(3))).await;
    let fence = app.bucket.object(&slot(2));
    app.operator().query(SNAPSHOT).await;
    app.bucket.remove(&slot(2));
    app.operator().query(SNAPSHOT).await;
    assert_eq!(app.bucket.object(&slot(2)), fence);
}

#[tokio::test]
async fn a_rollback_and_an_import_count_the_commits_that_they_drop_even_past_damage() {
    let app = three_writes("--log-check-interval=1h").await;
    let shell = Shell::on(&app.bucket);
    shell.reading("backup restore --seq=1 --output=early.db").await.ok();
    fs::write(shell.folder.path().join("other.db"), SqliteFile::version_25().bytes()).unwrap();
    let two = "It drops 2 acknowledged commits, from db_seq 2 to 3. ";
    for (is_damaged, command, saying) in [
        (false, "backup rollback --seq=1", two),
        (false, "import --force --from=early.db", two),
        (false, "import --force --from=other.db", "drops all of that: 3 acknowledged commits. "),
        (true, "backup rollback --seq=1", two),
        (true, "import --force --from=early.db", two),
    ] {
        let before = app.bucket.contents();
        if is_damaged {
            app.bucket.alter(&slot(4));
        }
        let afterwards =
            if is_damaged { "The log is damaged" } else { "Afterwards, `inspector backup rollback --seq 3`" };
        let planned = shell.reading(&format!("{command} --dry-run")).await.ok();
        for printed in [planned, shell.run(command).await.ok()] {
            assert!(printed.contains(&format!("{saying}{afterwards}")), "{command}: {printed}");
        }
        app.bucket.replace_contents(before);
    }
}
