//! `serve --demo`.

use std::{collections::BTreeSet, sync::Arc};

use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn it_fills_an_empty_database_in_one_write_with_something_in_every_state() {
    let app = TestApp::start().await.shut_down().await.flag("--demo").start().await;
    assert_eq!(app.db_seq().await, 1);
    let deliveries = app.operator().all_nodes("deliveries", "slug state visibility").await;
    assert_eq!(BTreeSet::from_iter(texts(&deliveries, "state")).len(), 5);
    let requests = app.stored("SELECT DISTINCT kind || ' ' || status FROM requests ORDER BY 1");
    assert_eq!(requests.len(), 3 * 4);
    let claims = "SELECT json_array(slug, marked_ready_at NOTNULL, close_reason) FROM claims";
    let roles = "SELECT json_array(hf_user_id, role, revoked_at NOTNULL) FROM role_assignments";
    let site = json!({
        "deliveries": app.stored("SELECT json_array(slug, state, visibility, revision_in_progress NOTNULL)
                                  FROM deliveries LEFT JOIN delivery_states USING (slug)"),
        "claims": app.stored(claims),
        "roles": app.stored(roles),
        "reports": app.stored("SELECT json_array(category, status, stale) FROM ts_reports"),
        "hidden": app.stored("SELECT event FROM transitions JOIN activity_tombstones ON audit_content_hash = content_hash"),
    });
    snapshot_text!("site", serde_json::to_string_pretty(&site).unwrap().replace("\\\"", ""));
    assert!(!app.anonymous().all_nodes("activity", "auditId").await.as_array().unwrap().is_empty());
}

#[tokio::test]
async fn it_refuses_a_database_that_holds_anything_and_leaves_its_server_running() {
    let app = TestApp::start().await;
    app.user_id("somebody").await;
    let slots = app.bucket.keys("db/log/");
    assert!(app.another().flag("--demo").failure().await.contains("holds data already; leave out --demo"));
    assert_eq!(app.bucket.keys("db/log/"), slots);
    app.operator().add_reciter("undisturbed").await;
}

#[tokio::test]
async fn it_refuses_a_mirror_or_a_local_file_that_holds_anything() {
    let file = SqliteFile::version_25().with("CREATE TABLE theirs (a); INSERT INTO theirs VALUES (1)");
    let disk = Arc::new(TempDir::new().unwrap());
    std::fs::write(disk.path().join("inspector.db"), file.bytes()).unwrap();
    for builder in [TestApp::builder().adopting(&file), TestApp::builder().disk(&disk)] {
        assert!(builder.clone().flag("--demo").failure().await.contains("holds data already"));
        assert!(builder.bucket.keys("db/log/").is_empty());
    }
}

#[tokio::test]
async fn every_list_in_the_example_tabs_has_rows() {
    let app = TestApp::builder().flag("--demo").start().await;
    for tab in ["welcome", "search", "requests", "reviews", "reports"] {
        let path = format!("{}/src/http/graphiql/tabs/{tab}.graphql", env!("CARGO_MANIFEST_DIR"));
        let answer = app.operator().query(&std::fs::read_to_string(path).unwrap()).await.to_string();
        assert!(answer.contains(r#""nodes":[{"#) && !answer.contains(r#""nodes":[]"#), "{tab}: {answer}");
    }
}
