use reqwest::Method;

use super::{header, sent};
use crate::support::*;

const JSON: &str = "application/json";
const MODERN: &str = "application/graphql-response+json";
const MUTATION: &str = r#"mutation { reciterAdd(input: { slug: "husary", nameEn: "Husary" }) { __typename } }"#;

#[tokio::test]
async fn a_request_that_cannot_run_gets_its_status_and_changes_nothing() {
    let app = TestApp::builder().flag("--max-body-size=1000").start().await;
    let client = app.operator();
    let before = app.db_seq().await;
    let post = |kind: &str, body: &str| {
        client.request(Method::POST, "/graphql").header("content-type", kind).body(body.to_owned())
    };
    let get = |pairs: &[(&str, &str)]| client.request(Method::GET, "/graphql").query(pairs);
    let mutation = json!({ "query": MUTATION }).to_string();
    let chunks = futures_util::stream::iter((0..20).map(|_| std::io::Result::Ok(" ".repeat(100))));
    let cases = [
        ("mutation by GET", get(&[("query", MUTATION)])),
        ("PUT", client.request(Method::PUT, "/graphql").body(mutation.clone())),
        ("plain text", post("text/plain", &mutation)),
        ("form", post("application/x-www-form-urlencoded", "query={dbSeq}")),
        ("multipart", post("multipart/form-data; boundary=x", "--x--")),
        ("UTF-16", post("application/json; charset=utf-16", &mutation)),
        ("compressed", post(JSON, &mutation).header("content-encoding", "gzip")),
        ("wants HTML", post(JSON, &mutation).header("accept", "text/html")),
        ("huge", post(JSON, &" ".repeat(8 << 20))),
        ("huge, in chunks", post(JSON, "").body(reqwest::Body::wrap_stream(chunks))),
        ("empty", post(JSON, "")),
        ("batch", post(JSON, &format!("[{mutation}]"))),
        ("cut JSON", post(JSON, r#"{"query":"#)),
        ("deep variables", post(JSON, &format!(r#"{{"variables":{{"a":{}"#, "[".repeat(900)))),
        ("no query", post(JSON, "{}")),
        ("variables are a list", get(&[("query", "{ dbSeq }"), ("variables", "[]")])),
    ];
    let mut table = String::new();
    for (name, request) in cases {
        let (status, body) = sent(request).await;
        assert_eq!((body.get("data"), &body["errors"][0]["extensions"]["code"]), (None, &json!("INVALID")), "{name}");
        table += &format!("{name:22}{status} {}\n", body["errors"][0]["message"].as_str().unwrap());
    }
    assert_eq!(app.db_seq().await, before);
    snapshot_text!("unfit_requests", table);
}

#[tokio::test]
async fn the_accepted_media_type_decides_the_status_of_a_wrong_document() {
    let app = TestApp::start().await;
    for (accept, kind, status) in [
        ("*/*", JSON, 200),
        (MODERN, MODERN, 400),
        ("application/json, application/graphql-response+json", MODERN, 400),
        ("application/graphql-response+json;q=0.5, application/json", JSON, 200),
        ("text/html, */*;q=0.8", JSON, 200),
    ] {
        let response = app.anonymous().graphql("{", json!({})).header("accept", accept).send().await.unwrap();
        assert_eq!(header(&response, "content-type"), format!("{kind}; charset=utf-8"), "{accept}");
        assert_eq!(response.status(), status, "{accept}");
    }
    let refused_field = app.anonymous().graphql(MUTATION, json!({})).header("accept", MODERN);
    assert_eq!(sent(refused_field).await.0, 200);
}

#[tokio::test]
async fn a_body_saved_by_an_editor_is_read_like_a_clean_one() {
    let app = TestApp::start().await;
    let body = "\u{feff}\r\n{\r\n\"query\": \"{ __typename }\", \"operationName\": \"\", \"variables\": null }\r\n";
    let request = app.anonymous().request(Method::POST, "/graphql").body(body);
    let request = request.header("content-type", "Application/JSON; charset=UTF-8");
    assert_eq!(sent(request).await, (200, json!({ "data": { "__typename": "Query" } })));
}

#[tokio::test]
async fn a_get_query_is_revalidated_by_its_etag_and_never_shared() {
    let app = TestApp::start().await;
    let get = async |client: Client, etag: &str| {
        let query = [("query", "{ viewer { __typename } reciters { totalCount } }")];
        client.request(Method::GET, "/graphql").query(&query).header("if-none-match", etag).send().await.unwrap()
    };
    let first = get(app.operator(), "\"other\"").await;
    let etag = header(&first, "etag");
    assert_eq!((first.status().as_u16(), header(&first, "cache-control")), (200, "private, no-cache"));

    let again = get(app.operator(), &format!("\"other\", {etag}")).await;
    assert_eq!((again.status().as_u16(), header(&again, "etag")), (304, etag));
    assert_eq!(get(app.anonymous(), etag).await.status(), 200);
    app.operator().add_reciter("husary").await;
    assert_eq!(get(app.operator(), etag).await.status(), 200);

    let posted = app.operator().graphql("{ dbSeq }", json!({})).send().await.unwrap();
    assert_eq!((header(&posted, "cache-control"), header(&posted, "etag")), ("no-store", ""));
}

#[tokio::test]
async fn only_listed_origins_get_cookies_and_only_a_star_lets_others_in() {
    for (flag, stranger) in [("", ""), (",*", "https://other.example")] {
        let app = TestApp::builder().flag(&format!("--cors-origin=https://App.example:443/{flag}")).start().await;
        for (origin, expected) in
            [("https://app.example", ("https://app.example", "true")), ("https://other.example", (stranger, ""))]
        {
            let preflight = app.anonymous().request(Method::OPTIONS, "/graphql");
            let preflight = preflight.header("access-control-request-method", "POST");
            let refused = app.anonymous().bearing("wrong").graphql("{ dbSeq }", json!({}));
            for request in [preflight, refused] {
                let response = request.header("origin", origin).send().await.unwrap();
                let allow = |what| header(&response, &format!("access-control-allow-{what}"));
                assert_eq!((allow("origin"), allow("credentials")), expected);
            }
        }
    }
    let failure = TestApp::builder().flag("--cors-origin=app.example").failure().await;
    assert!(failure.contains("write an origin such as"), "{failure}");
}

#[tokio::test]
async fn only_a_large_answer_is_compressed() {
    let app = TestApp::start().await;
    for (query, encoding) in [("{ dbSeq }", ""), ("{ __schema { types { name description } } }", "gzip")] {
        let request = app.anonymous().graphql(query, json!({})).header("accept-encoding", "gzip");
        let response = request.send().await.unwrap();
        assert_eq!(header(&response, "content-encoding"), encoding);
        assert_eq!(response.bytes().await.unwrap().starts_with(&[0x1f, 0x8b]), encoding == "gzip");
    }
}

#[tokio::test]
async fn a_request_id_is_echoed_or_made_and_is_logged_without_any_secret() {
    let folder = tempfile::TempDir::new().unwrap();
    let log = folder.path().join("log");
    let mut command = inspector(folder.path());
    command.env("INSPECTOR_LOG", "inspector=trace").stderr(std::fs::File::create(&log).unwrap());
    let server = Process::serve(&mut command).await;
    let id_for = async |id: &str| {
        let request = server.operator().request(Method::GET, "/graphql?query={dbSeq}&code=hush");
        header(&request.header("x-request-id", id).send().await.unwrap(), "x-request-id").to_owned()
    };
    assert_eq!(id_for("from-the-proxy").await, "from-the-proxy");
    let made = id_for("level=\"forged\"").await;
    assert_ne!(made, id_for("").await);

    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("from-the-proxy") && log.contains(&made), "{log}");
    assert!(!["forged", "hush", OPERATOR_TOKEN].iter().any(|secret| log.contains(secret)), "{log}");
}

#[tokio::test]
async fn a_mutation_runs_to_its_end_when_its_client_goes_away() {
    let app = TestApp::start().await;
    let add =
        |number| format!(r#"a{number}: reciterAdd(input: {{ slug: "r_{number}", nameEn: "R" }}) {{ __typename }}"#);
    let mutation = format!("mutation {{ {} }}", (0..60).map(add).collect::<String>());
    let before = app.db_seq().await;
    let request = tokio::spawn(app.operator().graphql(&mutation, json!({})).send());
    while app.db_seq().await == before && !request.is_finished() {
        tokio::task::yield_now().await;
    }
    request.abort();
    eventually("every field has run", async || app.db_seq().await == before + 60).await;
}
