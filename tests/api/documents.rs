//! Documents and variables that must be refused, or run differently from how a stock executor would.

use sha2::{Digest, Sha256};

use crate::support::*;

fn add(alias: &str, slug: &str) -> String {
    format!(r#"{alias}: reciterAdd(input: {{ slug: "{slug}", nameEn: "Name" }}) {{ reciter {{ slug }} }}"#)
}

#[tokio::test]
async fn each_limit_refuses_by_name_before_anything_runs() {
    let app = TestApp::start().await;
    let aliases = |count, field| (0..count).map(|number| format!("a{number}: {field} ")).collect::<String>();
    let doubling: String = (0..30).map(|n| format!("fragment f{n} on Query {{ ...f{0} ...f{0} }} ", n + 1)).collect();
    let chain: String = (0..60).map(|n| format!("fragment f{n} on Query {{ ...f{} }} ", n + 1)).collect();
    let cycle = |turns| format!("{}slug{}", "deliveries { reciter { ".repeat(turns), " } }".repeat(turns));
    let cases = [
        (format!("{{ reciter(slug: {}) {{ slug }} }}", "[".repeat(2000)), "--max-nesting"),
        (format!("query($a: {}Int) {{ dbSeq }}", "[".repeat(2000)), "--max-nesting"),
        (format!("{{ ...f0 }} {chain} fragment f60 on Query {{ dbSeq }}"), "--max-nesting"),
        (format!("{{ ...f0 }} {doubling} fragment f30 on Query {{ dbSeq }}"), "--max-fields"),
        (format!("{{ {} }}", aliases(20_000, "__typename")), "--max-tokens"),
        (format!("{{ {} }}", aliases(10_001, "__typename")), "--max-fields"),
        (format!("{{ reciter(slug: \"a\") {{ {} }} }}", cycle(10)), "--max-depth"),
    ];
    for (query, limit) in cases {
        let reply = app.anonymous().send(&query, json!({})).await;
        assert_eq!(
            (&reply.error()["extensions"]["limit"], reply.body.get("data")),
            (&json!(limit), None),
            "{query:.80}"
        );
        assert!(reply.error()["message"].as_str().unwrap().contains(limit));
        assert_eq!(reply.error()["locations"][0]["line"], 1);
    }
}

#[tokio::test]
async fn each_rule_of_the_specification_refuses_with_a_location_even_in_what_would_not_run() {
    let app = TestApp::start().await;
    // Each error is expected where the mark is.
    let marked = [
        "query($a: Int §@nope) { reciters(first: $a) { totalCount } }",
        r#"query($a: ReciterOrder = §"SLUG") { reciters(orderBy: $a) { totalCount } }"#,
        "query($a: String) { reciters(§first: $a) @skip(if: true) { totalCount } }",
        r#"{ reciters(filter: { search: "حفص", §search: "b" }) { totalCount } }"#,
        r#"mutation { reciterUpdate(id: "x", patch: { country: "EG", §country: null }) { __typename } }"#,
        "{ reports(filter: { chapters: [§01] }) { totalCount } }",
        "{ a: dbSeq ...F @skip(if: true) } fragment F on Query { §a: logSeq }",
        r#"{ node(id: "x") { ... on Reciter { a: nameEn } ... on Delivery { §a: chapterCount } } }"#,
        "query Run { dbSeq } query Other($a: String) { reciters(§first: $a) { totalCount } }",
        r#"query Run { dbSeq } query Other { activity(since: §"soon") { totalCount } }"#,
        r#"query($a: DateTime = §"soon") { activity(since: $a) { totalCount } }"#,
        "query Run { dbSeq } query Other($a: SafeInt) { transitions(filter: { afterSeq: §[$a] }) { totalCount } }",
        "query Run { dbSeq } query Other($a: DateTime) { activity(since: §{ at: $a }) { totalCount } }",
        "query Run(§) { dbSeq }",
        "{ viewer {§} }",
        "{ reciters(first§) { totalCount } }",
        "{ reciters(filter: { search §}) { totalCount } }",
    ];
    for document in marked {
        let column = document.chars().position(|letter| letter == '§').unwrap() + 1;
        let name = document.contains("Run").then_some("Run");
        let body = json!({ "query": format!("# A comment\r\n{}", document.replace('§', "")), "operationName": name });
        let response = app.operator().request(reqwest::Method::POST, "/graphql").json(&body).send().await.unwrap();
        let reply: Value = response.json().await.unwrap();
        let error = &reply["errors"][0];
        assert_eq!((reply.get("data"), &error["extensions"]["code"]), (None, &json!("INVALID")), "{document}");
        assert_eq!(error["locations"], json!([{ "line": 2, "column": column }]), "{document}");
    }
}

#[tokio::test]
async fn what_the_specification_allows_runs() {
    let app = TestApp::start().await;
    for (document, variables) in [
        ("query($a: Int) { reciters(first: $a) { totalCount } }", json!({ "a": 1.0 })),
        ("query($a: SafeInt) { transitions(filter: { afterSeq: $a }) { totalCount } }", json!({ "a": 1.0 })),
        ("query($a: [ String! ]) { deliveries(filter: { styles: $a }) { totalCount } }", json!({ "a": "one" })),
        (r#"{ node(id: 7) { ... on Reciter { ... { a: nameEn } } ... on Delivery { ... { a: slug } } } }"#, json!({})),
        ("{ a,: dbSeq ..., on Query { logSeq } reciters(filter: {}) { totalCount } }", json!({})),
        ("{ ... on # A comment\n Query { dbSeq } }", json!({})),
        (r#""What it is for" query Q { dbSeq }"#, json!({})),
        ("query($a: Boolean = true) { logSeq dbSeq @include(if: $a) @skip(if: true) }", json!({ "a": null })),
    ] {
        assert_eq!(app.operator().send(document, variables).await.code(), "ok", "{document}");
    }
    for (number, (literal, text)) in
        [(r#""\u{1F600}""#, "😀"), (r#""\uD83D\uDE00""#, "😀"), (r#""""a\"""b""""#, r#"a"""b"#)].into_iter().enumerate()
    {
        let add = format!(
            r#"mutation {{ reciterAdd(input: {{ slug: "r_{number}", nameEn: {literal} }}) {{ reciter {{ nameEn }} }} }}"#
        );
        assert_eq!(app.operator().query(&add).await["reciterAdd"]["reciter"]["nameEn"], text);
    }
}

#[tokio::test]
async fn a_query_that_runs_out_of_time_is_refused_and_a_mutation_is_not() {
    let app = TestApp::builder().flag("--query-timeout=0s").start().await;
    app.operator().add_reciter("husary").await;
    let reply = app.anonymous().send("{ reciters { totalCount } }", json!({})).await;
    assert_eq!((reply.status, &reply.error()["extensions"]["limit"]), (503, &json!("--query-timeout")));
}

#[tokio::test]
async fn a_field_written_twice_runs_once_with_both_selections() {
    let app = TestApp::start().await;
    let twice = format!(
        "mutation {{ {0} ...again }} fragment again on Mutation {{ {1} }}",
        add("a", "husary"),
        add("a", "husary").replace("{ slug }", "{ nameEn }")
    );
    assert_eq!(
        app.operator().query(&twice).await,
        json!({ "a": { "reciter": { "slug": "husary", "nameEn": "Name" } } })
    );
    assert_eq!(app.db_seq().await, 1);

    app.operator().add_vocabulary().await;
    let id = app.operator().add_delivery("minshawi_cdn", &app.operator().add_reciter("minshawi").await).await;
    let node = "query($id: ID!) { node(id: $id) { __typename ... on Reciter { nameEn } ... on Node { ... on Delivery { reciter { slug } } }
                ... on Delivery { reciter { __typename } style { name } } } }";
    assert_eq!(
        app.operator().ok(node, json!({ "id": id })).await.to_string(),
        r#"{"node":{"__typename":"Delivery","reciter":{"slug":"minshawi","__typename":"Reciter"},"style":{"name":"Murattal"}}}"#
    );
}

#[tokio::test]
async fn a_fault_anywhere_in_a_mutation_is_refused_before_its_first_field_commits() {
    let app = TestApp::start().await;
    let second =
        |variables, field| format!("mutation{variables} {{ {} b: {field} {{ __typename }} }}", add("a", "first"));
    let with_input = second("($input: ReciterInput!)", "reciterAdd(input: $input)");
    let cases = [
        (with_input.clone(), json!({})),
        (with_input.clone(), json!({ "input": null })),
        (with_input.clone(), json!({ "input": { "slug": "second" } })),
        (with_input.clone(), json!({ "input": { "slug": "second", "nameEn": 5 } })),
        (with_input, json!({ "input": { "slug": "second", "nameEn": "N", "nameEN": "N" } })),
        (second("($slug: String)", "reciterAdd(input: { slug: $slug, nameEn: \"N\" })"), json!({})),
        (
            second("($slug: String = \"aa\")", "reciterAdd(input: { slug: $slug, nameEn: \"N\" })"),
            json!({ "slug": null }),
        ),
        (second("($slug: String!)", "reciterAdd(input: { slug: $slug })"), json!({ "slug": "second" })),
        (second("($id: ID!)", "deliveryUpdate(id: $id, patch: { chapterCount: 4000000000 })"), json!({ "id": "x" })),
        (
            second("($time: DateTime)", "tokenCreate(input: { name: \"N\", expiresAt: $time })"),
            json!({ "time": "tomorrow" }),
        ),
        (format!("mutation {{ {} ... on Mutation {{ {} }} }}", add("a", "first"), add("a", "second")), json!({})),
        ("{ a: viewer { x: login } ... on Query { a: viewer { x: subject } } }".into(), json!({})),
        ("{ ...a } fragment a on Query { ...a }".into(), json!({})),
        ("{ dbSeq } fragment a on Query { dbSeq }".into(), json!({})),
        ("query A { dbSeq } query B { dbSeq }".into(), json!({})),
        ("{ reciter(slug: \"\"\" \" [[[ ) { slug } }".into(), json!({})),
        (format!("{{ {} }}", "a".repeat(257)), json!({})),
        (
            "query($s: [DeliveryState!] = [UNHEARD]) { deliveries(filter: { states: $s }) { totalCount } }".into(),
            json!({}),
        ),
        ("{ __typename @unheard(if: false) }".into(), json!({})),
        ("{ __typename(a: 1) }".into(), json!({})),
        ("{ ...a } fragment a on Query { __typename { a } }".into(), json!({})),
        ("query($slug: String = null) { reciter(slug: $slug) { slug } }".into(), json!({ "slug": "given" })),
        ("{ reciters(filter: { unheard: null }) { totalCount } }".into(), json!({})),
    ];
    let mut messages = Vec::new();
    for (query, variables) in cases {
        let error = app.refused(&app.operator(), &query, variables).await;
        assert_eq!(error["extensions"]["code"], "INVALID", "{query}");
        assert_eq!(error["locations"][0]["line"], 1, "{query}");
        messages.push(error["message"].as_str().unwrap().to_owned());
    }
    snapshot_text!("invalid_documents", messages.join("\n"));
}

#[tokio::test]
async fn null_may_be_a_default_and_an_item_of_required_json() {
    let app = TestApp::start().await;
    let listed = "query($first: Int = null) { reciters(first: $first) { totalCount } }";
    assert_eq!(app.anonymous().query(listed).await["reciters"]["totalCount"], 0);
    let planned = "mutation { intakeRecordPlan(id: 1, plan: [true, [null]]) { __typename } }";
    // The document is valid, so it is the field that refuses a plan which is no object.
    assert_eq!(app.operator().send(planned, json!({})).await.error()["path"], json!(["intakeRecordPlan"]));
}

#[tokio::test]
async fn a_large_value_used_many_times_is_refused() {
    let app = TestApp::start().await;
    let uses: String = (0..100).map(|number| format!("a{number}: reciter(slug: $slug) {{ slug }} ")).collect();
    let reply = app
        .anonymous()
        .send(&format!("query($slug: String!) {{ {uses} }}"), json!({ "slug": "a".repeat(100_000) }))
        .await;
    assert!(reply.error()["message"].as_str().unwrap().starts_with("The arguments come to over 8 MB"));
}

#[tokio::test]
async fn skip_and_include_honour_a_variables_default() {
    let app = TestApp::start().await;
    let query = "query($on: Boolean = true) { shown: dbSeq @include(if: $on) ... @skip(if: $on) { hidden: dbSeq } never: dbSeq @skip(if: true) }";
    assert_eq!(app.anonymous().query(query).await, json!({ "shown": 0 }));
    assert_eq!(app.anonymous().ok(query, json!({ "on": false })).await, json!({ "hidden": 0 }));
}

#[tokio::test]
async fn a_variable_may_be_used_on_typename_alone() {
    let app = TestApp::start().await;
    let query = "query($on: Boolean!) { dbSeq __typename @include(if: $on) }";
    assert_eq!(app.anonymous().ok(query, json!({ "on": false })).await, json!({ "dbSeq": 0 }));
    assert_eq!(app.anonymous().ok(query, json!({ "on": true })).await, json!({ "dbSeq": 0, "__typename": "Query" }));
}

#[tokio::test]
async fn a_variable_that_is_left_out_leaves_the_argument_its_default() {
    let app = TestApp::start().await;
    let scan = "mutation($dry: Boolean) { libraryScan(dryRun: $dry) { pickedUp } }";
    assert_eq!(app.operator().query(scan).await, json!({ "libraryScan": { "pickedUp": 0 } }));
}

#[tokio::test]
async fn fragments_nest_as_deep_as_the_flag_allows() {
    let query = format!("{{ {} dbSeq {}", "... { ".repeat(45), "}".repeat(46));
    assert_eq!(TestApp::start().await.anonymous().query(&query).await, json!({ "dbSeq": 0 }));
}

#[tokio::test]
async fn a_failure_in_a_payload_says_where_it_arose_and_that_the_change_was_made() {
    let app = TestApp::start().await;
    let operator = app.operator();
    operator.add_vocabulary().await;
    let id = operator.add_reciter("husary").await;
    operator.add_delivery("husary_cdn", &id).await;
    for arguments in ["first: 5000", r#"after: "x""#] {
        let edit = format!(
            r#"mutation($id: ID!) {{ edit: reciterUpdate(id: $id, patch: {{ country: "DE" }}) {{
                 reciter {{ deliveries {{ claims({arguments}) {{ totalCount }} }} }} }} }}"#
        );
        let reply = operator.send(&edit, json!({ "id": id })).await;
        assert_eq!(reply.error()["path"], json!(["edit", "reciter", "deliveries", 0, "claims"]));
        assert_eq!(reply.error()["extensions"]["applied"], true);
        assert_eq!(app.stored("SELECT country FROM reciters"), ["DE"]);
    }
    assert_eq!(operator.try_add_reciter("husary").await.error()["extensions"].get("applied"), None);
}

#[tokio::test]
async fn a_client_that_accepts_no_coding_of_ours_is_still_told_what_its_mutation_did() {
    let app = TestApp::start().await;
    let request = app.operator().request(reqwest::Method::POST, "/graphql");
    let body = json!({ "query": format!("mutation {{ {} }}", add("a", "husary")) });
    let response = request.header("accept-encoding", "br, identity;q=0").json(&body).send().await.unwrap();
    assert_eq!(response.status(), 200);
}

#[tokio::test]
async fn a_persisted_query_is_asked_for_once_and_then_runs_by_its_hash() {
    let app = TestApp::start().await;
    let send = async |query: &str| -> Value {
        let extensions =
            json!({ "persistedQuery": { "version": 1, "sha256Hash": hex::encode(Sha256::digest("{ dbSeq }")) } });
        let mut body = json!({ "extensions": extensions });
        if !query.is_empty() {
            body["query"] = query.into();
        }
        app.anonymous()
            .request(reqwest::Method::POST, "/graphql")
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    };
    let not_found = json!({ "errors": [{ "message": "PersistedQueryNotFound", "extensions": { "code": "PERSISTED_QUERY_NOT_FOUND" } }] });
    assert_eq!(send("{ other: dbSeq }").await["errors"][0]["extensions"]["code"], "INVALID");
    assert_eq!(send("").await, not_found);
    for query in ["{ dbSeq }", ""] {
        assert_eq!(send(query).await, json!({ "data": { "dbSeq": 0 } }));
    }
}
