use super::*;

#[tokio::test]
async fn the_last_owner_stays_one_by_every_path() {
    let site = Site::start().await;
    let (omar, id) = (site.owner("omar").await, site.user_id("omar").await);
    let paths = [
        ("roleRevoke", REASON),
        ("roleUpdate", "patch: { role: MAINTAINER }"),
        ("roleSet", "role: MAINTAINER"),
        ("roleSet", "role: CONTRIBUTOR"),
    ];
    for (mutation, arguments) in paths {
        for client in [&omar, &site.operator] {
            assert_eq!(site.refusal(client, &on(&id, mutation, arguments)).await["reason"], "LAST_OWNER");
        }
    }
    let may_step_down = async || omar.query("{ viewer { viewerCanSetRole(role: MAINTAINER) } }").await["viewer"].take();
    assert_eq!(may_step_down().await["viewerCanSetRole"], false);
    omar.perform(&id, "roleUpdate", r#"patch: { login: "omar-renamed" }"#).await;
    site.owner("zaid").await;
    assert_eq!(may_step_down().await["viewerCanSetRole"], true);
    omar.perform(&id, "roleSet", "role: MAINTAINER").await;
}

#[tokio::test]
async fn a_maintainer_manages_maintainers_but_never_owners() {
    let site = Site::start().await;
    let (bilal, ..) = (site.maintainer("bilal").await, site.owner("omar").await, site.owner("zaid").await);
    let amina = site.user_id("amina").await;
    let omar = site.user_id("omar").await;
    let operator = site.operator.query("{ viewer { id } }").await["viewer"]["id"].take();
    let as_owner = format!("role: OWNER {REASON}");
    let as_maintainer = format!("role: MAINTAINER {REASON}");
    let attempts = [
        (&amina, "roleGrant", as_owner.as_str(), "FORBIDDEN"),
        (&amina, "roleSet", "role: OWNER", "FORBIDDEN"),
        (&amina, "roleRevoke", REASON, "NOT_FOUND"),
        (&amina, "roleUpdate", "patch: { role: MAINTAINER }", "NOT_FOUND"),
        (&amina, "roleGrant", &as_maintainer, "ok"),
        (&amina, "roleGrant", &as_maintainer, "ALREADY_GRANTED"),
        (&amina, "roleUpdate", "patch: { role: OWNER }", "FORBIDDEN"),
        (&amina, "roleUpdate", "patch: { role: CONTRIBUTOR }", "INVALID"),
        (&amina, "roleUpdate", r#"patch: { login: "a" } reason: "short""#, "INVALID"),
        (&omar, "roleUpdate", r#"patch: { login: "o" }"#, "FORBIDDEN"),
        (&omar, "roleSet", "role: CONTRIBUTOR", "FORBIDDEN"),
        (&omar, "roleRevoke", REASON, "FORBIDDEN"),
        (&amina, "roleRevoke", REASON, "ok"),
    ];
    for (id, mutation, arguments, expected) in attempts {
        assert_eq!(bilal.attempt(id, mutation, arguments).await, expected, "{mutation} {arguments}");
    }
    assert_eq!(site.operator.attempt(&operator, "roleRevoke", REASON).await, "INVALID");
}

#[tokio::test]
async fn revoking_ones_own_role_frees_every_claim_in_one_commit() {
    let site = Site::start().await;
    let (bilal, id) = (site.maintainer("bilal").await, site.user_id("bilal").await);
    site.reviewed_by(&bilal, "marked", Stage::Marked).await;
    let hidden = site.reviewed_by(&bilal, "hidden", Stage::Claimed).await;
    bilal.perform(&hidden, "deliveryDiscard", REASON).await;
    site.reviewed_by(&bilal, "unmarked", Stage::Claimed).await;

    let slots = || site.bucket.keys("db/log/0000/").len();
    let before = (site.db_seq().await, slots());
    let revoke =
        format!("mutation {{ roleRevoke(userId: {id}, {REASON}) {{ user {{ role }} unclaimed {{ slug state }} }} }}");
    let revoked = bilal.query(&revoke).await["roleRevoke"].take();
    assert_eq!((site.db_seq().await, slots()), (before.0 + 1, before.1 + 1));
    assert_eq!(revoked["user"]["role"], "CONTRIBUTOR");
    assert_eq!(texts(&revoked["unclaimed"], "slug"), ["marked", "hidden", "unmarked"]);
    assert_eq!(texts(&revoked["unclaimed"], "state"), ["AWAITING_REVIEW"; 3]);
    snapshot_text!("revocation", [site.log(4), site.bucket.database().rows("role_assignments")].concat().join("\n"));
}

#[tokio::test]
async fn the_picker_grants_updates_and_revokes_but_keeps_claims() {
    let site = Site::start().await;
    let (omar, amina, id) = (site.owner("omar").await, site.user("amina").await, site.user_id("amina").await);
    site.reviewed_by(&amina, "husary_cdn", Stage::Claimed).await;
    for role in ["CONTRIBUTOR", "MAINTAINER", "MAINTAINER", "OWNER", "CONTRIBUTOR"] {
        omar.perform(&id, "roleSet", &format!("role: {role}")).await;
        assert_eq!(amina.query("{ viewer { role } }").await["viewer"]["role"], role);
    }
    assert_eq!(amina.look("husary_cdn", "claim { assigneeLogin }").await["claim"]["assigneeLogin"], "amina");
    snapshot_text!("picker", site.log(4).join("\n"));
}

#[tokio::test]
async fn a_role_can_go_to_someone_who_never_signed_in() {
    let site = Site::start().await;
    let bilal = site.maintainer("bilal").await;
    let grant =
        |who: &str| format!("mutation {{ roleGrant({who} role: MAINTAINER, {REASON}) {{ user {{ login role }} }} }}");
    let granted = bilal.query(&grant(r#"user: { subject: "65f1", login: "huda" }"#)).await;
    assert_eq!(granted["roleGrant"]["user"], json!({ "login": "huda", "role": "MAINTAINER" }));
    assert_eq!(site.refusal(&bilal, &grant("")).await["field"], "userId");
    assert_eq!(site.refusal(&bilal, &grant(r#"user: { subject: "system", login: "s" }"#)).await["field"], "subject");
}
