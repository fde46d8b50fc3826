//! `/api/auth/…`: to the provider, back again, and out.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::State,
    http::{StatusCode, Uri, header::SET_COOKIE, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect},
    routing::{get, post},
};
use openidconnect::{Nonce, PkceCodeVerifier};
use serde::{Deserialize, Serialize};

use super::{
    provider::Proof,
    seal::{Seal, Sealed},
    session::Session,
};
use crate::{
    base::{Code, Error, Result, Timestamp, text},
    domain::access::{self, SignedIn},
    http::{Services, Shared, guesses, traffic::Visitor},
};

pub(super) const CALLBACK: &str = "/api/auth/callback";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(10 * 60);

pub fn routes() -> Router<Arc<Services>> {
    Router::new()
        .route("/api/auth/login", get(login))
        .route(CALLBACK, get(callback))
        .route("/api/auth/logout", post(logout))
}

/// A sign-in under way. It travels in `state`: a browser may drop a cookie set inside a frame, and a list
/// in memory could be flooded, and would be lost to a deploy.
#[derive(Serialize, Deserialize)]
struct Attempt {
    nonce: String,
    return_to: String,
    began: Timestamp,
}

impl Sealed for Attempt {
    const PURPOSE: &str = "sign_in";
}

impl Attempt {
    fn proof(&self, seal: &Seal) -> Proof {
        let verifier = hex::encode(&seal.derive(&format!("pkce {}", self.nonce))[..32]);
        Proof { nonce: Nonce::new(self.nonce.clone()), verifier: PkceCodeVerifier::new(verifier) }
    }
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    url::form_urlencoded::parse(uri.query()?.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

async fn login(State(services): Shared, uri: Uri) -> Result<Redirect> {
    let sign_in = &services.sign_in;
    let (provider, seal) = sign_in.parts()?;
    let attempt = Attempt {
        nonce: Nonce::new_random().secret().clone(),
        return_to: sign_in.site.return_address(&parameter(&uri, "return").unwrap_or_default()),
        began: sign_in.clock.now(),
    };
    Ok(Redirect::to(&provider.sign_in_page(seal.close(&attempt)?, attempt.proof(seal)).await?))
}

async fn callback(
    State(services): Shared,
    Extension(visitor): Extension<Visitor>,
    uri: Uri,
) -> Result<impl IntoResponse> {
    let sign_in = &services.sign_in;
    let (provider, seal) = sign_in.parts()?;
    let now = sign_in.clock.now();
    let attempt = parameter(&uri, "state")
        .and_then(|state| seal.open::<Attempt>(&state))
        .filter(|attempt| now.since(attempt.began) < TIME_TO_SIGN_IN)
        .ok_or_else(|| {
            Error::invalid("state", "is not that of a sign-in begun here in the last 10 minutes. Start again.")
        })?;
    let code = parameter(&uri, "code").ok_or_else(|| {
        let answer = text::excerpt(&parameter(&uri, "error").unwrap_or_default());
        Error::unauthenticated(format!("The provider did not sign you in, and answered {answer}. Start again."))
    })?;

    // Anyone can make us call the provider, so made-up codes count as guesses.
    services.traffic.failed_authentication.check(visitor)?;
    let identified = provider.identify(code, attempt.proof(seal)).await;
    if identified.as_ref().is_err_and(|error| error.code == Code::Unauthenticated) {
        guesses::count_failure(&services, visitor)?;
    }
    let identity = identified?;

    let person = SignedIn::new(&identity, now)?;
    if let Err(cause) = services.db.write_durably(move |tx| access::record_sign_in(tx, &person)).await {
        tracing::warn!(%cause, "a sign-in went on without being saved");
    }
    let session = Session { login: identity.login, hf_user_id: identity.subject, iat: now.millis() / 1000 };
    let cookie = sign_in.cookie(seal.close(&session)?, SignedIn::LIFETIME);
    Ok(([(SET_COOKIE, cookie)], Redirect::to(&attempt.return_to)))
}

async fn logout(State(services): Shared, request: Parts) -> Result<impl IntoResponse> {
    let cleared = services.sign_in.session(&request)?.map(|_| services.sign_in.cookie(String::new(), Duration::ZERO));
    Ok((StatusCode::NO_CONTENT, AppendHeaders(cleared.map(|cookie| (SET_COOKIE, cookie)))))
}
