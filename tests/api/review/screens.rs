//! Runs the queries in `examples/screens`. The sample data checks their counts, in `interop`.

use std::time::Duration;

use super::*;

pub const EVERY_PAGE: &str = include_str!("../../../examples/screens/every-page.graphql");
pub const DASHBOARD: &str = include_str!("../../../examples/screens/dashboard.graphql");
pub const RECITER_DETAIL: &str = include_str!("../../../examples/screens/reciter-detail.graphql");
pub const REQUEST_FORM: &str = include_str!("../../../examples/screens/request-form.graphql");
pub const MY_WORK: &str = include_str!("../../../examples/screens/my-work.graphql");
pub const ADMIN_REQUESTS: &str = include_str!("../../../examples/screens/admin-requests.graphql");
pub const ADMIN_REVIEWS: &str = include_str!("../../../examples/screens/admin-reviews.graphql");
pub const REVIEW_DRAWER: &str = include_str!("../../../examples/screens/review-drawer.graphql");
pub const ADMIN_USERS: &str = include_str!("../../../examples/screens/admin-users.graphql");
pub const USER_DRAWER: &str = include_str!("../../../examples/screens/user-drawer.graphql");
const ADMIN_PERMISSIONS: &str = include_str!("../../../examples/screens/admin-permissions.graphql");
const ADMIN_RELEASES: &str = include_str!("../../../examples/screens/admin-releases.graphql");
const ADMIN_ANNOUNCEMENTS: &str = include_str!("../../../examples/screens/admin-announcements.graphql");
const NOTIFICATIONS: &str = include_str!("../../../examples/screens/notifications.graphql");
const PIPELINE_WORK: &str = include_str!("../../../examples/screens/pipeline-work.graphql");

impl TestApp {
    /// The statements of a query once the memos that it uses have been loaded.
    pub async fn warm_statements(&self, client: &Client, query: &str, variables: &Value) -> u64 {
        self.statements(client, query, variables.clone()).await;
        self.statements(client, query, variables.clone()).await
    }
}

/// Adds a reciter, a user, an intake and a delivery at each stage, all of which `amina` has a part in.
async fn grow(site: &Site, amina: &Client, round: usize) {
    use Stage::*;
    let other = site.operator.add_reciter(&format!("other_{round}")).await;
    let asked = site.operator.add_delivery(&format!("asked_{round}"), &other).await;
    amina.perform(&asked, "deliveryRequest", r#"input: { edits: { country: "EG" } }"#).await;
    amina.submit_intake(NEW_RECITER).await;
    let newcomer = site.user(&format!("user_{round}")).await;
    for (reviewer, stage) in [(amina, Aligned), (&newcomer, Claimed), (amina, Marked), (amina, Published)] {
        site.reviewed_by(reviewer, &format!("{stage:?}_{round}").to_lowercase(), stage).await;
    }
    site.add_channel(&format!("channel_{round}")).await;
    site.operator.query(r#"mutation { announcementCreate(input: { title: "News" }) { __typename } }"#).await;
    let purged = site.delivery(&format!("purged_{round}"), Stage::Aligned).await;
    site.operator.perform(&purged, "deliveryDiscardContent", REASON).await;
    let id = site.operator.look("published_0", "id").await["id"].take();
    for (client, verb) in
        [(&site.operator, "Unlock"), (amina, "Claim"), (amina, "MarkReady"), (&site.operator, "Publish")]
    {
        client.perform(&id, &format!("delivery{verb}"), if verb == "MarkReady" { CHECKLIST } else { "" }).await;
    }
    site.operator.query(&releases::cut(&format!("v1.{round}.0"), &[&id])).await;
}

#[tokio::test]
async fn no_screen_runs_more_statements_as_its_rows_grow() {
    let site = Site::at_version_35().await;
    let pipeline = site.pipeline().await;
    let amina = site.user("amina").await;
    let omar = site.owner("omar").await;
    let screens = [
        (&amina, EVERY_PAGE, json!({})),
        (&amina, DASHBOARD, json!({})),
        (&omar, RECITER_DETAIL, json!({ "slug": "husary" })),
        (&amina, REQUEST_FORM, json!({ "slug": "aligned_0" })),
        (&amina, MY_WORK, json!({})),
        (&omar, ADMIN_REQUESTS, json!({})),
        (&omar, ADMIN_REVIEWS, json!({})),
        (&omar, REVIEW_DRAWER, json!({ "slug": "published_0" })),
        (&omar, ADMIN_USERS, json!({})),
        (&omar, USER_DRAWER, json!({ "subject": "amina" })),
        (&omar, ADMIN_PERMISSIONS, json!({})),
        (&omar, ADMIN_RELEASES, json!({ "withPreview": true })),
        (&omar, ADMIN_ANNOUNCEMENTS, json!({})),
        (&omar, NOTIFICATIONS, json!({})),
        (&pipeline, PIPELINE_WORK, json!({})),
    ];
    let measure = async || {
        let mut statements = Vec::new();
        let mut sizes = Vec::new();
        for (client, query, variables) in &screens {
            statements.push(site.warm_statements(client, query, variables).await);
            sizes.push(client.ok(query, variables.clone()).await.to_string().len());
        }
        (statements, sizes)
    };
    grow(&site, &amina, 0).await;
    let few = measure().await;
    for round in 1..4 {
        grow(&site, &amina, round).await;
    }
    let many = measure().await;
    assert_eq!(many.0, few.0);
    assert!(many.1.iter().zip(&few.1).all(|(many, few)| many > few), "a screen did not grow");
}

#[tokio::test]
async fn anonymous_is_a_normal_answer() {
    let app = TestApp::start().await;
    let page = app.anonymous().query(EVERY_PAGE).await;
    assert_eq!(page["viewer"], Value::Null);
    assert!(page["viewerCan"].as_object().unwrap().values().all(|allowed| allowed == false));
    assert_eq!(app.anonymous().query(REQUEST_FORM).await["delivery"], Value::Null);
}

#[tokio::test]
async fn users_are_searched_sorted_and_counted() {
    let site = Site::start().await;
    let zahra = site.user("Zahra").await;
    let bilal = site.maintainer("bilal").await;
    let id = site.reviewed_by(&zahra, "husary_cdn", Stage::Claimed).await;
    site.advance(Duration::from_hours(24 * 8));
    let amina = site.user("amina").await;
    amina.submit_intake(NEW_RECITER).await;
    amina.submit_intake(NEW_RECITER).await;
    site.advance(Duration::from_secs(1));
    zahra.perform(&id, "deliveryMarkReady", CHECKLIST).await;

    let cases = [
        (json!({ "orderBy": "LOGIN" }), &["amina", "bilal", "operator", "Zahra"][..]),
        (json!({ "orderBy": "ROLE" }), &["operator", "bilal", "amina", "Zahra"]),
        (json!({ "orderBy": "RECENT" }), &["Zahra", "amina", "bilal", "operator"]),
        (json!({ "orderBy": "NEWEST", "first": 1 }), &["amina"]),
        (json!({ "orderBy": "REQUESTS", "first": 2 }), &["amina", "operator"]),
        (json!({ "orderBy": "REVIEWS", "first": 1 }), &["Zahra"]),
        (json!({ "search": "zAH" }), &["Zahra"]),
        (json!({ "search": "%" }), &[]),
        (json!({ "roles": ["MAINTAINER"] }), &["bilal"]),
    ];
    for (variables, expected) in cases {
        let page = bilal.ok(ADMIN_USERS, variables.clone()).await;
        assert_eq!(texts(&page["users"]["nodes"], "login"), expected, "{variables}");
        assert_eq!((&page["registered"]["totalCount"], &page["active"]["totalCount"]), (&json!(4), &json!(2)));
    }
    let drawer = bilal.ok(USER_DRAWER, json!({ "subject": "Zahra" })).await["user"].take();
    assert_eq!(drawer["stats"]["meanSecondsToReady"], 8.0 * 86_400.0 + 1.0);
    assert_eq!(texts(&drawer["transitions"]["nodes"], "event"), ["reciter.marked_ready", "reciter.claimed"]);
    let lately =
        bilal.query(r#"{ transitions(filter: { since: "2026-01-13T09:00:00.5Z" }) { nodes { event } } }"#).await;
    assert_eq!(texts(&lately["transitions"]["nodes"], "event"), ["reciter.marked_ready"]);
}
