//! The mirror and snapshots.

use std::time::Duration;

use crate::support::*;

const RECITERS: &str = "SELECT reciter_id FROM reciters";

#[tokio::test]
async fn with_no_interval_the_mirror_and_its_sidecar_are_fresh_at_every_answer() {
    let app = TestApp::builder().flag("--mirror-interval=0").start().await;
    app.operator().add_reciter("husary").await;
    assert_eq!(app.bucket.mirror().column(RECITERS), ["husary"]);
    let sidecar = String::from_utf8(app.bucket.object("db/inspector.seq").unwrap()).unwrap();
    snapshot!("sidecar_and_health", json!([sidecar, app.anonymous().health().await.body]));
}

#[tokio::test]
async fn the_mirror_follows_by_its_timer_and_at_shutdown() {
    let app = TestApp::builder().flag("--mirror-interval=20ms").start().await;
    app.operator().add_reciter("husary").await;
    eventually("the mirror follows", async || app.bucket.mirror().column(RECITERS) == ["husary"]).await;

    let app = app.shut_down().await.flag("--mirror-interval=1h").start().await;
    app.operator().add_reciter("minshawi").await;
    assert_eq!(app.bucket.mirror().column(RECITERS), ["husary"]);
    app.bucket.script("db/inspector.db", Fault::Fail);
    assert_eq!(app.shut_down().await.bucket.mirror().column(RECITERS), ["husary", "minshawi"]);
}

#[tokio::test]
async fn a_failed_mirror_shows_in_health_and_fails_no_write() {
    let app = TestApp::builder().flag("--mirror-interval=0").start().await;
    app.bucket.script("db/inspector.db", Fault::LoseReply);
    app.operator().add_reciter("husary").await;
    let health = app.anonymous().health().await;
    assert_eq!(
        (health.status, &health.body["last_error"]),
        (200, &json!("the mirror could not be refreshed: the reply was lost"))
    );
    app.operator().add_reciter("minshawi").await;
    assert_eq!(app.anonymous().health().await.body["last_error"], Value::Null);
    assert_eq!(app.bucket.mirror().column(RECITERS), ["husary", "minshawi"]);
    assert_eq!(app.bucket.keys("db/conflicts/"), [] as [&str; 0]);
}

#[tokio::test]
async fn a_day_old_snapshot_that_is_behind_gets_a_successor_which_alone_restores() {
    let app = TestApp::start().await;
    app.operator().add_reciter("husary").await;
    app.advance(Duration::from_secs(24 * 60 * 60));
    eventually("a second snapshot", async || app.bucket.keys("db/log/0009/").len() == 2).await;
    app.operator().add_reciter("minshawi").await;
    app.bucket.remove("db/log/0009/0000000000000001-0000000000000001.ltx");
    app.bucket.remove("db/log/0000/0000000000000003-0000000000000003.ltx");
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["husary", "minshawi"]);
}
