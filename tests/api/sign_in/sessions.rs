//! Ending all of a person's sessions.

use tempfile::TempDir;

use super::*;

const END: &str = "mutation($id: ID!) { userEndSessions(id: $id) { user { login } } }";

#[tokio::test]
async fn a_person_or_an_owner_ends_every_session_of_that_person_alone() {
    let provider = Provider::start().await;
    let app = provider.client().start().await;
    let sign_in = async |subject: &str| cookie_in(&app.sign_in(&provider, json!({ "sub": subject })).await);
    let laptop = sign_in("id-amina").await;
    app.advance(DAY);
    let phone = sign_in("id-amina").await;
    let bilal = sign_in("id-bilal").await;
    let token = app.user("id-amina").await;
    let amina = json!({ "id": app.user_id("id-amina").await });
    let refusal = app.refused(&app.maintainer("id-bilal").await, END, amina.clone()).await;
    assert_eq!(refusal["extensions"]["code"], "FORBIDDEN");

    let own =
        app.anonymous().graphql(END, amina.clone()).header("cookie", &phone).header("origin", app.anonymous().url);
    let ended: Value = own.send().await.unwrap().json().await.unwrap();
    assert_eq!(ended, json!({ "data": { "userEndSessions": { "user": { "login": "amina" } } } }));
    assert_eq!([app.viewer_of(&laptop).await, app.viewer_of(&phone).await], [Value::Null, Value::Null]);
    assert_eq!(app.viewer_of(&bilal).await["role"], "MAINTAINER");
    assert_eq!(token.query("{ viewer { login } }").await["viewer"]["login"], "amina");

    // The clock has not moved, and the browser may still hold the ended cookie in its other jar.
    let again = format!("{phone}; {}", sign_in("id-amina").await);
    assert_eq!(app.viewer_of(&again).await["login"], "amina");
    app.owner("id-omar").await.ok(END, amina).await;
    assert_eq!(app.restart_on_empty_disk().await.viewer_of(&again).await, Value::Null);
}

#[tokio::test]
async fn a_rollback_brings_no_ended_session_back() {
    let provider = Provider::start().await;
    let cookie =
        cookie_in(&provider.client().at("2100-01-01T00:00:00Z").start().await.sign_in(&provider, json!({})).await);
    let folder = TempDir::new().unwrap();
    let serve = async || {
        Process::serve(inspector(folder.path()).env("INSPECTOR_SESSION_SECRET", provider::SESSION_SECRET)).await
    };
    let viewer = async |server: &Process| {
        let request =
            server.anonymous().request(Method::GET, "/graphql?query={viewer{login}}").header("cookie", &cookie);
        request.send().await.unwrap().json::<Value>().await.unwrap()["data"]["viewer"].take()
    };
    let server = serve().await;
    let add = r#"mutation { userAdd(input: { subject: "id-amina", login: "amina" }) { user { id } } }"#;
    let amina = server.operator().query(add).await["userAdd"]["user"].take();
    let before = server.anonymous().health().await.body["db_seq"].to_string();
    assert_eq!(viewer(&server).await["login"], "amina");
    server.operator().ok(END, amina).await;
    assert!(server.terminate().await.success());

    let rollback = inspector(folder.path()).args(["backup", "rollback", "--seq", &before]).output().unwrap();
    assert!(rollback.status.success(), "{rollback:?}");
    assert_eq!(viewer(&serve().await).await, Value::Null);
}
