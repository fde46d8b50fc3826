//! What a follower shows, and when it refuses to.

use std::sync::atomic::AtomicBool;

use super::*;
use crate::recovery::Shell;

async fn follower_of(writer: &TestApp) -> (TestApp, Arc<BucketLink>) {
    let link = BucketLink::to(&writer.bucket);
    (writer.another().flag("--follow").flag(SHORT_LAG).through(link.clone()).start().await, link)
}

#[tokio::test]
async fn a_follower_shows_each_write_refuses_mutations_and_only_reads_the_bucket() {
    let writer = TestApp::start().await;
    writer.operator().add_reciter("husary").await;
    let link = BucketLink::to(&writer.bucket);
    let follower = writer.another().flag("--follow").through(link.clone()).start().await;
    assert_eq!(follower.operator().reciter_slugs().await, ["husary"]);
    let mut socket = follower.operator().subscribed("subscription { transitionAdded(afterSeq: 1) { seq } }").await;

    writer.operator().add_reciter("minshawi").await;
    assert_eq!(socket.event().await["seq"], 2);
    assert_eq!(follower.operator().reciter_slugs().await, ["husary", "minshawi"]);

    let refusal = follower.operator().try_add_reciter("here").await;
    assert_eq!(refusal.status, 503);
    assert_eq!(refusal.error()["extensions"], json!({ "code": "UNAVAILABLE", "reason": "WRITER_ONLY" }));
    let health = follower.anonymous().health().await;
    assert_eq!((health.status, &health.body["role"]), (200, &json!("follower")));
    assert_eq!((&health.body["writable"], &health.body["db_seq"]), (&json!(false), &json!(writer.db_seq().await)));
    assert!(health.body["lag_seconds"].is_number());
    let metrics = follower.metrics().await;
    assert!(metrics.contains("inspector_role{role=\"follower\"} 1") && metrics.contains("inspector_lag_seconds "));

    assert!(!follower.media("").exists(), "it ran the library");
    follower.shut_down().await;
    assert_eq!(link.changes.load(SeqCst), 0);
    writer.operator().add_reciter("still_the_writer").await;
}

#[tokio::test]
async fn a_write_is_shown_once_the_bucket_holds_it_and_not_before() {
    let writer = TestApp::builder().flag("--push-timeout=1h").start().await;
    let (follower, link) = follower_of(&writer).await;
    let release = writer.bucket.hold_next_slot();
    let operator = writer.operator();
    tokio::join!(operator.add_reciter("held"), async {
        writer.until_it_shows(&["held"]).await;
        link.wait_for_polls().await;
        follower.until_it_shows(&[]).await;
        release.notify_one();
    });
    follower.until_it_shows(&["held"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_query_sees_one_state_and_states_only_go_forward() {
    const WRITES: u64 = 60;
    let writer = TestApp::start().await;
    let relay = Relay::to(&writer).await;
    let follower = writer.another().passing_on_to(&[&relay]).flag("--worker-time=0s").start_in_touch().await;
    let first_seq = writer.db_seq().await;
    let is_written = AtomicBool::new(false);
    let read = async |caching: &str| {
        let client = follower.operator();
        let query = "{ dbSeq reciters(first: 100) { totalCount nodes { slug } } transitions { totalCount } }";
        let mut last_count = 0;
        while last_count < WRITES || !is_written.load(SeqCst) {
            let response = client.graphql(query, json!({})).header("cache-control", caching).send().await.unwrap();
            let data = response.json::<Value>().await.unwrap()["data"].take();
            let count = data["dbSeq"].as_u64().unwrap() - first_seq;
            assert_eq!([&data["reciters"]["totalCount"], &data["transitions"]["totalCount"]], [count, count]);
            assert_eq!(data["reciters"]["nodes"].as_array().unwrap().len() as u64, count);
            assert!(count >= last_count);
            last_count = count;
        }
    };
    tokio::join!(read("no-cache"), read("no-cache"), read("max-age=60"), async {
        for number in 0..WRITES {
            writer.operator().add_reciter(&format!("r_{number}")).await;
        }
        is_written.store(true, SeqCst);
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_that_never_end_hold_up_neither_the_log_nor_other_queries() {
    let writer = TestApp::start().await;
    let operator = writer.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("afasy").await;
    for number in 0..12 {
        operator.add_delivery(&format!("afasy_{number}"), &reciter).await;
    }
    let relay = Relay::to(&writer).await;
    let unlimited = ["--max-cost=1000000000000", "--max-answer-size=16000", "--answer-memory=64000"];
    let builder = unlimited.into_iter().fold(writer.another(), Builder::flag).flag("--query-timeout=1h");
    let follower = builder.flag("--worker-time=2ms").passing_on_to(&[&relay]).start_in_touch().await;

    let turns = ["deliveries { reciter { ".repeat(8), "} } ".repeat(8)];
    let endless = format!(r#"{{ reciter(slug: "afasy") {{ {} slug {} }} }}"#, turns[0], turns[1]);
    let mut slow_queries = tokio::task::JoinSet::new();
    let mut slugs = vec!["afasy"];
    // More states than the follower has copies.
    for slug in ["basit", "budair", "dosari", "ejemi", "fares", "ghamdi"] {
        slow_queries
            .spawn(follower.anonymous().graphql(&endless, json!({})).header("cache-control", "no-cache").send());
        follower.operator().add_reciter(slug).await;
        slugs.push(slug);
        assert_eq!(follower.operator().reciter_slugs().await, slugs);
    }
    assert!(slow_queries.try_join_next().is_none(), "a slow query has ended");
}

#[tokio::test]
async fn a_follower_that_loses_the_bucket_refuses_so_that_a_revoked_token_does_not_live_on() {
    let writer = TestApp::start().await;
    let (amina, revoke) = writer.revocable_client().await;
    let (follower, link) = follower_of(&writer).await;
    let amina = amina.at(&follower);
    let mut socket = amina.subscribed("subscription { activityAdded { seq } }").await;

    link.is_down.store(true, SeqCst);
    writer.operator().query(&revoke).await;
    assert_eq!(socket.receive().await, json!({ "closed": 1012 }));
    let health = follower.anonymous().health().await;
    assert_eq!(health.status, 503);
    assert_eq!(health.body["error"], "it cannot tell that it is within --max-lag (2s) of the bucket");
    assert_eq!([amina.status().await, follower.anonymous().status().await], [503, 503]);

    link.is_down.store(false, SeqCst);
    eventually("the token is refused", async || {
        let status = amina.status().await;
        assert_ne!(status, 200);
        status == 401
    })
    .await;
}

#[tokio::test]
async fn it_goes_on_across_a_takeover_a_rollback_and_an_import() {
    let first = TestApp::start().await;
    first.operator().add_reciter("afasy").await;
    let (follower, _link) = follower_of(&first).await;
    let second = first.restart_on_empty_disk().await;
    second.operator().add_reciter("basit").await;
    follower.until_it_shows(&["afasy", "basit"]).await;
    let both = second.bucket.database();
    drop(second);

    let shell = Shell::on(&follower.bucket);
    shell.run("backup rollback --seq=1").await.ok();
    follower.until_it_shows(&["afasy"]).await;
    shell.run(&format!("import --force --from={}", both.path().display())).await.ok();
    follower.until_it_shows(&["afasy", "basit"]).await;
}

#[tokio::test]
async fn a_pruned_slot_is_not_taken_for_the_end_of_the_log() {
    let writer = TestApp::start().await;
    let (follower, link) = follower_of(&writer).await;
    link.is_down.store(true, SeqCst);
    writer.operator().add_reciter("afasy").await;
    let pruned = writer.bucket.keys(SLOTS).pop().unwrap();
    writer.operator().add_reciter("basit").await;
    writer.operator().query("mutation { backupSnapshot { __typename } }").await;
    writer.bucket.remove(&pruned);
    link.is_down.store(false, SeqCst);
    follower.until_it_shows(&["afasy", "basit"]).await;
}

#[tokio::test]
async fn it_does_not_go_back_with_a_bucket_that_has_lost_writes() {
    let writer = TestApp::start().await;
    let older_copy = writer.bucket.contents();
    writer.operator().add_reciter("afasy").await;
    let (follower, _link) = follower_of(&writer).await;
    drop(writer);
    let newer_copy = follower.bucket.contents();

    follower.bucket.replace_contents(older_copy);
    follower.until_health_says("last_error", "this follower has shown 1; put the lost writes back").await;
    follower.until_health("open", false).await;
    follower.bucket.replace_contents(newer_copy);
    follower.until_it_shows(&["afasy"]).await;
}

#[tokio::test]
async fn a_migration_that_it_does_not_know_closes_it_even_one_that_changes_only_rows() {
    for migration in ["CREATE TABLE newer (text)", "DELETE FROM reciters"] {
        let writer = TestApp::start().await;
        writer.operator().add_reciter("afasy").await;
        let (follower, _link) = follower_of(&writer).await;
        drop(writer);
        migrate_as_a_newer_release(&follower.bucket, migration);
        follower.until_health_says("error", "the migration 29990101000000, which this release does not know").await;
        assert_eq!([follower.anonymous().health().await.status, follower.anonymous().status().await], [503, 503]);
    }
}

#[tokio::test]
async fn on_an_empty_bucket_it_waits_for_a_writer() {
    let builder = TestApp::builder();
    let follower = builder.clone().flag("--follow").flag(SHORT_LAG).start().await;
    let health = follower.anonymous().health().await;
    assert_eq!(health.status, 503);
    assert_eq!(health.body["error"], "the bucket holds no log yet; start a server without --follow");
    assert_eq!(builder.bucket.keys(""), NONE);
    builder.start().await.operator().add_reciter("afasy").await;
    follower.until_it_shows(&["afasy"]).await;
}

#[tokio::test]
async fn flags_that_do_not_go_together_are_refused_before_the_bucket_is_touched() {
    for (flags, words) in [
        ("--writer-url=http://127.0.0.1:1", "need --follow"),
        ("--follow --take-over-after=2s", "needs --writer-url"),
        ("--follow --writer-url=http://127.0.0.1:1 --take-over-after=2s --unfenced", "needs a store that fences"),
        ("--follow --writer-url=127.0.0.1:1", "write an address such as"),
        ("--follow --demo", "--demo writes"),
        ("--follow --db-path=:memory:", "no bucket to follow"),
        ("--follow --max-lag=0s", "longer than zero"),
    ] {
        let builder = flags.split(' ').fold(TestApp::builder(), Builder::flag);
        let failure = builder.clone().failure().await;
        assert!(failure.contains(words), "{flags}: {failure}");
        assert_eq!(builder.bucket.keys(""), NONE);
    }
}
