use crate::support::*;

const EDIT_RECITER: &str = "mutation($id: ID!, $patch: ReciterPatch!) {
    reciterUpdate(id: $id, patch: $patch) { reciter { nameEn nameAr country notes } } }";
const EDIT_DELIVERY: &str = "mutation($id: ID!, $patch: DeliveryPatch!) {
    deliveryUpdate(id: $id, patch: $patch) { delivery { recordingYear recordingContext { name } riwayah { name } } } }";
const ADD_ALIAS: &str = "mutation($input: AliasInput!) { aliasAdd(input: $input) { alias { kind old new ts } } }";

/// A server with the reciter `husary` and the delivery `husary_cdn`, and their ids.
async fn catalogue() -> (TestApp, Value, Value) {
    let app = TestApp::start().await;
    app.operator().add_vocabulary().await;
    let reciter = app.operator().add_reciter("husary").await;
    let delivery = app.operator().add_delivery("husary_cdn", &reciter).await;
    (app, reciter, delivery)
}

#[tokio::test]
async fn adding_a_source_returns_it() {
    let app = TestApp::start().await;
    let add = r#"mutation { sourceAdd(input: { slug: "radio", name: " Radio " }) { source { slug name } } }"#;
    assert_eq!(app.operator().query(add).await["sourceAdd"]["source"], json!({ "slug": "radio", "name": "Radio" }));
}

#[tokio::test]
async fn anyone_reads_what_was_added() {
    let (app, ..) = catalogue().await;
    let everything = r#"{
        dbSeq
        riwayahs { slug short name }  styles { slug }  recordingContexts { slug name }
        sources { slug name url audioCategories }  channels { slug hostPatterns ghReleaseEligible }
        sourceChannels { source { slug } channel { slug } deliveryCount }
        reciter(slug: "husary") { id nameEn deliveries {
            id slug state stateSince visibility addedAt audioCategory chapterCount codec container bitrateMode
            reciter { slug } riwayah { name } style { name } source { name } channel { name } recordingContext { name }
        } }
    }"#;
    snapshot!("whole_catalogue", app.anonymous().query(everything).await);
}

#[tokio::test]
async fn omitted_keeps_null_clears_and_an_edit_that_changes_nothing_writes_nothing() {
    let (app, id, _) = catalogue().await;
    let edit = async |patch| {
        app.operator().ok(EDIT_RECITER, json!({ "id": id, "patch": patch })).await["reciterUpdate"]["reciter"].take()
    };
    edit(json!({ "nameAr": "الحُصَري", "country": "eg", "notes": "A note" })).await;
    let cleared = edit(json!({ "notes": null })).await;
    assert_eq!(cleared, json!({ "nameEn": "Reciter husary", "nameAr": "الحُصَري", "country": "EG", "notes": null }));

    let before = app.db_seq().await;
    edit(json!({ "country": "EG", "notes": "  " })).await;
    assert_eq!(app.db_seq().await, before);

    let log = r#"{ transitions(last: 1) { nodes { event reciter { slug } changes { field from to } } } }"#;
    assert_eq!(
        app.operator().query(log).await["transitions"]["nodes"][0],
        json!({ "event": "catalog.edited", "reciter": { "slug": "husary" }, "changes": [{ "field": "notes", "from": "A note", "to": null }] })
    );
}

#[tokio::test]
async fn a_year_is_gregorian_or_hijri_from_1885_until_now() {
    let (app, _, id) = catalogue().await;
    for (year, code) in [
        (1301, "INVALID"),
        (1302, "ok"),
        (1437, "ok"),
        (1448, "ok"),
        (1449, "INVALID"),
        (1884, "INVALID"),
        (1885, "ok"),
        (2026, "ok"),
        (2027, "INVALID"),
    ] {
        let reply = app.operator().send(EDIT_DELIVERY, json!({ "id": id, "patch": { "recordingYear": year } })).await;
        assert_eq!(reply.code(), code, "{year}");
    }
}

#[tokio::test]
async fn bad_input_names_its_field_and_remedy_and_leaves_no_trace() {
    let (app, reciter, delivery) = catalogue().await;
    let delivery_with = |field: &str, value: Value| {
        let mut input = delivery_input("husary_other", &reciter);
        input["input"][field] = value;
        (ADD_DELIVERY, input)
    };
    let cases = [
        (ADD_RECITER, reciter_input("husary")),
        (ADD_RECITER, reciter_input("Al-Husary")),
        (ADD_RECITER, reciter_input("a")),
        (ADD_RECITER, json!({ "input": { "slug": "blank", "nameEn": " " } })),
        (EDIT_RECITER, json!({ "id": reciter, "patch": { "nameEn": null } })),
        (EDIT_RECITER, json!({ "id": reciter, "patch": { "country": "Egypt" } })),
        (EDIT_RECITER, json!({ "id": reciter, "patch": { "notes": "م".repeat(501) } })),
        (EDIT_RECITER, json!({ "id": delivery, "patch": {} })),
        delivery_with("slug", json!("husary_cdn")),
        delivery_with("reciterId", json!("nobody")),
        delivery_with("riwayah", json!("qalun")),
        delivery_with("recordingContext", json!("stadium")),
        delivery_with("chapterCount", json!(-1)),
        delivery_with("channels", json!(6)),
        delivery_with("sourceUrl", json!("javascript:alert(1)")),
        (EDIT_DELIVERY, json!({ "id": delivery, "patch": { "bitrateMode": "MIXED", "bitrateKbpsNominal": 64 } })),
        (r#"mutation { styleAdd(input: { slug: "murattal", short: "m", name: "M" }) { __typename } }"#, json!({})),
        (r#"mutation { styleAdd(input: { slug: "hadr", short: "", name: "Hadr" }) { __typename } }"#, json!({})),
        (ADD_ALIAS, json!({ "input": { "kind": "RECITER", "old": "husary", "new": "husary" } })),
        (ADD_ALIAS, json!({ "input": { "kind": "DELIVERY", "old": "husary_old", "new": "husary" } })),
    ];
    let mut errors = Vec::new();
    for (query, variables) in cases {
        let error = app.refused(&app.operator(), query, variables).await;
        errors.push(format!("{} {}", error["extensions"], error["message"].as_str().unwrap()));
    }
    snapshot_text!("refusals", errors.join("\n"));
}

#[tokio::test]
async fn each_mutation_field_is_its_own_transaction() {
    let (app, ..) = catalogue().await;
    let before = app.db_seq().await;
    let three = r#"mutation {
        a: reciterAdd(input: { slug: "first", nameEn: "First" }) { reciter { slug } }
        b: reciterAdd(input: { slug: "first", nameEn: "Again" }) { reciter { slug } }
        c: reciterAdd(input: { slug: "third", nameEn: "Third" }) { reciter { slug } }
    }"#;
    let reply = app.operator().send(three, json!({})).await;
    assert_eq!(
        reply.body["data"],
        json!({ "a": { "reciter": { "slug": "first" } }, "b": null, "c": { "reciter": { "slug": "third" } } })
    );
    assert_eq!((reply.status, &reply.error()["path"]), (200, &json!(["b"])));
    assert_eq!(app.db_seq().await, before + 2);
}

#[tokio::test]
async fn a_look_up_by_an_old_slug_finds_the_new_and_the_old_stays_retired() {
    let (app, ..) = catalogue().await;
    for (kind, old, new) in [("RECITER", "hussary", "husary"), ("DELIVERY", "hussary_cdn", "husary_cdn")] {
        app.operator().ok(ADD_ALIAS, json!({ "input": { "kind": kind, "old": old, "new": new } })).await;
    }
    let found = r#"{ reciter(slug: "hussary") { slug } delivery(slug: "hussary_cdn") { slug } miss: delivery(slug: "hussary") { slug } }"#;
    assert_eq!(
        app.anonymous().query(found).await,
        json!({ "reciter": { "slug": "husary" }, "delivery": { "slug": "husary_cdn" }, "miss": null })
    );
    assert_eq!(
        app.refused(&app.operator(), ADD_RECITER, reciter_input("hussary")).await["extensions"]["code"],
        "CONFLICT"
    );
    assert_eq!(app.stored("SELECT kind FROM catalog_aliases ORDER BY id"), ["reciter_id", "slug"]);
}

#[tokio::test]
async fn notes_and_reciters_without_a_public_delivery_are_for_maintainers() {
    let (app, husary, _) = catalogue().await;
    app.operator().ok(EDIT_RECITER, json!({ "id": husary, "patch": { "notes": "Private" } })).await;
    let unlisted = app.operator().add_reciter("unlisted").await;
    let query = "query($id: ID!) { node(id: $id) { __typename } reciters { totalCount nodes { notes } } }";
    assert_eq!(
        app.user("amina").await.ok(query, json!({ "id": unlisted })).await,
        json!({ "node": null, "reciters": { "totalCount": 1, "nodes": [{ "notes": null }] } })
    );
    assert_eq!(
        app.maintainer("bilal").await.ok(query, json!({ "id": unlisted })).await,
        json!({ "node": { "__typename": "Reciter" }, "reciters": { "totalCount": 2, "nodes": [{ "notes": "Private" }, { "notes": null }] } })
    );
}

#[tokio::test]
async fn search_reads_both_names_and_treats_its_text_as_text() {
    let app = TestApp::start().await;
    for (slug, english, arabic) in [("ahmad", "Ahmad Al-Ajmi", "أَحْمَد"), ("mustafa", "100% Mustafa", "مصطفى")]
    {
        app.operator().ok(ADD_RECITER, json!({ "input": { "slug": slug, "nameEn": english, "nameAr": arabic } })).await;
    }
    let cases: [(&str, &[&str]); 8] = [
        ("احمد", &["ahmad"]),
        ("مصطفي", &["mustafa"]),
        ("al-AJ", &["ahmad"]),
        ("al ajmi", &["ahmad"]),
        ("%", &["mustafa"]),
        ("_", &[]),
        ("' OR '1'='1", &[]),
        ("", &["ahmad", "mustafa"]),
    ];
    for (search, expected) in cases {
        let query = "query($search: String) { reciters(filter: { search: $search }) { nodes { slug } } }";
        let found = app.operator().ok(query, json!({ "search": search })).await;
        assert_eq!(texts(&found["reciters"]["nodes"], "slug"), expected, "{search}");
    }
}

#[tokio::test]
async fn a_first_discard_leaves_no_public_trace_once_it_is_undone() {
    let (app, _, id) = catalogue().await;
    app.advance(std::time::Duration::from_secs(3600));
    let there_and_back = r#"mutation($id: ID!) {
        deliveryDiscard(id: $id, reason: "Looks like a duplicate") { __typename }
        deliveryUndiscard(id: $id, reason: "It is no duplicate") { __typename } }"#;
    app.operator().ok(there_and_back, json!({ "id": id })).await;
    let look = r#"{ delivery(slug: "husary_cdn") { addedAt stateSince bucketHistory { bucket } } }"#;
    let seen = app.anonymous().query(look).await["delivery"].take();
    assert_eq!(seen["stateSince"], seen["addedAt"]);
    assert_eq!(seen["bucketHistory"], json!([]));
}
