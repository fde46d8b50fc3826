//! Answers that are kept until the data changes.

use inspector::internals::Random;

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

#[tokio::test]
async fn an_answer_that_depends_on_the_clock_is_not_kept() {
    let app = TestApp::start().await;
    app.operator().add_vocabulary().await;
    app.operator().add_delivery("husary_cdn", &app.operator().add_reciter("husary").await).await;
    let cards = async || app.anonymous().query("{ activity { totalCount } }").await["activity"]["totalCount"].take();
    assert_eq!(cards().await, 1);
    app.advance(std::time::Duration::from_secs(90 * 24 * 60 * 60));
    assert_eq!(cards().await, 0);
}

#[tokio::test]
async fn under_random_writes_and_role_changes_a_reused_answer_is_the_executed_one() {
    const QUERIES: [&str; 4] = [
        "{ viewer { login role } dbSeq }",
        "{ reciters(first: 1000) { nodes { slug notes deliveries { slug visibility viewerCanDiscard } } } }",
        "query($size: Int) { deliveries(first: $size) { totalCount nodes { slug } } }",
        "{ transitions(last: 1) { nodes { event } } }",
    ];
    const WRITES: [&str; 5] = [
        r#"mutation($user: ID!) { roleGrant(userId: $user, role: MAINTAINER, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($user: ID!) { roleRevoke(userId: $user, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryDiscard(id: $delivery, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryUndiscard(id: $delivery, reason: "Chosen at random") { __typename } }"#,
        "mutation($reciter: ID!, $notes: String) { reciterUpdate(id: $reciter, patch: { notes: $notes }) { __typename } }",
    ];
    let (app, random) = (TestApp::start().await, Random::seeded(7));
    let below = |bound: usize| random.number() as usize % bound;
    let operator = app.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    let deliveries = [operator.add_delivery("one", &reciter).await, operator.add_delivery("two", &reciter).await];
    let users = [app.user_id("amina").await, app.user_id("bilal").await];
    let worker = app.token(json!({ "name": "worker", "scope": "WORKER" })).await;
    let askers = [app.anonymous(), app.user("amina").await, app.user("bilal").await, operator.clone(), worker];

    let (mut reused, first_seq) = (0, app.db_seq().await);
    for step in 0..400 {
        if below(12) == 0 {
            let (user, delivery) = (&users[below(2)], &deliveries[below(2)]);
            let variables =
                json!({ "user": user, "delivery": delivery, "reciter": reciter, "notes": step.to_string() });
            operator.send(WRITES[below(WRITES.len())], variables).await;
        }
        let (asker, query, variables) =
            (&askers[below(askers.len())], QUERIES[below(4)], json!({ "size": 1 + below(2) }));
        let ask = async |cache_control| {
            let before = app.app.db().statement_count();
            let response = asker.graphql(query, variables.clone()).header("cache-control", cache_control).send().await;
            (response.unwrap().text().await.unwrap(), app.app.db().statement_count() - before)
        };
        let (ordinary, executed) = (ask("max-age=60").await, ask("no-cache").await);
        assert_eq!(ordinary.0, executed.0, "step {step}: {query}");
        reused += usize::from(ordinary.1 < executed.1);
    }
    assert!(reused > 20 && app.db_seq().await > first_seq + 10, "too little was tried: {reused} answers were reused");
}
