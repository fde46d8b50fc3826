//! Starting on a bucket that is in use, damaged or unfit.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_second_server_takes_over_from_a_busy_one_and_loses_no_write_of_either() {
    let old = TestApp::start().await;
    *old.bucket.latency.lock() = Duration::from_millis(15);
    let acknowledged = Mutex::new(Vec::new());
    let operator = old.operator();
    let ((), new) = tokio::join!(operator.write_until_refused("old", 8, &acknowledged), async {
        eventually("the first is busy", async || acknowledged.lock().len() > 30).await;
        old.another().start().await
    });
    assert!(old.bucket.object("db/yield").is_some(), "the second had to ask for a pause");
    new.operator().add_reciter("new").await;
    acknowledged.lock().push("new".into());
    new.restart_on_empty_disk().await.operator().assert_has_reciters(&acknowledged.into_inner()).await;
}

#[tokio::test]
async fn a_server_that_is_slow_to_catch_up_keeps_the_writer_paused_from_its_first_loss() {
    let old = TestApp::start().await;
    let fence = Arc::new(Notify::new());
    old.bucket.script("db/log/0000/", Fault::Hold(fence.clone()));
    let (new, ()) = tokio::join!(old.another().start(), async {
        eventually("its fence is on the way", async || old.bucket.script_is_done()).await;
        old.operator().add_reciter("old").await;
        *old.bucket.list_latency.lock() = Duration::from_secs(4);
        fence.notify_one();
        eventually("it asks", async || old.bucket.object("db/yield").is_some()).await;
        *old.bucket.list_latency.lock() = Duration::ZERO;
        let first = old.bucket.object("db/yield");
        eventually("it asks again", async || old.bucket.object("db/yield") != first).await;
    });
    assert_eq!(new.operator().reciter_slugs().await, ["old"]);
}

#[tokio::test]
async fn servers_racing_for_an_empty_bucket_agree_on_one_log() {
    let builder = TestApp::builder().flag("--fence-check-interval=1h");
    let apps = futures_util::future::join_all((0..3).map(|_| builder.clone().start())).await;
    let mut acknowledged = Vec::new();
    for (number, app) in apps.iter().enumerate() {
        let slug = format!("from_{number}");
        acknowledged.extend((app.operator().try_add_reciter(&slug).await.code() == "ok").then_some(slug));
    }
    assert_eq!(acknowledged.len(), 1);
    assert_eq!(builder.start().await.operator().reciter_slugs().await, acknowledged);
}

#[tokio::test]
async fn an_idle_server_notices_a_takeover() {
    let old = TestApp::builder().flag("--fence-check-interval=20ms").start().await;
    let _new = old.another().start().await;
    eventually("it fails its health check", async || old.anonymous().health().await.status == 503).await;
}

#[tokio::test]
async fn an_emptied_bucket_stops_the_server_and_its_local_file_seeds_a_new_log() {
    let app = TestApp::builder().flag("--fence-check-interval=20ms").start().await;
    app.operator().add_reciter("husary").await;
    app.bucket.keys("").iter().for_each(|key| app.bucket.remove(key));
    eventually("it fails its health check", async || app.anonymous().health().await.status == 503).await;
    assert!(app.anonymous().health().await.body["error"].as_str().unwrap().contains("emptied or swapped"));
    assert_eq!(app.shut_down().await.start().await.operator().reciter_slugs().await, ["husary"]);
}

#[tokio::test]
async fn a_store_that_ignores_conditions_needs_unfenced() {
    let builder = TestApp::builder();
    builder.bucket.ignores_conditions.store(true, SeqCst);
    assert!(builder.clone().failure().await.contains("--unfenced"));
    assert_eq!(builder.bucket.keys(""), [] as [&str; 0]);
    builder.flag("--unfenced").start().await.operator().add_reciter("husary").await;
}

#[tokio::test]
async fn a_damaged_log_stops_the_start_names_the_object_and_is_not_fenced() {
    let slot = |number: u8| format!("db/log/0000/{number:016x}-{number:016x}.ltx");
    let snapshot = "db/log/0009/0000000000000001-0000000000000001.ltx".to_owned();
    let flip = |bucket: &FakeBucket, key: &str| {
        let mut bytes = bucket.object(key).unwrap();
        bytes[200] ^= 1;
        bucket.store(key, bytes);
    };
    let swap = |bucket: &FakeBucket, key: &str| bucket.store(key, bucket.object(&slot(3)).unwrap());
    type Damage<'a> = &'a dyn Fn(&FakeBucket, &str);
    let cases: [(String, Damage); 6] = [
        (slot(3), &FakeBucket::remove),
        // Only the sidecar knows that the last slot existed.
        (slot(4), &FakeBucket::remove),
        (slot(3), &flip),
        (slot(4), &swap),
        (snapshot.clone(), &flip),
        (snapshot, &FakeBucket::remove),
    ];
    for (key, damage) in cases {
        let app = TestApp::start().await;
        app.operator().add_reciter("husary").await;
        app.operator().add_reciter("minshawi").await;
        let builder = app.shut_down().await;
        damage(&builder.bucket, &key);
        let before = builder.bucket.keys("");
        let failure = builder.clone().failure().await;
        assert!(failure.contains(&format!("damaged at {key}")), "{failure}");
        assert_eq!(builder.bucket.keys(""), before);
    }
}

#[tokio::test]
async fn a_bucket_with_only_our_mirror_and_sidecar_starts_a_new_log() {
    let app = TestApp::start().await;
    app.operator().add_reciter("husary").await;
    let builder = app.shut_down().await;
    builder.bucket.keys("db/log/").iter().for_each(|key| builder.bucket.remove(key));
    let app = builder.start().await.restart_on_empty_disk().await;
    assert_eq!(app.operator().reciter_slugs().await, ["husary"]);
    assert_eq!(app.bucket.keys("db/conflicts/"), [] as [&str; 0]);
}
