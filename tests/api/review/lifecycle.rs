use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_delivery_goes_from_request_to_publication_and_survives_losing_the_disk() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let pipeline = site.pipeline().await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let form = format!(r#"{CHECKLIST} commentChecks: " Heard it all. ""#);
    let steps = [
        (&amina, "deliveryRequest", ""),
        (&pipeline, "deliveryCompleteAlignment", ""),
        (&amina, "deliveryClaim", ""),
        (&amina, "deliveryMarkReady", CHECKLIST),
        (&bilal, "deliverySendBack", REASON),
        (&amina, "deliveryMarkReady", &form),
        (&pipeline, "deliveryRecordJob", r#"jobId: "first""#),
        (&pipeline, "deliveryCompleteJob", r#"jobId: "first""#),
        (&pipeline, "deliveryCompleteJob", r#"jobId: "second""#),
        (&bilal, "deliveryUnlock", ""),
    ];
    for (client, mutation, arguments) in steps {
        site.advance(Duration::from_mins(1));
        client.perform(&id, mutation, arguments).await;
    }
    let file = site.bucket.database();
    let rows = ["delivery_states", "claims", "requests"].map(|table| file.rows(table));
    snapshot_text!("stored_rows", [site.log(9), rows.concat()].concat().join("\n"));

    let app = site.app.restart_on_empty_disk().await;
    let delivery = app.operator().look("husary_cdn", "state jobIds revision { unlockedBy { login } }").await;
    let revision = json!({ "unlockedBy": { "login": "bilal" } });
    assert_eq!(delivery, json!({ "state": "AWAITING_REVIEW", "jobIds": ["second", "first"], "revision": revision }));
}

#[tokio::test]
async fn state_since_and_the_history_move_only_with_the_state() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Claimed).await;
    site.advance(Duration::from_hours(1));
    site.operator.perform(&id, "deliveryMarkReady", "").await;
    let seen = site.anonymous().look("husary_cdn", "stateSince bucketHistory { bucket }").await;
    assert_eq!(seen["stateSince"], "2026-01-05T09:00:00Z");
    assert_eq!(texts(&seen["bucketHistory"], "bucket"), ["REQUESTED", "AVAILABLE_FOR_REVIEW", "UNDER_REVIEW"]);
}

#[tokio::test]
async fn a_revision_note_lasts_through_claims_until_publication() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Published).await;
    let steps = [("Unlock", true), ("Claim", true), ("MarkReady", true), ("Publish", false)];
    for (verb, is_noted) in steps {
        site.operator.perform(&id, &format!("delivery{verb}"), "").await;
        let revision = site.operator.look("husary_cdn", "revision { unlockedAt }").await["revision"].take();
        assert_eq!(revision.is_object(), is_noted, "after {verb}");
    }
}

#[tokio::test]
async fn a_jobs_callback_is_safe_to_repeat_even_after_another_review() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Marked).await;
    let pipeline = site.pipeline().await;
    let repeat = async || {
        let before = site.db_seq().await;
        pipeline.perform(&id, "deliveryCompleteJob", r#"jobId: "job""#).await;
        pipeline.perform(&id, "deliveryRecordJob", r#"jobId: "job""#).await;
        site.db_seq().await - before
    };
    assert_eq!([repeat().await, repeat().await], [1, 0]);
    for verb in ["deliveryUnlock", "deliveryClaim", "deliveryMarkReady"] {
        site.operator.perform(&id, verb, "").await;
    }
    assert_eq!(repeat().await, 0);
}

#[tokio::test]
async fn a_pipeline_token_stops_working_when_its_user_stops_being_an_owner() {
    let site = Site::start().await;
    let (_, _, omar) = (site.owner("omar").await, site.owner("zaid").await, site.user_id("omar").await);
    let pipeline = site.token(json!({ "name": "aligner", "scope": "PIPELINE", "userId": omar })).await;
    let id = site.delivery("husary_cdn", Stage::Marked).await;
    site.operator.perform(&omar, "roleSet", "role: MAINTAINER").await;
    assert_eq!(pipeline.attempt(&id, "deliveryPublish", "").await, "FORBIDDEN");
    assert_eq!(pipeline.outcome("{ requests { totalCount } }").await, "FORBIDDEN");
}

#[tokio::test]
async fn texts_have_limits_that_count_characters() {
    let site = Site::start().await;
    let open = site.delivery("open", Stage::Catalogued).await;
    let claimed = site.delivery("held", Stage::Claimed).await;
    let limits = [
        (&open, "deliveryRequest", "input: { comments: @ }", "comments", 1000),
        (&open, "deliveryRecordJob", "jobId: @", "jobId", 200),
        (&open, "deliveryDiscard", "reason: @", "reason", 1000),
        (&claimed, "deliveryMarkReady", "commentIssues: @", "commentIssues", 4000),
        (&claimed, "deliveryForceUnclaim", "reason: @", "reason", 1000),
    ];
    for (id, mutation, arguments, field, most) in limits {
        let with = |text: String| on(id, mutation, &arguments.replace('@', &json!(text).to_string()));
        for text in ["ع".repeat(most + 1), "holds a \0 in the middle".into()] {
            let refusal = site.refusal(&site.operator, &with(text)).await;
            assert_eq!((&refusal["code"], &refusal["field"]), (&json!("INVALID"), &json!(field)));
        }
        site.operator.query(&with("ع".repeat(most))).await;
    }
    let short = on(&open, "deliveryUndiscard", r#"reason: "   too short   ""#);
    assert_eq!(site.refusal(&site.operator, &short).await["field"], "reason");
    assert_eq!(site.operator.attempt(&site.husary, "deliveryClaim", "").await, "NOT_FOUND");
}
