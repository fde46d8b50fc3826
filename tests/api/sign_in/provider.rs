//! A provider that answers as a test tells it to. `interop::browser` signs in at a real one.

use std::collections::HashMap;

use axum::{
    Form, Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use openidconnect::{
    PrivateSigningKey,
    core::{CoreHmacKey, CoreJwsSigningAlgorithm},
};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;
use url::Url;

use crate::support::*;

pub const SESSION_SECRET: &str = "a-session-secret-for-tests-only";
const CLIENT_SECRET: &str = "a-client-secret-for-tests-only-0123";

pub struct Provider {
    pub url: String,
    _serving: JoinSet<()>,
}

impl Provider {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let discovery = json!({
            "issuer": url, "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/userinfo"), "jwks_uri": format!("{url}/keys"),
            "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["HS256"],
        });
        // Cognito spells the last claim so.
        let user_info = json!({ "sub": "id-amina", "name": "Amina from userinfo", "email_verified": "true" });
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(Json(discovery)))
            .route("/keys", get(Json(json!({ "keys": [] }))))
            .route("/token", post(token))
            .route("/userinfo", get(Json(user_info)));
        let mut serving = JoinSet::new();
        serving.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, _serving: serving }
    }

    /// A server that signs people in here.
    pub fn client(&self) -> Builder {
        TestApp::builder()
            .flag(&format!("--openid-provider-url={}", self.url))
            .flag("--oauth-client-id=inspector")
            .flag(&format!("--oauth-client-secret={CLIENT_SECRET}"))
            .flag(&format!("--session-secret={SESSION_SECRET}"))
    }

    /// The query with which a browser comes back from `page`. The code holds all that `token` needs:
    /// Amina's claims, with `changes` laid over them.
    pub fn answer(&self, page: &Url, changes: &Value) -> String {
        assert!(page.as_str().starts_with(&format!("{}/authorize?", self.url)), "{page}");
        let asked: HashMap<_, _> = page.query_pairs().collect();
        let mut claims = json!({
            "iss": self.url, "aud": "inspector", "iat": 1_700_000_000, "exp": 9_000_000_000_u64, "nonce": asked["nonce"],
            "sub": "id-amina", "preferred_username": "amina", "challenge": asked["code_challenge"], "key": CLIENT_SECRET,
        });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        serde_urlencoded::to_string([("code", claims.to_string()), ("state", asked["state"].to_string())]).unwrap()
    }
}

async fn token(Form(form): Form<HashMap<String, String>>) -> (StatusCode, Json<Value>) {
    let claims: Value = form["code"].parse().unwrap();
    if claims["challenge"] != URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) {
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": "invalid_grant" })));
    }
    let signed =
        [json!({ "alg": "HS256" }), claims.clone()].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key = CoreHmacKey::new(claims["key"].as_str().unwrap());
    let signature = URL_SAFE_NO_PAD.encode(key.sign(&CoreJwsSigningAlgorithm::HmacSha256, signed.as_bytes()).unwrap());
    let tokens =
        json!({ "access_token": "access", "token_type": "bearer", "id_token": format!("{signed}.{signature}") });
    (StatusCode::OK, Json(tokens))
}
