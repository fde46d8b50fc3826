//! Taking over from a writer that has gone.

use super::*;

/// Longer than a busy machine keeps a writer from answering.
const PATIENCE: &str = "--take-over-after=1s";

fn fences(bucket: &FakeBucket) -> usize {
    let is_fence = |key: &String| bucket.object(key).unwrap().len() as u64 == ltx::SIZE_WITHOUT_PAGES;
    bucket.keys(SLOTS).into_iter().filter(is_fence).count()
}

/// Waits until one of the two is the writer, and returns that one first.
async fn winner_and_loser(standbys: &[TestApp; 2]) -> (&TestApp, &TestApp) {
    eventually("one takes over", async || standbys.iter().any(|standby| standby.app.db().is_some())).await;
    let [first, second] = standbys;
    if first.app.db().is_some() { (first, second) } else { (second, first) }
}

#[tokio::test]
async fn a_standby_takes_over_without_restoring_again_and_a_follower_finds_it() {
    let writer = TestApp::start().await;
    let to_writer = Relay::to(&writer).await;
    let to_standby = Relay::new().await;
    let followers = writer.another().passing_on_to(&[&to_writer, &to_standby]);
    let link = BucketLink::to(&writer.bucket);
    let standby = followers.clone().flag(PATIENCE).through(link.clone()).start_in_touch().await;
    to_standby.lead_to(&standby);
    let follower = followers.start_in_touch().await;
    assert_eq!(standby.anonymous().health().await.body["role"], "standby");
    let mut socket = standby.operator().subscribed("subscription { transitionAdded(afterSeq: 0) { seq } }").await;
    follower.operator().add_reciter("before").await;
    assert_eq!(socket.event().await["seq"], 1);

    to_writer.cut();
    writer.operator().add_reciter("last").await;
    let builder = writer.another();
    drop(writer);
    standby.until_health("role", "writer").await;
    assert_eq!(link.snapshot_downloads.load(SeqCst), 1);
    follower.until_health("writer_reachable", true).await;
    follower.operator().add_reciter("after").await;

    assert_eq!(socket.event().await["seq"], 2);
    assert_eq!(socket.receive().await, json!({ "closed": 1012 }));
    assert_eq!(follower.operator().reciter_slugs().await, ["after", "before", "last"]);
    assert_eq!(builder.start().await.operator().reciter_slugs().await, ["after", "before", "last"]);
}

#[tokio::test]
async fn of_two_standbys_one_wins_and_the_other_passes_writes_on_and_is_next() {
    let writer = TestApp::start().await;
    let relays = [Relay::to(&writer).await, Relay::new().await, Relay::new().await];
    let builder = writer.another().passing_on_to(&relays.each_ref()).flag(PATIENCE);
    let standbys = [builder.clone().start_in_touch().await, builder.start_in_touch().await];
    relays[1].lead_to(&standbys[0]);
    relays[2].lead_to(&standbys[1]);

    relays[0].cut();
    let (winner, loser) = winner_and_loser(&standbys).await;
    loser.until_health("writer_reachable", true).await;
    loser.operator().add_reciter("afasy").await;
    assert_eq!((winner.operator().reciter_slugs().await, fences(&writer.bucket)), (vec!["afasy".to_owned()], 2));

    relays.iter().for_each(Relay::cut);
    loser.until_health("role", "writer").await;
    loser.operator().add_reciter("basit").await;
}

#[tokio::test]
async fn standbys_that_cannot_reach_each_other_do_not_take_turns_and_say_so() {
    let writer = TestApp::start().await;
    let relay = Relay::to(&writer).await;
    let builder = writer.another().passing_on_to(&[&relay]).flag(PATIENCE);
    let standbys = [builder.clone().start_in_touch().await, builder.start_in_touch().await];
    relay.cut();
    let (winner, loser) = winner_and_loser(&standbys).await;
    loser.until_health_says("last_error", "this standby will not take over").await;
    winner.operator().add_reciter("afasy").await;
    loser.until_it_shows(&["afasy"]).await;
    assert_eq!(fences(&writer.bucket), 2);
}

#[tokio::test]
async fn a_standby_that_wrote_and_was_taken_over_stands_by_again_and_keeps_no_stale_file() {
    let writer = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    let relay = Relay::to(&writer).await;
    let standby = writer.another().passing_on_to(&[&relay]).flag(PATIENCE).start_in_touch().await;
    relay.cut();
    standby.until_health("role", "writer").await;

    let deployed = writer.another().start().await;
    relay.lead_to(&deployed);
    assert_eq!(standby.operator().try_add_reciter("lost").await.code(), "UNAVAILABLE");
    standby.until_health("writer_reachable", true).await;
    let health = standby.anonymous().health().await;
    assert_eq!((health.status, &health.body["role"]), (200, &json!("standby")));

    relay.cut();
    standby.until_health("role", "writer").await;
    standby.operator().add_reciter("kept").await;
    assert_eq!(standby.operator().reciter_slugs().await, ["kept"]);
    let names = standby.disk.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.contains("aside")).collect::<Vec<_>>(), NONE);
}

#[tokio::test]
async fn a_standby_puts_no_fence_in_a_bucket_that_has_lost_its_last_slots() {
    let writer = TestApp::start().await;
    let older_copy = writer.bucket.contents();
    writer.operator().add_reciter("afasy").await;
    let relay = Relay::to(&writer).await;
    let standby = writer.another().passing_on_to(&[&relay]).flag(PATIENCE).start_in_touch().await;
    drop(writer);
    relay.cut();
    standby.bucket.replace_contents(older_copy);
    standby.until_health_says("last_error", "cannot take over: the log is damaged").await;
    assert_eq!(fences(&standby.bucket), 1);
}

#[tokio::test]
async fn a_standby_that_cannot_run_on_the_database_fences_nobody() {
    let writer = TestApp::start().await;
    let relay = Relay::to(&writer).await;
    let link = BucketLink::to(&writer.bucket);
    let builder = writer.another().passing_on_to(&[&relay]).flag(PATIENCE).flag(SHORT_LAG);
    let standby = builder.through(link.clone()).start_in_touch().await;
    migrate_as_a_newer_release(&writer.bucket, "DELETE FROM reciters");
    relay.cut();
    standby.until_health_says("error", "which this release does not know").await;
    for _ in 0..2 {
        link.wait_for_polls().await;
    }
    assert_eq!(fences(&standby.bucket), 1);
}
