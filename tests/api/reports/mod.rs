pub mod layouts;
mod rebuilt;
mod removal;

use std::time::Duration;

use crate::support::*;

pub const SCREEN: &str = include_str!("../../../examples/screens/reports.graphql");
pub const FILE: &str = "mutation($input: ReportInput!, $token: String) { reportFile(input: $input, anonToken: $token) {
    created report { id status stale comment resolverComment createdAt updatedAt target { key } } } }";
pub const RESOLVE: &str =
    r#"mutation($id: ID!) { reportResolve(id: $id, comment: " Fixed ") { report { status resolverComment } } }"#;
pub const DELETE: &str = "mutation($id: ID!, $token: String) { reportDelete(id: $id, anonToken: $token) { deleted } }";
const MARK_STALE: &str = "mutation($ids: [ID!]!) { reportsMarkStale(ids: $ids) { reports { id stale status } } }";

/// The deliveries `open` and `warsh`, and the discarded `gone`.
const CATALOGUE: &str = "
    INSERT INTO reciters (reciter_id, name_en) VALUES ('husary', 'Al-Husary');
    INSERT INTO deliveries (slug, riwayah, reciter_id, style, source, channel, audio_category, chapter_count, added_at, added_by_hf_id)
    SELECT column1, column2, 'husary', 'murattal', 'site', 'cdn', 'by_surah', 114, '2025-05-12T00:00:00Z', 'system_seed'
    FROM (VALUES ('open', 'hafs'), ('gone', 'hafs'), ('warsh', 'warsh'));
    INSERT INTO delivery_states (slug, state, state_since, visibility, visibility_reason)
    VALUES ('gone', 'catalogued', '2025-05-12T00:00:00Z', 'discarded', 'A duplicate');";

struct Site {
    app: TestApp,
    deliveries: Value,
}

impl Site {
    /// `changes` are made to the file before it is served.
    async fn with(changes: &[&str]) -> Self {
        let file = SqliteFile::version_25().with(CATALOGUE).with(&changes.join(";"));
        let app = TestApp::builder().adopting(&file).start().await;
        let ids = r#"{ open: delivery(slug: "open") { id } gone: delivery(slug: "gone") { id } warsh: delivery(slug: "warsh") { id } }"#;
        Self { deliveries: app.operator().query(ids).await, app }
    }

    /// The variables of a valid report, with `changes` laid over its input.
    fn report(&self, changes: Value) -> Value {
        let mut input = json!({
            "deliveryId": self.deliveries["open"]["id"], "verseKey": "2:45", "category": "OTHER",
            "target": { "kind": "VERSE" }, "comment": "Something is off",
        });
        input.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        json!({ "input": input, "token": "browser-1" })
    }

    async fn file(&self, client: &Client, changes: Value) -> Value {
        client.ok(FILE, self.report(changes)).await["reportFile"].take()
    }

    async fn id_of(&self, client: &Client, changes: Value) -> Value {
        self.file(client, changes).await["report"]["id"].take()
    }

    async fn screen(&self, client: &Client) -> Value {
        client.ok(SCREEN, json!({ "slug": "open", "verseKey": "2:45", "anonToken": "browser-1" })).await
    }
}

#[tokio::test]
async fn the_screen_counts_in_verse_order_and_shows_authors_to_owners_alone() {
    let site = Site::with(&[]).await;
    let anonymous = site.app.anonymous();
    let amina = site.app.user("amina").await;
    let snapshot = json!({ "chars": "ج", "wordText": "أَجْر", "phonemeRuleTags": ["qalqala", null], "phones": [] });
    let cell = json!({ "kind": "CELL", "wordIndex": 3, "cellIndex": 2 });
    site.file(&amina, json!({ "category": "TAJWEED", "subtype": "WRONG_RULE", "target": cell, "snapshot": snapshot }))
        .await;
    let statements =
        async || site.app.warm_statements(&amina, SCREEN, &json!({ "slug": "open", "verseKey": "2:45" })).await;
    site.file(&anonymous, json!({ "verseKey": "10:1" })).await;
    let id = site.id_of(&amina, json!({ "verseKey": "2:5" })).await;
    let few = statements().await;
    site.app.operator().ok(RESOLVE, json!({ "id": id })).await;
    site.file(&anonymous, json!({ "verseKey": "002:045" })).await;
    assert_eq!(statements().await, few);

    snapshot!("screen", site.screen(&anonymous).await);
    let authors = "{ reports(first: 2) { nodes { mine(anonToken: \"browser-1\") author { subject login role } } } }";
    let seen = async |client: &Client| client.query(authors).await["reports"]["nodes"].take();
    assert_eq!(seen(&amina).await, json!([{ "mine": true, "author": null }, { "mine": false, "author": null }]));
    assert_eq!(seen(&site.app.maintainer("bilal").await).await[0]["author"], Value::Null);
    assert_eq!(
        seen(&site.app.operator()).await[0]["author"],
        json!({ "subject": "amina", "login": "amina", "role": "CONTRIBUTOR" })
    );
    assert_eq!(
        site.app.stored(
            "SELECT json_array(hf_user_id, anon_token, snap_phoneme_rule_tags, snap_phones) FROM ts_reports LIMIT 2"
        ),
        [r#"["amina",null,"[\"qalqala\",null]",null]"#, r#"[null,"browser-1",null,null]"#]
    );
    assert_eq!(site.app.stored("SELECT count(*) FROM transitions WHERE event NOT LIKE 'access.%'"), ["0"]);
}

#[tokio::test]
async fn each_target_has_one_key() {
    let site = Site::with(&[]).await;
    for (target, key, created) in [
        (json!({ "kind": "VERSE" }), "verse:::::", true),
        (json!({ "kind": "WORD", "wordIndex": 0 }), "word:0::::", true),
        (json!({ "kind": "CELL", "wordIndex": 3, "cellIndex": 2 }), "cell:3::2::", true),
        (json!({ "kind": "CELL", "wordIndex": 3, "sourceLetterIndex": 1, "cellIndex": 2 }), "cell:3::2::", false),
        (json!({ "kind": "CELL", "wordIndex": 3, "sourceLetterIndex": 1 }), "cell:3:1:::", true),
        (json!({ "kind": "PHONEME", "wordIndex": 2, "phonemeFlatIndex": 5 }), "phoneme:2:::5:", true),
        (json!({ "kind": "COLUMN", "wordIndex": 1, "sourceLetterIndex": 4 }), "column:1:4:::", true),
        (json!({ "kind": "CELL_GROUP", "wordIndex": 6, "shareGroup": 0 }), "cell_group:6::::0", true),
    ] {
        let filed = site.file(&site.app.anonymous(), json!({ "target": target })).await;
        assert_eq!((&filed["report"]["target"]["key"], &filed["created"]), (&json!(key), &json!(created)));
    }
}

#[tokio::test]
async fn filing_again_replaces_and_reopens() {
    let site = Site::with(&[]).await;
    let id = site.id_of(&site.app.anonymous(), json!({})).await;
    site.app.operator().ok(MARK_STALE, json!({ "ids": [id] })).await;
    let resolved = site.app.operator().ok(RESOLVE, json!({ "id": id })).await;
    assert_eq!(resolved["reportResolve"]["report"], json!({ "status": "RESOLVED", "resolverComment": "Fixed" }));
    assert_eq!(
        site.app.refused(&site.app.operator(), RESOLVE, json!({ "id": id })).await["extensions"]["code"],
        "NOT_FOUND"
    );

    site.app.advance(Duration::from_secs(60));
    assert_eq!(
        site.file(&site.app.anonymous(), json!({ "verseKey": "02:045", "comment": " Still off " })).await,
        json!({ "created": false, "report": {
            "id": id, "status": "OPEN", "stale": false, "comment": "Still off", "resolverComment": null,
            "createdAt": "2026-01-05T09:00:00Z", "updatedAt": "2026-01-05T09:01:00Z", "target": { "key": "verse:::::" },
        } })
    );
}

#[tokio::test]
async fn only_its_author_deletes_a_report_and_signing_in_adopts_none() {
    let site = Site::with(&[]).await;
    let anonymous = site.app.anonymous();
    let amina = site.app.user("amina").await;
    let unsigned = site.id_of(&anonymous, json!({})).await;
    let signed = site.id_of(&amina, json!({})).await;
    for (client, id, token, deleted) in [
        (&site.app.operator(), &signed, "", false),
        (&anonymous, &signed, "browser-1", false),
        (&amina, &unsigned, "browser-1", false),
        (&anonymous, &unsigned, "browser-2", false),
        (&anonymous, &unsigned, "browser-1", true),
        (&amina, &signed, "", true),
        (&amina, &signed, "", false),
    ] {
        assert_eq!(client.ok(DELETE, json!({ "id": id, "token": token })).await["reportDelete"]["deleted"], deleted);
    }
    assert_eq!(site.app.stored("SELECT count(*) FROM ts_reports"), ["0"]);
}

#[tokio::test]
async fn a_pipeline_marks_open_reports_stale_once_and_never_audio() {
    let site = Site::with(&[]).await;
    let app = &site.app;
    let anonymous = site.app.anonymous();
    let mut ids = Vec::new();
    for changes in [json!({}), json!({ "category": "AUDIO" }), json!({ "verseKey": "3:1" })] {
        ids.push(site.id_of(&anonymous, changes).await);
    }
    app.operator().ok(RESOLVE, json!({ "id": ids[2] })).await;
    let pipeline = app.token(json!({ "name": "ci", "scope": "PIPELINE" })).await;
    let maintainer = app.maintainer("bilal").await;
    let stale = "{ reports(filter: { stale: true, status: OPEN, chapters: [2, 3] }) { nodes { id } } }";
    for (client, query, variables) in [
        (&maintainer, MARK_STALE, json!({ "ids": ids })),
        (&maintainer, RESOLVE, json!({ "id": ids[0] })),
        (&maintainer, stale, json!({})),
        (&pipeline, FILE, site.report(json!({}))),
    ] {
        assert_eq!(app.refused(client, query, variables).await["extensions"]["code"], "FORBIDDEN", "{query}");
    }
    for marked in [json!([{ "id": ids[0], "stale": true, "status": "OPEN" }]), json!([])] {
        assert_eq!(pipeline.ok(MARK_STALE, json!({ "ids": ids })).await["reportsMarkStale"]["reports"], marked);
    }
    assert_eq!(pipeline.query(stale).await["reports"]["nodes"], json!([{ "id": ids[0] }]));
    assert_eq!(pipeline.ok(RESOLVE, json!({ "id": ids[0] })).await["reportResolve"]["report"]["status"], "RESOLVED");
}

#[tokio::test]
async fn reports_on_a_discarded_delivery_are_hidden_below_maintainer() {
    let site = Site::with(&[]).await;
    let id = site.id_of(&site.app.operator(), json!({ "deliveryId": site.deliveries["gone"]["id"] })).await;
    let query = r#"query($id: ID!) { node(id: $id) { id } all: reports { totalCount }
        reports(filter: { slug: "gone" }) { totalCount } reportedVerses(slug: "gone") { openCount } }"#;
    assert_eq!(
        site.app.user("amina").await.ok(query, json!({ "id": id })).await,
        json!({ "node": null, "all": { "totalCount": 0 }, "reports": { "totalCount": 0 }, "reportedVerses": [] })
    );
    assert_eq!(
        site.app.maintainer("bilal").await.ok(query, json!({ "id": id })).await,
        json!({ "node": { "id": id }, "all": { "totalCount": 1 }, "reports": { "totalCount": 1 }, "reportedVerses": [{ "openCount": 1 }] })
    );
}

#[tokio::test]
async fn bad_input_names_its_field_and_leaves_no_trace() {
    let site = Site::with(&[]).await;
    let word = json!({ "kind": "WORD", "wordIndex": 0 });
    let mut cases = [
        json!({ "deliveryId": site.deliveries["gone"]["id"] }),
        json!({ "verseKey": "999:0" }),
        json!({ "verseKey": "5:122" }),
        json!({ "verseKey": "2:+4" }),
        json!({ "category": "SILENCE" }),
        json!({ "category": "MAPPING" }),
        json!({ "subtype": "TOO_LONG" }),
        json!({ "category": "TIMING", "target": word }),
        json!({ "category": "TIMING", "target": word, "subtype": "OTHER", "comment": " " }),
        json!({ "category": "TIMING", "target": word, "timingOffset": "LATE" }),
        json!({ "target": { "kind": "WORD", "wordIndex": -1 } }),
        json!({ "target": { "kind": "WORD", "wordIndex": 0, "cellIndex": 0 } }),
        json!({ "target": { "kind": "CELL", "wordIndex": 0 } }),
        json!({ "comment": "م".repeat(2001) }),
        json!({ "snapshot": { "phones": vec!["a"; 101] } }),
        json!({ "snapshot": { "onsetMs": 5 } }),
    ]
    .map(|changes| site.report(changes))
    .to_vec();
    cases.push(json!({ "input": site.report(json!({}))["input"], "token": "  " }));
    let mut errors = Vec::new();
    for variables in cases {
        let error = site.app.refused(&site.app.anonymous(), FILE, variables).await;
        errors.push(format!("{} {}", error["extensions"]["code"], error["message"].as_str().unwrap()));
    }
    snapshot_text!("refusals", errors.join("\n"));
    // Warsh divides that chapter into 122 verses.
    site.file(
        &site.app.user("amina").await,
        json!({ "deliveryId": site.deliveries["warsh"]["id"], "verseKey": "5:122" }),
    )
    .await;
}
