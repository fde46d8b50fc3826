//! Answers are bounded by what is really written, and are the same wherever they are written.

use crate::support::*;

/// Two reciters with six deliveries each.
async fn site(builder: Builder) -> TestApp {
    let app = builder.start().await;
    let operator = app.operator();
    operator.add_vocabulary().await;
    for slug in ["husary", "minshawi"] {
        let reciter = operator.add_reciter(slug).await;
        for number in 0..6 {
            operator.add_delivery(&format!("{slug}_{number}"), &reciter).await;
        }
    }
    app
}

fn aliases(count: usize, field: &str) -> String {
    (0..count).map(|number| format!("a{number}: {field} ")).collect()
}

fn cycle(turns: usize) -> String {
    format!("{} slug {}", "deliveries { reciter { ".repeat(turns), "} } ".repeat(turns))
}

#[tokio::test]
async fn an_answer_is_refused_when_it_has_grown_too_large_whatever_it_is_made_of() {
    let app = site(TestApp::builder().flag("--max-answer-size=1")).await;
    let rows = format!(r#"{{ reciter(slug: "husary") {{ {} }} }}"#, cycle(9));
    let introspection = format!("{{ __schema {{ {} }} }}", aliases(100, "types { fields { description } }"));
    let errors =
        format!("{{ {} }}", aliases(3000, "transitions { totalCount }").replace(':', &format!("{}:", "a".repeat(200))));
    for query in [rows, introspection, errors] {
        let reply = app.anonymous().send(&query, json!({})).await;
        assert_eq!(
            reply.error()["extensions"],
            json!({ "code": "INVALID", "limit": "--max-answer-size" }),
            "{query:.60}"
        );
        assert_eq!(reply.body.get("data"), None);
    }
}

#[tokio::test]
async fn the_default_limits_allow_an_answer_of_just_under_32_mb_and_no_more() {
    let app = site(TestApp::builder()).await;
    // Each alias adds about 88 KB to the answer, over 432 rows.
    let wide = |count| {
        let fields = aliases(count, "slug").replace(':', &format!("{}:", "a".repeat(190)));
        let rows = format!("deliveries {{ reciter {{ deliveries {{ reciter {{ deliveries {{ {fields} }} }} }} }} }}");
        format!("{{ reciters {{ nodes {{ {rows} }} }} }}")
    };
    let reply = app.anonymous().send(&wide(370), json!({})).await;
    assert_eq!(reply.code(), "ok");
    let size = reply.body.to_string().len();
    assert!((31 << 20..32 << 20).contains(&size), "{size}");
    let reply = app.anonymous().send(&wide(375), json!({})).await;
    assert_eq!(reply.error()["extensions"]["limit"], "--max-answer-size");
}

#[tokio::test]
async fn cost_follows_the_rows_that_there_are_and_not_those_that_were_asked_for() {
    let app = site(TestApp::builder().flag("--max-cost=5000")).await;
    let page = |turns| format!("{{ reciters(first: 1000) {{ nodes {{ {} }} }} }}", cycle(turns));
    assert_eq!(app.anonymous().send(&page(2), json!({})).await.code(), "ok");
    let introspection = "{ __schema { types { fields { name } } } }".to_owned();
    for query in [page(3), introspection, format!("{{ {} }}", aliases(10, "dbSeq"))] {
        assert_eq!(
            app.anonymous().send(&query, json!({})).await.error()["extensions"]["limit"],
            "--max-cost",
            "{query}"
        );
    }
}

#[tokio::test]
async fn a_payload_that_is_too_large_is_null_and_says_that_its_change_was_made() {
    let app = site(TestApp::builder().flag("--max-answer-size=1")).await;
    let id = app.operator().query(r#"{ reciter(slug: "husary") { id } }"#).await["reciter"]["id"].take();
    let edits = format!(
        r#"mutation($id: ID!) {{
            first: reciterUpdate(id: $id, patch: {{ country: "EG" }}) {{ reciter {{ country }} }}
            large: reciterUpdate(id: $id, patch: {{ notes: "Noted" }}) {{ reciter {{ {} }} }}
            refused: reciterUpdate(id: "none", patch: {{}}) {{ __typename }}
            last: reciterUpdate(id: $id, patch: {{ nameEn: "Renamed" }}) {{ __typename }}
        }}"#,
        cycle(8)
    );
    let body = app.operator().send(&edits, json!({ "id": id })).await.body;
    assert_eq!(
        body["data"],
        json!({ "first": { "reciter": { "country": "EG" } }, "large": null, "refused": null, "last": null })
    );
    let applied = [0, 1, 2]
        .map(|index| json!([body["errors"][index]["path"][0], body["errors"][index]["extensions"]["applied"]]));
    assert_eq!(applied, [json!(["large", true]), json!(["refused", null]), json!(["last", true])]);
    assert_eq!(
        app.stored("SELECT country || notes || name_en FROM reciters WHERE reciter_id = 'husary'"),
        ["EGNotedRenamed"]
    );
}

#[tokio::test]
async fn an_answer_is_the_same_on_a_worker_on_a_thread_and_after_a_move_and_a_mutation_runs_once() {
    let deep = "deliveries { slug transitions(first: 2) { nodes { event delivery { slug } } } reciter { summary { deliveryCount } } }";
    let requests = [
        format!("{{ reciters {{ edges {{ node {{ {deep} }} }} }} __type(name: \"Node\") {{ possibleTypes {{ name }} }} }}"),
        r#"{ deliveries { nodes { slug claim { id } reciter { deliveries { pendingRequest { id } } } } } a: transitions(after: "x") { totalCount } }"#.into(),
        format!("mutation($id: ID!) {{ {} }}", aliases(3, &format!(r#"reciterUpdate(id: $id, patch: {{ country: "EG" }}) {{ reciter {{ {deep} }} }}"#))),
        r#"mutation { reciterAdd(input: { slug: "once", nameEn: "Once" }) { reciter { deliveries { slug } } } }"#.into(),
    ];
    let mut outcomes = Vec::new();
    for worker_time in ["1m", "0s", "20us", "500us"] {
        let app = site(TestApp::builder().flag(&format!("--worker-time={worker_time}"))).await;
        let id = app.operator().query(r#"{ reciter(slug: "husary") { id } }"#).await["reciter"]["id"].take();
        let mut answers = Vec::new();
        for request in &requests {
            answers.push(app.operator().send(request, json!({ "id": id })).await.body.to_string());
        }
        let mut socket = app
            .operator()
            .subscribed(&format!(
                "subscription {{ deliveryChanged(afterSeq: 0) {{ delivery {{ reciter {{ {deep} }} }} }} }}"
            ))
            .await;
        answers.push(socket.event().await.to_string());
        outcomes.push((answers, app.db_seq().await));
    }
    assert!(outcomes[0].0.iter().all(|answer| answer.contains("deliveries")), "{:?}", outcomes[0]);
    for outcome in &outcomes[1..] {
        assert_eq!(*outcome, outcomes[0]);
    }
}

#[tokio::test]
async fn an_edge_takes_one_statement_for_all_the_rows_of_its_level() {
    let app = site(TestApp::builder()).await;
    let operator = app.operator();
    let statements = async |first: usize| {
        let query = format!(
            "{{ reciters(first: {first}) {{ nodes {{ deliveries {{ claim {{ id }} transitions {{ nodes {{ reciter {{ slug }} }} }} }} }} }} }}"
        );
        app.warm_statements(&operator, &query, &json!({})).await
    };
    assert_eq!(statements(1).await, statements(2).await);
}

#[tokio::test]
async fn the_deepest_query_that_the_flags_allow_fits_the_stack() {
    let folder = tempfile::tempdir().unwrap();
    let app =
        Process::serve(inspector(folder.path()).env("INSPECTOR_MAX_DEPTH", "64").env("INSPECTOR_MAX_NESTING", "64"))
            .await;
    let operator = app.operator();
    operator.add_vocabulary().await;
    operator.add_delivery("only", &operator.add_reciter("husary").await).await;
    let answer = operator.query(&format!(r#"{{ reciter(slug: "husary") {{ {} }} }}"#, cycle(31))).await;
    assert_eq!(answer.to_string().matches("deliveries").count(), 31);
}
