//! Answers that are kept until something that they read changes, and executions that are shared.

use inspector::internals::Random;

use crate::support::*;

async fn statements_of(app: &TestApp, query: &str) -> u64 {
    let before = app.db().statement_count();
    app.anonymous().query(query).await;
    app.db().statement_count() - before
}

#[tokio::test]
async fn a_repeated_query_is_not_executed_until_a_write_to_a_table_that_it_read() {
    // The second reads its tables through a memo, also when it has not loaded that itself.
    for query in ["{ reciters { totalCount } }", "{ reciters(orderBy: STATUS) { totalCount } }"] {
        let app = TestApp::start().await;
        app.operator().add_vocabulary().await;
        let reciter = app.operator().add_reciter("husary").await;
        app.operator().query("{ recitersPerBucket { count } }").await;
        assert!(statements_of(&app, query).await > 0);
        app.token(json!({ "name": "unrelated" })).await;
        assert_eq!(statements_of(&app, query).await, 0);
        assert!(app.statements(&app.anonymous(), query, json!({})).await > 0);
        app.operator().add_delivery("husary_cdn", &reciter).await;
        assert_eq!(app.anonymous().query(query).await["reciters"]["totalCount"], 1);
    }
    let keeping_none = TestApp::builder().flag("--answer-cache=0").start().await;
    let query = "{ reciters { totalCount } }";
    let executed = keeping_none.warm_statements(&keeping_none.anonymous(), query, &json!({})).await;
    assert_eq!(statements_of(&keeping_none, query).await, executed);
}

#[tokio::test]
async fn equal_queries_that_arrive_together_share_an_execution() {
    let app = TestApp::builder().flag("--answer-cache=0").start().await;
    let query = "{ reciters { totalCount } }";
    let alone = statements_of(&app, query).await;
    // The first request waits for a connection, so the others find it running.
    let every_reader: Vec<_> = std::iter::from_fn(|| futures_util::FutureExt::now_or_never(app.db().read())).collect();
    let client = app.anonymous();
    let mut together = Box::pin(futures_util::future::join_all((0..20).map(|_| client.query(query))));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(300), &mut together).await.is_err());
    drop(every_reader);
    let before = app.db().statement_count();
    together.await;
    let statements = app.db().statement_count() - before;
    assert!(statements < 10 * alone, "twenty took {statements} statements, and one takes {alone}");
}

#[tokio::test]
async fn a_client_reads_its_own_write_while_others_keep_equal_queries_running() {
    let app = TestApp::builder().flag("--worker-time=0s").start().await;
    let operator = app.operator();
    let id = operator.add_reciter("husary").await;
    let query = "{ reciters(orderBy: ALPHABETICAL) { nodes { notes } } }";
    let others = futures_util::future::join_all((0..4).map(async |_| {
        loop {
            operator.query(query).await;
        }
    }));
    let own = async {
        for step in 0..40 {
            let edit = "mutation($id: ID!, $notes: String) { reciterUpdate(id: $id, patch: { notes: $notes }) { __typename } }";
            operator.ok(edit, json!({ "id": id, "notes": step.to_string() })).await;
            assert_eq!(operator.query(query).await["reciters"]["nodes"][0]["notes"], step.to_string());
        }
    };
    tokio::select! { () = own => {}, _ = others => {} }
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
    const QUERIES: [&str; 10] = [
        "{ viewer { role } styles { name } }",
        "{ tokens { name } }",
        "{ deliveryFacets { buckets { count } styles { name count } } recitersPerBucket { count } }",
        "{ reciters(orderBy: STATUS) { nodes { notes summary { deliveryCount } } } }",
        r#"{ activity(since: "2000-01-01T00:00:00Z") { totalCount } catalogMeta { __typename } }"#,
        "{ deliveries { nodes { state pendingRequest { status } viewerCanRequest } } }",
        "{ viewer { login role } dbSeq }",
        "{ reciters(first: 1000) { nodes { slug notes deliveries { slug visibility viewerCanDiscard } } } }",
        "query($size: Int) { deliveries(first: $size) { totalCount nodes { slug } } }",
        "{ transitions(last: 1) { nodes { event } } }",
    ];
    const WRITES: [&str; 9] = [
        r#"mutation($notes: String!) { tokenCreate(input: { name: $notes }) { __typename } }"#,
        r#"mutation($slug: String!) { styleAdd(input: { slug: $slug, short: $slug, name: $slug }) { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryRequest(id: $delivery, input: {}) { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryReturnRequest(id: $delivery, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($user: ID!) { roleGrant(userId: $user, role: MAINTAINER, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($user: ID!) { roleRevoke(userId: $user, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryDiscard(id: $delivery, reason: "Chosen at random") { __typename } }"#,
        r#"mutation($delivery: ID!) { deliveryUndiscard(id: $delivery, reason: "Chosen at random") { __typename } }"#,
        "mutation($reciter: ID!, $notes: String) { reciterUpdate(id: $reciter, patch: { notes: $notes }) { __typename } }",
    ];
    let app = TestApp::start().await;
    let random = Random::seeded(7);
    let below = |bound: usize| random.number() as usize % bound;
    let operator = app.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    let deliveries = [operator.add_delivery("one", &reciter).await, operator.add_delivery("two", &reciter).await];
    let users = [app.user_id("amina").await, app.user_id("bilal").await];
    let worker = app.token(json!({ "name": "worker", "scope": "WORKER" })).await;
    let askers = [app.anonymous(), app.user("amina").await, app.user("bilal").await, operator.clone(), worker];

    let mut reused = 0;
    let first_seq = app.db_seq().await;
    for step in 0..900 {
        if below(10) == 0 {
            let user = &users[below(2)];
            let delivery = &deliveries[below(2)];
            let variables = json!({ "user": user, "delivery": delivery, "reciter": reciter, "notes": step.to_string(), "slug": format!("s{step}") });
            let reply = operator.send(WRITES[below(WRITES.len())], variables).await;
            assert!(reply.body.get("data").is_some(), "{reply:?}");
        }
        let asker = &askers[below(askers.len())];
        let query = QUERIES[below(QUERIES.len())];
        let variables = json!({ "size": 1 + below(2) });
        let ask = async |cache_control| {
            let before = app.db().statement_count();
            let response = asker.graphql(query, variables.clone()).header("cache-control", cache_control).send().await;
            (response.unwrap().text().await.unwrap(), app.db().statement_count() - before)
        };
        let ordinary = ask("max-age=60").await;
        let executed = ask("no-cache").await;
        assert_eq!(ordinary.0, executed.0, "step {step}: {query}");
        reused += usize::from(ordinary.1 < executed.1);
    }
    assert!(reused > 200 && app.db_seq().await > first_seq + 30, "too little was tried: {reused} answers were reused");
}
