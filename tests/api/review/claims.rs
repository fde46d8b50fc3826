use super::*;

#[tokio::test]
async fn only_an_unmarked_claim_on_a_public_delivery_blocks_another() {
    let site = Site::start().await;
    let bilal = site.maintainer("bilal").await;
    let first = site.reviewed_by(&bilal, "first", Stage::Claimed).await;
    let second = site.delivery("second", Stage::Aligned).await;
    let other = site.operator.add_delivery("third", &site.operator.add_reciter("minshawi").await).await;
    for mutation in ["deliveryRequest", "deliveryCompleteAlignment"] {
        site.operator.perform(&other, mutation, "").await;
    }
    let blocker = async || bilal.query("{ viewer { blockingClaim { delivery { slug } } } }").await["viewer"].take();

    let error = site.refused(&bilal, &on(&other, "deliveryClaim", ""), json!({})).await;
    assert_eq!(
        error["extensions"],
        json!({ "code": "CONFLICT", "reason": "OTHER_ACTIVE_CLAIM", "blockingSlug": "first" })
    );
    let names = "You are reviewing Reciter husary (\"first\"). Mark it ready or unclaim it to take Reciter minshawi.";
    assert_eq!(error["message"], names);
    assert_eq!(blocker().await["blockingClaim"]["delivery"]["slug"], "first");

    bilal.perform(&first, "deliveryMarkReady", CHECKLIST).await;
    assert_eq!(blocker().await["blockingClaim"], Value::Null);
    bilal.perform(&second, "deliveryClaim", "").await;
    site.operator.perform(&second, "deliveryDiscard", REASON).await;
    bilal.perform(&other, "deliveryClaim", "").await;

    bilal.perform(&first, "deliveryUnmarkReady", "").await;
    assert_eq!(site.stored("SELECT count(*) FROM claims WHERE released_at IS NULL AND marked_ready_at IS NULL"), ["3"]);
}

#[tokio::test]
async fn a_refusal_lists_the_unticked_boxes_and_an_owner_bypasses_them() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let omar = site.owner("omar").await;
    let hers = site.reviewed_by(&amina, "hers", Stage::Claimed).await;
    let partly = CHECKLIST.replace("Words: true", "Words: false").replace("Waqf: true", "Waqf: false");
    let refusal = site.refusal(&amina, &on(&hers, "deliveryMarkReady", &partly)).await;
    assert_eq!(
        refusal,
        json!({ "code": "INVALID", "field": "checklist", "unticked": ["missingWords", "splitsWaslWaqf"] })
    );
    let refusal = site.refusal(&amina, &on(&hers, "deliveryMarkReady", "")).await;
    assert_eq!(refusal["unticked"].as_array().unwrap().len(), 6);
    assert_eq!(omar.attempt(&hers, "deliveryMarkReady", CHECKLIST).await, "FORBIDDEN");

    let his = site.reviewed_by(&omar, "his", Stage::Claimed).await;
    omar.perform(&his, "deliveryMarkReady", &format!(r#"{partly} commentIssues: "A hum""#)).await;
    let form =
        omar.look("his", "claim { form { bypassUsed commentChecks commentIssues checklist { repetitions } } }").await;
    assert_eq!(
        form["claim"]["form"],
        json!({ "bypassUsed": true, "commentChecks": "", "commentIssues": "A hum", "checklist": null })
    );
}

#[tokio::test]
async fn only_an_owner_takes_a_claim_away_and_its_holder_learns_why() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let omar = site.owner("omar").await;
    let id = site.reviewed_by(&amina, "husary_cdn", Stage::Marked).await;
    bilal.perform(&id, "deliverySendBack", r#"reason: "Chapter 2 is cut short""#).await;
    for mutation in ["deliveryUnclaim", "deliveryForceUnclaim"] {
        assert_eq!(bilal.attempt(&id, mutation, "").await, "FORBIDDEN");
    }
    omar.perform(&id, "deliveryForceUnclaim", r#"reason: "Idle""#).await;
    amina.perform(&id, "deliveryClaim", "").await;
    amina.perform(&id, "deliveryMarkReady", CHECKLIST).await;

    let to = async |name| format!("userId: {}", site.user_id(name).await);
    assert_eq!(omar.attempt(&id, "deliveryReassign", &to("amina").await).await, "ALREADY_HOLDER");
    omar.perform(&id, "deliveryReassign", &to("bilal").await).await;
    let claim = omar.look("husary_cdn", "claim { assignee { login } markedReadyAt }").await["claim"].take();
    assert_eq!(claim, json!({ "assignee": { "login": "bilal" }, "markedReadyAt": null }));

    let mine = amina.query("{ viewer { claims { nodes { closeReason closeNote sendBacks { reason } } } } }").await;
    assert_eq!(
        mine["viewer"]["claims"]["nodes"],
        json!([
            { "closeReason": "REASSIGNED", "closeNote": null, "sendBacks": [] },
            { "closeReason": "FORCE_UNCLAIMED", "closeNote": "Idle", "sendBacks": [{ "reason": "Chapter 2 is cut short" }] },
        ])
    );
    assert_eq!(site.stored("SELECT close_reason FROM claims"), ["claim.force_released", "reassigned", "NULL"]);
}

#[tokio::test]
async fn who_may_edit_segments() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let viewers = [
        site.anonymous(),
        site.user("dawud").await,
        amina.clone(),
        site.maintainer("bilal").await,
        site.owner("omar").await,
    ];
    let editors = async || {
        let mut allowed = Vec::new();
        for viewer in &viewers {
            allowed.push(viewer.look("husary_cdn", "viewerCanEdit").await["viewerCanEdit"] == true);
        }
        allowed
    };
    let id = site.delivery("husary_cdn", Stage::Aligned).await;
    assert_eq!(editors().await, [false, false, false, false, true]);
    amina.perform(&id, "deliveryClaim", "").await;
    assert_eq!(editors().await, [false, false, true, true, true]);
    amina.perform(&id, "deliveryMarkReady", CHECKLIST).await;
    assert_eq!(editors().await, [false, false, false, false, true]);
    site.operator.perform(&id, "deliveryDiscard", REASON).await;
    assert_eq!(editors().await, [false; 5]);
}
