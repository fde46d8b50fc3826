//! Every HTTPS client trusts what the system trusts, and nothing else. `s3` has the store's client.

use axum::{Json, Router, routing::get};
use reqwest::Method;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::support::*;

#[tokio::test]
async fn a_command_reaches_a_server_with_a_private_certificate() {
    let app = TestApp::start().await;
    let front = TlsFront::before(app.app.address()).await;
    let folder = TempDir::new().unwrap();
    for is_trusted in [false, true] {
        let mut command = inspector(folder.path());
        command.args(["media", "scan", "--url", &front.url()]);
        if is_trusted {
            front.trusted_by(&mut command);
        }
        let output = tokio::process::Command::from(command).output().await.unwrap();
        assert_eq!(output.status.success(), is_trusted, "{output:?}");
    }
}

#[tokio::test]
async fn so_do_sign_in_and_downloads() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let front = TlsFront::before(listener.local_addr().unwrap()).await;
    let url = front.url();
    let discovery = json!({
        "issuer": url, "authorization_endpoint": format!("{url}/authorize"), "jwks_uri": format!("{url}/keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
    });
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(Json(discovery)))
        .route("/keys", get(Json(json!({ "keys": [] }))))
        .route("/take.wav", get(wav(1)));
    tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });

    let disk = TempDir::new().unwrap();
    let mut command = inspector(disk.path());
    command.env("OPENID_PROVIDER_URL", &url).env("OAUTH_CLIENT_ID", "inspector");
    command.env("INSPECTOR_SESSION_SECRET", "a-session-secret-for-tests-only");
    command.env("INSPECTOR_ALLOW_PRIVATE_HOSTS", front.address.to_string());
    let server = Process::serve(front.trusted_by(&mut command)).await;
    assert_eq!(server.anonymous().request(Method::GET, "/api/auth/login").send().await.unwrap().status(), 303);

    let submit = "mutation($input: MediaUrlInput!) { mediaSubmitUrl(input: $input) { created } }";
    let input = json!({ "submissionId": "11111111-1111-4111-8111-111111111111", "url": format!("{url}/take.wav") });
    let operator = server.operator();
    operator.ok(submit, json!({ "input": input })).await;
    let status = async || texts(&operator.all_nodes("runs", "status").await, "status").remove(0);
    eventually("the download ends", async || ["READY", "FAILED"].contains(&status().await.as_str())).await;
    assert_eq!(status().await, "READY");
}
