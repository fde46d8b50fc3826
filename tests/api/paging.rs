use crate::support::*;

const PAGE: &str = "query($first: Int, $after: String, $last: Int, $before: String) {
    reciters(first: $first, after: $after, last: $last, before: $before) {
        totalCount edges { cursor node { slug } } nodes { slug }
        pageInfo { hasNextPage hasPreviousPage startCursor endCursor } } }";

#[tokio::test]
async fn pages_go_both_ways_and_do_not_slip_when_rows_are_added() {
    let app = TestApp::start().await;
    let operator = app.operator();
    for slug in ["bb", "cc", "dd", "ee", "ff"] {
        operator.add_reciter(slug).await;
    }
    let page = async |arguments| operator.ok(PAGE, arguments).await["reciters"].take();
    let first = page(json!({ "first": 2 })).await;
    operator.add_reciter("aa").await;
    let second = page(json!({ "first": 2, "after": first["pageInfo"]["endCursor"] })).await;
    assert_eq!(texts(&second["nodes"], "slug"), ["dd", "ee"]);
    let back = page(json!({ "last": 2, "before": second["pageInfo"]["startCursor"] })).await;
    assert_eq!((&back["edges"], &back["pageInfo"]["hasPreviousPage"]), (&first["edges"], &json!(true)));
    let end = page(json!({ "last": 1 })).await;
    assert_eq!((&end["nodes"], &end["pageInfo"]["hasNextPage"]), (&json!([{ "slug": "ff" }]), &json!(false)));
    snapshot!("first_page", first);
}

#[tokio::test]
async fn bad_paging_arguments_are_named() {
    let app = TestApp::start().await;
    let cases = [
        (json!({ "first": -1 }), "first"),
        (json!({ "last": 1001 }), "last"),
        (json!({ "first": 1, "last": 1 }), "last"),
        (json!({ "after": "not a cursor" }), "after"),
        (json!({ "before": "MTI" }), "before"),
    ];
    for (arguments, field) in cases {
        let error = app.anonymous().send(PAGE, arguments).await.error();
        assert_eq!((&error["extensions"]["code"], &error["extensions"]["field"]), (&json!("INVALID"), &json!(field)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_number_of_statements_does_not_grow_with_the_page() {
    let file = SqliteFile::version_25().with(
        "INSERT INTO riwayahs VALUES ('hafs', 'h', 'H'); INSERT INTO styles VALUES ('murattal', 'm', 'M');
         INSERT INTO sources (slug, name) VALUES ('site', 'S'); INSERT INTO channels (slug, short, name) VALUES ('cdn', 'c', 'C');
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
         INSERT INTO reciters (reciter_id, name_en) SELECT 'r' || i, 'R' FROM n;
         INSERT INTO users (hf_user_id) SELECT reciter_id FROM reciters;
         INSERT INTO deliveries (slug, reciter_id, riwayah, style, source, channel, audio_category, chapter_count, added_at, added_by_hf_id)
         SELECT reciter_id, reciter_id, 'hafs', 'murattal', 'site', 'cdn', 'by_surah', 1, '2026-01-01T00:00:00Z', 'x' FROM reciters;
         INSERT INTO transitions (id, ts, slug, event, actor_id) SELECT slug, added_at, slug, 'catalog.edited', slug FROM deliveries;",
    );
    let app = TestApp::builder().adopting(&file).start().await;
    let query = "query($size: Int) {
        deliveries(first: $size) { totalCount nodes { state reciter { notes deliveries { riwayah { name } reciter { slug } } }
            style { name } source { name } channel { name } } }
        transitions(first: $size) { nodes { actor { role } delivery { reciter { slug } } } } }";
    let statements = async |size| app.statements(&app.operator(), query, json!({ "size": size })).await;
    // The first request also loads the vocabulary.
    statements(1).await;
    let few = statements(2).await;
    let many = statements(400).await;
    assert!(many <= few && few < 15, "{few} statements for 2 rows, {many} for 400");
}
