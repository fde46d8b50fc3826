use std::time::Duration;

use crate::support::*;

pub const RAIL: &str = include_str!("../../examples/screens/activity-rail.graphql");
const HIDE: &str = r#"mutation($id: String!, $reason: String! = "Announced by mistake") {
    activityCardHide(auditId: $id, reason: $reason) { tombstone { auditId } } }"#;
const RESTORE: &str = "mutation($id: String!) { activityCardRestore(auditId: $id) { tombstone { auditId } } }";

/// A log as the Python service left it. Each row's hash says what the row is there for.
const HISTORY: &str = "
    INSERT INTO riwayahs VALUES ('hafs', 'hafs', 'Hafs'); INSERT INTO styles VALUES ('murattal', 'murattal', 'Murattal');
    INSERT INTO reciters (reciter_id, name_en, name_ar) VALUES ('husary', 'Al-Husary', 'الحصري');
    INSERT INTO deliveries (slug, reciter_id, riwayah, style, source, channel, audio_category, chapter_count, added_at, added_by_hf_id)
    SELECT value, 'husary', 'hafs', 'murattal', 'site', 'cdn', 'by_surah', 114, '2025-05-12T00:00:00Z', 'system_seed'
    FROM json_each('[\"open\", \"gone\"]');
    INSERT INTO delivery_states (slug, state, state_since, visibility, visibility_reason)
    VALUES ('gone', 'catalogued', '2025-05-12T00:00:00Z', 'discarded', 'A duplicate');
    INSERT INTO transitions (id, content_hash, ts, event, slug, result, actor_id, actor_login_snapshot)
    SELECT column1, column1, column2, column3, column4, column5, 'id-amina', 'amina' FROM (VALUES
        ('too old', '2025-11-30T23:59:59.999999Z', 'reciter.claimed', 'open', 'ok'),
        ('added', '2025-12-01T00:00:00Z', 'catalog.added', 'open', 'ok'),
        ('requested', '2025-12-01T00:00:00.000001Z', 'reciter.requested', 'open', 'ok'),
        ('aligned', '2025-12-02T00:00:00+00:00', 'reciter.alignment_completed', 'open', 'ok'),
        ('claimed', '2025-12-03T00:00:00Z', 'reciter.claimed', 'open', 'ok'),
        ('published', '2025-12-03T00:00:00Z', 'reciter.published', 'open', 'ok'),
        ('failed', '2025-12-04T00:00:00Z', 'reciter.claimed', 'open', 'error'),
        ('other event', '2025-12-04T00:00:00Z', 'reciter.released', 'open', 'ok'),
        ('no slug', '2025-12-04T00:00:00Z', 'catalog.added', NULL, 'ok'),
        ('vanished', '2025-12-04T00:00:00Z', 'reciter.claimed', 'vanished', 'ok'),
        ('discarded', '2025-12-04T00:00:00Z', 'reciter.requested', 'gone', 'ok'));";
const SHOWN: [&str; 5] = ["published", "claimed", "aligned", "requested", "added"];

async fn site() -> TestApp {
    TestApp::builder().adopting(&SqliteFile::version_25().with(HISTORY)).start().await
}

async fn audit_ids(client: &Client, variables: Value) -> Vec<String> {
    let feed = client.ok(RAIL, variables).await["activity"].take();
    let ids = texts(&feed["nodes"], "auditId");
    assert_eq!(feed["totalCount"], ids.len());
    ids
}

#[tokio::test]
async fn only_five_events_on_public_deliveries_make_cards_and_only_owners_see_actors() {
    let app = site().await;
    snapshot!("rail", app.anonymous().query(RAIL).await);
    let actors = "{ activity(first: 1) { nodes { actorLogin actorSubject } } }";
    for (client, actor) in [
        (app.maintainer("bilal").await, json!({ "actorLogin": null, "actorSubject": null })),
        (app.operator(), json!({ "actorLogin": "amina", "actorSubject": "id-amina" })),
    ] {
        assert_eq!(audit_ids(&client, json!({})).await, SHOWN);
        assert_eq!(client.query(actors).await["activity"]["nodes"][0], actor);
    }
}

#[tokio::test]
async fn the_window_moves_with_the_month_unless_since_is_given() {
    let app = site().await;
    for (since, count) in
        [("2020-01-01T00:00:00Z", 6), ("2025-12-01T00:00:00.000001Z", 4), ("2025-12-02T03:00:00+03:00", 3)]
    {
        assert_eq!(audit_ids(&app.anonymous(), json!({ "since": since })).await.len(), count, "{since}");
    }
    assert_eq!(audit_ids(&app.anonymous(), json!({})).await, SHOWN);
    app.advance(Duration::from_secs(27 * 24 * 3600));
    assert_eq!(audit_ids(&app.anonymous(), json!({})).await, [] as [&str; 0]);
}

#[tokio::test]
async fn pages_meet_in_both_directions_even_within_one_instant() {
    let app = site().await;
    for (arguments, backward) in [("first: 1, after: $at", false), ("last: 1, before: $at", true)] {
        let query =
            format!("query($at: String) {{ activity({arguments}) {{ edges {{ cursor node {{ auditId }} }} }} }}");
        let mut seen = Vec::new();
        let mut at = Value::Null;
        while let Some(edge) = app.anonymous().ok(&query, json!({ "at": at })).await["activity"]["edges"].get(0) {
            seen.insert(if backward { 0 } else { seen.len() }, edge["node"]["auditId"].clone());
            at = edge["cursor"].clone();
        }
        assert_eq!(seen, SHOWN);
    }
}

#[tokio::test]
async fn adding_a_delivery_makes_a_card_and_more_cards_take_no_more_statements() {
    let app = TestApp::start().await;
    app.operator().add_vocabulary().await;
    let reciter = app.operator().add_reciter("husary").await;
    let mut statements = Vec::new();
    for slugs in [&["aa"][..], &["bb", "cc", "dd"]] {
        for slug in slugs {
            app.operator().add_delivery(slug, &reciter).await;
        }
        statements.push(app.warm_statements(&app.anonymous(), RAIL, &json!({})).await);
    }
    assert_eq!(statements[0], statements[1]);
    assert_eq!(texts(&app.anonymous().query(RAIL).await["activity"]["nodes"], "kind"), ["ADDED"; 4]);
}

#[tokio::test]
async fn an_owner_hides_a_card_from_everyone_and_can_bring_it_back() {
    let app = site().await;
    let owner = app.owner("omar").await;
    let maintainer = app.maintainer("bilal").await;
    let card = json!({ "id": "claimed" });
    let list = "{ activityTombstones { totalCount nodes { auditId reason hiddenBy { login } transition { event } } } }";
    for (client, query, variables, code) in [
        (&maintainer, HIDE, card.clone(), "FORBIDDEN"),
        (&maintainer, RESTORE, card.clone(), "FORBIDDEN"),
        (&maintainer, list, json!({}), "FORBIDDEN"),
        (&owner, HIDE, json!({ "id": "claimed", "reason": "oops" }), "INVALID"),
        (&owner, RESTORE, card.clone(), "NOT_FOUND"),
    ] {
        assert_eq!(app.refused(client, query, variables).await["extensions"]["code"], code, "{query}");
    }

    owner.ok(HIDE, card.clone()).await;
    owner.ok(HIDE, json!({ "id": "claimed", "reason": "A second thought" })).await;
    assert_eq!(audit_ids(&owner, json!({})).await, ["published", "aligned", "requested", "added"]);
    let tombstone = json!({
        "auditId": "claimed", "reason": "Announced by mistake", "hiddenBy": { "login": "omar" },
        "transition": { "event": "reciter.claimed" },
    });
    assert_eq!(owner.query(list).await["activityTombstones"], json!({ "totalCount": 1, "nodes": [tombstone] }));

    owner.ok(RESTORE, card).await;
    assert_eq!(audit_ids(&app.anonymous(), json!({})).await, SHOWN);
    assert_eq!(
        app.stored("SELECT event || payload FROM transitions WHERE event LIKE 'admin.%' ORDER BY seq"),
        [r#"admin.activity_deleted{"audit_id":"claimed"}"#, r#"admin.activity_restored{"audit_id":"claimed"}"#]
    );
}
