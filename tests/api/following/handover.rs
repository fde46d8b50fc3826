//! A deploy, as the old server's clients see it.

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn no_read_fails_on_the_old_server_or_a_follower_and_both_go_on_with_the_new_writer() {
    let old = TestApp::start().await;
    let relays = [Relay::to(&old).await, Relay::new().await];
    let follower = old.another().passing_on_to(&relays.each_ref()).start_in_touch().await;
    let acknowledged = Mutex::new(Vec::new());
    let is_deployed = AtomicBool::new(false);
    let read = async |app: &TestApp| {
        let client = app.anonymous();
        while !is_deployed.load(SeqCst) {
            client.query("{ reciters { totalCount } }").await;
        }
    };
    let deploy = async {
        let operator = follower.operator();
        let ((), new) = tokio::join!(operator.write_until_refused("old", 2, &acknowledged), async {
            eventually("it is busy", async || acknowledged.lock().len() > 5).await;
            old.another().start().await
        });
        relays[1].lead_to(&new);
        old.until_health("role", "superseded").await;
        eventually("writes are back", async || operator.try_add_reciter("new").await.code() == "ok").await;
        old.until_health("db_seq", new.db_seq().await).await;
        is_deployed.store(true, SeqCst);
    };
    tokio::join!(read(&old), read(&old), read(&follower), deploy);

    acknowledged.lock().push("new".into());
    let acknowledged = acknowledged.into_inner();
    old.operator().assert_has_reciters(&acknowledged).await;
    follower.operator().assert_has_reciters(&acknowledged).await;
    assert_eq!(old.anonymous().health().await.status, 503);
    assert_eq!(old.operator().try_add_reciter("late").await.code(), "UNAVAILABLE");
}

#[tokio::test]
async fn the_old_server_drops_what_it_could_not_push_and_honours_the_new_ones_revocations() {
    let old = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    let (amina, revoke) = old.revocable_client().await;
    let new = old.another().start().await;
    assert_eq!(old.operator().try_add_reciter("lost").await.code(), "UNAVAILABLE");
    assert_eq!(old.operator().reciter_slugs().await, NONE);
    assert_eq!(amina.status().await, 200);
    new.operator().query(&revoke).await;
    eventually("the token is refused", async || amina.status().await == 401).await;
    old.shut_down().await;
    new.operator().add_reciter("undisturbed").await;
}

#[tokio::test]
async fn a_subscription_resumes_on_any_server_even_one_that_is_behind_it() {
    let after = |seq: u64| format!("subscription {{ transitionAdded(afterSeq: {seq}) {{ seq }} }}");
    let old = TestApp::builder().flag("--fence-check-interval=20ms").start().await;
    let link = BucketLink::to(&old.bucket);
    let behind = old.another().flag("--follow").through(link.clone()).start().await;
    link.is_down.store(true, SeqCst);
    let mut socket = old.operator().subscribed(&after(0)).await;
    old.operator().add_reciter("afasy").await;
    assert_eq!(socket.event().await["seq"], 1);

    let new = old.another().start().await;
    new.operator().add_reciter("basit").await;
    assert_eq!(socket.receive().await, json!({ "closed": 1012 }));
    let mut sockets = Vec::new();
    for app in [&old, &new, &behind] {
        sockets.push(app.operator().subscribed(&after(1)).await);
    }
    sockets[2].assert_quiet().await;
    link.is_down.store(false, SeqCst);
    new.operator().add_reciter("budair").await;
    for socket in &mut sockets {
        assert_eq!([socket.event().await["seq"].take(), socket.event().await["seq"].take()], [2, 3]);
        socket.assert_quiet().await;
    }
}
