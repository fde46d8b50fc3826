//! The quality rating and the content discard, which need a later version's column and table.

use super::*;

#[tokio::test]
async fn an_older_file_reads_null_and_refuses() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Published).await;
    for (mutation, arguments) in
        [("deliverySetQuality", "status: CLEAN"), ("deliveryDiscardContent", REASON), ("deliveryRecordCleanup", "")]
    {
        assert_eq!(site.refusal(&site.operator, &on(&id, mutation, arguments)).await["reason"], "UNSUPPORTED_LAYOUT");
    }
    assert_eq!(
        site.operator
            .look("husary_cdn", "qualityStatus contentCleanup { status } viewerCanSetQuality viewerCanDiscardContent")
            .await,
        json!({ "qualityStatus": null, "contentCleanup": null, "viewerCanSetQuality": false, "viewerCanDiscardContent": false })
    );
}

#[tokio::test]
async fn what_each_stage_allows_is_what_its_viewer_is_told() {
    use Stage::*;
    let site = Site::at_version_35().await;
    let calls = [
        ("viewerCanSetQuality", "deliverySetQuality", "status: CLEAN"),
        ("viewerCanClearQuality", "deliverySetQuality", ""),
        ("viewerCanDiscardContent", "deliveryDiscardContent", REASON),
    ];
    let stages = [
        (Catalogued, [false, false, false]),
        (Requested, [false, true, false]),
        (Claimed, [false, true, true]),
        (Marked, [true, true, true]),
        (Published, [true, true, true]),
    ];
    for (stage, allowed) in stages {
        let slug = format!("{stage:?}").to_lowercase();
        let id = site.delivery(&slug, stage).await;
        for ((field, mutation, arguments), is_allowed) in calls.into_iter().zip(allowed) {
            assert_eq!(site.operator.look(&slug, field).await[field], is_allowed, "{field} when {stage:?}");
            assert_eq!(
                site.operator.attempt(&id, mutation, arguments).await,
                if is_allowed { "ok" } else { "WRONG_STATE" }
            );
        }
    }
}

#[tokio::test]
async fn a_rating_is_public_and_only_its_changes_are_logged() {
    let site = Site::at_version_35().await;
    let id = site.delivery("husary_cdn", Stage::Marked).await;
    site.advance(std::time::Duration::from_mins(1));
    for status in ["CLEAN", "NEEDS_WORK", "NEEDS_WORK"] {
        site.operator.perform(&id, "deliverySetQuality", &format!("status: {status}")).await;
    }
    assert_eq!(
        site.anonymous().look("husary_cdn", "qualityStatus markedReady alignedAt stateSince").await,
        json!({ "qualityStatus": "NEEDS_WORK", "markedReady": true, "alignedAt": "2026-01-05T09:00:00Z", "stateSince": "2026-01-05T09:00:00Z" })
    );
    let log =
        site.maintainer("bilal").await.look("husary_cdn", "transitions(first: 1) { nodes { event payload } }").await;
    assert_eq!(
        log["transitions"]["nodes"][0],
        json!({ "event": "reciter.quality_set", "payload": { "quality_status": "needs_work", "previous": "clean" } })
    );
}

#[tokio::test]
async fn discarded_content_cannot_come_back_until_its_files_are_gone() {
    let site = Site::at_version_35().await;
    let operator = &site.operator;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let id = site.delivery("husary_cdn", Stage::Published).await;
    operator.perform(&id, "deliverySetQuality", "status: CLEAN").await;
    pipeline.perform(&id, "deliveryRecordDatasetPublish", r#"input: { jobId: "dataset" }"#).await;
    pipeline.perform(&id, "deliveryRecordJob", r#"jobId: "running""#).await;
    operator.perform(&id, "deliveryUnlock", "").await;
    amina.perform(&id, "deliveryClaim", "").await;
    assert_eq!(pipeline.attempt(&id, "deliveryRecordCleanup", "").await, "NO_CLEANUP");

    operator.perform(&id, "deliveryDiscardContent", REASON).await;
    let fields =
        "state visibility qualityStatus jobIds revision { unlockedAt } claims(first: 1) { nodes { closeReason } }
        releaseStatus { timestamps { version } dataset { version } }";
    assert_eq!(
        operator.look("husary_cdn", fields).await,
        json!({
            "state": "CATALOGUED", "visibility": "DISCARDED", "qualityStatus": null, "jobIds": [], "revision": null,
            "claims": { "nodes": [{ "closeReason": "CONTENT_DISCARDED" }] }, "releaseStatus": { "timestamps": null, "dataset": null },
        })
    );
    assert_eq!(amina.query("{ unreadNotificationCount }").await["unreadNotificationCount"], 1);
    assert_eq!(site.refusal(&pipeline, &on(&id, "deliveryRecordCleanup", r#"error: " ""#)).await["field"], "error");

    let steps = [
        (operator, "deliveryUndiscard", REASON, "CLEANUP_UNFINISHED", "PENDING"),
        (&pipeline, "deliveryRecordCleanup", r#"error: "The bucket is down""#, "ok", "FAILED"),
        (operator, "deliveryUndiscard", REASON, "CLEANUP_UNFINISHED", "FAILED"),
        (operator, "deliveryDiscardContent", REASON, "ok", "PENDING"),
        (&pipeline, "deliveryRecordCleanup", "", "ok", "COMPLETED"),
        (&pipeline, "deliveryRecordCleanup", r#"error: "A late duplicate""#, "ok", "COMPLETED"),
        (operator, "deliveryDiscardContent", REASON, "ok", "COMPLETED"),
        (operator, "deliveryUndiscard", REASON, "ok", "RESTORED"),
        (operator, "deliveryRequest", "", "ok", "RESTORED"),
        (operator, "deliveryCompleteAlignment", "", "ok", "RESTORED"),
        (operator, "deliveryDiscard", REASON, "ok", "RESTORED"),
        (operator, "deliveryDiscardContent", REASON, "ok", "PENDING"),
    ];
    for (client, mutation, arguments, outcome, status) in steps {
        assert_eq!(client.attempt(&id, mutation, arguments).await, outcome, "{mutation}");
        assert_eq!(operator.look("husary_cdn", "contentCleanup { status }").await["contentCleanup"]["status"], status);
        let queue = pipeline.query("{ unfinishedCleanups { status } }").await;
        assert_eq!(queue["unfinishedCleanups"] != json!([]), ["PENDING", "FAILED"].contains(&status));
    }
    assert_eq!(site.stored("SELECT count(*) FROM transitions WHERE event = 'reciter.content_discarded'"), ["2"]);

    let soft = site.delivery("soft", Stage::Aligned).await;
    operator.perform(&soft, "deliveryDiscard", REASON).await;
    assert_eq!(operator.attempt(&soft, "deliveryDiscardContent", REASON).await, "DISCARDED");
}
