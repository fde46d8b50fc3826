//! Our side of OpenID Connect's authorization-code flow, with PKCE.

use std::time::Duration;

use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata, CoreUserInfoClaims},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::settings::{SignInSettings, given};
use crate::{
    base::{Error, Result},
    domain::access::UserInput,
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long the provider's address for signing in is trusted not to move.
const REDISCOVER_AFTER: Duration = Duration::from_secs(10 * 60);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// What ties the provider's answer to one attempt to sign in.
pub struct Proof {
    pub nonce: Nonce,
    pub verifier: PkceCodeVerifier,
}

pub struct Provider {
    issuer: IssuerUrl,
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    scopes: Vec<Scope>,
    callback: RedirectUrl,
    http: reqwest::Client,
    discovered: Mutex<Option<(Instant, Client)>>,
}

impl Provider {
    pub fn new(settings: &SignInSettings, client_id: String, callback: String) -> anyhow::Result<Self> {
        // The library asks for `openid` by itself.
        let scopes = settings.oauth_scopes.split_whitespace().filter(|scope| *scope != "openid");
        Ok(Self {
            issuer: settings.openid_provider_url.clone(),
            client_id: ClientId::new(client_id),
            client_secret: given(settings.oauth_client_secret.as_ref()).map(ClientSecret::new),
            scopes: scopes.map(|scope| Scope::new(scope.to_owned())).collect(),
            callback: RedirectUrl::new(callback)?,
            http: reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?,
            discovered: Mutex::default(),
        })
    }

    async fn discover(&self) -> Result<Client> {
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http).await.map_err(unusable)?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let client = CoreClient::from_provider_metadata(metadata, self.client_id.clone(), self.client_secret.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(self.callback.clone());
        *self.discovered.lock() = Some((Instant::now(), client.clone()));
        Ok(client)
    }

    /// Where to send the browser. The provider hands `state` back untouched.
    pub async fn sign_in_page(&self, state: String, proof: Proof) -> Result<String> {
        let discovered = self.discovered.lock().clone();
        let client = match discovered {
            Some((when, client)) if when.elapsed() < REDISCOVER_AFTER => client,
            _ => self.discover().await?,
        };
        let Proof { nonce, verifier } = proof;
        let (page, ..) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || CsrfToken::new(state), || nonce)
            .add_scopes(self.scopes.clone())
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .url();
        Ok(page.into())
    }

    /// Trades the code for the person's id and login. The provider's tokens are not kept.
    pub async fn identify(&self, code: String, proof: Proof) -> Result<UserInput> {
        // Afresh, so that a key that the provider has just rotated in is known.
        let client = self.discover().await?;
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(unusable)?;
        let tokens = exchange.set_pkce_verifier(proof.verifier).request_async(&self.http).await.map_err(|cause| {
            if matches!(cause, RequestTokenError::ServerResponse(_)) { refused(cause) } else { unusable(cause) }
        })?;
        let id_token = tokens.id_token().ok_or_else(|| refused(anyhow::anyhow!("the provider sent no ID token")))?;
        // Zitadel names the client's project as a second audience. `azp` then says whom the token was issued to.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = id_token.claims(&verifier, &proof.nonce).map_err(refused)?;
        let has_other_audience = claims.audiences().iter().any(|audience| **audience != *self.client_id);
        if has_other_audience && claims.authorized_party() != Some(&self.client_id) {
            return Err(refused(anyhow::anyhow!(
                "the ID token has another audience, and its azp is not our client id"
            )));
        }

        macro_rules! login_in {
            ($claims:expr) => {{
                let name = || Some($claims.name()?.iter().next()?.1.to_string());
                $claims.preferred_username().map(|login| login.to_string()).or_else(name)
            }};
        }
        let mut login = login_in!(claims);
        if login.is_none() {
            let request = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()));
            let info: CoreUserInfoClaims =
                request.map_err(refused)?.request_async(&self.http).await.map_err(refused)?;
            login = login_in!(info);
        }
        let login = login.ok_or_else(|| refused(anyhow::anyhow!("the provider gave no preferred_username or name")))?;
        Ok(UserInput { subject: claims.subject().to_string(), login })
    }
}

fn log(cause: anyhow::Error) {
    tracing::warn!(cause = ?format!("{cause:#}"), "a sign-in failed");
}

fn unusable(cause: impl Into<anyhow::Error>) -> Error {
    log(cause.into());
    Error::unavailable("The sign-in provider is not answering as it should. Try again; the server's log has the cause.")
}

fn refused(cause: impl Into<anyhow::Error>) -> Error {
    log(cause.into());
    Error::unauthenticated("The provider did not confirm who you are. Sign in again; the server's log has the cause.")
}
