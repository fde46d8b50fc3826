//! A log object that is missing or altered, and the way out.

use super::*;

/// Three reciters, at `db_seq` 1 to 3 in slots 3 to 5.
async fn three_writes() -> TestApp {
    let app = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    for slug in ["a_first", "b_second", "c_third"] {
        app.operator().add_reciter(slug).await;
    }
    app
}

#[tokio::test]
async fn verify_and_the_start_name_the_object_and_their_advice_works() {
    let cut_short = |bucket: &FakeBucket, key: &str| bucket.store(key, bucket.object(key).unwrap()[..150].into());
    let cases: [(u64, Harm, &[&str]); 4] = [
        (4, FakeBucket::remove, &["a_first"]),
        (4, FakeBucket::alter, &["a_first"]),
        (5, FakeBucket::remove, &["a_first", "b_second"]),
        (3, cut_short, &[]),
    ];
    for (number, damage, good) in cases {
        let builder = three_writes().await.shut_down().await;
        let key = slot(number);
        damage(&builder.bucket, &key);
        let shell = Shell::on(&builder.bucket);
        let failure = builder.clone().failure().await;
        assert!(failure.contains(&key), "{failure}");
        assert!(shell.reading("backup verify").await.fails(1, &failure).out.contains(&key));
        shell.reading("backup restore --output=a.db").await.fails(1, &failure);

        let log = builder.bucket.keys("db/log/");
        shell.run(advice(&failure)).await.ok();
        assert!(log.iter().all(|key| builder.bucket.object(key).is_some()));
        assert!(shell.reading("backup verify").await.ok().contains(&key));

        let app = builder.clone().start().await;
        assert_eq!(app.operator().reciter_slugs().await, good);
        assert_eq!(app.db_seq().await, 4);
        // What the log lost is still in the old mirror and the old local file.
        assert_eq!(app.bucket.set_aside(), [["a_first", "b_second", "c_third"]]);
        assert!(fs::read_dir(app.path("")).unwrap().any(|file| format!("{file:?}").contains("inspector.db.aside-")));
        app.operator().add_reciter("d_later").await;
        assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await.len(), good.len() + 1);
    }
}

#[tokio::test]
async fn a_damaged_snapshot_loses_nothing_while_an_older_one_leads_past_it() {
    let app = three_writes().await;
    app.snapshot_tomorrow().await;
    app.operator().add_reciter("d_fourth").await;
    let builder = app.shut_down().await;
    builder.bucket.alter(&snapshot_at(5));
    let failure = builder.clone().failure().await;
    assert!(failure.contains(&snapshot_at(5)), "{failure}");
    assert_eq!(advice(&failure), "backup rollback --seq 4");
    Shell::on(&builder.bucket).run(advice(&failure)).await.ok();
    assert_eq!(builder.start().await.operator().reciter_slugs().await.len(), 4);
}

#[tokio::test]
async fn damage_behind_the_newest_snapshot_fails_verify_but_not_a_start() {
    let app = three_writes().await;
    app.snapshot_tomorrow().await;
    let builder = app.shut_down().await;
    builder.bucket.remove(&slot(4));
    let ran = Shell::on(&builder.bucket).reading("backup verify").await.fails(1, "a server can start");
    assert!(ran.out.contains(&slot(4)), "{ran:?}");
    assert_eq!(builder.start().await.operator().reciter_slugs().await.len(), 3);
}

#[tokio::test]
async fn a_rollback_above_damage_fences_a_server_that_is_still_running() {
    let app = three_writes().await;
    app.bucket.remove(&slot(4));
    Shell::on(&app.bucket).run("backup rollback --seq=1").await.ok();
    assert_eq!(app.operator().try_add_reciter("late").await.code(), "UNAVAILABLE");
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["a_first"]);
}

#[tokio::test]
async fn a_rollback_above_damage_ignores_a_sidecar_with_impossible_numbers() {
    let builder = three_writes().await.shut_down().await;
    builder.bucket.remove(&slot(4));
    builder.bucket.store("db/inspector.seq", format!(r#"{{"seq":{0},"nonce":"a","slot":{0}}}"#, u64::MAX).into());
    Shell::on(&builder.bucket).run("backup rollback --seq=1").await.ok();
    let app = builder.start().await;
    assert_eq!(app.operator().reciter_slugs().await, ["a_first"]);
    assert_eq!(app.db_seq().await, 4);
}
