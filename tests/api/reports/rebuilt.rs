//! Filing, hiding and privacy in a database of version 28 or later.

use super::{layouts::VERSION_35, *};

const FILE_MANY: &str = "mutation($inputs: [ReportInput!]!, $token: String) {
    reportsFile(inputs: $inputs, anonToken: $token) { createdCount updatedCount reports { id comment target { key } } } }";

fn on(kind: &str, target_id: &str) -> Value {
    json!({ "kind": kind, "readingId": "r1", "targetId": target_id })
}

fn in_word(word_id: Value) -> String {
    json!({ "shard_schema_version": 15, "native": { "word_id": word_id } }).to_string()
}

impl Site {
    fn batch(&self, changes: &[Value]) -> Value {
        let inputs: Vec<_> = changes.iter().map(|changes| self.report(changes.clone())["input"].take()).collect();
        json!({ "inputs": inputs, "token": "browser-1" })
    }
}

#[tokio::test]
async fn a_batch_of_every_category_is_stored_as_the_python_service_stores_it() {
    let site = Site::with(&[VERSION_35]).await;
    let snapshot =
        r#"{ "timing": { "end_ms": 9 }, "native": { "word_id": 3, "text": "أَجْر" }, "shard_schema_version": 12 }"#;
    let batch = site.batch(&[
        json!({ "category": "AUDIO", "target": on("VERSE", "2:45"), "verseKey": "002:045" }),
        json!({ "category": "TIMING", "target": on("BRIDGE", "b:1"), "timingOnset": "EARLY", "snapshotJson": snapshot }),
        json!({ "category": "TAJWEED", "target": on("GROUP", "4"), "subtype": "WRONG_RULE", "selectedRuleTags": ["idgham"] }),
        json!({ "category": "TAJWEED", "target": on("GROUP", "4"), "subtype": "MISSING_RULE", "selectedRuleTags": [] }),
        json!({ "category": "PHONEMES", "target": on("SOUND", "5"), "comment": " " }),
        json!({ "category": "SILENCE", "target": on("BOUNDARY", "6"), "subtype": "PAUSE_BOUNDARY", "timingOffset": "LATE" }),
        json!({ "category": "SILENCE", "target": on("BOUNDARY", "6"), "subtype": "PAUSE_WASL", "comment": "Joined" }),
    ]);
    let before = site.app.db_seq().await;
    let filed = site.app.anonymous().ok(FILE_MANY, batch).await["reportsFile"].take();
    assert_eq!(site.app.db_seq().await, before + 1);
    assert_eq!([&filed["createdCount"], &filed["updatedCount"]], [6, 1]);
    assert_eq!(filed["reports"][5], filed["reports"][6]);
    assert_eq!(filed["reports"][4]["target"]["key"], "r1:sound:5:");
    snapshot_text!("rows", site.app.bucket.database().rows("ts_reports").join("\n"));
}

#[tokio::test]
async fn one_bad_input_refuses_its_whole_batch_and_is_named() {
    let site = Site::with(&[VERSION_35]).await;
    let good = json!({ "target": on("VERSE", "v") });
    let with_snapshot = |snapshot: &str| json!({ "target": on("WORD", "1"), "snapshotJson": snapshot });
    let cases = [
        ("verseKey", json!({ "target": on("VERSE", "v"), "verseKey": "2:46" })),
        ("deliveryId", json!({ "target": on("VERSE", "v"), "deliveryId": site.deliveries["warsh"]["id"] })),
        ("readingId", json!({})),
        ("targetId", json!({ "target": on("WORD", " ") })),
        ("targetId", json!({ "target": on("WORD", &"x".repeat(201)) })),
        ("target", json!({ "target": { "kind": "WORD", "readingId": "r1", "targetId": "1", "wordIndex": 1 } })),
        ("kind", json!({ "target": on("CELL", "1") })),
        ("category", json!({ "target": on("COLUMN", "1"), "category": "MAPPING" })),
        ("subtype", json!({ "target": on("SOUND", "1"), "category": "TAJWEED", "subtype": "SHOULD_BE_SILENT" })),
        (
            "comment",
            json!({ "target": on("SOUND", "1"), "category": "TAJWEED", "subtype": "WRONG_RULE", "comment": null }),
        ),
        ("timingOnset", json!({ "target": on("BOUNDARY", "1"), "category": "SILENCE", "subtype": "PAUSE_BOUNDARY" })),
        ("timingOffset", json!({ "target": on("WORD", "1"), "timingOffset": "LATE" })),
        ("selectedRuleTags", json!({ "target": on("WORD", "1"), "selectedRuleTags": ["idgham"] })),
        ("snapshot", json!({ "target": on("WORD", "1"), "snapshot": { "chars": "a" } })),
        ("snapshotJson", with_snapshot("[]")),
        ("snapshotJson", with_snapshot(r#"{"native":{},"shard_schema_version":11}"#)),
        ("snapshotJson", with_snapshot(r#"{"native":{},"shard_schema_version":12,"extra":1}"#)),
        ("snapshotJson", with_snapshot(r#"{"native":{},"shard_schema_version":12,"timing":{"start_ms":1.5}}"#)),
    ];
    for (field, bad) in cases {
        let error = site.app.refused(&site.app.anonymous(), FILE_MANY, site.batch(&[good.clone(), bad])).await;
        assert_eq!(error["extensions"], json!({ "code": "INVALID", "field": field, "index": 1 }), "{error}");
    }
    for count in [0, 201] {
        let error = site.app.refused(&site.app.anonymous(), FILE_MANY, site.batch(&vec![good.clone(); count])).await;
        assert_eq!(error["extensions"]["field"], "inputs");
    }
}

#[tokio::test]
async fn private_categories_are_for_their_author_and_for_maintainers() {
    let site = Site::with(&[VERSION_35]).await;
    let anonymous = site.app.anonymous();
    let amina = site.app.user("amina").await;
    let sound = json!({ "category": "PHONEMES", "target": on("SOUND", "5") });
    site.file(&anonymous, sound.clone()).await;
    site.file(&anonymous, json!({ "target": on("VERSE", "v") })).await;
    let aminas = site.id_of(&amina, sound).await;

    let query = r#"query($token: String, $id: ID!) { node(id: $id) { id }
        reports(filter: { anonToken: $token }) { totalCount nodes { target { key } } }
        reportedVerses(slug: "open", anonToken: $token) { openCount } }"#;
    let viewers = [
        (anonymous.clone(), None, 1, false),
        (anonymous.clone(), Some("browser-2"), 1, false),
        (anonymous, Some("browser-1"), 2, false),
        (site.app.user("dawud").await, Some("browser-1"), 1, false),
        (amina, None, 2, true),
        (site.app.maintainer("bilal").await, None, 3, true),
    ];
    for (viewer, token, count, sees_aminas) in viewers {
        let seen = viewer.ok(query, json!({ "token": token, "id": aminas })).await;
        assert_eq!([&seen["reports"]["totalCount"], &seen["reportedVerses"][0]["openCount"]], [count; 2], "{seen}");
        assert_eq!(seen["node"].is_object(), sees_aminas);
    }
}

#[tokio::test]
async fn a_word_is_resolved_for_every_author_and_part() {
    let site = Site::with(&[VERSION_35]).await;
    let anonymous = site.app.anonymous();
    let amina = site.app.user("amina").await;
    let timing = |target: Value, snapshot: Option<String>| json!({ "category": "TIMING", "timingOnset": "LATE", "target": target, "snapshotJson": snapshot });
    let on_the_word = [
        site.id_of(&anonymous, timing(on("WORD", "3"), None)).await,
        site.id_of(&amina, timing(on("SOUND", "8"), Some(in_word(json!(3))))).await,
        site.id_of(&amina, timing(on("COLUMN", "9"), Some(in_word(json!("3"))))).await,
    ];
    site.file(&amina, timing(on("SOUND", "3"), Some(in_word(json!(4))))).await;
    site.file(&amina, timing(json!({ "kind": "WORD", "readingId": "r2", "targetId": "3" }), None)).await;
    site.file(&amina, json!({ "target": on("WORD", "3") })).await;

    let resolve = r#"mutation($id: ID!) { reportsResolveWord(comment: "Realigned",
        word: { deliveryId: $id, verseKey: "2:45", readingId: "r1", wordId: "3", category: TIMING }) { reports { id } } }"#;
    let variables = json!({ "id": site.deliveries["open"]["id"] });
    let resolved = site.app.operator().ok(resolve, variables.clone()).await;
    assert_eq!(json!(texts(&resolved["reportsResolveWord"]["reports"], "id")), json!(on_the_word));
    assert_eq!(site.app.stored("SELECT count(*) FROM ts_reports WHERE status = 'open'"), ["3"]);
    assert_eq!(site.app.refused(&site.app.operator(), resolve, variables).await["extensions"]["code"], "NOT_FOUND");
}

#[tokio::test]
async fn a_deleted_report_keeps_its_row_where_an_owner_can_find_it_to_remove_it() {
    let site = Site::with(&[VERSION_35]).await;
    let anonymous = site.app.anonymous();
    let id = site.id_of(&anonymous, json!({ "target": on("VERSE", "v") })).await;
    anonymous.ok(DELETE, json!({ "id": id, "token": "browser-1" })).await;
    let deleted = "{ reports(filter: { deleted: true }) { nodes { id target { key } } } }";
    assert_eq!(site.app.operator().query(deleted).await["reports"]["nodes"][0]["id"], id);
    assert_eq!(site.app.maintainer("bilal").await.send(deleted, json!({})).await.code(), "FORBIDDEN");

    let again = site.file(&anonymous, json!({ "target": on("VERSE", "v") })).await;
    assert_eq!((&again["created"], &again["report"]["id"]), (&json!(true), &id));
    assert_eq!(site.app.operator().query(deleted).await["reports"]["nodes"], json!([]));
}
