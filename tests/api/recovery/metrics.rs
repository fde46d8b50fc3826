use std::{collections::BTreeMap, sync::atomic::Ordering::SeqCst};

use reqwest::Method;

use crate::support::*;

async fn scrape(app: &TestApp) -> BTreeMap<String, f64> {
    let response = app.anonymous().request(Method::GET, "/metrics").send().await.unwrap();
    assert_eq!(response.status(), 200);
    let sample = |line: &str| {
        let (name, value) = line.strip_prefix("inspector_")?.rsplit_once(' ')?;
        Some((name.to_owned(), value.parse().unwrap()))
    };
    response.text().await.unwrap().lines().filter_map(sample).collect()
}

#[tokio::test]
async fn requests_errors_commits_and_pushes_are_counted() {
    let app = TestApp::start().await;
    app.bucket.script("db/log/0000/", Fault::Fail);
    app.operator().add_reciter("husary").await;
    app.operator().try_add_reciter("husary").await;
    app.anonymous().query("{ dbSeq }").await;
    app.anonymous().send("{ noSuchField }", json!({})).await;
    app.anonymous().bearing("wrong").send("{ dbSeq }", json!({})).await;
    let seen = scrape(&app).await;
    for (name, expected) in [
        (r#"operation_seconds_count{kind="mutation"}"#, 2.0),
        (r#"http_responses_total{status="401"}"#, 1.0),
        (r#"errors_total{code="CONFLICT"}"#, 1.0),
        (r#"errors_total{code="INVALID"}"#, 1.0),
        (r#"errors_total{code="UNAUTHENTICATED"}"#, 1.0),
        (r#"bucket_calls_total{call="put",outcome="error"}"#, 1.0),
        (r#"upkeep_failing{task="mirror"}"#, 0.0),
        ("commit_seconds_count", 1.0),
        ("push_seconds_count", 1.0),
        ("pending_bytes", 0.0),
        ("durable_seq", 1.0),
        ("writable", 1.0),
    ] {
        assert_eq!(seen.get(name), Some(&expected), "{name} in {seen:#?}");
    }
    assert!(seen["mirror_lag_seconds"] > 0.0);
}

#[tokio::test]
async fn the_gauges_follow_an_outage_and_outlive_a_takeover() {
    let app = TestApp::builder().flag("--push-timeout=2s").flag("--mirror-interval=0").start().await;
    app.bucket.down.store(true, SeqCst);
    app.operator().try_add_reciter("husary").await;
    let seen = scrape(&app).await;
    assert!(seen["pending_bytes"] >= 4096.0 && seen["pending_seconds"] > 0.0, "{seen:#?}");
    assert_eq!([seen["writable"], seen["db_seq"], seen[r#"errors_total{code="NOT_DURABLE"}"#]], [0.0, 1.0, 1.0]);

    app.bucket.down.store(false, SeqCst);
    let gauges = async || {
        let seen = scrape(&app).await;
        ["writable", "pending_bytes", "mirror_lag_seconds"].map(|name| seen[name])
    };
    eventually("it catches up", async || gauges().await == [1.0, 0.0, 0.0]).await;
    let _new = app.another().start().await;
    app.operator().try_add_reciter("late").await;
    assert_eq!(scrape(&app).await["writable"], 0.0);
}
