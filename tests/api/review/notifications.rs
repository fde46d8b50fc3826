//! Personal cards and announcements.

use std::time::Duration;

use super::*;
use crate::reports::{DELETE, FILE, RESOLVE};

const POST: &str = "mutation($input: NotificationInput!) { notificationPost(input: $input) { count } }";

async fn cards(client: &Client, arguments: &str) -> Value {
    let query = format!("{{ notifications(first: 1000 {arguments}) {{ nodes {{ id event title body payload }} }} }}");
    client.query(&query).await["notifications"]["nodes"].take()
}

async fn unread(client: &Client) -> Value {
    client.query("{ unreadNotificationCount }").await["unreadNotificationCount"].take()
}

fn timing_report(delivery: &Value, word: u32, cell: u32) -> Value {
    json!({
        "deliveryId": delivery, "verseKey": "1:1", "category": "TIMING", "subtype": "TOO_LONG",
        "target": { "kind": "CELL", "wordIndex": word, "cellIndex": cell },
    })
}

fn flag(key: &str) -> Value {
    json!({ "input": { "event": "flag.created", "sourceKey": key, "title": key, "capability": "notifications.receive_review_alerts" } })
}

#[tokio::test]
async fn each_step_of_the_workflow_tells_those_whom_it_concerns() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let omar = site.owner("omar").await;
    let pipeline = site.pipeline().await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let second = site.delivery("second", Stage::Catalogued).await;
    let third = site.delivery("third", Stage::Catalogued).await;
    let intake = amina.submit_intake(NEW_RECITER).await;
    let commented = format!(r#"{CHECKLIST} commentIssues: "Verse 3 is cut short""#);
    let to_newcomer = format!(r#"user: {{ subject: "dawud", login: "Dawud" }} {REASON}"#);
    let steps = [
        (&omar, &intake, "intakeReturn", REASON),
        (&amina, &id, "deliveryRequest", r#"input: { comments: "Please" }"#),
        (&omar, &id, "deliveryReturnRequest", REASON),
        (&amina, &id, "deliveryRequest", "input: { autoClaim: true }"),
        (&pipeline, &id, "deliveryCompleteAlignment", ""),
        (&amina, &second, "deliveryRequest", "input: { autoClaim: true }"),
        (&pipeline, &second, "deliveryCompleteAlignment", ""),
        (&amina, &third, "deliveryRequest", ""),
        (&omar, &third, "deliveryDiscardRequest", REASON),
        (&amina, &id, "deliveryMarkReady", CHECKLIST),
        (&bilal, &id, "deliverySendBack", REASON),
        (&amina, &id, "deliveryMarkReady", &commented),
        (&omar, &id, "deliveryReassign", &to_newcomer),
        (&pipeline, &id, "deliveryExpireClaim", r#"reason: "Idle for a month""#),
        (&amina, &id, "deliveryClaim", ""),
        (&amina, &id, "deliveryUnclaim", ""),
    ];
    for (client, target, mutation, arguments) in steps {
        client.perform(target, mutation, arguments).await;
    }
    let rows = site.stored(
        "SELECT concat_ws(' | ', hf_user_id, event, slug, title, body, payload, source_key, iif(dismissed_at, 'dismissed', NULL))
         FROM notifications ORDER BY id",
    );
    snapshot_text!("workflow", rows.join("\n"));
    assert_eq!(texts(&cards(&omar, "").await, "event"), ["reciter.marked_ready"]);
    assert_eq!(cards(&amina, "").await[1]["body"], "A reason that is long enough");

    let requests =
        amina.query("{ viewer { requests { nodes { status deliverySlug reciterName delivery { slug } } } } }").await;
    let discarded =
        json!({ "status": "DISCARDED", "deliverySlug": "third", "reciterName": "Reciter husary", "delivery": null });
    assert!(requests["viewer"]["requests"]["nodes"].as_array().unwrap().contains(&discarded), "{requests}");
}

#[tokio::test]
async fn reports_raise_a_card_for_each_word_and_reporter_and_name_the_reporter_to_owners_alone() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    let omar = site.owner("omar").await;
    site.operator.set_capability("notifications.receive_review_alerts", "MAINTAINER", Some(true)).await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    let batch = "mutation($inputs: [ReportInput!]!) { reportsFile(inputs: $inputs) { reports { id } } }";
    let inputs = json!({ "inputs": [timing_report(&id, 0, 0), timing_report(&id, 0, 1), timing_report(&id, 1, 0)] });
    let ids = texts(&amina.ok(batch, inputs.clone()).await["reportsFile"]["reports"], "id");
    amina.ok(batch, inputs).await;
    assert_eq!(unread(&omar).await, 2);
    let spam = site.anonymous().ok(FILE, json!({ "input": timing_report(&id, 0, 0), "token": "bot" })).await;
    assert_eq!(unread(&omar).await, 3);
    assert_eq!(cards(&omar, "").await[1]["payload"]["author_login"], "amina");
    assert!(!cards(&bilal, "").await.to_string().contains("amina"));

    let remove = format!(
        "mutation {{ reportsRemove(ids: [{}] {REASON}) {{ removedCount }} }}",
        spam["reportFile"]["report"]["id"]
    );
    omar.query(&remove).await;
    assert_eq!([unread(&omar).await, unread(&bilal).await], [2, 2]);

    omar.ok(RESOLVE, json!({ "id": ids[0] })).await;
    site.pipeline().await.ok(RESOLVE, json!({ "id": ids[2] })).await;
    assert_eq!(texts(&cards(&amina, "").await, "body"), ["Thank you for your report on verse 1:1.\nFixed"; 2]);
    assert_eq!(cards(&omar, "").await[0]["event"], "ts_report.auto_resolved");

    omar.query("mutation { notificationsMarkSeen { unreadCount } }").await;
    amina.ok(FILE, json!({ "input": timing_report(&id, 0, 0) })).await;
    assert_eq!(unread(&omar).await, 1, "a reopened report told nobody");
    site.operator.keep_for_owners("cdn", true).await;
    assert_eq!([unread(&bilal).await, unread(&omar).await], [0, 1]);
    site.operator.keep_for_owners("cdn", false).await;
    amina.ok(DELETE, json!({ "id": ids[0] })).await;
    assert_eq!(unread(&omar).await, 0, "a withdrawn report left its card");
}

#[tokio::test]
async fn an_inbox_is_its_owners_alone_and_reading_it_writes_nothing() {
    let site = Site::start().await;
    let omar = site.owner("omar").await;
    let amina = site.user("amina").await;
    let pipeline = site.pipeline().await;
    for (key, count) in [("first", 1), ("second", 1), ("first", 0)] {
        assert_eq!(pipeline.ok(POST, flag(key)).await["notificationPost"]["count"], count);
    }
    let before = site.db_seq().await;
    let listed = cards(&omar, "").await;
    assert_eq!(texts(&listed, "title"), ["second", "first"]);
    assert_eq!(site.db_seq().await, before);

    let id = &listed[1]["id"];
    assert_eq!(amina.attempt(id, "notificationDismiss", "").await, "NOT_FOUND");
    assert_eq!(site.operator.query(&format!("{{ node(id: {id}) {{ id }} }}")).await["node"], Value::Null);
    let mark = format!("mutation {{ notificationsMarkSeen(ids: [{id}]) {{ unreadCount }} }}");
    amina.query(&mark).await;
    assert_eq!(unread(&omar).await, 2);
    assert_eq!(omar.query(&mark).await["notificationsMarkSeen"]["unreadCount"], 1);

    pipeline.query(r#"mutation { notificationsDismissByKey(sourceKeys: ["second"]) { count } }"#).await;
    site.advance(Duration::from_millis(500));
    omar.perform(id, "notificationDismiss", "").await;
    assert_eq!(texts(&cards(&omar, "archived: true").await, "title"), ["first", "second"]);
    omar.perform(id, "notificationRestore", "").await;
    assert_eq!(texts(&cards(&omar, "").await, "title"), ["first"]);
    assert_eq!([unread(&omar).await, unread(&site.anonymous()).await], [0, 0]);
    assert_eq!(site.anonymous().outcome("{ notifications { totalCount } }").await, "UNAUTHENTICATED");
}

#[tokio::test]
async fn an_archive_keeps_its_last_200_cards_and_every_active_one() {
    let site = Site::start().await;
    let omar = site.owner("omar").await;
    let post = |number| {
        let input =
            format!(r#"event: "e", sourceKey: "{number}", title: "{number}", capability: "manage_permissions""#);
        format!("card_{number}: notificationPost(input: {{ {input} }}) {{ count }} ")
    };
    site.operator.query(&format!("mutation {{ {} }}", (0..203).map(post).collect::<String>())).await;
    let keys: Vec<_> = (1..203).map(|number| number.to_string()).collect();
    let dismiss = "mutation($keys: [String!]!) { notificationsDismissByKey(sourceKeys: $keys) { count } }";
    site.operator.ok(dismiss, json!({ "keys": keys })).await;
    let archive = texts(&cards(&omar, "archived: true").await, "title");
    assert_eq!((archive.len(), archive[199].as_str()), (200, "3"));
    assert_eq!(texts(&cards(&omar, "").await, "title"), ["0"]);
}

#[tokio::test]
async fn a_card_is_streamed_to_its_recipient_once_the_bucket_holds_it() {
    let site = Site::start().await;
    let omar = site.owner("omar").await;
    site.operator.ok(POST, flag("earlier")).await;
    let mut live = omar.subscribed("subscription { notificationAdded { title } }").await;
    let mut other =
        site.user("amina").await.subscribed("subscription { notificationAdded(afterSeq: 0) { title } }").await;
    live.assert_quiet().await;

    let release = site.bucket.hold_next_slot();
    let operator = site.operator.clone();
    let posting = tokio::spawn(async move { operator.ok(POST, flag("held")).await });
    eventually("the push is held", async || site.bucket.script_is_done()).await;
    let mut replaying = omar.subscribed("subscription { notificationAdded(afterSeq: 1) { title } }").await;
    replaying.assert_quiet().await;
    live.assert_quiet().await;
    release.notify_one();
    posting.await.unwrap();
    assert_eq!([live.event().await["title"].take(), replaying.event().await["title"].take()], ["held"; 2]);
    site.operator.ok(POST, flag("later")).await;
    assert_eq!(live.event().await["title"], "later");
    other.assert_quiet().await;
}

#[tokio::test]
async fn announcements_are_public_until_revoked_and_both_acts_are_logged() {
    let site = Site::start().await;
    let omar = site.owner("omar").await;
    site.operator.set_capability("view.catalog", "ANONYMOUS", Some(false)).await;
    let create = "mutation($input: AnnouncementInput!) { announcementCreate(input: $input) { announcement { id } } }";
    let mut first = omar.ok(create, json!({ "input": { "title": " Closed tonight ", "body": " " } })).await;
    let id = first["announcementCreate"]["announcement"]["id"].take();
    omar.ok(create, json!({ "input": { "title": "تلاوات جديدة" } })).await;
    assert_eq!(site.refused(&omar, create, json!({ "input": { "title": " " } })).await["extensions"]["field"], "title");
    let public = format!("{{ announcements {{ nodes {{ title body authorLogin }} }} node(id: {id}) {{ id }} }}");
    let seen = site.anonymous().query(&public).await;
    assert_eq!(
        seen["announcements"]["nodes"][1],
        json!({ "title": "Closed tonight", "body": null, "authorLogin": null })
    );

    for _ in 0..2 {
        omar.perform(&id, "announcementRevoke", "").await;
    }
    let seen = site.anonymous().query(&public).await;
    assert_eq!(
        (texts(&seen["announcements"]["nodes"], "title"), &seen["node"]),
        (vec!["تلاوات جديدة".into()], &Value::Null)
    );
    let all = "{ announcements(includeRevoked: true) { nodes { authorLogin } } }";
    assert_eq!(texts(&omar.query(all).await["announcements"]["nodes"], "authorLogin"), ["omar"; 2]);
    assert_eq!(site.maintainer("bilal").await.outcome(all).await, "FORBIDDEN");
    assert_eq!(
        site.stored("SELECT event FROM transitions WHERE event LIKE 'announcement.%' ORDER BY seq"),
        ["announcement.created", "announcement.created", "announcement.revoked"]
    );
}
