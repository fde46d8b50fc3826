//! What a mutation is given comes back in its payload, in later reads, or in the stored row.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn vocabulary_and_settings_come_back_in_their_payloads() {
    let site = Site::start().await;
    let changes = r#"mutation {
        riwayahAdd(input: { slug: "qalun", short: "qln", name: "Qalun" }) { riwayah { short } }
        styleAdd(input: { slug: "muallim", short: "mlm", name: "Muallim" }) { style { short } }
        recordingContextAdd(input: { slug: "prayer", name: "Prayer" }) { recordingContext { name } }
        channelUpdate(slug: "cdn", patch: { ownersOnly: true }) { channel { ownersOnly } }
        reviewSettingsUpdate(patch: { requiresVouchedChecklist: true }) { reviewSettings { requiresVouchedChecklist } }
    }"#;
    let expected = json!({
        "riwayahAdd": { "riwayah": { "short": "qln" } },
        "styleAdd": { "style": { "short": "mlm" } },
        "recordingContextAdd": { "recordingContext": { "name": "Prayer" } },
        "channelUpdate": { "channel": { "ownersOnly": true } },
        "reviewSettingsUpdate": { "reviewSettings": { "requiresVouchedChecklist": true } },
    });
    assert_eq!(site.operator.query(changes).await, expected);
}

#[tokio::test]
async fn the_ledger_keeps_all_that_the_jobs_report() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Marked).await;
    let digest = "AB".repeat(32);
    let jobs = format!(
        r#"mutation {{
            first: deliveryCompleteJob(id: {id}, jobId: "first") {{ jobOutcome }}
            second: deliveryCompleteJob(id: {id}, jobId: "second", affectedChapters: [18, 2]) {{ jobOutcome }}
            deliveryRecordDatasetPublish(id: {id}, input: {{
                jobId: "upload", externalUri: "https://example.org/set", sourceCatalogRev: "r1", validationSummary: {{ gaps: 1 }}
            }}) {{ recorded }}
            releaseRecordCut(input: {{
                version: "v0.1.0", jobId: "cut", operatorNote: "The first", heldBack: ["minshawi_cdn"],
                sourceCatalogRev: "r2", validationSummary: {{ gaps: 2 }},
                members: [{{
                    deliveryId: {id}, zipSha256: "{digest}", zipBytes: 3000000000, coverageAyahs: 6000,
                    catalogSnapshot: {{ name_en: "As packed" }}
                }}]
            }}) {{ release {{ operatorNote zipBytes }} }}
        }}"#
    );
    let omar = site.owner("omar").await;
    let release = site.pipeline().await.query(&jobs).await["releaseRecordCut"]["release"].take();
    assert_eq!(release, json!({ "operatorNote": "The first", "zipBytes": 3_000_000_000_u64 }));

    let status = "releaseStatus {
        timestamps { track jobId affectedChapters priorVersion } dataset { track jobId externalUri }
        member { change zipSha256 zipBytes coverageAyahs } }";
    let expected = json!({
        "timestamps": { "track": "TIMESTAMPS", "jobId": "second", "affectedChapters": [2, 18], "priorVersion": "first" },
        "dataset": { "track": "DATASET", "jobId": "upload", "externalUri": "https://example.org/set" },
        "member": { "change": "ADDED", "zipSha256": "ab".repeat(32), "zipBytes": 3_000_000_000_u64, "coverageAyahs": 6000 },
    });
    assert_eq!(omar.look("husary_cdn", status).await["releaseStatus"], expected);
    let only_stored = "SELECT source_catalog_rev || validation_summary FROM per_recitation_releases WHERE track = 'hf'
        UNION ALL SELECT source_catalog_rev || validation_summary FROM gh_releases
        UNION ALL SELECT catalog_snapshot FROM gh_release_recitations";
    assert_eq!(site.stored(only_stored), [r#"r1{"gaps":1}"#, r#"r2{"gaps":2}"#, r#"{"name_en":"As packed"}"#]);
    let cards = omar.query("{ notifications { nodes { body } } }").await;
    assert_eq!(texts(&cards["notifications"]["nodes"], "body"), ["Held back: minshawi_cdn"]);
}

#[tokio::test]
async fn a_clean_up_says_why_and_when() {
    let file = SqliteFile::version_25().with(VERSION_35).with(LATER_REVIEW_TABLES);
    let site = Site::start_with(TestApp::builder().at("2026-06-01T09:00:00Z").adopting(&file)).await;
    let id = site.delivery("husary_cdn", Stage::Aligned).await;
    site.operator.perform(&id, "deliveryDiscardContent", REASON).await;
    site.advance(Duration::from_hours(1));
    site.operator.perform(&id, "deliveryRecordCleanup", "").await;
    let seen = site
        .operator
        .look("husary_cdn", "viewerCanClearQuality contentCleanup { reason requestedAt completedAt }")
        .await;
    assert_eq!(seen["viewerCanClearQuality"], true);
    assert_eq!(
        seen["contentCleanup"],
        json!({
            "reason": "A reason that is long enough",
            "requestedAt": "2026-06-01T09:00:00Z",
            "completedAt": "2026-06-01T10:00:00Z",
        })
    );
}

#[tokio::test]
async fn a_dismissed_card_says_when_and_requests_are_filtered_by_kind() {
    let site = Site::start_with(TestApp::builder().at("2026-06-01T09:00:00Z")).await;
    let omar = site.owner("omar").await;
    site.delivery("husary_cdn", Stage::Requested).await;
    let intake = site.operator.submit_intake(NEW_RECITER).await;
    let found = omar
        .query("{ requests(filter: { kinds: [NEW_RECITER] }) { nodes { id } } notifications { nodes { id } } }")
        .await;
    assert_eq!(found["requests"]["nodes"], json!([{ "id": intake }]));

    let card = &found["notifications"]["nodes"][0]["id"];
    let dismiss = format!("mutation {{ notificationDismiss(id: {card}) {{ notification {{ dismissedAt }} }} }}");
    assert_eq!(
        omar.query(&dismiss).await["notificationDismiss"]["notification"]["dismissedAt"],
        "2026-06-01T09:00:00Z"
    );
}

#[tokio::test]
async fn a_worker_gets_the_options_of_its_run() {
    let app = TestApp::start().await;
    let operator = app.operator();
    app.put_media("a.wav", wav(1));
    let options = json!({ "notes": "Two voices", "maxSpeakers": 3 });
    operator.ok(SUBMIT_PATH, json!({ "path": "a.wav", "options": options })).await;
    app.prepared().await;
    let lease = "mutation { runLease { lease { runId token operatorNotes maxSpeakers numSpeakers } } }";
    let lease = operator.query(lease).await["runLease"]["lease"].take();
    assert_eq!(
        json!([lease["operatorNotes"], lease["maxSpeakers"], lease["numSpeakers"]]),
        json!(["Two voices", 3, null])
    );
    let renew = "mutation($id: ID!, $token: String!) { runRenewLease(id: $id, token: $token) { runId } }";
    let renewed = operator.ok(renew, json!({ "id": lease["runId"], "token": lease["token"] })).await;
    assert_eq!(renewed["runRenewLease"]["runId"], lease["runId"]);
}
