//! Puts the parts of sign-in together from the settings.

use std::net::SocketAddr;

use url::{Host, Url};

use super::{
    CALLBACK,
    provider::Provider,
    seal::Seal,
    settings::{SignInSettings, given},
    site::Site,
};
use crate::base::{Clock, Error, Refusal, Result};

const SHORTEST_SECRET: usize = 24;

/// Sign-in, as far as it is configured.
pub struct SignIn {
    pub(super) site: Site,
    pub(super) seal: Option<Seal>,
    provider: Option<Provider>,
    pub(super) clock: Clock,
}

impl SignIn {
    /// Nothing is asked of the provider until someone signs in, so its being down cannot stop a start.
    pub fn new(
        settings: &SignInSettings,
        listening: SocketAddr,
        other_origins: &[String],
        clock: Clock,
    ) -> anyhow::Result<Self> {
        let url = settings.public_url(listening)?;
        let site = Site::new(url.clone(), other_origins);
        let secret = given(settings.session_secret.as_ref());
        if secret.as_ref().is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
            return Err(Refusal(format!("--session-secret must hold {SHORTEST_SECRET} or more characters")).into());
        }
        let client_id = given(settings.oauth_client_id.as_ref());
        let provider = client_id.map(|id| Provider::new(settings, id, site.address_of(CALLBACK))).transpose()?;
        if provider.is_some() && secret.is_none() {
            tracing::warn!("sign-in is off until INSPECTOR_SESSION_SECRET is set");
        }
        if provider.is_some() && is_wildcard(&url) {
            tracing::warn!(
                "sign-in would send browsers back to {url}, which they cannot reach; set INSPECTOR_PUBLIC_URL"
            );
        }
        Ok(Self { site, seal: secret.map(Seal::new), provider, clock })
    }

    /// The path of `--public-url`, such as `/inspector`. Empty at the root.
    pub fn path_prefix(&self) -> &str {
        self.site.path_prefix()
    }

    pub fn is_on(&self) -> bool {
        self.parts().is_ok()
    }

    pub(super) fn parts(&self) -> Result<(&Provider, &Seal)> {
        self.provider.as_ref().zip(self.seal.as_ref()).ok_or_else(|| {
            Error::unavailable(
                "Sign-in is not set up here. Its operator must set OAUTH_CLIENT_ID and INSPECTOR_SESSION_SECRET.",
            )
        })
    }
}

/// An address to listen on, at which no browser reaches anything.
fn is_wildcard(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_unspecified(),
        _ => false,
    }
}
