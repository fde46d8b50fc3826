//! The shapes that the Python service gave `ts_reports` after its first.

use super::*;

pub const LATE: &str = "DROP INDEX ix_tsreport_slug;
    ALTER TABLE ts_reports ADD timing_onset TEXT; ALTER TABLE ts_reports ADD timing_offset TEXT;
    ALTER TABLE ts_reports ADD snap_onset_ms INTEGER; ALTER TABLE ts_reports ADD snap_offset_ms INTEGER";
pub const VERSION_26: &str = "ALTER TABLE ts_reports ADD hidden_at TEXT; PRAGMA user_version = 26";
pub const VERSION_27: &str = "ALTER TABLE ts_reports ADD selected_rule_tags TEXT; PRAGMA user_version = 27";
pub const VERSION_35: &str = "DROP TABLE ts_reports; PRAGMA user_version = 35;
    CREATE TABLE ts_reports (
        id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT NOT NULL, verse_key TEXT NOT NULL, chapter INTEGER NOT NULL,
        category TEXT NOT NULL, subtype TEXT, timing_onset TEXT, timing_offset TEXT, target_kind TEXT NOT NULL,
        reading_id TEXT NOT NULL DEFAULT 'r1', target_id TEXT NOT NULL DEFAULT '7', target_key TEXT NOT NULL,
        snapshot_json TEXT NOT NULL DEFAULT '{\"native\":{}}', hf_user_id TEXT, anon_token TEXT, login_at_time TEXT,
        role_at_time TEXT, comment TEXT, selected_rule_tags TEXT DEFAULT '[\"ghunnah\"]', status TEXT NOT NULL DEFAULT 'open',
        resolved_by_hf_user_id TEXT, resolved_by_login TEXT, resolver_comment TEXT, resolved_at TEXT,
        stale INTEGER NOT NULL DEFAULT 0, stale_at TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL, hidden_at TEXT)";

pub const TWO_REPORTS: &str = "
    INSERT INTO ts_reports (slug, verse_key, chapter, category, subtype, target_kind, target_key, anon_token, created_at, updated_at)
    VALUES ('open', '2:45', 2, 'other', NULL, 'verse', 'verse:::::', 'browser-1', '2025-12-01T00:00:00Z', '2025-12-01T00:00:00Z'),
           ('open', '002:45', 2, 'silence', 'unheard_of', 'gap', 'gap:1::::', 'browser-1', '2025-12-01T00:00:00Z', '2025-12-01T00:00:00Z')";
pub const HIDE_THE_FIRST: &str = "UPDATE ts_reports SET hidden_at = '2025-12-02T00:00:00Z' WHERE id = 1";
/// The id of report 1.
pub const FIRST: &str = "UmVwb3J0OjE";

#[tokio::test]
async fn the_late_layout_is_written_as_the_python_service_writes_it() {
    let site = Site::with(&[LATE]).await;
    let anonymous = site.app.anonymous();
    let cell = json!({ "kind": "CELL", "wordIndex": 3, "cellIndex": 1 });
    let timing = json!({ "category": "TIMING", "target": cell, "timingOnset": "EARLY", "snapshot": { "onsetMs": 400, "offsetMs": 640 } });
    site.file(&anonymous, timing).await;
    for subtype in ["WRONG_RULE", "MISSING_RULE"] {
        site.file(&anonymous, json!({ "category": "TAJWEED", "target": cell, "subtype": subtype })).await;
    }
    assert_eq!(
        site.app.stored(
            "SELECT json_array(target_key, subtype, timing_onset, timing_offset, snap_offset_ms) FROM ts_reports"
        ),
        [
            r#"["cell:3::1::",null,"early",null,640]"#,
            r#"["cell:3::1:::wrong_rule","wrong_rule",null,null,null]"#,
            r#"["cell:3::1:::missing_rule","missing_rule",null,null,null]"#,
        ]
    );
    assert_eq!(
        anonymous
            .query(
                "{ reportLayout reports(first: 1) { nodes { timingOnset snapshot { onsetMs } target { cellIndex } } } }"
            )
            .await,
        json!({ "reportLayout": "LATE", "reports": { "nodes": [
            { "timingOnset": "EARLY", "snapshot": { "onsetMs": 400 }, "target": { "cellIndex": 1 } },
        ] } })
    );
    let by_subtype = site.report(json!({ "category": "TIMING", "target": cell, "subtype": "TOO_LONG" }));
    assert_eq!(site.app.refused(&anonymous, FILE, by_subtype).await["extensions"]["field"], "timingOnset");
}

#[tokio::test]
async fn a_hidden_report_stays_hidden_and_the_rest_can_be_dealt_with() {
    for layout in [&[LATE, VERSION_26][..], &[LATE, VERSION_26, VERSION_27], &[VERSION_35]] {
        let site = Site::with(&[layout, &[TWO_REPORTS, HIDE_THE_FIRST]].concat()).await;
        let anonymous = site.app.anonymous();
        let owner = site.app.operator();
        let screen = site.screen(&anonymous).await;
        assert_eq!(screen["reportedVerses"], json!([{ "verseKey": "2:45", "openCount": 1, "resolvedCount": 0 }]));
        assert_eq!([&screen["here"]["totalCount"], &screen["mine"]["totalCount"]], [1, 1]);

        let hidden = json!({ "id": FIRST, "token": "browser-1" });
        assert_eq!(
            owner.ok("query($id: ID!) { node(id: $id) { id } }", json!({ "id": FIRST })).await["node"],
            Value::Null
        );
        assert_eq!(owner.send(RESOLVE, json!({ "id": FIRST })).await.code(), "NOT_FOUND");
        assert_eq!(anonymous.ok(DELETE, hidden).await["reportDelete"]["deleted"], false);

        let id = &screen["here"]["nodes"][0]["id"];
        let marked = owner.ok(MARK_STALE, json!({ "ids": [FIRST, id] })).await;
        assert_eq!(texts(&marked["reportsMarkStale"]["reports"], "id"), [id.as_str().unwrap()]);
        owner.ok(RESOLVE, json!({ "id": id })).await;
        anonymous.ok(DELETE, json!({ "id": id, "token": "browser-1" })).await;
        assert_eq!(
            site.app.stored("SELECT hidden_at FROM ts_reports ORDER BY id"),
            ["2025-12-02T00:00:00Z", "2026-01-05T09:00:00Z"]
        );
    }
}

#[tokio::test]
async fn its_author_can_file_anew_where_a_hidden_report_is() {
    let site = Site::with(&[LATE, VERSION_26, VERSION_27, TWO_REPORTS, HIDE_THE_FIRST]).await;
    let filed = site.file(&site.app.anonymous(), json!({})).await;
    assert_eq!((&filed["created"], &filed["report"]["id"]), (&json!(true), &json!(FIRST)));
    assert_eq!(site.screen(&site.app.anonymous()).await["here"]["totalCount"], 2);
}

#[tokio::test]
async fn inherited_rows_of_the_rebuilt_layout_are_read() {
    let site = Site::with(&[VERSION_35, TWO_REPORTS]).await;
    let query = "{ reportLayout reports(last: 1) { nodes {
        subtype storedSubtype selectedRuleTags snapshot { chars } snapshotJson target { readingId targetId wordIndex } } } }";
    assert_eq!(
        site.app.anonymous().query(query).await,
        json!({ "reportLayout": "REBUILT", "reports": { "nodes": [{
            "subtype": null, "storedSubtype": "unheard_of", "selectedRuleTags": ["ghunnah"], "snapshot": null,
            "snapshotJson": r#"{"native":{}}"#, "target": { "readingId": "r1", "targetId": "7", "wordIndex": null },
        }] } })
    );
}

#[tokio::test]
async fn sounds_and_pauses_are_filed_by_index_in_the_older_layouts() {
    for (layout, direction) in [(&[][..], Value::Null), (&[LATE], json!("LATE"))] {
        let site = Site::with(layout).await;
        let anonymous = site.app.anonymous();
        let sound = json!({ "kind": "PHONEME", "wordIndex": 2, "phonemeFlatIndex": 5 });
        site.file(&anonymous, json!({ "category": "PHONEMES", "target": sound, "comment": null })).await;
        let gap = json!({ "kind": "GAP", "wordIndex": 2 });
        let pause =
            json!({ "category": "SILENCE", "subtype": "PAUSE_BOUNDARY", "target": gap, "timingOnset": direction });
        site.file(&anonymous, pause).await;
        let resolve = r#"mutation($id: ID!) { reportsResolveWord(
            word: { deliveryId: $id, verseKey: "2:45", wordId: "2", category: PHONEMES }) { __typename } }"#;
        site.app.operator().ok(resolve, json!({ "id": site.deliveries["open"]["id"] })).await;
        assert_eq!(
            site.app.stored("SELECT concat_ws(' ', target_key, subtype, status) FROM ts_reports ORDER BY id"),
            ["phoneme:2:::5: resolved", "gap:2:::: pause_boundary open"]
        );
        assert_eq!(anonymous.query("{ reports { totalCount } }").await["reports"]["totalCount"], 2);
    }
}
