//! Clearing spam.

use super::{layouts::*, *};

const REMOVE: &str =
    r#"mutation($ids: [ID!]!) { reportsRemove(ids: $ids, reason: "A flood of spam") { removedCount } }"#;
/// The id of report 2.
const SECOND: &str = "UmVwb3J0OjI";

#[tokio::test]
async fn rows_are_deleted_in_every_layout_and_logged_once() {
    let layouts = [
        &[TWO_REPORTS][..],
        &[LATE, TWO_REPORTS],
        &[LATE, VERSION_26, VERSION_27, TWO_REPORTS, HIDE_THE_FIRST],
        &[VERSION_35, TWO_REPORTS, HIDE_THE_FIRST],
    ];
    for layout in layouts {
        let site = Site::with(layout).await;
        for count in [2, 0] {
            let removed = site.app.operator().ok(REMOVE, json!({ "ids": [SECOND, FIRST, FIRST] })).await;
            assert_eq!(removed["reportsRemove"]["removedCount"], count);
        }
        assert_eq!(site.app.stored("SELECT count(*) FROM ts_reports"), ["0"]);
        assert_eq!(
            site.app.stored("SELECT concat_ws(' | ', event, actor_id, reason, payload) FROM transitions"),
            [r#"admin.reports_removed | operator | A flood of spam | {"count":2,"report_ids":[1,2]}"#]
        );
    }
}

#[tokio::test]
async fn a_flood_is_found_and_cleared_a_thousand_at_a_time_and_other_reports_stay() {
    let flood = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1500)
        INSERT INTO ts_reports (slug, verse_key, chapter, category, target_kind, target_key, anon_token, created_at, updated_at)
        SELECT 'open', '1:1', 1, 'other', 'verse', 'verse:::::', 'bot-' || n, '2026-01-05T08:00:00.5Z', '2026-01-05T08:00:00.5Z'
        FROM numbers";
    let site = Site::with(&[TWO_REPORTS, flood]).await;
    let owner = site.app.operator();
    let amina = site.app.user("amina").await;
    site.file(&amina, json!({})).await;

    let find =
        r#"{ reports(first: 1000, filter: { anonymous: true, filedSince: "2026-01-05T08:00:00Z" }) { nodes { id } } }"#;
    for count in [1000, 500, 0] {
        let ids = texts(&owner.query(find).await["reports"]["nodes"], "id");
        assert_eq!(owner.ok(REMOVE, json!({ "ids": ids })).await["reportsRemove"]["removedCount"], count);
    }
    assert_eq!(site.app.stored("SELECT id FROM ts_reports ORDER BY id"), ["1", "2", "1503"]);

    let by_author = r#"{ reports(filter: { authorSubject: "amina" }) { totalCount } }"#;
    assert_eq!(owner.query(by_author).await["reports"]["totalCount"], 1);
    let maintainer = site.app.maintainer("bilal").await;
    for query in [find, by_author] {
        assert_eq!(maintainer.send(query, json!({})).await.code(), "FORBIDDEN");
    }
}

#[tokio::test]
async fn a_faulty_call_removes_nothing() {
    let site = Site::with(&[TWO_REPORTS]).await;
    let cases = [
        (REMOVE.to_owned(), json!([FIRST, site.deliveries["open"]["id"]]), "NOT_FOUND"),
        (REMOVE.to_owned(), json!(vec![FIRST; 1001]), "INVALID"),
        (REMOVE.replace("A flood of spam", "Spam"), json!([FIRST]), "INVALID"),
    ];
    for (document, ids, code) in cases {
        let error = site.app.refused(&site.app.operator(), &document, json!({ "ids": ids })).await;
        assert_eq!(error["extensions"]["code"], code);
    }
}
