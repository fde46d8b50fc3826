//! Each answer that the bucket can give to a push.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use futures_util::future::join_all;

use crate::support::*;

const SLOTS: &str = "db/log/0000/";

#[tokio::test]
async fn a_confirmed_write_is_a_few_kilobytes_and_survives_losing_the_disk() {
    let app = TestApp::start().await;
    app.bucket.take_puts("");
    app.operator().add_reciter("husary").await;
    let puts = app.bucket.take_puts("");
    assert_eq!(puts.len(), 1);
    assert_eq!(puts[0].0, "db/log/0000/0000000000000003-0000000000000003.ltx");
    assert!(puts[0].1.len() < 8 << 10, "{} bytes", puts[0].1.len());
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["husary"]);
}

#[tokio::test]
async fn an_unknown_outcome_is_settled_by_sending_the_identical_bytes() {
    let hang = Fault::Hold(Arc::default());
    for (faults, tries) in [
        (vec![Fault::LoseReply], 2),
        (vec![Fault::RefuseFalsely], 2),
        (vec![Fault::Fail, Fault::Fail], 3),
        (vec![hang], 2),
    ] {
        let app = TestApp::builder().flag("--push-timeout=6s").start().await;
        app.bucket.take_puts("");
        faults.into_iter().for_each(|fault| app.bucket.script(SLOTS, fault));
        app.operator().add_reciter("husary").await;
        let puts = app.bucket.take_puts(SLOTS);
        assert_eq!(puts, vec![puts[0].clone(); tries]);
        app.operator().add_reciter("minshawi").await;
        assert_eq!(app.stored("SELECT reciter_id FROM reciters"), ["husary", "minshawi"]);
    }
}

#[tokio::test]
async fn another_writers_slot_supersedes_us_and_the_write_is_unavailable() {
    let old = TestApp::builder().flag("--fence-check-interval=1h").start().await;
    let new = old.another().start().await;
    let reply = old.operator().try_add_reciter("husary").await;
    assert_eq!((reply.status, reply.code(), reply.body.get("data")), (503, "UNAVAILABLE", None));
    assert_eq!(old.operator().reciter_slugs().await, [] as [&str; 0]);
    let health = old.anonymous().health().await;
    assert_eq!((health.status, &health.body["error"]), (503, &json!("another server has taken over the bucket")));
    new.operator().add_reciter("minshawi").await;
    assert_eq!(new.stored("SELECT reciter_id FROM reciters"), ["minshawi"]);
}

#[tokio::test]
async fn while_the_bucket_is_down_reads_go_on_and_afterwards_it_recovers_unaided() {
    let app = TestApp::builder().flag("--push-timeout=2s").start().await;
    app.bucket.down.store(true, SeqCst);
    let unconfirmed = app.operator().try_add_reciter("husary").await;
    assert_eq!((unconfirmed.status, unconfirmed.code(), unconfirmed.body.get("data")), (503, "NOT_DURABLE", None));
    let turned_away = app.refused(&app.operator(), ADD_RECITER, reciter_input("minshawi")).await;
    assert_eq!(turned_away["extensions"]["code"], "UNAVAILABLE");
    assert_eq!(app.operator().reciter_slugs().await, ["husary"]);
    let health = app.anonymous().health().await;
    let seen = ["writable", "queue", "db_seq", "durable_seq", "last_error"].map(|key| health.body[key].clone());
    assert_eq!((health.status, json!(seen)), (200, json!([false, 1, 1, 0, "the bucket is down"])));

    app.bucket.down.store(false, SeqCst);
    eventually("it takes writes again", async || app.anonymous().health().await.body["writable"] == true).await;
    app.operator().add_reciter("ghamdi").await;
    assert_eq!(app.restart_on_empty_disk().await.operator().reciter_slugs().await, ["ghamdi", "husary"]);
}

#[tokio::test]
async fn commits_made_during_a_push_share_the_next_slot_and_nobody_is_answered_early() {
    let app = TestApp::builder().flag("--push-timeout=90s").start().await;
    let release = app.bucket.hold_next_slot();
    let slots_before = app.bucket.keys(SLOTS).len();
    let released = std::cell::Cell::new(false);
    let write = async |slug: String| {
        let reply = app.operator().try_add_reciter(&slug).await;
        assert!(released.get(), "answered before the bucket confirmed");
        reply.code().to_owned()
    };
    // A duplicate's refusal rests on an unconfirmed write, so it waits too.
    let writes = join_all((0..20).map(|number| write(format!("reciter_{}", number.min(18)))));
    let (mut codes, ()) = tokio::join!(writes, async {
        eventually("all have committed", async || app.db_seq().await == 19).await;
        released.set(true);
        release.notify_one();
    });
    codes.sort();
    assert_eq!(codes[..2], ["CONFLICT", "ok"]);
    assert!(app.bucket.keys(SLOTS).len() - slots_before <= 2);
    assert_eq!(app.stored("SELECT count(*) FROM reciters"), ["19"]);
}

#[tokio::test]
async fn a_writer_paused_in_mid_push_cannot_add_to_the_log_after_a_takeover() {
    let old = TestApp::builder().flag("--push-timeout=90s").start().await;
    old.operator().add_reciter("before").await;
    let release = old.bucket.hold_next_slot();
    let operator = old.operator();
    let (reply, new) = tokio::join!(operator.try_add_reciter("paused"), async {
        eventually("the push is held", async || old.bucket.script_is_done()).await;
        let new = old.another().start().await;
        new.operator().add_reciter("after").await;
        release.notify_one();
        new
    });
    assert_eq!(reply.code(), "UNAVAILABLE");
    assert_eq!(new.restart_on_empty_disk().await.operator().reciter_slugs().await, ["after", "before"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_follows_the_file_through_checkpoints_under_constant_readers() {
    let app = TestApp::start().await;
    let operator = app.operator();
    let writing = std::cell::Cell::new(true);
    let add = |number| {
        format!(
            r#"r{number}: reciterAdd(input: {{ slug: "r_{number}", nameEn: "R", notes: "{}" }}) {{ __typename }}"#,
            "n".repeat(500)
        )
    };
    let write = async {
        for round in 0..12 {
            operator
                .query(&format!("mutation {{ {} }}", (round * 50..round * 50 + 50).map(add).collect::<String>()))
                .await;
        }
        writing.set(false);
    };
    let read = async || {
        while writing.get() {
            let seen =
                operator.query("{ dbSeq reciters { totalCount nodes { deliveries { slug } } } again: dbSeq }").await;
            assert_eq!([&seen["reciters"]["totalCount"], &seen["again"]], [&seen["dbSeq"]; 2], "a torn read");
        }
    };
    tokio::join!(write, read(), read());
    assert!(app.path("inspector.db-wal").metadata().unwrap().len() < 13 << 20);

    let bucket = app.bucket.clone();
    let local = app.path("inspector.db");
    let _disk = app.shut_down().await;
    assert!(bucket.database().bytes() == std::fs::read(local).unwrap(), "the log and the file differ");
    assert_eq!(bucket.database().column("SELECT count(*) FROM reciters"), ["600"]);
}
