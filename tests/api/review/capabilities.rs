//! The matrix of capabilities. `permissions` tries each mutation under the overrides that bear on it.

use super::*;

async fn held_by(client: &Client) -> Vec<String> {
    serde_json::from_value(client.query("{ viewerCapabilities }").await["viewerCapabilities"].take()).unwrap()
}

#[tokio::test]
async fn who_holds_what_by_default() {
    let site = Site::start().await;
    let scoped = async |scope| site.token(json!({ "name": "scoped", "scope": scope })).await;
    let callers = [
        ("anonymous", site.anonymous()),
        ("contributor", site.user("amina").await),
        ("maintainer", site.maintainer("bilal").await),
        ("owner", site.owner("omar").await),
        ("read-only", scoped("READ_ONLY").await),
        ("pipeline", scoped("PIPELINE").await),
        ("worker", scoped("WORKER").await),
    ];
    let ids = texts(&site.operator.query("{ capabilities { id } }").await["capabilities"], "id");
    let mut rows: Vec<_> = ["capability".to_owned()].into_iter().chain(ids).map(|id| vec![id]).collect();
    for (name, caller) in callers {
        let held = held_by(&caller).await;
        rows[0].push(name.into());
        for row in &mut rows[1..] {
            row.push(if held.contains(&row[0]) { "yes" } else { "-" }.into());
        }
    }
    snapshot_text!("defaults", table(&rows));
}

#[tokio::test]
async fn an_override_is_for_one_tier_and_only_a_change_is_logged() {
    let site = Site::start().await;
    let amina = site.user("amina").await;
    let bilal = site.maintainer("bilal").await;
    site.delivery("husary_cdn", Stage::Aligned).await;
    let can_claim = async |client: &Client| client.look("husary_cdn", "viewerCanClaim").await["viewerCanClaim"].take();
    let set = async |allowed: Option<bool>| {
        let before = site.db_seq().await;
        let variables = json!({ "capability": "claim.acquire", "tier": "CONTRIBUTOR", "allowed": allowed });
        let mut answer = site.operator.ok(SET_CAPABILITY, variables).await;
        let cell = answer["capabilitySet"]["capability"]["tiers"][1].take();
        json!([cell["allowed"], cell["isDefault"], site.db_seq().await - before, can_claim(&amina).await])
    };
    assert_eq!(set(Some(true)).await, json!([true, true, 0, true]));
    assert_eq!(set(Some(false)).await, json!([false, false, 1, false]));
    assert_eq!(set(Some(false)).await, json!([false, false, 0, false]));
    assert_eq!(can_claim(&bilal).await, true);
    assert_eq!(set(None).await, json!([true, true, 1, true]));
    assert_eq!(set(None).await, json!([true, true, 0, true]));
    assert_eq!(
        site.stored("SELECT payload FROM transitions WHERE event = 'access.permission_changed' ORDER BY seq"),
        [
            r#"{"capability":"claim.acquire","tier":"contributor","before":true,"after":false,"reset":false}"#,
            r#"{"capability":"claim.acquire","tier":"contributor","before":false,"after":true,"reset":true}"#,
        ]
    );
}

#[tokio::test]
async fn stored_overrides_count_except_where_they_can_never_apply() {
    let file = SqliteFile::version_25().with(
        "CREATE TABLE permission_overrides (capability_id TEXT NOT NULL, tier TEXT NOT NULL, allowed INTEGER NOT NULL,
            set_by TEXT NOT NULL, set_at TEXT NOT NULL, PRIMARY KEY (capability_id, tier));
         INSERT INTO permission_overrides SELECT *, 'someone', 'then' FROM (VALUES
            ('reciter.unpublish', 'maintainer', 0), ('claim.reassign', 'maintainer', 1),
            ('manage_permissions', 'maintainer', 1), ('roles.assign_owner', 'contributor', 1),
            ('catalog.add', 'anonymous', 1), ('view.catalog', 'owner', 0), ('not.yet_invented', 'maintainer', 1))",
    );
    let app = TestApp::builder().adopting(&file).start().await;
    let maintainer = app.maintainer("bilal").await;
    let cases = [
        (&maintainer, "reciter.unpublish", false),
        (&maintainer, "claim.reassign", true),
        (&maintainer, "manage_permissions", false),
        (&app.user("amina").await, "roles.assign_owner", false),
        (&app.anonymous(), "catalog.add", false),
        (&app.operator(), "view.catalog", true),
    ];
    for (client, id, is_held) in cases {
        assert_eq!(held_by(client).await.iter().any(|held| held == id), is_held, "{id}");
    }
    let refused = [
        ("manage_permissions", "MAINTAINER", "capability"),
        ("not.yet_invented", "MAINTAINER", "capability"),
        ("roles.assign_owner", "CONTRIBUTOR", "tier"),
        ("catalog.add", "ANONYMOUS", "tier"),
    ];
    for (id, tier, field) in refused {
        let variables = json!({ "capability": id, "tier": tier, "allowed": true });
        assert_eq!(app.refused(&app.operator(), SET_CAPABILITY, variables).await["extensions"]["field"], field);
    }
    assert_eq!(app.stored("SELECT count(*) FROM permission_overrides"), ["7"]);
}

#[tokio::test]
async fn an_auto_claim_is_skipped_for_a_requester_who_may_no_longer_claim() {
    let site = Site::start().await;
    let id = site.delivery("husary_cdn", Stage::Catalogued).await;
    site.user("amina").await.perform(&id, "deliveryRequest", "input: { autoClaim: true }").await;
    site.operator.set_capability("claim.acquire", "CONTRIBUTOR", Some(false)).await;
    site.operator.perform(&id, "deliveryCompleteAlignment", "").await;
    assert_eq!(site.operator.look("husary_cdn", "state").await["state"], "AWAITING_REVIEW");
    assert!(site.log(1)[0].ends_with(r#"{"reason":"not_allowed"}"#));
}
