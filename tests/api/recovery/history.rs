//! Daily copies, pruning, and what owners see of them.

use std::sync::atomic::Ordering::SeqCst;

use super::*;

const DAILY: &str = "db/inspector-";

#[tokio::test]
async fn each_day_has_its_first_copy_and_those_over_thirty_days_old_go() {
    let builder = TestApp::builder().at("2026-06-19T23:59:59Z");
    let others = ["2026-02-30.db", "2026-05-01.db.bak", "20260501.db", "2027-01-01.db", "old.db"];
    for name in
        others.iter().chain(&["2026-05-19.db", "2026-05-20.db", "2026-05-21.db", "2026-06-17.db", "2026-06-18.db"])
    {
        builder.bucket.store(&format!("{DAILY}{name}"), vec![1]);
    }
    let has = |app: &TestApp, name: &str| app.bucket.object(&format!("{DAILY}{name}")).is_some();
    let reciters =
        |app: &TestApp, name| SqliteFile::of(&app.bucket.object(&format!("{DAILY}{name}")).unwrap()).column(RECITERS);

    let app = builder.start().await;
    eventually("the oldest goes", async || !has(&app, "2026-05-19.db")).await;
    app.operator().add_reciter("husary").await;
    let app = app.restart_on_empty_disk().await;
    assert!(has(&app, "2026-05-20.db"));
    assert_eq!(reciters(&app, "2026-06-19.db"), [] as [&str; 0]);

    app.advance(Duration::from_secs(1));
    eventually("the next goes at midnight", async || !has(&app, "2026-05-20.db")).await;
    assert_eq!(reciters(&app, "2026-06-20.db"), ["husary"]);
    assert!(has(&app, "2026-05-21.db") && others.iter().all(|name| has(&app, name)));
}

#[tokio::test]
async fn a_failed_daily_copy_shows_in_health_and_stops_nothing() {
    let builder = TestApp::builder();
    (0..100).for_each(|_| builder.bucket.script(DAILY, Fault::Fail));
    let app = builder.start().await;
    app.operator().add_reciter("husary").await;
    let health = app.anonymous().health().await;
    assert_eq!(health.body["last_error"], "the daily copy could not be written: the put failed");
}

/// Slot 2 is a fence. Each of three days then has a write and a snapshot, at slots 3, 4 and 5.
async fn three_days() -> TestApp {
    let app = TestApp::start().await;
    for slug in ["first", "second", "third"] {
        app.operator().add_reciter(slug).await;
        app.snapshot_tomorrow().await;
    }
    app
}

#[tokio::test]
async fn pruning_keeps_the_whole_window_and_every_fence() {
    let app = three_days().await.shut_down().await.flag("--retain=36h").start().await;
    eventually("it prunes", async || app.bucket.object(&slot(3)).is_none()).await;
    assert_eq!(app.bucket.keys(SNAPSHOTS), [4, 5].map(snapshot_at));
    assert_eq!(app.bucket.keys(SLOTS), [2, 4, 5, 6].map(slot));

    let shell = Shell::on(&app.bucket);
    assert_eq!(shell.reciters_at("--at=2026-01-06T21:00:00Z").await, ["first", "second"]);
    shell.reading("backup restore --output=early.db --seq=1").await.fails(2, "does not reach back to db_seq 1");
    shell.reading("backup verify").await.ok();
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["first", "second", "third"]);
}

#[tokio::test]
async fn nothing_is_pruned_in_favour_of_a_damaged_snapshot() {
    let builder = three_days().await.shut_down().await;
    builder.bucket.alter(&snapshot_at(4));
    let app = builder.flag("--retain=36h").start().await;
    let complaint = async || app.anonymous().health().await.body["last_error"].to_string();
    eventually("it says why", async || complaint().await.contains(&format!("{} is damaged", snapshot_at(4)))).await;
    assert_eq!((app.bucket.keys(SNAPSHOTS).len(), app.bucket.keys(SLOTS).len()), (4, 5));
}

#[tokio::test]
async fn a_write_whose_slot_may_have_been_pruned_is_not_called_unavailable() {
    let app = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    app.bucket.store(&slot(3), app.bucket.object(&slot(2)).unwrap());
    app.bucket.store(&snapshot_at(9), Vec::new());
    assert_eq!(app.operator().try_add_reciter("husary").await.code(), "NOT_DURABLE");
}

#[tokio::test]
async fn owners_alone_see_the_backups_and_never_from_a_kept_answer() {
    const STATUS: &str = "{ backupStatus {
        oldest { dbSeq writtenAt } newest { dbSeq writtenAt } mirrorDbSeq lastError
        snapshots { key point { dbSeq } } dailyCopies { key point { dbSeq } } conflicts { key sizeBytes } } }";
    let app = TestApp::start().await;
    let maintainer = app.maintainer("bilal").await;
    let owner = app.owner("amina").await;
    assert_eq!(app.anonymous().send(STATUS, json!({})).await.code(), "UNAUTHENTICATED");
    assert_eq!(maintainer.send(STATUS, json!({})).await.code(), "FORBIDDEN");
    assert_eq!(owner.query(STATUS).await["backupStatus"]["conflicts"], json!([]));
    app.bucket.store("db/conflicts/inspector-0123456789abcdef.db", vec![0; 7]);
    snapshot!("backup_status", owner.query(STATUS).await);
    app.bucket.down.store(true, SeqCst);
    assert_eq!(owner.send(STATUS, json!({})).await.code(), "UNAVAILABLE");
}
