use std::time::Duration;

use super::{screens::DASHBOARD, *};

/// | Reciter | Deliveries |
/// |---|---|
/// | `husary` | hafs, published; warsh, partial, catalogued |
/// | `ahmad` | warsh, requested an hour later |
/// | `zaid` | three of hafs, never touched |
async fn site() -> Site {
    let site = Site::start().await;
    let operator = &site.operator;
    let warsh = async |id: &Value, more| {
        operator.perform(id, "deliveryUpdate", &format!(r#"patch: {{ riwayah: "warsh" {more} }}"#)).await
    };
    let named = async |slug, names: &str| {
        let id = operator.add_reciter(slug).await;
        operator.perform(&id, "reciterUpdate", &format!("patch: {{ {names} }}")).await;
        id
    };
    site.delivery("husary_hafs", Stage::Published).await;
    warsh(&site.delivery("husary_warsh", Stage::Catalogued).await, "chapterCount: 30").await;
    site.advance(Duration::from_hours(1));
    let ahmad = named("ahmad", r#"nameEn: "ahmad Al-Mustafa", nameAr: "أَحْمَد مصطفى""#).await;
    let id = operator.add_delivery("ahmad_warsh", &ahmad).await;
    warsh(&id, "").await;
    operator.perform(&id, "deliveryRequest", "").await;
    let zaid = named("zaid", r#"nameEn: "Bin 100% O'Zaid""#).await;
    for slug in ["zaid_1", "zaid_2", "zaid_3"] {
        operator.add_delivery(slug, &zaid).await;
    }
    site
}

async fn listed(client: &Client, variables: Value) -> Vec<String> {
    let reciters = client.ok(DASHBOARD, variables).await["reciters"].take();
    assert_eq!(reciters["totalCount"], reciters["nodes"].as_array().unwrap().len());
    texts(&reciters["nodes"], "slug")
}

#[tokio::test]
async fn each_order_pages_alike_and_refuses_anothers_cursor() {
    let site = site().await;
    let orders = [
        ("SLUG", ["ahmad", "husary", "zaid"]),
        ("STATUS", ["husary", "ahmad", "zaid"]),
        ("RECENT", ["ahmad", "husary", "zaid"]),
        ("ALPHABETICAL", ["ahmad", "zaid", "husary"]),
        ("COMBINATIONS", ["zaid", "husary", "ahmad"]),
    ];
    let client = site.anonymous();
    let mut after = Value::Null;
    for (order, expected) in orders {
        let foreign = client.send(DASHBOARD, json!({ "orderBy": order, "after": after.take() })).await;
        assert_eq!(foreign.code(), if order == "SLUG" { "ok" } else { "INVALID" });
        for slug in expected {
            let page =
                client.ok(DASHBOARD, json!({ "orderBy": order, "first": 1, "after": after })).await["reciters"].take();
            assert_eq!(texts(&page["nodes"], "slug"), [slug], "{order}");
            after = page["pageInfo"]["endCursor"].clone();
        }
    }
}

#[tokio::test]
async fn filters_hold_for_one_delivery_and_a_facet_ignores_its_own() {
    let site = site().await;
    let client = &site.anonymous();
    let passing = async |filter| listed(client, json!({ "deliveries": filter })).await;
    assert_eq!(passing(json!({ "riwayahs": ["warsh"], "buckets": ["PUBLISHED"] })).await, [""; 0]);
    assert_eq!(passing(json!({ "riwayahs": ["warsh"], "buckets": ["PUBLISHED", "REQUESTED"] })).await, ["ahmad"]);
    assert_eq!(passing(json!({ "coverages": ["PARTIAL"], "styles": [] })).await, ["husary"]);
    assert_eq!(passing(json!({ "recordingContexts": ["studio"] })).await, [""; 0]);

    let chosen = json!({ "search": "husary", "deliveries": { "riwayahs": ["warsh"], "coverages": ["PARTIAL"] } });
    let page = client.ok(DASHBOARD, chosen).await;
    let counts = |list: &Value| {
        list.as_array().unwrap().iter().map(|facet| facet["count"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(counts(&page["deliveryFacets"]["riwayahs"]), [0, 1]);
    assert_eq!(counts(&page["deliveryFacets"]["coverages"]), [1, 1]);
    assert_eq!(counts(&page["recitersPerBucket"]), [1, 1, 0, 0, 1]);
    let husary = &page["reciters"]["nodes"][0];
    assert_eq!(texts(&husary["deliveries"], "slug"), ["husary_warsh"]);
    assert_eq!((&husary["summary"]["coverage"], &husary["summary"]["chapterCount"]), (&json!("MIXED"), &json!(144)));

    let endless = client.send(DASHBOARD, json!({ "deliveries": { "styles": vec!["murattal"; 101] } })).await;
    assert_eq!(endless.body["errors"][0]["extensions"], json!({ "code": "INVALID", "field": "styles" }));
}

#[tokio::test]
async fn a_search_is_plain_text_in_either_script_by_every_route() {
    let site = site().await;
    let searches = [
        ("احمد", &["ahmad"][..]),
        ("مصطفي", &["ahmad"]),
        ("AL-MUS", &["ahmad"]),
        ("al mus", &["ahmad"]),
        ("%", &["zaid"]),
        ("'", &["zaid"]),
        ("_", &[]),
        ("\" OR 1=1 --", &[]),
        (" ", &["ahmad", "husary", "zaid"]),
    ];
    let others = "query($search: String) {
        reciters(filter: { search: $search }) { nodes { slug } }
        deliveries(filter: { search: $search }) { nodes { reciter { slug } } } }";
    let client = site.anonymous();
    for (search, expected) in searches {
        assert_eq!(listed(&client, json!({ "search": search, "orderBy": "SLUG" })).await, expected, "{search}");
        let found = client.ok(others, json!({ "search": search })).await;
        assert_eq!(texts(&found["reciters"]["nodes"], "slug"), expected, "{search}");
        let mut theirs: Vec<_> =
            found["deliveries"]["nodes"].as_array().unwrap().iter().map(|node| &node["reciter"]["slug"]).collect();
        theirs.dedup();
        assert_eq!(json!(theirs), json!(expected), "{search}");
    }
    assert_eq!(client.send(DASHBOARD, json!({ "search": "a".repeat(201) })).await.code(), "INVALID");
}
