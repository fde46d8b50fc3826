//! A sign-in under way.
//!
//! It travels, signed, in `state`: a list in memory could be flooded, and would be lost to a deploy. A cookie ties it
//! to the browser that began it. Without that, whoever opened another person's callback address would become them.

use std::time::Duration;

use axum::http::HeaderMap;
use openidconnect::{Nonce, PkceCodeVerifier};
use serde::{Deserialize, Serialize};

use super::{
    cookies::{self, Jar},
    provider::Proof,
    seal::{Seal, Sealed},
    site::Site,
};
use crate::base::{Error, Random, Result, Timestamp, sha256_hex};

const TIME_TO_SIGN_IN: Duration = Duration::from_secs(10 * 60);
const KEY_PREFIX: &str = "browser_";

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    nonce: String,
    pub return_to: String,
    began: Timestamp,
    /// The hash of the key in the browser's cookie. `state` is in addresses and logs, so it must not hold the key.
    browser: String,
}

impl Sealed for Attempt {
    const PURPOSE: &str = "sign_in";
}

/// With the prefix, no other host of the same domain can set it.
fn cookie_name(site: &Site) -> &'static str {
    if site.is_secure() { "__Host-inspector_sign_in" } else { "inspector_sign_in" }
}

pub fn not_begun_here() -> Error {
    Error::invalid("state", "is not that of a sign-in begun here in the last 10 minutes. Start again.")
}

impl Attempt {
    /// Also returns the `Set-Cookie` value. A browser keeps its key, so that it can sign in from two tabs at once.
    pub fn begin(site: &Site, headers: &HeaderMap, return_to: String, now: Timestamp) -> (Self, String) {
        let fresh = Random::system().secret(KEY_PREFIX);
        let is_ours = |key: &String| key.starts_with(KEY_PREFIX) && key.len() == fresh.len();
        let key = cookies::values(headers, cookie_name(site)).into_iter().find(is_ours).unwrap_or(fresh);
        let nonce = Nonce::new_random().secret().clone();
        let attempt = Self { nonce, return_to, began: now, browser: sha256_hex(&key) };
        (attempt, cookies::set_cookie(site, cookie_name(site), key, TIME_TO_SIGN_IN, Jar::Partitioned))
    }

    /// Refuses an attempt that is too old, or that another browser began.
    pub fn check(&self, site: &Site, headers: &HeaderMap, now: Timestamp) -> Result<()> {
        if now.since(self.began) >= TIME_TO_SIGN_IN {
            return Err(not_begun_here());
        }
        if cookies::values(headers, cookie_name(site)).iter().any(|key| sha256_hex(key) == self.browser) {
            return Ok(());
        }
        let problem =
            "belongs to a sign-in that another browser began, or this one did not keep our cookie. Start again.";
        Err(Error::invalid("state", problem))
    }

    pub fn proof(&self, seal: &Seal) -> Proof {
        let verifier = hex::encode(&seal.derive(&format!("pkce {}", self.nonce))[..32]);
        Proof { nonce: Nonce::new(self.nonce.clone()), verifier: PkceCodeVerifier::new(verifier) }
    }
}
