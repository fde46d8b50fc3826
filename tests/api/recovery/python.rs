//! Living beside the Python service, which overwrites the mirror and knows nothing of the log.

use super::*;

fn add(slug: &str) -> String {
    format!("INSERT INTO reciters (reciter_id, name_en) VALUES ('{slug}', 'Reciter')")
}

async fn last_error(app: &TestApp) -> Value {
    app.anonymous().health().await.body["last_error"].clone()
}

#[tokio::test]
async fn the_file_that_we_seeded_from_and_our_own_mirror_are_replaced_without_a_fuss() {
    let builder = TestApp::builder().adopting(&SqliteFile::version_25().with(&add("python")));
    // The first start dies before it has replaced the mirror.
    builder.bucket.script("db/inspector.db", Fault::Fail);
    let app = builder.start().await.restart_on_empty_disk().await;
    app.operator().add_reciter("ours").await;
    let app = app.restart_on_empty_disk().await;
    assert_eq!(app.bucket.mirror().column(RECITERS), ["ours", "python"]);
    assert_eq!((app.bucket.set_aside().len(), last_error(&app).await), (0, Value::Null));
}

#[tokio::test]
async fn a_superseded_server_does_not_put_an_older_mirror_over_a_newer_one() {
    let old = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    old.operator().add_reciter("first").await;
    let new = old.another().flag("--mirror-interval=0").start().await;
    new.operator().add_reciter("second").await;
    let sidecar = new.bucket.object("db/inspector.seq");
    old.shut_down().await;
    assert_eq!(new.bucket.mirror().column(RECITERS), ["first", "second"]);
    assert_eq!((new.bucket.object("db/inspector.seq"), new.bucket.set_aside().len()), (sidecar, 0));
}

#[tokio::test]
async fn what_python_wrote_on_top_of_our_last_write_is_adopted_and_we_can_hand_back_again() {
    let mut builder = TestApp::builder();
    for round in ["a", "b"] {
        let app = builder.start().await;
        app.operator().add_reciter(&format!("{round}_ours")).await;
        builder = app.shut_down().await;
        builder.bucket.python_writes(&add(&format!("{round}_python")));
        builder.bucket.python_writes("SELECT 'an empty commit'");
    }
    let app = builder.start().await.restart_on_empty_disk().await;
    assert_eq!(app.operator().reciter_slugs().await, ["a_ours", "a_python", "b_ours", "b_python"]);
    assert_eq!((app.db_seq().await, app.bucket.set_aside().len(), last_error(&app).await), (6, 0, Value::Null));
    let sidecar: Value = serde_json::from_slice(&app.bucket.object("db/inspector.seq").unwrap()).unwrap();
    assert!(sidecar["seq"] == 6 && sidecar["slot"].is_u64(), "{sidecar}");
}

#[tokio::test]
async fn what_python_wrote_on_a_stale_mirror_is_a_fork_that_is_kept_and_announced() {
    let app = TestApp::start().await;
    app.operator().add_reciter("ours").await;
    app.bucket.python_writes(&add("python"));
    let app = app.restart_on_empty_disk().await;
    assert_eq!(app.operator().reciter_slugs().await, ["ours"]);
    assert_eq!(app.bucket.mirror().column(RECITERS), ["ours"]);
    assert_eq!(app.bucket.set_aside(), [["python"]]);
    let notice = last_error(&app).await.to_string();
    let key = app.bucket.keys(CONFLICTS).remove(0);
    assert!(notice.contains(&key) && notice.contains("inspector import --force"), "{notice}");
}

#[tokio::test]
async fn what_python_writes_while_we_serve_is_kept_before_the_mirror_is_replaced() {
    let app = TestApp::builder().flag("--mirror-interval=0").start().await;
    app.bucket.python_writes(&add("python"));
    let theirs = app.bucket.object("db/inspector.db");
    app.bucket.script(CONFLICTS, Fault::Fail);
    app.operator().add_reciter("first").await;
    assert!(app.bucket.object("db/inspector.db") == theirs || !app.bucket.set_aside().is_empty());
    app.operator().add_reciter("second").await;
    assert_eq!(app.bucket.set_aside(), [["python"]]);
    assert_eq!(app.bucket.mirror().column(RECITERS), ["first", "second"]);
    assert!(last_error(&app).await.to_string().contains(CONFLICTS));
}

#[tokio::test]
async fn a_mirror_that_is_another_database_or_none_is_kept_byte_for_byte() {
    for foreign in [SqliteFile::version_25().with(&add("stranger")).bytes(), b"not a database".to_vec()] {
        let builder = TestApp::start().await.shut_down().await;
        builder.bucket.store("db/inspector.db", foreign.clone());
        let app = builder.start().await;
        assert!(app.bucket.object(&app.bucket.keys(CONFLICTS)[0]) == Some(foreign));
        assert_eq!(app.bucket.mirror().column(RECITERS), [] as [&str; 0]);
    }
}

#[tokio::test]
async fn our_own_mirror_is_kept_when_it_holds_a_write_that_the_log_has_lost() {
    let app = TestApp::start().await;
    app.operator().add_reciter("lost").await;
    let builder = app.shut_down().await;
    builder.bucket.remove(&slot(3));
    builder.bucket.remove("db/inspector.seq");
    assert_eq!(builder.start().await.bucket.set_aside(), [["lost"]]);
}
