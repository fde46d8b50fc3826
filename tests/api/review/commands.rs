use tempfile::TempDir;

use super::*;

#[tokio::test]
async fn an_operator_makes_the_first_owner_and_a_pipelines_token() {
    let app = TestApp::start().await;
    let folder = TempDir::new().unwrap();
    let run = async |arguments: &str| {
        let mut command = inspector(folder.path());
        command.args(arguments.split(' ')).args(["--url", &app.anonymous().url]);
        let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert_eq!(run("role bootstrap --subject 65f1 --login omar").await, (0, "\"65f1\" is the first owner.\n".into()));
    assert_eq!(app.stored("SELECT event || ' by ' || actor_id FROM transitions"), ["access.role_granted by bootstrap"]);
    let (code, said) = run("role bootstrap --subject 77aa --login zaid").await;
    assert!(code == 2 && said.contains("holds a role already"), "{said}");

    let (code, secret) = run("token create --name aligner --subject 65f1 --scope pipeline").await;
    let seen =
        app.anonymous().bearing(secret.trim()).query("{ viewer { login } viewerCan { runPipeline claim } }").await;
    assert_eq!(code, 0);
    assert_eq!(seen, json!({ "viewer": { "login": "omar" }, "viewerCan": { "runPipeline": true, "claim": false } }));

    assert_eq!(run("token create --name report --scope read-only --expires-at 2027-01-01T00:00:00Z").await.0, 0);
    let (code, said) = run("token create --name stray --subject 77aa").await;
    assert!(code == 2 && said.contains("no user has the subject \"77aa\""), "{said}");
    let tokens = app.stored("SELECT concat_ws(' ', hf_user_id, scope, expires_at) FROM api_tokens ORDER BY name");
    assert_eq!(tokens, ["65f1 pipeline", "operator read_only 2027-01-01T00:00:00Z"]);
}

#[tokio::test]
async fn the_catalogues_header_is_read_by_anyone_and_set_by_maintainers() {
    let app = TestApp::start().await;
    let set = |patch| format!("mutation {{ catalogMetaUpdate(patch: {patch}) {{ __typename }} }}");
    assert_eq!(app.operator().outcome(&set("{ schemaVersion: 0 }")).await, "INVALID");
    app.operator().query(&set(r#"{ generatedAt: "2026-01-01T03:00:00+03:00" }"#)).await;
    let meta = app.anonymous().query("{ catalogMeta { schemaVersion generatedAt } }").await;
    assert_eq!(meta["catalogMeta"], json!({ "schemaVersion": 2, "generatedAt": "2026-01-01T00:00:00Z" }));
}
