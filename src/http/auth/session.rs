//! The session cookie. The server keeps no list of sessions, so they outlive it and its disk.

use std::time::Duration;

use axum::http::{HeaderMap, header::UPGRADE, request::Parts};
use serde::{Deserialize, Serialize};

use super::{
    SignIn,
    cookies::{self, Jar},
    seal::Sealed,
    site::Site,
};
use crate::{
    base::{Result, Timestamp},
    domain::access::{SignedIn, UserInput},
    http::Services,
};

const NAME: &str = "inspector_session";

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    pub login: String,
    pub hf_user_id: String,
    /// Seconds since 1970.
    pub iat: i64,
    /// Absent until the person's sessions have once been ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
}

impl Sealed for Session {
    const PURPOSE: &str = NAME;
}

impl Session {
    fn person(self) -> Option<SignedIn> {
        let at = Timestamp::from_millis(self.iat.checked_mul(1000)?)?;
        SignedIn::new(&UserInput { subject: self.hf_user_id, login: self.login }, at, self.epoch).ok()
    }
}

/// The request's sessions that we signed and that have not expired.
fn sessions_in(sign_in: &SignIn, request: &Parts) -> Result<Vec<SignedIn>> {
    let Some(seal) = &sign_in.seal else { return Ok(Vec::new()) };
    let sealed = cookies::values(&request.headers, NAME);
    let people = sealed.iter().filter_map(|value| seal.open::<Session>(value)?.person());
    let live = Vec::from_iter(people.filter(|person| person.is_live(sign_in.clock.now())));
    if !live.is_empty() && (!request.method.is_safe() || request.headers.contains_key(UPGRADE)) {
        sign_in.site.check_origin(&request.headers)?;
    }
    Ok(live)
}

/// Who the request's cookie names. A cookie that is bad, has expired or was ended names nobody.
pub(super) async fn signed_in(services: &Services, request: &Parts) -> Result<Option<SignedIn>> {
    for person in sessions_in(&services.sign_in, request)? {
        if !person.was_ended(&mut *services.db.read().await?)? {
            return Ok(Some(person));
        }
    }
    Ok(None)
}

/// It is partitioned only in a frame. Otherwise a page on another site in `--cors-origin` could not send it.
pub(super) fn opening_cookie(site: &Site, request: &HeaderMap, sealed: String) -> String {
    let is_framed = request.get("sec-fetch-dest").is_some_and(|place| place == "iframe" || place == "frame");
    let jar = if is_framed { Jar::Partitioned } else { Jar::Shared };
    cookies::set_cookie(site, NAME, sealed, SignedIn::LIFETIME, jar)
}

/// A request does not say which jar its cookie came from, so both are cleared.
pub(super) fn closing_cookies(sign_in: &SignIn, request: &Parts) -> Result<Vec<String>> {
    if sessions_in(sign_in, request)?.is_empty() {
        return Ok(Vec::new());
    }
    let clear = |jar| cookies::set_cookie(&sign_in.site, NAME, String::new(), Duration::ZERO, jar);
    let mut cookies = vec![clear(Jar::Shared), clear(Jar::Partitioned)];
    cookies.dedup();
    Ok(cookies)
}
