//! A start outlasts faults that pass, and one that fails leaves the running server alone.

use std::{
    fs::File,
    os::unix::fs::MetadataExt,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use tokio::sync::Notify;

use super::*;

const MIRROR: &str = "db/inspector.db";

async fn with_one_write() -> TestApp {
    let app = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    app.operator().add_reciter("husary").await;
    app
}

#[tokio::test]
async fn a_start_outlasts_a_failure_of_each_call() {
    let old = with_one_write().await;
    for fault in [Fault::Fail, Fault::LoseReply, Fault::Fail] {
        old.bucket.script("db/probe-", fault);
    }
    for key in [MIRROR, "db/inspector.seq", &snapshot_at(1), &slot(3)] {
        old.bucket.cut_off_next_get(key);
    }
    let new = old.another().start().await;
    assert!(new.bucket.script_is_done());
    assert_eq!(new.operator().reciter_slugs().await, ["husary"]);
    assert_eq!(new.bucket.keys(CONFLICTS), [] as [&str; 0]);
}

#[tokio::test]
async fn a_first_start_outlasts_a_lost_reply_to_its_seed() {
    let builder = TestApp::builder();
    builder.bucket.script(SNAPSHOTS, Fault::LoseReply);
    builder.start().await.operator().add_reciter("husary").await;
}

#[tokio::test]
async fn a_start_that_fails_has_fenced_nobody() {
    let old = with_one_write().await;
    let slots = old.bucket.keys(SLOTS);

    old.bucket.cut_off_next_get(MIRROR);
    let failure = old.another().flag("--retry-for=0s").failure().await;
    assert!(failure.contains("cannot examine the mirror"), "{failure}");

    let disk = Arc::new(TempDir::new().unwrap());
    fs::create_dir(disk.path().join("inspector.db-shm")).unwrap();
    let failure = old.another().disk(&disk).failure().await;
    assert!(failure.contains("cannot restore the database to"), "{failure}");
    assert!(!disk.path().join("inspector.db.incoming").exists());

    // Waiting would cure neither of these.
    for prefix in ["db/probe-", SLOTS] {
        old.bucket.script(prefix, Fault::Reject);
        assert!(old.another().flag("--retry-for=1h").failure().await.contains("access is denied"));
    }

    assert_eq!(old.bucket.keys(SLOTS), slots);
    old.operator().add_reciter("minshawi").await;
}

#[tokio::test]
async fn the_file_is_on_disk_before_the_fence_and_no_outage_after_it_ends_the_start() {
    let old = with_one_write().await;
    let disk = Arc::new(TempDir::new().unwrap());
    let fence = Arc::new(Notify::new());
    old.bucket.script(SLOTS, Fault::Hold(fence.clone()));
    let start = old.another().disk(&disk).flag("--retry-for=0s").flag("--push-timeout=90s").start();
    let (new, prepared) = tokio::join!(start, async {
        eventually("its fence is on the way", async || old.bucket.script_is_done()).await;
        let prepared = disk.path().join("inspector.db.incoming").metadata().unwrap();
        old.bucket.down.store(true, SeqCst);
        fence.notify_one();
        eventually("it has tried again", async || old.bucket.calls_while_down.load(SeqCst) > 3).await;
        old.bucket.down.store(false, SeqCst);
        prepared
    });
    let served = new.path("inspector.db").metadata().unwrap();
    assert_eq!((served.ino(), served.len()), (prepared.ino(), prepared.len()));
    new.operator().add_reciter("minshawi").await;
    assert_eq!(new.stored(RECITERS), ["husary", "minshawi"]);
}

#[tokio::test]
async fn a_fence_that_may_have_landed_is_never_given_up_on() {
    let old = with_one_write().await;
    old.bucket.script(SLOTS, Fault::LoseReply);
    (0..5).for_each(|_| old.bucket.script(SLOTS, Fault::Fail));
    let new = old.another().flag("--push-timeout=50ms").flag("--retry-for=0s").start().await;
    assert_eq!(new.operator().reciter_slugs().await, ["husary"]);
}

#[tokio::test]
async fn uploads_of_the_mirror_and_the_daily_copy_that_hang_delay_nothing() {
    let old = with_one_write().await;
    old.bucket.remove("db/inspector-2026-01-05.db");
    for prefix in [MIRROR, "db/inspector-"] {
        old.bucket.script(prefix, Fault::Hold(Arc::default()));
    }
    let start = tokio::time::timeout(Duration::from_secs(60), old.another().start_before_upkeep());
    let new = start.await.expect("the start waited for upkeep").unwrap();
    eventually("both hang", async || new.bucket.script_is_done()).await;
    new.operator().add_reciter("minshawi").await;
}

#[tokio::test]
async fn a_paused_server_that_holds_a_directory_buckets_lock_holds_up_only_the_mirror() {
    let bucket = TempDir::new().unwrap();
    fs::create_dir(bucket.path().join("db")).unwrap();
    let disks = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let serve = async |disk: &TempDir| {
        let mut command = inspector(disk.path());
        Process::serve(command.env("INSPECTOR_BUCKET", bucket.path()).env("INSPECTOR_MIRROR_INTERVAL", "1h")).await
    };
    let old = serve(&disks[0]).await;
    eventually("its first mirror", async || old.anonymous().health().await.body["mirror_seq"] == 0).await;
    old.operator().add_reciter("husary").await;
    let lock = File::open(bucket.path().join("db")).unwrap();
    lock.lock().unwrap();

    let new = serve(&disks[1]).await;
    new.operator().add_reciter("minshawi").await;
    let complaint = async || new.anonymous().health().await.body["last_error"].to_string();
    eventually("it says why", async || complaint().await.contains("another process holds the lock")).await;
}
