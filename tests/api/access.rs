use std::time::Duration;

use crate::support::*;

const VIEWER: &str = "{ viewer { id subject login role } }";
const CREATE: &str = "mutation($input: TokenInput!) { tokenCreate(input: $input) { secret token { id } } }";
const REVOKE: &str = "mutation($id: ID!) { tokenRevoke(id: $id) { token { revokedAt user { login } } } }";

#[tokio::test]
async fn viewer_is_the_caller_with_their_role_now() {
    let app = TestApp::start().await;
    let mut viewers = vec![app.anonymous().query(VIEWER).await, app.operator().query(VIEWER).await];
    let amina = app.user("amina").await;
    viewers.push(amina.query(VIEWER).await);
    app.maintainer("amina").await;
    viewers.push(amina.query(VIEWER).await);
    snapshot!("viewers", viewers);
}

#[tokio::test]
async fn a_wrong_credential_is_401_and_never_anonymous() {
    let app = TestApp::start().await;
    let reply = app.anonymous().bearing("insp_wrong").send("{ dbSeq }", json!({})).await;
    assert_eq!((reply.status, reply.code(), reply.body.get("data")), (401, "UNAUTHENTICATED", None));
    let basic = app.anonymous().graphql("{ dbSeq }", json!({})).header("authorization", "Basic YTpi");
    assert_eq!(basic.send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn only_a_tokens_hash_is_stored_and_it_survives_losing_the_disk() {
    let app = TestApp::start().await;
    let secret = app.user("amina").await.token.unwrap();
    let file = String::from_utf8_lossy(&app.bucket.database().bytes()).into_owned();
    assert!(file.contains("amina") && !file.contains(&secret[5..]) && !file.contains(OPERATOR_TOKEN));
    let app = app.restart_on_empty_disk().await;
    assert_eq!(app.anonymous().bearing(&secret).query(VIEWER).await["viewer"]["login"], "amina");
}

#[tokio::test]
async fn a_token_stops_when_it_expires() {
    let app = TestApp::start().await;
    let input = |expiry| json!({ "name": "brief", "expiresAt": expiry });
    let past = app.refused(&app.operator(), CREATE, json!({ "input": input("2026-01-05T09:00:00Z") })).await;
    assert_eq!(past["extensions"], json!({ "code": "INVALID", "field": "expiresAt" }));
    let brief = app.token(input("2026-01-05T12:01:00+03:00")).await;
    app.advance(Duration::from_secs(59));
    assert_eq!(brief.send(VIEWER, json!({})).await.status, 200);
    app.advance(Duration::from_secs(1));
    assert_eq!(brief.send(VIEWER, json!({})).await.status, 401);
}

#[tokio::test]
async fn people_list_and_revoke_their_own_tokens_and_owners_anyones() {
    let app = TestApp::start().await;
    let amina = app.user("amina").await;
    let bilal = app.maintainer("bilal").await;
    let owner = app.owner("omar").await;
    app.advance(Duration::from_secs(1));
    let made = amina.ok(CREATE, json!({ "input": { "name": "laptop" } })).await["tokenCreate"].take();
    let laptop = app.anonymous().bearing(made["secret"].as_str().unwrap());
    let id = json!({ "id": made["token"]["id"] });

    assert_eq!(app.refused(&bilal, REVOKE, id.clone()).await["extensions"]["code"], "NOT_FOUND");
    assert_eq!(laptop.ok(REVOKE, id.clone()).await["tokenRevoke"]["token"]["user"]["login"], "amina");
    assert_eq!(laptop.send(VIEWER, json!({})).await.status, 401);
    let before = app.db_seq().await;
    owner.ok(REVOKE, id).await;
    assert_eq!(app.db_seq().await, before);

    let list = "query($user: ID) { tokens(userId: $user) { totalCount nodes { id name scope createdAt expiresAt revokedAt } } }";
    let hers = json!({ "user": app.user_id("amina").await });
    let own = amina.ok(list, json!({})).await;
    assert_eq!(owner.ok(list, hers.clone()).await, own);
    assert_eq!(bilal.send(list, hers).await.code(), "FORBIDDEN");
    snapshot!("tokens", own);
}

#[tokio::test]
async fn only_the_operator_adds_users_and_makes_tokens_for_others() {
    let app = TestApp::start().await;
    let owner = app.owner("omar").await;
    let amina = app.user_id("amina").await;
    let add =
        "mutation($subject: String!) { userAdd(input: { subject: $subject, login: \"other\" }) { user { login } } }";
    assert_eq!(app.refused(&owner, add, json!({ "subject": "new" })).await["extensions"]["code"], "FORBIDDEN");
    let for_amina = json!({ "input": { "name": "mine", "userId": amina } });
    assert_eq!(app.refused(&owner, CREATE, for_amina).await["extensions"]["code"], "FORBIDDEN");
    assert_eq!(
        app.refused(&app.operator(), add, json!({ "subject": "system" })).await["extensions"]["field"],
        "subject"
    );

    let before = app.db_seq().await;
    assert_eq!(app.operator().ok(add, json!({ "subject": "amina" })).await["userAdd"]["user"]["login"], "amina");
    assert_eq!(app.db_seq().await, before);
}

#[tokio::test]
async fn the_catalogue_is_written_and_the_log_read_by_maintainers_and_above() {
    let app = TestApp::start().await;
    let scoped = async |scope| app.token(json!({ "name": "scoped", "scope": scope })).await;
    let callers = [
        (app.anonymous(), "UNAUTHENTICATED", "UNAUTHENTICATED"),
        (app.user("amina").await, "FORBIDDEN", "FORBIDDEN"),
        (app.maintainer("bilal").await, "ok", "ok"),
        (app.owner("omar").await, "ok", "ok"),
        (scoped("READ_ONLY").await, "FORBIDDEN", "ok"),
        (scoped("PIPELINE").await, "FORBIDDEN", "FORBIDDEN"),
        (scoped("WORKER").await, "FORBIDDEN", "FORBIDDEN"),
    ];
    for (number, (caller, writes, reads)) in callers.into_iter().enumerate() {
        assert_eq!(caller.try_add_reciter(&format!("reciter_{number}")).await.code(), writes, "caller {number}");
        for private in ["transitions", "users", "aliases"] {
            let reply = caller.send(&format!("{{ dbSeq {private} {{ totalCount }} }}"), json!({})).await;
            assert_eq!(reply.code(), reads, "caller {number} reading {private}");
            assert!(reply.body["data"]["dbSeq"].is_u64(), "a refused field spoils no sibling");
        }
    }
}

#[tokio::test]
async fn the_servers_own_actors_are_not_listed_as_owners() {
    let app = TestApp::start().await;
    let omar = app.owner("omar").await;
    let owners = omar.query("{ users(filter: { roles: [OWNER] }) { totalCount nodes { login } } }").await;
    assert_eq!(owners["users"], json!({ "totalCount": 1, "nodes": [{ "login": "omar" }] }));
}
