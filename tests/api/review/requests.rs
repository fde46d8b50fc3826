use std::time::Duration;

use super::*;

const AUTO_CLAIM: &str = "input: { autoClaim: true }";

#[tokio::test]
async fn alignment_applies_the_edits_warns_of_a_clash_and_claims_in_one_commit() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let sibling = site.delivery("sibling", Stage::Catalogued).await;
    site.operator.perform(&sibling, "deliveryUpdate", r#"patch: { riwayah: "warsh" }"#).await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let edits = r#"riwayah: "warsh", style: "murattal", nameAr: "الحصري", country: "eg", recordingYear: 1437"#;
    amina.perform(&id, "deliveryRequest", &format!("input: {{ autoClaim: true, edits: {{ {edits} }} }}")).await;
    let pending =
        amina.look("husary_cdn", "pendingRequest { clash { slug } changes { field } }").await["pendingRequest"].take();
    assert_eq!(texts(&pending["changes"], "field"), ["riwayah", "nameAr", "country", "recordingYear"]);
    assert_eq!(pending["clash"]["slug"], "sibling");

    let slots = || site.bucket.keys("db/log/0000/").len();
    let before = (site.db_seq().await, slots());
    pipeline.perform(&id, "deliveryCompleteAlignment", "").await;
    assert_eq!((site.db_seq().await, slots()), (before.0 + 1, before.1 + 1));
    let aligned = amina.look("husary_cdn", "state recordingYear reciter { country } claim { assigneeLogin }").await;
    let reciter = json!({ "country": "EG" });
    let claim = json!({ "assigneeLogin": "amina" });
    assert_eq!(aligned, json!({ "state": "UNDER_REVIEW", "recordingYear": 1437, "reciter": reciter, "claim": claim }));
    snapshot_text!("alignment", site.log(6).join("\n"));
}

#[tokio::test]
async fn an_auto_claim_that_cannot_be_had_never_fails_the_alignment() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    let hidden = site.delivery("hidden", Stage::Catalogued).await;
    let second = site.delivery("second", Stage::Catalogued).await;
    amina.perform(&hidden, "deliveryRequest", AUTO_CLAIM).await;
    amina.perform(&second, "deliveryRequest", AUTO_CLAIM).await;
    site.operator.perform(&hidden, "deliveryDiscard", REASON).await;
    site.reviewed_by(&amina, "held", Stage::Claimed).await;
    let skips = [
        (hidden, r#"{"reason":"discarded"}"#),
        (second, r#"{"reason":"other_active_claim","existing_claim_slug":"held"}"#),
    ];
    for (id, why) in skips {
        let align =
            format!("mutation {{ deliveryCompleteAlignment(id: {id}) {{ delivery {{ state reciter {{ slug }} }} }} }}");
        assert_eq!(pipeline.query(&align).await["deliveryCompleteAlignment"]["delivery"]["state"], "AWAITING_REVIEW");
        let logged = site.log(1).remove(0);
        assert!(logged.starts_with("reciter.auto_claim_skipped") && logged.ends_with(why), "{logged}");
    }
}

#[tokio::test]
async fn every_problem_with_the_edits_is_reported_on_submission() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let edits = r#"input: { edits: { riwayah: "none", style: "", nameEn: " ", country: "Egypt", recordingContext: "x", recordingYear: 1700 } }"#;
    let refusal = site.refusal(&site.user("amina").await, &on(&id, "deliveryRequest", edits)).await;
    assert_eq!((&refusal["code"], &refusal["field"]), (&json!("INVALID"), &json!("riwayah")));
    let fields = ["riwayah", "style", "nameEn", "country", "recordingContext", "recordingYear"];
    assert_eq!(texts(&refusal["problems"], "field"), fields);
}

#[tokio::test]
async fn an_adopted_request_keeps_unknown_keys_and_loses_only_its_bad_edit() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Requested).await;
    let unchecked = "UPDATE requests SET payload = json_set(payload,
        '$.proposed_edits.style', 'no_such_style', '$.proposed_edits.riwayah', 'warsh', '$.theirs', 7)";
    let builder = TestApp::builder().adopting(&site.bucket.database().with(unchecked));
    // With the first server's seed it would draw the ids that the file has already.
    builder.bucket.next_seed();
    let app = builder.start().await;
    app.operator().perform(&id, "deliveryCompleteAlignment", "").await;
    assert_eq!(app.stored("SELECT riwayah || ' ' || style FROM deliveries"), ["warsh murattal"]);
    assert_eq!(app.stored("SELECT status || ' ' || (payload ->> 'theirs') FROM requests"), ["accepted 7"]);
    assert!(
        app.stored("SELECT reason FROM transitions WHERE event = 'request.edits_skipped'")[0].contains("no_such_style")
    );
}

#[tokio::test]
async fn a_requester_learns_each_outcome_and_the_queue_is_in_order() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let mut ids = Vec::new();
    for slug in ["one", "two", "three", "four"] {
        // A whole second sorts after its fractions as text.
        site.advance(Duration::from_millis(500));
        let id = site.delivery(slug, Stage::Catalogued).await;
        amina.perform(&id, "deliveryRequest", &format!(r#"input: {{ comments: "{slug}" }}"#)).await;
        ids.push(id);
    }
    let queue = async || {
        let queue = site.operator.all_nodes("requests", "comments").await;
        texts(&queue, "comments")
    };
    assert_eq!(queue().await, ["one", "two", "three", "four"]);
    site.operator.perform(&ids[1], "deliveryReturnRequest", r#"reason: "The links are dead""#).await;
    site.advance(Duration::from_millis(500));
    site.operator.perform(&ids[0], "deliveryDiscardRequest", r#"reason: "It is not the Quran""#).await;
    assert_eq!(queue().await, ["three", "four", "one", "two"]);

    let mine = amina
        .query("{ viewer { requests(last: 2) { nodes { status resolutionReason delivery { viewerCanRequest } } } } }")
        .await;
    assert_eq!(
        mine["viewer"]["requests"]["nodes"],
        json!([
            { "status": "RETURNED", "resolutionReason": "The links are dead", "delivery": { "viewerCanRequest": true } },
            { "status": "DISCARDED", "resolutionReason": "It is not the Quran", "delivery": null },
        ])
    );
}
