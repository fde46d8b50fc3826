//! A background task that dies fails the health check.

use inspector::internals::Background;

use super::*;

async fn assert_health_fails(app: &TestApp, saying: &str) {
    eventually("it fails its health check", async || app.anonymous().health().await.status == 503).await;
    assert_eq!(app.anonymous().health().await.body["error"], format!("{saying}; restart the server"));
}

#[tokio::test]
async fn a_panic_in_the_pusher_answers_the_waiting_write_and_ends_the_server() {
    let mut app = TestApp::start().await;
    app.bucket.script(SLOTS, Fault::Panic);
    assert_eq!(app.operator().try_add_reciter("husary").await.code(), "NOT_DURABLE");
    assert_health_fails(&app, "the pusher has panicked").await;
    assert!(app.app.broken().await.to_string().contains("the pusher"));
}

#[tokio::test]
async fn a_panic_in_upkeep_fails_health_but_no_write() {
    let app = TestApp::builder().flag("--mirror-interval=20ms").start().await;
    app.bucket.script("db/inspector.db", Fault::Panic);
    app.operator().add_reciter("husary").await;
    assert_health_fails(&app, "the upkeep task has panicked").await;
    app.operator().add_reciter("minshawi").await;
}

#[tokio::test]
async fn a_library_task_that_panics_or_ends_fails_health_and_one_with_nothing_to_do_does_not() {
    for (panics, saying) in [(true, "has panicked"), (false, "has ended")] {
        let app = TestApp::builder().flag("--prepare-jobs=0").start().await;
        app.folder("recordings").await;
        app.scan().await;
        assert_eq!(app.anonymous().health().await.status, 200);
        let mut background = Background::start(&app.library());
        background.spawn(&app.library(), move |_| async move { assert!(!panics, "a fault in a task") });
        assert_health_fails(&app, &format!("a task of the media library {saying}")).await;
    }
}
