//! A clock that is wrong for a while.

use jiff::SignedDuration;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);
const TEN_MINUTES: SignedDuration = SignedDuration::from_mins(10);
const SIXTY_DAYS: SignedDuration = SignedDuration::from_hours(60 * 24);

/// Writes at 09:00, then under a wrong clock, then at 09:01 and 09:03. If `restarts`, the server starts while its
/// clock is wrong, and so has nothing to hold it against.
async fn writes_around(error: SignedDuration, restarts: bool) -> TestApp {
    let mut app = TestApp::start().await;
    let clock = app.another().clock;
    app.operator().add_reciter("a_before").await;
    clock.jump(error);
    if restarts {
        app = app.restart_on_empty_disk().await;
    }
    app.operator().add_reciter("b_during").await;
    clock.jump(-error);
    app.advance(MINUTE);
    app.operator().add_reciter("c_after").await;
    app.advance(2 * MINUTE);
    app.operator().add_reciter("d_mistake").await;
    app
}

#[tokio::test]
async fn a_rollback_to_a_time_keeps_every_earlier_write_whatever_the_clock_said_before() {
    for (error, restarts) in [(TEN_MINUTES, false), (TEN_MINUTES, true), (SIXTY_DAYS, true), (-SIXTY_DAYS, false)] {
        let app = writes_around(error, restarts).await;
        let printed = Shell::on(&app.bucket).run("backup rollback --at=2026-01-05T09:02:00Z").await.ok();
        assert!(printed.contains("It drops 1 acknowledged commit,"), "{error}, {restarts}: {printed}");
        assert_eq!(app.stored(RECITERS), ["a_before", "b_during", "c_after"]);
    }
}

#[tokio::test]
async fn a_time_inside_the_jump_is_exact_if_the_server_saw_it_and_refused_if_not() {
    let app = writes_around(TEN_MINUTES, false).await;
    assert_eq!(Shell::on(&app.bucket).reciters_at("--at=2026-01-05T09:00:30Z").await, ["a_before", "b_during"]);

    let app = writes_around(TEN_MINUTES, true).await;
    let ran = Shell::on(&app.bucket).reading("backup rollback --at=2026-01-05T09:00:30Z").await;
    ran.fails(2, "may be any db_seq from 1 to 2");
}

#[tokio::test]
async fn a_jump_of_sixty_days_prunes_nothing_until_the_clock_has_stayed_there_for_two_days() {
    let app = TestApp::builder().flag("--retain=7d").start().await;
    for slug in ["a_first", "b_second"] {
        app.operator().add_reciter(slug).await;
        app.snapshot_tomorrow().await;
    }
    let mut builder = app.shut_down().await;
    let history = builder.bucket.keys("db/");

    // It is wrong through two starts, with a write and a snapshot in each.
    builder.clock.jump(SIXTY_DAYS);
    for slug in ["c_third", "d_fourth"] {
        let app = builder.start().await;
        app.operator().add_reciter(slug).await;
        app.operator().query("mutation { backupSnapshot { mended } }").await;
        builder = app.shut_down().await;
    }
    let app = builder.start().await;
    app.replica().when(|status| status.tried_chores.contains(&Chore::Prune)).await;
    assert_eq!(app.anonymous().health().await.body["last_error"], Value::Null);
    assert!(history.iter().all(|key| app.bucket.object(key).is_some()), "{:?}", app.bucket.keys("db/"));

    for slug in ["e_fifth", "f_sixth"] {
        app.operator().add_reciter(slug).await;
        app.snapshot_tomorrow().await;
    }
    let is_gone = |key: &str| app.bucket.object(key).is_none();
    eventually("it prunes", async || is_gone(&snapshot_at(1)) && is_gone("db/inspector-2026-01-05.db")).await;
}

#[tokio::test]
async fn a_snapshot_that_is_dated_far_back_does_not_make_the_log_before_it_look_old() {
    let app = TestApp::builder().flag("--retain=7d").start().await;
    let clock = app.another().clock;
    app.operator().add_reciter("a_first").await;
    clock.jump(-SIXTY_DAYS);
    app.operator().add_reciter("b_second").await;
    app.operator().query("mutation { backupSnapshot { mended } }").await;
    clock.jump(SIXTY_DAYS);
    let builder = app.shut_down().await;
    // With dates that lead up to today, so that nothing but that snapshot's own date is in doubt.
    for day in ["03", "04"] {
        builder.bucket.store(&format!("db/inspector-2026-01-{day}.db"), vec![1]);
    }
    let app = builder.start().await;
    app.replica().when(|status| status.tried_chores.contains(&Chore::Prune)).await;
    assert_eq!(Shell::on(&app.bucket).reciters_at("--seq=1").await, ["a_first"]);
}
