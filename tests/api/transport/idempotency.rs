use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use super::sent;
use crate::support::*;

const MAKE_TOKEN: &str = "mutation($input: TokenInput!) { tokenCreate(input: $input) { __typename } }";

/// The status, then each error's reason or else its code.
async fn keyed(client: &Client, key: &str, query: &str, variables: Value) -> String {
    let (status, body) = sent(client.graphql(query, variables).header("idempotency-key", key)).await;
    let errors = body["errors"].as_array().into_iter().flatten().map(|error| &error["extensions"]);
    errors.fold(status.to_string(), |text, error| {
        format!("{text} {}", error["reason"].as_str().or(error["code"].as_str()).unwrap())
    })
}

async fn make_token(client: &Client, key: &str, name: &str) -> String {
    keyed(client, key, MAKE_TOKEN, json!({ "input": { "name": name, "scope": "FULL" } })).await
}

fn tokens_named(app: &TestApp, name: &str) -> usize {
    app.stored(&format!("SELECT id FROM api_tokens WHERE name = '{name}'")).len()
}

#[tokio::test]
async fn a_key_is_spent_once_by_each_caller_for_a_day_even_across_a_lost_disk() {
    let app = TestApp::start().await;
    assert_eq!(make_token(&app.operator(), "k", "once").await, "200");
    let app = app.restart_on_empty_disk().await;
    let operator = app.operator();
    let before = app.db_seq().await;

    let reordered = json!({ "input": { "scope": "FULL", "name": "once" } });
    assert_eq!(keyed(&operator, "k", MAKE_TOKEN, reordered).await, "200 ALREADY_APPLIED");
    assert_eq!(make_token(&operator, "k", "another").await, "200 INVALID");
    assert_eq!(make_token(&operator, &"k".repeat(256), "once").await, "400 INVALID");
    assert_eq!(app.db_seq().await, before);
    assert_eq!(make_token(&app.user("amina").await, "k", "hers").await, "200");

    app.advance(Duration::from_secs(24 * 60 * 60 - 1));
    assert_eq!(make_token(&operator, "k", "once").await, "200 ALREADY_APPLIED");
    app.advance(Duration::from_secs(1));
    assert_eq!(make_token(&operator, "k", "once").await, "200");
    assert_eq!(tokens_named(&app, "once"), 2);
    assert_eq!(app.stored("SELECT caller FROM idempotency_keys"), ["operator"]);
}

#[tokio::test]
async fn a_retry_runs_only_the_fields_that_were_refused() {
    let app = TestApp::start().await;
    let operator = app.operator();
    let reciter = app.operator().add_reciter("husary").await;
    let both = r#"mutation($input: DeliveryInput!) {
        tokenCreate(input: { name: "once" }) { __typename }  deliveryAdd(input: $input) { __typename } }"#;
    let send = async || keyed(&operator, "k", both, delivery_input("husary_cdn", &reciter)).await;
    assert_eq!(send().await, "200 INVALID");
    operator.add_vocabulary().await;
    assert_eq!(send().await, "200 ALREADY_APPLIED");
    assert_eq!(send().await, "200 ALREADY_APPLIED ALREADY_APPLIED");
    assert_eq!((tokens_named(&app, "once"), app.stored("SELECT slug FROM deliveries").len()), (1, 1));
}

#[tokio::test]
async fn a_field_that_looks_at_the_disk_first_knows_a_repeat_whatever_it_would_find_there() {
    let app = TestApp::start().await;
    let operator = app.operator();
    let folder = app.path("media/lessons");
    let register = r#"mutation { folderRegister(path: "lessons") { __typename } }"#;
    std::fs::create_dir_all(&folder).unwrap();
    assert_eq!(keyed(&operator, "k", register, json!({})).await, "200");
    std::fs::remove_dir(folder).unwrap();
    assert_eq!(keyed(&operator, "k", register, json!({})).await, "200 ALREADY_APPLIED");
}

#[tokio::test]
async fn already_applied_is_said_only_once_the_first_run_is_durable() {
    let app = TestApp::builder().flag("--push-timeout=300ms").start().await;
    let operator = app.operator();
    app.bucket.down.store(true, SeqCst);
    let (first, second) = tokio::join!(make_token(&operator, "k", "once"), make_token(&operator, "k", "once"));
    let mut answers = [first, second];
    answers.sort();
    assert_eq!(answers, ["503 NOT_DURABLE", "503 UNAVAILABLE"]);

    app.bucket.down.store(false, SeqCst);
    eventually("the bucket is back", async || operator.health().await.body["writable"] == true).await;
    assert_eq!(make_token(&operator, "k", "once").await, "200 ALREADY_APPLIED");
    assert_eq!(tokens_named(&app, "once"), 1);
}
