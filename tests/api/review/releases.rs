//! The release ledger.

use std::time::Duration;

use super::*;

/// The `input` of a cut that holds these deliveries.
pub fn cut_input(version: &str, members: &[&Value]) -> String {
    let digest = "ab".repeat(32);
    let member =
        |id| format!(r#"{{ deliveryId: {id}, zipSha256: "{digest}", zipBytes: 3000000000, coverageAyahs: 6236 }}"#);
    let members: Vec<_> = members.iter().map(member).collect();
    format!(
        r#"input: {{ version: "{version}", jobId: "cut-{version}", launchedBy: "omar", members: [{}] }}"#,
        members.join(" ")
    )
}

pub fn cut(version: &str, members: &[&Value]) -> String {
    format!("mutation {{ releaseRecordCut({}) {{ recorded }} }}", cut_input(version, members))
}

async fn complete(client: &Client, id: &Value, job: &str) -> Value {
    let document = format!(
        r#"mutation {{ it: deliveryCompleteJob(id: {id}, jobId: "{job}", affectedChapters: [18, 2, 2]) {{ jobOutcome }} }}"#
    );
    client.query(&document).await["it"]["jobOutcome"].take()
}

async fn publish_to_dataset(site: &Site, id: &Value, job: &str) -> String {
    site.operator.attempt(id, "deliveryRecordDatasetPublish", &format!(r#"input: {{ jobId: "{job}" }}"#)).await
}

async fn preview(site: &Site) -> String {
    let query = "{ releasePreview { nextVersion candidates { delivery { slug } change } dropped { slug } } }";
    let preview = site.operator.query(query).await["releasePreview"].take();
    let spell = |candidate: &Value| format!(" {}={}", candidate["delivery"]["slug"], candidate["change"]);
    let candidates: String = preview["candidates"].as_array().unwrap().iter().map(spell).collect();
    format!("{}{candidates} {:?}", preview["nextVersion"], texts(&preview["dropped"], "slug")).replace('"', "")
}

#[tokio::test]
async fn a_job_from_before_a_send_back_never_publishes_and_each_completion_says_what_it_did() {
    let site = Site::start().await;
    let pipeline = site.pipeline().await;
    let id = site.delivery("husary_cdn", Stage::Marked).await;
    pipeline.perform(&id, "deliveryRecordJob", r#"jobId: "early""#).await;
    site.operator.perform(&id, "deliverySendBack", REASON).await;
    assert_eq!(complete(&pipeline, &id, "early").await, "NOT_READY");
    site.operator.perform(&id, "deliveryMarkReady", "").await;
    pipeline.perform(&id, "deliveryRecordJob", r#"jobId: "early""#).await;
    assert_eq!(complete(&pipeline, &id, "early").await, "OUTDATED");
    assert_eq!(pipeline.attempt(&id, "deliveryPublish", r#"jobId: "early""#).await, "OUTDATED_JOB");

    pipeline.perform(&id, "deliveryRecordJob", r#"jobId: "late""#).await;
    for (job, outcome) in [("late", "PUBLISHED"), ("late", "REPEAT"), ("early", "OUTDATED"), ("again", "REGENERATED")] {
        site.advance(Duration::from_mins(1));
        assert_eq!(complete(&pipeline, &id, job).await, outcome);
    }
    assert_eq!(
        site.stored(
            "SELECT concat_ws(' ', track, version, produced_by, produced_by_job_id, affected_chapters, prior_ts_version, superseded_at)
             FROM per_recitation_releases ORDER BY id"
        ),
        ["ts late SYSTEM_ACTOR late [2,18] 2026-01-05T09:04:00Z", "ts again SYSTEM_ACTOR again [2,18] late"]
    );
    assert_eq!(
        site.anonymous().look("husary_cdn", "timestampsRefreshedAt releaseStatus { section }").await,
        json!({ "timestampsRefreshedAt": ["2026-01-05T09:04:00Z"], "releaseStatus": null })
    );
}

#[tokio::test]
async fn a_stale_mark_keeps_its_first_time_and_its_reason_only_rises() {
    let site = Site::at_version_35().await;
    let operator = &site.operator;
    let id = site.delivery("husary_cdn", Stage::Published).await;
    let status = async || {
        site.advance(Duration::from_mins(1));
        let fields = "releaseStatus { section dataset { staleReason } member { staleReason staleSince } }";
        let status = operator.look("husary_cdn", fields).await["releaseStatus"].take();
        let member = &status["member"];
        format!(
            "{} {} {} {}",
            status["section"], status["dataset"]["staleReason"], member["staleReason"], member["staleSince"]
        )
        .replace('"', "")
    };
    assert_eq!(status().await, "PUBLISH null null null");
    assert_eq!(publish_to_dataset(&site, &id, "first").await, "ok");
    operator.query(&cut("v0.1.0", &[&id])).await;
    operator.perform(&site.husary, "reciterUpdate", r#"patch: { notes: "Private" }"#).await;
    assert_eq!(status().await, "CURRENT null null null");

    let verdict =
        r#"input: { chapter: 2, startMs: 0, type: "basmala", verdict: "other", before: "own", after: "other" }"#;
    operator.perform(&id, "deliveryConfirmVoice", verdict).await;
    assert_eq!(status().await, "CURRENT null CATALOG_EDIT 2026-01-05T09:02:00Z");
    operator.perform(&site.husary, "reciterUpdate", r#"patch: { country: "EG" }"#).await;
    assert_eq!(status().await, "REPUBLISH CATALOG_EDIT CATALOG_EDIT 2026-01-05T09:02:00Z");
    assert_eq!(operator.query("{ datasetCatalogEditCount }").await["datasetCatalogEditCount"], 1);
    let refresh = "mutation { datasetRecordCatalogRefresh { clearedCount } }";
    operator.query(refresh).await;
    assert_eq!(status().await, "CURRENT null CATALOG_EDIT 2026-01-05T09:02:00Z");

    operator.perform(&id, "deliveryRecordTimestampsRefresh", "chapters: [2]").await;
    operator.perform(&id, "deliveryUpdate", "patch: { recordingYear: 1960 }").await;
    operator.query(refresh).await;
    assert_eq!(status().await, "REPUBLISH NEW_TIMESTAMPS NEW_TIMESTAMPS 2026-01-05T09:02:00Z");
    assert_eq!(publish_to_dataset(&site, &id, "first").await, "ok");
    assert!(status().await.starts_with("REPUBLISH"), "a repeat cleared the mark");
    publish_to_dataset(&site, &id, "second").await;
    assert!(status().await.starts_with("CURRENT null NEW_TIMESTAMPS"));

    for verb in ["deliveryUnlock", "deliveryClaim", "deliveryMarkReady"] {
        operator.perform(&id, verb, "").await;
    }
    assert!(status().await.starts_with("READY_TO_GENERATE"));
}

#[tokio::test]
async fn the_preview_follows_the_ledger_and_only_what_is_published_and_public_goes_out() {
    let site = Site::start().await;
    let operator = &site.operator;
    assert_eq!(preview(&site).await, "null []");
    let first = site.delivery("first", Stage::Published).await;
    assert_eq!(preview(&site).await, "v0.1.0 first=ADDED []");
    for recorded in [true, false] {
        assert_eq!(operator.query(&cut("v0.1.0", &[&first])).await["releaseRecordCut"]["recorded"], recorded);
    }
    assert_eq!(preview(&site).await, "null first=UNCHANGED []");
    complete(operator, &first, "again").await;
    assert_eq!(preview(&site).await, "v0.1.1 first=REFRESH []");
    let second = site.delivery("second", Stage::Published).await;
    assert_eq!(preview(&site).await, "v0.2.0 first=REFRESH second=ADDED []");

    let expecting = cut("v0.1.1", &[&first]).replace("version:", r#"expectedVersion: "v0.1.1", version:"#);
    assert_eq!(site.refusal(operator, &expecting).await["nextVersion"], "v0.2.0");
    let good = cut("v0.2.0", &[&first, &second]);
    let faults = [
        (cut("v0.0.9", &[&first]), "version"),
        (cut("0.2", &[&first]), "version"),
        (cut("v0.2.0", &[]), "members"),
        (cut("v0.2.0", &[&first, &first]), "members"),
        (good.replace("3000000000", "0"), "zipBytes"),
        (good.replace("6236", "6237"), "coverageAyahs"),
        (good.replace("abab", "xy"), "zipSha256"),
        (good.replace("zipBytes", r#"timestampsVersion: "never", zipBytes"#), "timestampsVersion"),
    ];
    for (document, field) in faults {
        assert_eq!(site.refusal(operator, &document).await["field"], field);
    }
    operator.query(&good).await;
    assert_eq!(
        operator.query("{ latestRelease { version memberCount zipBytes } }").await["latestRelease"],
        json!({ "version": "v0.2.0", "memberCount": 2, "zipBytes": 6_000_000_000_i64 })
    );
    assert_eq!(site.stored("SELECT version FROM gh_releases WHERE superseded_at IS NULL"), ["v0.2.0"]);

    site.add_channel("vault").await;
    operator.keep_for_owners("vault", true).await;
    site.move_to_channel(&first, "vault").await;
    operator.perform(&second, "deliveryUnpublish", REASON).await;
    let third = site.delivery("third", Stage::Published).await;
    operator.perform(&third, "deliveryDiscard", REASON).await;
    assert_eq!(preview(&site).await, "null [first, second]");
    for id in [&first, &second, &third] {
        assert_eq!(site.refusal(operator, &cut("v0.3.0", &[id])).await["reason"], "NOT_RELEASABLE");
        assert_eq!(publish_to_dataset(&site, id, "job").await, "NOT_RELEASABLE");
    }
}

#[tokio::test]
async fn what_was_published_before_the_ledger_is_listed_until_a_job_gives_it_timestamps() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Published).await;
    let file = site.bucket.database().with("DELETE FROM per_recitation_releases");
    let disk = std::sync::Arc::new(tempfile::TempDir::new().unwrap());
    std::fs::write(disk.path().join("inspector.db"), file.bytes()).unwrap();
    let builder = TestApp::builder();
    // The first seed would repeat the ids that the file holds.
    builder.bucket.next_seed();
    let app = builder.disk(&disk).start().await;
    let missing = "{ releaseStatuses(section: MISSING_TIMESTAMPS) { totalCount } }";
    assert_eq!(app.operator().query(missing).await["releaseStatuses"]["totalCount"], 1);
    let refresh = format!("mutation {{ it: deliveryRecordTimestampsRefresh(id: {id}) {{ recorded }} }}");
    assert_eq!(app.operator().query(&refresh).await["it"]["recorded"], false);
    assert_eq!(complete(&app.operator(), &id, "job").await, "REGENERATED");
    assert_eq!(app.operator().query(missing).await["releaseStatuses"]["totalCount"], 0);
}
