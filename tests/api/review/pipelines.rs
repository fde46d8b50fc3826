//! What the editor and the jobs do with a pipeline token.

use super::*;

#[tokio::test]
async fn a_pipeline_reads_marked_reviews_and_writes_only_what_it_measures() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let id = site.reviewed_by(&amina, "marked", Stage::Marked).await;
    site.reviewed_by(&amina, "unmarked", Stage::Claimed).await;
    let marked =
        "{ deliveries(filter: { markedReady: true }) { nodes { slug claim { markedReadyAt form { bypassUsed } } } } }";
    assert_eq!(
        pipeline.query(marked).await["deliveries"]["nodes"],
        json!([{ "slug": "marked", "claim": { "markedReadyAt": "2026-01-05T09:00:00Z", "form": { "bypassUsed": false } } }])
    );
    assert_eq!(pipeline.look("unmarked", "claim { id }").await["claim"], Value::Null);

    pipeline
        .perform(&id, "deliveryUpdate", "patch: { chapterCount: 113, bitrateMode: CBR, totalDurationSec: 90000 }")
        .await;
    assert_eq!(amina.look("marked", "chapterCount").await["chapterCount"], 113);
    for patch in [r#"{ chapterCount: 1, style: "mujawwad" }"#, "{ recordingYear: null }"] {
        assert_eq!(
            site.refusal(&pipeline, &on(&id, "deliveryUpdate", &format!("patch: {patch}"))).await["code"],
            "FORBIDDEN"
        );
    }
    assert_eq!(pipeline.attempt(&id, "deliveryExpireClaim", "").await, "MARKED_READY");
}

#[tokio::test]
async fn holders_and_pipelines_hear_of_marks_and_everyone_of_a_rename() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let id = site.reviewed_by(&amina, "held", Stage::Claimed).await;
    let other = site.delivery("other", Stage::Catalogued).await;
    let start = site.operator.query("{ logSeq }").await["logSeq"].take();
    let listen = async |client: Client, only: &str| {
        let fields = "delivery { slug markedReady } alsoChanged { slug }";
        client.subscribed(&format!("subscription {{ deliveryChanged(afterSeq: {start} {only}) {{ {fields} }} }}")).await
    };
    let mut concerned = [listen(amina.clone(), "").await, listen(site.pipeline().await, "").await];
    let mut bystander = listen(site.user("dawud").await, "").await;
    let mut watching_one = listen(site.anonymous(), &format!("id: {other}")).await;

    for (client, mutation, arguments, is_marked) in
        [(&amina, "deliveryMarkReady", CHECKLIST, true), (&site.operator, "deliverySendBack", REASON, false)]
    {
        client.perform(&id, mutation, arguments).await;
        for socket in &mut concerned {
            assert_eq!(socket.event().await["delivery"]["markedReady"], is_marked);
        }
    }
    site.operator.perform(&site.husary, "reciterUpdate", r#"patch: { notes: "Private" }"#).await;
    bystander.assert_quiet().await;
    site.operator.perform(&site.husary, "reciterUpdate", r#"patch: { nameEn: "Al-Husary" }"#).await;
    assert_eq!(bystander.event().await["alsoChanged"], json!([{ "slug": "other" }]));
    assert_eq!(
        watching_one.event().await,
        json!({ "delivery": { "slug": "other", "markedReady": false }, "alsoChanged": [] })
    );
    bystander.assert_quiet().await;
}

#[tokio::test]
async fn a_site_can_require_that_a_service_vouches_for_each_checklist() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let id = site.reviewed_by(&amina, "held", Stage::Claimed).await;
    site.operator
        .query("mutation { reviewSettingsUpdate(patch: { requiresVouchedChecklist: true }) { __typename } }")
        .await;
    assert_eq!(
        amina.look("held", "viewerCanMarkReady viewerCanMarkReadyThroughService").await,
        json!({ "viewerCanMarkReady": false, "viewerCanMarkReadyThroughService": true })
    );
    assert_eq!(amina.attempt(&id, "deliveryMarkReady", CHECKLIST).await, "VOUCHER_REQUIRED");

    let partial = CHECKLIST.replace("repetitions: true", "repetitions: false");
    let vouch = async |name: &str| {
        pipeline.attempt(&id, "deliveryMarkReadyFor", &format!("userId: {} {partial}", site.user_id(name).await)).await
    };
    assert_eq!(vouch("dawud").await, "FORBIDDEN");
    site.operator.set_capability("claim.mark_ready", "CONTRIBUTOR", Some(false)).await;
    assert_eq!(vouch("amina").await, "FORBIDDEN");
    site.operator.set_capability("claim.mark_ready", "CONTRIBUTOR", None).await;
    assert_eq!(vouch("amina").await, "ok");
    let logged = site.log(1).remove(0);
    assert!(logged.contains("| amina | contributor |") && logged.ends_with(r#""vouched_by":"operator"}"#), "{logged}");
    let form = site.operator.look("held", "claim { form { bypassUsed checklist { repetitions } } }").await;
    assert_eq!(form["claim"]["form"], json!({ "bypassUsed": false, "checklist": { "repetitions": false } }));
    site.delivery("by_an_owner", Stage::Marked).await;
}

#[tokio::test]
async fn a_pending_intake_is_ingested_directly_with_its_plan_and_its_playlist() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let id = amina.submit_intake(NEW_RECITER).await;
    pipeline.perform(&id, "intakeRecordPlan", "plan: { zeta: [1, null], alpha: {} }").await;
    assert_eq!(site.refusal(&pipeline, &on(&id, "intakeIngest", &ingest_input("fresh"))).await["field"], "reciter");
    let input = ingest_input("fresh").replace("delivery:", r#"reciterSlug: "newcomer", delivery:"#).replace("114", "0");
    pipeline.perform(&id, "intakeIngest", &input).await;

    let query =
        format!("{{ node(id: {id}) {{ ... on Request {{ status reciterSlug plan delivery {{ sourceUrl }} }} }} }}");
    assert_eq!(
        pipeline.query(&query).await["node"].to_string(),
        r#"{"status":"ACCEPTED","reciterSlug":"newcomer","plan":{"zeta":[1,null],"alpha":{}},"delivery":{"sourceUrl":"https://youtube.com/playlist?list=1"}}"#
    );
    assert_eq!(amina.query(&query).await["node"]["plan"], Value::Null);
    assert_eq!(site.operator.attempt(&id, "intakeDiscard", REASON).await, "WRONG_STATUS");
}

#[tokio::test]
async fn an_accepted_intake_can_be_withdrawn_until_it_is_ingested() {
    let site = Site::start().await;
    let id = site.operator.submit_intake(NEW_RECITER).await;
    site.operator.perform(&id, "intakeAccept", r#"reciterSlug: "newcomer""#).await;
    let offered = site.operator.query("{ requests { nodes { viewerCanDecide viewerCanRefuse } } }").await;
    assert_eq!(offered["requests"]["nodes"][0], json!({ "viewerCanDecide": false, "viewerCanRefuse": true }));
    site.operator.perform(&id, "intakeReturn", REASON).await;
    assert_eq!(site.operator.attempt(&id, "intakeIngest", &ingest_input("fresh")).await, "WRONG_STATUS");
}

#[tokio::test]
async fn a_slug_that_is_given_as_an_id_is_called_one() {
    let site = Site::start().await;
    site.delivery("husary_cdn", Stage::Aligned).await;
    let error = site.refused(&site.operator, &on(&json!("husary_cdn"), "deliveryClaim", ""), json!({})).await;
    assert_eq!(error["extensions"]["code"], "NOT_FOUND");
    assert_eq!(
        error["message"],
        "\"husary_cdn\" looks like a slug, not an id. Look the delivery up, and send its `id`."
    );
}

#[tokio::test]
async fn whoever_is_allowed_to_skip_the_gates_needs_no_checklist() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let id = site.reviewed_by(&amina, "held", Stage::Claimed).await;
    let partial = CHECKLIST.replace("repetitions: true", "repetitions: false");
    assert_eq!(amina.attempt(&id, "deliveryMarkReady", &partial).await, "INVALID");

    site.operator.set_capability("claim.mark_ready_skip_gates", "CONTRIBUTOR", Some(true)).await;
    assert_eq!(amina.attempt(&id, "deliveryMarkReady", &partial).await, "ok");
    let form = site.operator.look("held", "claim { form { bypassUsed } }").await;
    assert_eq!(form["claim"]["form"]["bypassUsed"], true);
}
