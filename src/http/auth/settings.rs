use std::net::SocketAddr;

use openidconnect::IssuerUrl;
use url::Url;

use super::{provider::Provider, seal::Seal, site::Site};
use crate::base::{Clock, Error, Refusal, Result};

const SHORTEST_SECRET: usize = 24;

/// The provider's variables have the names that a Hugging Face Space gives them.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct SignInSettings {
    /// The address at which browsers reach this server [default: the one it listens on]
    #[arg(long, env = "INSPECTOR_PUBLIC_URL", value_name = "URL", value_parser = web_address)]
    public_url: Option<Url>,

    /// Signs session cookies: 24 characters or more. Changing it signs everyone out
    #[arg(long, env = "INSPECTOR_SESSION_SECRET", hide_env_values = true, value_name = "SECRET")]
    session_secret: Option<String>,

    /// The OpenID Connect provider's issuer, spelled as the provider spells it
    #[arg(long, env = "OPENID_PROVIDER_URL", default_value = "https://huggingface.co", value_name = "URL")]
    #[arg(value_parser = issuer)]
    pub(super) openid_provider_url: IssuerUrl,

    /// This server's client id at the provider. With --session-secret, it turns sign-in on
    #[arg(long, env = "OAUTH_CLIENT_ID", value_name = "ID")]
    oauth_client_id: Option<String>,

    /// This server's secret at the provider, unless it is a public client
    #[arg(long, env = "OAUTH_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub(super) oauth_client_secret: Option<String>,

    /// The scopes to ask for, with spaces between them
    #[arg(long, env = "OAUTH_SCOPES", default_value = "openid profile", value_name = "SCOPES")]
    pub(super) oauth_scopes: String,
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
    Url::parse(text).ok().filter(is_plain).ok_or("write an address such as https://example.org")
}

fn issuer(text: &str) -> Result<IssuerUrl, String> {
    web_address(text)?;
    IssuerUrl::new(text.trim().to_owned()).map_err(|cause| cause.to_string())
}

/// A variable that is set to nothing counts as unset.
pub(super) fn given(setting: Option<&String>) -> Option<String> {
    setting.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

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
        let url = settings.public_url.clone().map_or_else(|| Url::parse(&format!("http://{listening}")), Ok)?;
        let site = Site::new(url, other_origins);
        let secret = given(settings.session_secret.as_ref());
        if secret.as_ref().is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
            return Err(Refusal(format!("--session-secret must hold {SHORTEST_SECRET} or more characters")).into());
        }
        let client_id = given(settings.oauth_client_id.as_ref());
        let provider =
            client_id.map(|id| Provider::new(settings, id, site.address_of(super::routes::CALLBACK))).transpose()?;
        if provider.is_some() && secret.is_none() {
            tracing::warn!("sign-in is off until INSPECTOR_SESSION_SECRET is set");
        }
        Ok(Self { site, seal: secret.map(Seal::new), provider, clock })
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
