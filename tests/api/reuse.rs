//! Answers that are kept until the data changes.

use crate::support::*;

async fn statements_of(app: &TestApp, query: &str) -> u64 {
    let before = app.app.db().statement_count();
    app.anonymous().query(query).await;
    app.app.db().statement_count() - before
}

#[tokio::test]
async fn a_repeated_query_is_not_executed_until_a_write() {
    // The second is costly enough for the slow lane.
    for query in
        ["{ reciters { totalCount } }", "{ reciters(first: 1000) { totalCount nodes { deliveries { slug } } } }"]
    {
        let app = TestApp::start().await;
        let (executed, reused) = (statements_of(&app, query).await, statements_of(&app, query).await);
        assert!(reused < executed);
        assert!(app.statements(&app.anonymous(), query, json!({})).await > reused);
        app.operator().add_reciter("husary").await;
        assert_eq!(statements_of(&app, query).await, executed);
    }
    let keeping_none = TestApp::builder().flag("--answer-cache=0").start().await;
    let query = "{ reciters { totalCount } }";
    assert_eq!(statements_of(&keeping_none, query).await, statements_of(&keeping_none, query).await);
}
