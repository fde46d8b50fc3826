use std::time::Duration;

use super::*;

const SUBMIT: &str = "mutation($input: IntakeInput!) {
    intakeSubmit(input: $input) { warnings request { source { playlistUrl links { chapter url } } } } }";

fn intake(site: &Site, source: Value) -> Value {
    json!({ "input": {
        "kind": "EXISTING_RECITER_NEW_COMBO", "reciterId": site.husary, "source": source,
        "edits": { "riwayah": "warsh", "style": "murattal" },
        "attestations": { "distributionRights": true, "linksVerified": true, "storageRights": true, "playlistPublic": true },
    } })
}

fn links(links: &[(i32, &str)]) -> Value {
    let links: Vec<_> = links.iter().map(|(chapter, url)| json!({ "chapter": chapter, "url": url })).collect();
    json!({ "method": "LINKS", "links": links })
}

#[tokio::test]
async fn all_errors_come_together() {
    let site = Site::start().await;
    let bad = [
        (1, "ftp://example.org/1"),
        (2, "javascript:alert(1)"),
        (3, "mailto:a@example.org"),
        (7, "word"),
        (115, "example.org"),
    ];
    let inputs = [
        json!({ "kind": "NEW_RECITER", "source": links(&bad), "attestations": { "linksVerified": true } }),
        json!({ "kind": "EXISTING_RECITER_NEW_COMBO", "source": { "method": "PLAYLIST" }, "attestations": {}, "edits": { "riwayah": "x" } }),
        intake(&site, links(&[(1, "example.org"); 501]))["input"].take(),
    ];
    let mut reports = Vec::new();
    for input in inputs {
        let error = site.refused(&site.operator, SUBMIT, json!({ "input": input })).await;
        reports.push(texts(&error["extensions"]["problems"], "message").join("\n"));
    }
    snapshot_text!("errors", reports.join("\n\n"));
}

#[tokio::test]
async fn warnings_come_with_the_request() {
    let site = Site::start().await;
    let submit = async |source| site.operator.ok(SUBMIT, intake(&site, source)).await["intakeSubmit"].take();
    let first =
        submit(links(&[(4, " example.org/4.mp3\r\n"), (5, ""), (6, "HTTP://example.org/6"), (4, "//example.org/b")]))
            .await;
    assert_eq!(
        first["warnings"],
        json!(["These chapters have no link: 1–3, 5, 7–114.", "These chapters are linked more than once: 4."])
    );
    let stored = texts(&first["request"]["source"]["links"], "url");
    assert_eq!(stored, ["https://example.org/4.mp3", "HTTP://example.org/6", "https://example.org/b"]);

    for (host, count) in [("music.youtube.com", 1), ("notyoutube.com", 2)] {
        let warnings =
            submit(json!({ "method": "PLAYLIST", "playlistUrl": format!("{host}/list") })).await["warnings"].take();
        assert_eq!(warnings.as_array().unwrap().len(), count, "{warnings}");
        assert_eq!(warnings[count - 1], "A request for the same recitation is pending already.");
    }
    for (name, count) in [("A Newcomer", 0), ("a NEWCOMER", 1), ("Another", 0)] {
        let submit = format!("mutation {{ intakeSubmit({}) {{ warnings }} }}", NEW_RECITER.replace("A Newcomer", name));
        assert_eq!(site.operator.query(&submit).await["intakeSubmit"]["warnings"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn a_new_reciter_goes_from_submission_to_a_claim() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let omar = site.owner("omar").await;
    let pipeline = site.pipeline().await;
    let id =
        amina.submit_intake(&NEW_RECITER.replace("kind:", r#"autoClaim: true, comments: "From a tape", kind:"#)).await;
    let probe = r#"results: [{ url: "https://youtube.com/playlist?list=1", status: 200, reachable: true }]"#;
    pipeline.perform(&id, "intakeRecordProbe", probe).await;
    let ingest = ingest_input("newcomer_tape").replace(r#""cdn""#, r#""tape""#).replace(
        "delivery:",
        r#"channels: [{ slug: "tape", short: "tape", name: "Tape" }], sources: [{ slug: "archive-site", name: "Known" }], delivery:"#,
    );
    assert_eq!(site.refusal(&omar, &on(&id, "intakeAccept", "")).await["field"], "reciterSlug");
    omar.perform(&id, "intakeAccept", r#"reciterSlug: "newcomer""#).await;
    assert_eq!(site.operator.reciter_slugs().await, ["husary"]);
    assert_eq!(omar.attempt(&id, "intakeAccept", r#"reciterSlug: "other""#).await, "WRONG_STATUS");

    site.advance(Duration::from_hours(1));
    let queue = "{ requests(filter: { awaitingIngest: true }) { nodes { id reciterSlug requester { login } } } }";
    assert_eq!(
        pipeline.query(queue).await["requests"]["nodes"],
        json!([{ "id": id, "reciterSlug": "newcomer", "requester": null }])
    );
    let before = site.db_seq().await;
    for _ in 0..2 {
        let document = format!("mutation {{ intakeIngest(id: {id} {ingest}) {{ delivery {{ slug state }} }} }}");
        let delivery = pipeline.query(&document).await["intakeIngest"]["delivery"].take();
        assert_eq!(delivery, json!({ "slug": "newcomer_tape", "state": "AWAITING_ALIGNMENT" }));
        assert_eq!(site.db_seq().await, before + 1);
    }
    assert_eq!(pipeline.query(queue).await["requests"]["nodes"], json!([]));
    let rows = site.stored(
        "SELECT concat_ws(' | ', kind, slug, status, resolved_by_id, resolved_at, comments, payload) FROM requests",
    );
    snapshot_text!("ingest", [site.log(7), rows].concat().join("\n"));

    let delivery = amina.look("newcomer_tape", "id pendingRequest { id }").await;
    assert_eq!(omar.attempt(&delivery["pendingRequest"]["id"], "intakeAccept", "").await, "NOT_AN_INTAKE");
    pipeline.perform(&delivery["id"], "deliveryCompleteAlignment", "").await;
    assert_eq!(amina.look("newcomer_tape", "viewerCanEdit").await["viewerCanEdit"], true);
}

#[tokio::test]
async fn an_ingest_that_fails_adds_nothing() {
    let site = Site::start().await;
    site.delivery("taken", Stage::Catalogued).await;
    let id = site.operator.submit_intake(NEW_RECITER).await;
    site.operator.perform(&id, "intakeAccept", r#"reciterSlug: "newcomer""#).await;
    let other = ingest_input("fresh").replace("delivery:", r#"reciter: { slug: "other", nameEn: "Other" }, delivery:"#);
    let cases = [
        (ingest_input("taken"), json!({ "code": "CONFLICT", "reason": "ALREADY_EXISTS", "field": "slug" })),
        (ingest_input("fresh").replace("cdn", "nowhere"), json!({ "code": "INVALID", "field": "channel" })),
        (other, json!({ "code": "INVALID", "field": "reciter" })),
    ];
    for (input, expected) in cases {
        assert_eq!(site.refusal(&site.operator, &on(&id, "intakeIngest", &input)).await, expected);
    }
}

#[tokio::test]
async fn returning_and_discarding_set_only_the_status() {
    let site = Site::start().await;
    for (mutation, status) in [("intakeReturn", "returned"), ("intakeDiscard", "discarded")] {
        let id = site.operator.submit_intake(NEW_RECITER).await;
        site.operator.perform(&id, mutation, REASON).await;
        assert!(site.log(1)[0].starts_with(&format!("request.intake_{status} ")));
        assert_eq!(site.operator.attempt(&id, "intakeRecordProbe", "results: []").await, "WRONG_STATUS");
    }
    let counts = site.operator.query("{ requestCounts { pending returned discarded } }").await;
    assert_eq!(counts["requestCounts"], json!({ "pending": 0, "returned": 1, "discarded": 1 }));
}
