//! The session cookie. The server keeps no list of sessions, so they outlive it and its disk.

use std::time::Duration;

use axum::http::{
    header::{COOKIE, UPGRADE},
    request::Parts,
};
use cookie::{Cookie, SameSite};
use serde::{Deserialize, Serialize};

use super::{SignIn, seal::Sealed};
use crate::{
    base::{Result, Timestamp},
    domain::access::{SignedIn, UserInput},
};

const NAME: &str = "inspector_session";

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    pub login: String,
    pub hf_user_id: String,
    /// Seconds since 1970.
    pub iat: i64,
}

impl Sealed for Session {
    const PURPOSE: &str = NAME;
}

impl Session {
    fn person(self) -> Option<SignedIn> {
        let at = Timestamp::from_millis(self.iat.checked_mul(1000)?)?;
        SignedIn::new(&UserInput { subject: self.hf_user_id, login: self.login }, at).ok()
    }
}

impl SignIn {
    /// Who the request's cookie names. A cookie that is bad or has expired names nobody.
    pub(super) fn session(&self, request: &Parts) -> Result<Option<SignedIn>> {
        let Some(seal) = &self.seal else { return Ok(None) };
        // Lossy, since another program's cookie on the same host may hold anything.
        let lines = request.headers.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let person = lines
            .flat_map(|line| Cookie::split_parse(line).flatten())
            .filter(|cookie| cookie.name() == NAME)
            .filter_map(|cookie| seal.open::<Session>(cookie.value())?.person())
            .find(|person| person.is_live(self.clock.now()));
        if person.is_some() && (!request.method.is_safe() || request.headers.contains_key(UPGRADE)) {
            self.site.check_origin(&request.headers)?;
        }
        Ok(person)
    }

    /// A `Set-Cookie` value. Over HTTPS it crosses sites, because a deployed site may run inside a frame.
    pub(super) fn cookie(&self, value: String, lifetime: Duration) -> String {
        let secure = self.site.is_secure();
        Cookie::build((NAME, value))
            .path("/")
            .http_only(true)
            .secure(secure)
            .same_site(if secure { SameSite::None } else { SameSite::Lax })
            .max_age(lifetime.try_into().unwrap_or_default())
            .to_string()
    }
}
