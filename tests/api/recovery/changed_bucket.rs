//! The bucket is put back, swapped or taken over under a running server.

use super::*;

async fn watchful() -> TestApp {
    TestApp::builder().flag("--fence-check-interval=20ms").start().await
}

/// The error that `/healthz` comes to show.
async fn stops(app: &TestApp) -> String {
    eventually("it fails its health check", async || app.anonymous().health().await.status == 503).await;
    app.anonymous().health().await.body["error"].as_str().unwrap().to_owned()
}

/// Another site's bucket, whose log is shorter than that of a server with three writes.
async fn another_site() -> Contents {
    let builder = TestApp::builder();
    (0..100).for_each(|_| _ = builder.bucket.next_seed());
    let app = builder.at("2026-01-04T09:00:00Z").start().await;
    app.operator().add_reciter("theirs").await;
    app.shut_down().await.bucket.contents()
}

#[tokio::test]
async fn an_older_copy_with_our_fence_is_noticed_and_the_command_in_the_message_brings_every_write_back() {
    let app = watchful().await;
    app.operator().add_reciter("a_first").await;
    let older = app.bucket.contents();
    app.operator().add_reciter("b_second").await;
    app.operator().add_reciter("c_third").await;
    app.bucket.replace_contents(older);
    let error = stops(&app).await;
    assert!(error.contains("older copy"), "{error}");
    assert_eq!(app.operator().try_add_reciter("late").await.code(), "UNAVAILABLE");

    // A supervisor's restart, and a write on the older copy, leave the saved file alone.
    let app = app.shut_down().await.start().await;
    app.operator().add_reciter("forked").await;
    let shell = Shell::on(&app.bucket);
    let planned = shell.reading(&format!("{} --dry-run", advice(&error))).await.ok();
    assert!(planned.contains("have forked. It drops the commits behind 1 row of the audit log"), "{planned}");
    let builder = app.shut_down().await;
    Shell::on(&builder.bucket).run(advice(&error)).await.ok();
    assert_eq!(builder.start().await.operator().reciter_slugs().await, ["a_first", "b_second", "c_third"]);
}

#[tokio::test]
async fn an_older_copy_that_was_written_to_before_any_check_is_mended() {
    let app = TestApp::builder().flag("--fence-check-interval=1h").flag("--log-check-interval=20ms").start().await;
    app.operator().add_reciter("a_first").await;
    app.operator().add_reciter("b_second").await;
    app.operator().add_reciter("c_third").await;
    let mut holed = app.bucket.contents();
    holed.retain(|(key, _)| ![slot(3), slot(4)].contains(key));
    app.bucket.replace_contents(holed);
    eventually("a snapshot", async || app.bucket.object(&snapshot_at(5)).is_some()).await;
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await.len(), 3);
}

#[tokio::test]
async fn another_sites_bucket_is_left_as_it_was_and_our_writes_are_saved() {
    let theirs = another_site().await;
    // With no check by the timer, the writes and all upkeep come before the one at shutdown.
    let app = TestApp::builder().flag("--fence-check-interval=1h").flag("--mirror-interval=0").start().await;
    for slug in ["a_first", "b_second", "c_third"] {
        app.operator().add_reciter(slug).await;
    }
    let ours = app.bucket.contents();
    app.bucket.replace_contents(theirs.clone());
    app.operator().add_reciter("d_astray").await;
    app.advance(DAY);
    let replica = app.replica();
    eventually("upkeep declines", async || replica.status().failed_chores.contains_key(&Chore::DailyCopy)).await;
    app.operator().send("mutation { backupSnapshot { mended } }", json!({})).await.error();

    let error = stops(&app).await;
    assert!(error.contains("emptied or swapped"), "{error}");
    eventually("their bucket is as it was", async || app.bucket.contents() == theirs).await;
    app.bucket.replace_contents(ours);
    Shell::on(&app.bucket).run(advice(&error)).await.ok();
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await.len(), 4);
}

#[tokio::test]
async fn a_longer_log_of_another_site_is_not_taken_for_a_successor() {
    let theirs = another_site().await;
    let app = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    app.bucket.replace_contents(theirs.clone());
    assert_eq!(app.operator().try_add_reciter("refused").await.code(), "UNAVAILABLE");
    let error = stops(&app).await;
    assert!(error.contains("emptied or swapped") && app.bucket.contents() == theirs, "{error}");
    let kept = advice(&error).rsplit(' ').next().unwrap();
    assert_eq!(SqliteFile::of(&fs::read(kept).unwrap()).column(RECITERS), [] as [&str; 0]);
}

#[tokio::test]
async fn a_takeover_is_noticed_however_slow_the_reads() {
    let old = watchful().await;
    let fence = std::sync::Arc::new(tokio::sync::Notify::new());
    old.bucket.script(SLOTS, Fault::Hold(fence.clone()));
    let (_new, error) = tokio::join!(old.another().flag("--push-timeout=90s").start_before_upkeep(), async {
        eventually("the fence is on its way", async || old.bucket.script_is_done()).await;
        *old.bucket.get_latency.lock() = Duration::from_millis(2200);
        fence.notify_one();
        stops(&old).await
    });
    assert_eq!(error, "another server has taken over the bucket");
    *old.bucket.get_latency.lock() = Duration::ZERO;
    assert_eq!(old.operator().try_add_reciter("late").await.code(), "UNAVAILABLE");
}

#[tokio::test]
async fn our_own_slot_that_was_damaged_before_its_retry_is_not_taken_for_a_successors() {
    let app = TestApp::builder().flag("--fence-check-interval=1h").flag("--push-timeout=90s").start().await;
    app.operator().add_reciter("husary").await;
    let retry = std::sync::Arc::new(tokio::sync::Notify::new());
    app.bucket.script(SLOTS, Fault::LoseReply);
    app.bucket.script(SLOTS, Fault::Hold(retry.clone()));
    let operator = app.operator();
    let (reply, ()) = tokio::join!(operator.try_add_reciter("damaged"), async {
        eventually("the retry is held", async || app.bucket.script_is_done()).await;
        app.bucket.alter(&slot(4));
        retry.notify_one();
    });
    // A successor may have read the slot before it was damaged, so nobody can say that the write is gone.
    assert_eq!(reply.code(), "NOT_DURABLE");
    Shell::on(&app.bucket).run(advice(&stops(&app).await)).await.ok();
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["husary"]);
}
