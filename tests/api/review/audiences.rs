//! Owners-only channels and private sites. `leaks` walks every path for what they hide.

use super::*;

#[tokio::test]
async fn everyayah_starts_as_owners_only_at_version_35_and_stays_open_once_an_owner_opens_it() {
    let channel = "INSERT INTO channels (slug, short, name) VALUES ('everyayah', 'ea', 'EveryAyah');";
    let query = "{ channels { slug ownersOnly } }";
    let older = TestApp::builder().adopting(&SqliteFile::version_25().with(channel)).start().await;
    assert_eq!(older.anonymous().query(query).await["channels"][0]["ownersOnly"], false);

    let app = TestApp::builder().adopting(&SqliteFile::version_25().with(VERSION_35).with(channel)).start().await;
    assert_eq!(app.operator().query(query).await["channels"], json!([{ "slug": "everyayah", "ownersOnly": true }]));
    assert_eq!(app.maintainer("bilal").await.query(query).await["channels"], json!([]));
    app.operator().keep_for_owners("everyayah", false).await;
    let app = app.restart_on_empty_disk().await;
    assert_eq!(app.anonymous().query(query).await["channels"], json!([{ "slug": "everyayah", "ownersOnly": false }]));
}

#[tokio::test]
async fn a_maintainers_mutation_on_a_hidden_channel_is_refused_as_if_nothing_were_there() {
    let site = Site::start().await;
    site.add_channel("vault").await;
    let ghost = site.operator.add_reciter("ghost").await;
    let hidden = site.operator.add_delivery("hidden", &ghost).await;
    site.move_to_channel(&hidden, "vault").await;
    site.operator.keep_for_owners("vault", true).await;
    let elsewhere = Site::start().await;
    let open = site.delivery("open", Stage::Catalogued).await;
    elsewhere.delivery("open", Stage::Catalogued).await;

    let report = r#"verseKey: "1:1", category: OTHER, target: { kind: VERSE }, comment: "Off""#;
    let documents = [
        on(&hidden, "deliveryRequest", ""),
        on(&hidden, "deliveryDiscard", REASON),
        on(&hidden, "deliveryUpdate", r#"patch: { channel: "cdn" }"#),
        on(&open, "deliveryUpdate", r#"patch: { channel: "vault" }"#),
        on(&ghost, "reciterUpdate", r#"patch: { notes: "Found" }"#),
        format!("mutation {{ reportFile(input: {{ deliveryId: {hidden}, {report} }}) {{ created }} }}"),
        r#"mutation { aliasAdd(input: { kind: DELIVERY, old: "former", new: "hidden" }) { __typename } }"#.into(),
    ];
    let bilal = site.maintainer("bilal").await;
    let stranger = elsewhere.maintainer("bilal").await;
    for document in documents {
        let where_it_never_was = elsewhere.refused(&stranger, &document, json!({})).await;
        assert_eq!(site.refused(&bilal, &document, json!({})).await, where_it_never_was);
    }
}

#[tokio::test]
async fn a_claim_that_goes_out_of_sight_blocks_nobody_and_still_ends_with_its_holders_role() {
    let site = Site::start().await;
    site.add_channel("vault").await;
    let bilal = site.maintainer("bilal").await;
    let hidden = site.reviewed_by(&bilal, "hidden", Stage::Claimed).await;
    site.move_to_channel(&hidden, "vault").await;
    site.operator.keep_for_owners("vault", true).await;
    site.reviewed_by(&bilal, "open", Stage::Claimed).await;
    let to_amina = format!("userId: {}", site.user_id("amina").await);
    assert_eq!(site.refusal(&site.operator, &on(&hidden, "deliveryReassign", &to_amina)).await["field"], "userId");

    let id = site.user_id("bilal").await;
    let revoke = format!("mutation {{ roleRevoke(userId: {id} {REASON}) {{ unclaimed {{ slug }} }} }}");
    let revoked = site.maintainer("zahra").await.query(&revoke).await;
    assert_eq!(revoked["roleRevoke"]["unclaimed"], json!([{ "slug": "open" }]));
    assert_eq!(site.operator.look("hidden", "state").await["state"], "AWAITING_REVIEW");
}

#[tokio::test]
async fn kept_answers_and_streams_follow_a_change_at_once() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Requested).await;
    let anonymous = site.anonymous();
    let query = r#"{ deliveries { totalCount } activity(since: "2020-01-01T00:00:00Z") { totalCount } }"#;
    let counts = async || {
        let seen = anonymous.query(query).await;
        [seen["deliveries"]["totalCount"].clone(), seen["activity"]["totalCount"].clone()]
    };
    assert_eq!(counts().await, [1, 2]);
    let mut watching = anonymous.subscribed(&format!("subscription {{ deliveryChanged(id: {id}) {{ seq }} }}")).await;
    watching.assert_quiet().await;
    site.operator.keep_for_owners("cdn", true).await;
    assert_eq!(counts().await, [0, 0]);
    assert_eq!(watching.failure().await["code"], "NOT_FOUND");

    for field in ["deliveryChanged", "activityAdded"] {
        anonymous.subscribed(&format!("subscription {{ {field}(afterSeq: 0) {{ seq }} }}")).await.assert_quiet().await;
    }
    let replay = "subscription { transitionAdded(afterSeq: 0) { event } }";
    let mut log = site.maintainer("bilal").await.subscribed(replay).await;
    let mut heard = Vec::new();
    while heard.last().is_none_or(|event| event != "access.role_granted") {
        heard.push(log.event().await["event"].as_str().unwrap().to_owned());
    }
    let telltales = ["catalog.channel_added", "catalog.added", "reciter.requested", "catalog.channel_edited"];
    assert!(heard.len() == 7 && !heard.iter().any(|event| telltales.contains(&event.as_str())), "{heard:?}");

    site.operator.keep_for_owners("cdn", false).await;
    assert_eq!(counts().await, [1, 2]);
    site.operator.set_capability("view.public_activity", "ANONYMOUS", Some(false)).await;
    assert_eq!(counts().await, [1, 0]);
    site.operator.set_capability("view.catalog", "ANONYMOUS", Some(false)).await;
    assert_eq!(counts().await, [0, 0]);
    assert_eq!(site.user("amina").await.query(query).await["deliveries"]["totalCount"], 1);
}
