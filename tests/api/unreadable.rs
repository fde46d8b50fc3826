//! A mutation neither destroys nor overlooks a stored value that it cannot read.

use crate::{
    review::{REASON, on},
    support::*,
};

const RULES: &str = r#"[{"id":"good","match":"a","replace":"b"},{"id":7}]"#;
const UPDATE_PROJECT: &str =
    "mutation($id: ID!, $patch: ProjectPatch!) { projectUpdate(id: $id, patch: $patch) { __typename } }";
const UPDATE_LIBRARY: &str = "mutation($patch: LibraryPatch!) { libraryUpdate(patch: $patch) { __typename } }";

/// The same site and media after another program has run `sql` on its database.
async fn edited_elsewhere(app: TestApp, sql: &str) -> TestApp {
    let file = app.bucket.database().with(sql);
    let builder = app.shut_down().await;
    builder.bucket.keys("").iter().for_each(|key| builder.bucket.remove(key));
    builder.adopting(&file).start().await
}

/// A site with the deliveries `aa` and `bb` awaiting review, and `cc` awaiting alignment.
async fn site() -> (TestApp, [Value; 3]) {
    let app = TestApp::start().await;
    let operator = app.operator();
    operator.add_vocabulary().await;
    let reciter = operator.add_reciter("husary").await;
    let mut ids = Vec::new();
    for slug in ["aa", "bb", "cc"] {
        let id = operator.add_delivery(slug, &reciter).await;
        assert_eq!(operator.attempt(&id, "deliveryRequest", "input: {}").await, "ok");
        if slug != "cc" {
            assert_eq!(operator.attempt(&id, "deliveryCompleteAlignment", "").await, "ok");
        }
        ids.push(id);
    }
    (app, ids.try_into().unwrap())
}

/// The message of a refusal for a row that cannot be read.
async fn refusal(app: &TestApp, client: &Client, document: &str, variables: Value) -> String {
    let error = app.refused(client, document, variables).await;
    assert_eq!(error["extensions"]["reason"], "ROW_UNREADABLE", "{error}");
    error["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn recording_a_job_refuses_a_list_of_ids_that_it_would_replace() {
    let (app, [id, ..]) = site().await;
    let odd = r#"UPDATE delivery_states SET timestamps_job_ids = '["job-1",3]', state = 'released' WHERE slug = 'aa'"#;
    let app = edited_elsewhere(app, odd).await;
    let record = on(&id, "deliveryRecordJob", r#"jobId: "job-2""#);
    assert_eq!(
        refusal(&app, &app.operator(), &record, json!({})).await,
        "The stored `timestamps_job_ids` of the `delivery_states` row with `slug` \"aa\" cannot be read. \
         An operator must correct it first."
    );
    assert_eq!(app.stored("SELECT timestamps_job_ids FROM delivery_states WHERE slug = 'aa'"), [r#"["job-1",3]"#]);
}

#[tokio::test]
async fn a_claim_that_cannot_be_read_still_keeps_its_holder_from_a_second() {
    let (app, [first, second, _]) = site().await;
    assert_eq!(app.user("amina").await.attempt(&first, "deliveryClaim", "").await, "ok");
    let app = edited_elsewhere(app, "UPDATE claims SET claimed_at = ''").await;
    let claim = on(&second, "deliveryClaim", "");
    let message = refusal(&app, &app.user("amina").await, &claim, json!({})).await;
    assert!(message.contains(r#"`claimed_at` of the `claims` row with `rowid` "1""#), "{message}");
    assert_eq!(app.user("bilal").await.outcome(&claim).await, "ok");
}

#[tokio::test]
async fn a_request_is_not_resolved_over_a_payload_or_edits_that_cannot_be_read() {
    let cases = [
        ("{broken", "deliveryReturnRequest", REASON),
        (r#"{"proposed_edits":{"name_en":["two","names"]}}"#, "deliveryCompleteAlignment", ""),
    ];
    for (payload, mutation, arguments) in cases {
        let (app, [.., id]) = site().await;
        let app = edited_elsewhere(app, &format!("UPDATE requests SET payload = '{payload}' WHERE slug = 'cc'")).await;
        let message = refusal(&app, &app.operator(), &on(&id, mutation, arguments), json!({})).await;
        let key = &app.stored("SELECT id FROM requests WHERE slug = 'cc'")[0];
        assert!(message.contains("`payload` of the `requests` row") && message.contains(key), "{message}");
    }
}

#[tokio::test]
async fn a_grant_of_an_unknown_role_is_named_when_another_would_replace_it() {
    let app = TestApp::start().await;
    app.maintainer("amina").await;
    let app = edited_elsewhere(app, "UPDATE role_assignments SET role = 'admin'").await;
    let grant = on(&app.user_id("amina").await, "roleGrant", &format!("role: OWNER {REASON}"));
    assert!(refusal(&app, &app.operator(), &grant, json!({})).await.contains("`role` of the `role_assignments` row"));
}

#[tokio::test]
async fn an_edit_leaves_every_other_column_as_it_was_spelled() {
    let (app, [id, ..]) = site().await;
    let odd =
        "UPDATE deliveries SET bitrate_mode = 'mostly_cbr', bitrate_kbps_nominal = 64, recording_year = 'unknown';
               UPDATE channels SET host_patterns = '[broken'";
    let app = edited_elsewhere(app, odd).await;
    let stored = "SELECT concat_ws(' ', bitrate_mode, bitrate_kbps_nominal, recording_year, variant_label)
                  FROM deliveries WHERE slug = 'aa'";
    for (patch, expected) in [
        (r#"patch: { variantLabel: "second", channel: "cdn" }"#, "mostly_cbr 64 unknown second"),
        ("patch: { bitrateMode: CBR }", "cbr unknown second"),
    ] {
        assert_eq!(app.operator().attempt(&id, "deliveryUpdate", patch).await, "ok");
        assert_eq!(app.stored(stored), [expected]);
    }
}

#[tokio::test]
async fn a_malformed_rule_survives_other_edits_stops_submissions_and_can_be_replaced() {
    for table in ["media_projects", "media_settings"] {
        let app = TestApp::builder().flag("--prepare-jobs=0").start().await;
        let create = r#"mutation { projectCreate(input: { name: "Studio" }) { project { id } } }"#;
        let project = app.operator().query(create).await["projectCreate"]["project"]["id"].take();
        let folder = app.folder("studio").await;
        assert_eq!(app.operator().attempt(&folder, "folderJoinProject", &format!("projectId: {project}")).await, "ok");
        app.put_media("studio/take.wav", wav(1));
        let app = edited_elsewhere(app, &format!("UPDATE {table} SET corrections = '{RULES}'")).await;
        let operator = app.operator();
        let stored = format!("SELECT corrections FROM {table}");

        operator.ok(UPDATE_PROJECT, json!({ "id": project, "patch": { "name": "Hall" } })).await;
        operator.ok(UPDATE_LIBRARY, json!({ "patch": { "watch": true } })).await;
        assert_eq!(app.stored(&stored), [RULES]);
        let message = refusal(&app, &operator, SUBMIT_PATH, json!({ "path": "studio/take.wav" })).await;
        assert!(message.contains(&format!("`corrections` of the `{table}` row")), "{message}");

        operator.ok(UPDATE_PROJECT, json!({ "id": project, "patch": { "corrections": [] } })).await;
        operator.ok(UPDATE_LIBRARY, json!({ "patch": { "corrections": [] } })).await;
        assert_eq!(app.stored(&stored), ["[]"]);
        let logged = app.stored("SELECT payload ->> '$.patch.corrections.from' FROM transitions");
        assert!(logged.contains(&RULES.to_owned()), "{logged:?}");
        app.submit("studio/take.wav").await;
    }
}

#[tokio::test]
async fn a_run_that_cannot_be_read_fails_with_its_values_kept_and_the_queue_goes_on() {
    let app = TestApp::start().await;
    for (path, pitch) in [("odd.wav", 1), ("good.wav", 2)] {
        app.put_media(path, wav(pitch));
        app.submit(path).await;
    }
    app.prepared().await;
    let app = edited_elsewhere(app, "UPDATE media_runs SET sidecar = '{broken' WHERE seq = 1").await;
    assert!(app.operator().lease().await.is_object());
    let runs = app.stored("SELECT concat_ws(' ', status, error_code, sidecar) FROM media_runs ORDER BY seq");
    assert_eq!(runs, ["failed row_unreadable {broken", "leased"]);
}
