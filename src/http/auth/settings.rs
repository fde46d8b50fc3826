use std::net::SocketAddr;

use openidconnect::IssuerUrl;
use url::Url;

use crate::base::Refusal;

/// The provider's variables have the names that a Hugging Face Space gives them.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct SignInSettings {
    /// The address at which browsers reach this server, with its path if a proxy serves it under one
    /// [default: that of --space-host, else the one it listens on]
    #[arg(long, env = "INSPECTOR_PUBLIC_URL", value_name = "URL", value_parser = web_address)]
    public_url: Option<Url>,

    /// The host name of the Hugging Face Space that this runs in, which the Space sets
    #[arg(long, env = "SPACE_HOST", value_name = "HOST")]
    space_host: Option<String>,

    /// Signs session cookies: 24 characters or more. Changing it signs everyone out
    #[arg(long, env = "INSPECTOR_SESSION_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub(super) session_secret: Option<String>,

    /// The OpenID Connect provider's issuer, spelled as the provider spells it
    #[arg(long, env = "OPENID_PROVIDER_URL", default_value = "https://huggingface.co", value_name = "URL")]
    #[arg(value_parser = issuer)]
    pub(super) openid_provider_url: IssuerUrl,

    /// This server's client id at the provider. With --session-secret, it turns sign-in on
    #[arg(long, env = "OAUTH_CLIENT_ID", value_name = "ID")]
    pub(super) oauth_client_id: Option<String>,

    /// This server's secret at the provider, unless it is a public client
    #[arg(long, env = "OAUTH_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub(super) oauth_client_secret: Option<String>,

    /// The scopes to ask for, with spaces between them
    #[arg(long, env = "OAUTH_SCOPES", default_value = "openid profile", value_name = "SCOPES")]
    pub(super) oauth_scopes: String,
}

impl SignInSettings {
    pub(super) fn public_url(&self, listening: SocketAddr) -> anyhow::Result<Url> {
        if let Some(url) = &self.public_url {
            return Ok(url.clone());
        }
        let Some(hosts) = given(self.space_host.as_ref()) else {
            return Ok(Url::parse(&format!("http://{listening}"))?);
        };
        // A Space with a custom domain lists both names.
        let host = hosts.split(',').next().unwrap_or_default().trim();
        let url = web_address(&format!("https://{host}")).ok().filter(|url| url.path() == "/");
        Ok(url.ok_or_else(|| Refusal("SPACE_HOST must be a host name, such as team-inspector.hf.space".into()))?)
    }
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
