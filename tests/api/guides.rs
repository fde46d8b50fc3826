use std::time::Duration;

use crate::support::*;

const MARK: &str = "mutation($guide: Guide!) { guideMarkRead(guide: $guide) { user { guidesRead } } }";

#[tokio::test]
async fn a_mark_keeps_its_first_time_and_only_its_reader_sees_it() {
    let app = TestApp::start().await;
    let amina = app.user("amina").await;
    let log = app.stored("SELECT count(*) FROM transitions");
    amina.ok(MARK, json!({ "guide": "LOW_CONFIDENCE_V2" })).await;
    app.advance(Duration::from_secs(60));
    amina.ok(MARK, json!({ "guide": "LOW_CONFIDENCE" })).await;
    let marked = amina.ok(MARK, json!({ "guide": "OVERVIEW" })).await;
    assert_eq!(marked["guideMarkRead"]["user"]["guidesRead"], json!(["OVERVIEW", "LOW_CONFIDENCE"]));
    assert_eq!(
        app.stored("SELECT view_key || ' ' || viewed_at FROM guide_views ORDER BY 1"),
        ["low_confidence 2026-01-05T09:00:00Z", "overview 2026-01-05T09:01:00Z"]
    );
    assert_eq!(app.stored("SELECT count(*) FROM transitions"), log);

    assert_eq!(
        app.operator().query(r#"{ viewer { guidesRead } user(subject: "amina") { guidesRead } }"#).await,
        json!({ "viewer": { "guidesRead": [] }, "user": { "guidesRead": null } })
    );
    let anonymous = app.refused(&app.anonymous(), MARK, json!({ "guide": "OVERVIEW" })).await;
    assert_eq!(anonymous["extensions"]["code"], "UNAUTHENTICATED");
}
