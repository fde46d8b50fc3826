//! `/api/auth/…`: to the provider, back again, and out.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::State,
    http::{StatusCode, Uri, header::SET_COOKIE, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::{get, post},
};

use super::{
    CALLBACK, LOGIN,
    attempt::{Attempt, not_begun_here},
    failure_page, session,
};
use crate::{
    base::{Code, Error, Result, text},
    domain::access::{self, SignedIn},
    http::{Services, Shared, guesses, traffic::Visitor},
};

pub fn routes() -> Router<Arc<Services>> {
    Router::new().route(LOGIN, get(login)).route(CALLBACK, get(callback)).route("/api/auth/logout", post(logout))
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    url::form_urlencoded::parse(uri.query()?.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

async fn login(State(services): Shared, request: Parts) -> Response {
    let site = &services.sign_in.site;
    let return_to = site.return_address(&parameter(&request.uri, "return").unwrap_or_default());
    let begun = begin(&services, &request, return_to.clone()).await;
    begun.unwrap_or_else(|failure| failure_page::respond(site, &request.headers, failure, &return_to))
}

async fn begin(services: &Services, request: &Parts, return_to: String) -> Result<Response> {
    let sign_in = &services.sign_in;
    let (provider, seal) = sign_in.parts()?;
    let (attempt, cookie) = Attempt::begin(&sign_in.site, &request.headers, return_to, sign_in.clock.now());
    let page = provider.sign_in_page(seal.close(&attempt)?, attempt.proof(seal)).await?;
    Ok(([(SET_COOKIE, cookie)], Redirect::to(&page)).into_response())
}

async fn callback(State(services): Shared, Extension(visitor): Extension<Visitor>, request: Parts) -> Response {
    let sign_in = &services.sign_in;
    let attempt: Option<Attempt> =
        parameter(&request.uri, "state").and_then(|state| sign_in.seal.as_ref()?.open(&state));
    let home = sign_in.site.home();
    let return_to = attempt.as_ref().map_or(&home, |attempt| &attempt.return_to);
    match finish(&services, visitor, &request, attempt.as_ref()).await {
        Ok(cookie) => ([(SET_COOKIE, cookie)], Redirect::to(return_to)).into_response(),
        Err(failure) => failure_page::respond(&sign_in.site, &request.headers, failure, return_to),
    }
}

/// Returns the session's `Set-Cookie` value.
async fn finish(services: &Services, visitor: Visitor, request: &Parts, attempt: Option<&Attempt>) -> Result<String> {
    let sign_in = &services.sign_in;
    let (provider, seal) = sign_in.parts()?;
    let now = sign_in.clock.now();
    let attempt = attempt.ok_or_else(not_begun_here)?;
    let code = parameter(&request.uri, "code").ok_or_else(|| {
        let answer = text::excerpt(&parameter(&request.uri, "error").unwrap_or_default());
        Error::unauthenticated(format!("The provider did not sign you in, and answered {answer}. Start again."))
    })?;
    attempt.check(&sign_in.site, &request.headers, now)?;

    // Anyone can make us call the provider, so made-up codes count as guesses.
    services.traffic.failed_authentication.check(visitor)?;
    let identified = provider.identify(code, attempt.proof(seal)).await;
    if identified.as_ref().is_err_and(|error| error.code == Code::Unauthenticated) {
        guesses::count_failure(services, visitor)?;
    }
    let identity = identified?;

    let epoch = access::session_epoch_unchecked(&mut *services.db.read().await?, &identity.subject)?;
    let person = SignedIn::new(&identity, now, epoch.clone())?;
    if let Err(cause) = services.db.write_durably(move |tx| access::record_sign_in(tx, &person)).await {
        tracing::warn!(%cause, "a sign-in went on without being saved");
    }
    let session =
        session::Session { login: identity.login, hf_user_id: identity.subject, iat: now.millis() / 1000, epoch };
    Ok(session::opening_cookie(&sign_in.site, &request.headers, seal.close(&session)?))
}

async fn logout(State(services): Shared, request: Parts) -> Result<impl IntoResponse> {
    let cookies = session::closing_cookies(&services.sign_in, &request)?;
    Ok((StatusCode::NO_CONTENT, AppendHeaders(cookies.into_iter().map(|cookie| (SET_COOKIE, cookie)))))
}
