//! Where the store is, how it is reached, and with which credentials.

use anyhow::{Context, Result, anyhow};
use aws_config::{
    Region, SdkConfig, environment::EnvironmentVariableRegionProvider, meta::region::RegionProviderChain,
    profile::ProfileFileRegionProvider,
};
use aws_sdk_s3::config::{Builder, Credentials, ProvideCredentials, SharedHttpClient};
use aws_smithy_http_client::{Connector, proxy::ProxyConfig, tls};
use aws_types::service_config::ServiceConfigKey;

const DEFAULT_REGION: &str = "us-east-1";
const NO_CREDENTIALS: &str = "no S3 credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// A store named outright, with nothing taken from the environment.
pub struct S3Endpoint {
    pub url: String,
    pub access_key: String,
    pub secret_key: String,
}

pub async fn from_environment() -> Result<Builder> {
    let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(ProfileFileRegionProvider::new())
        .or_else(Region::new(DEFAULT_REGION));
    let shared = aws_config::from_env().http_client(http_client(ProxyConfig::from_env())).region(region).load().await;
    if let Err(cause) = shared.credentials_provider().context(NO_CREDENTIALS)?.provide_credentials().await {
        // The SDK gives a line to each source that it tried, and the operator gets one line.
        let cause = format!("{:#}", anyhow::Error::new(cause));
        let cause = Vec::from_iter(cause.split_whitespace()).join(" ");
        return Err(anyhow!("{NO_CREDENTIALS}, or mend the source that failed: {cause}"));
    }
    let config = Builder::from(&shared);
    Ok(match configured_endpoint(&shared)? {
        Some(url) => with_endpoint(config, &url),
        None => config,
    })
}

pub fn for_endpoint(endpoint: &S3Endpoint) -> Builder {
    let config = Builder::new()
        .http_client(http_client(ProxyConfig::disabled()))
        .region(Region::new(DEFAULT_REGION))
        .credentials_provider(Credentials::new(&endpoint.access_key, &endpoint.secret_key, None, None, "given"));
    with_endpoint(config, &endpoint.url)
}

/// The one that the SDK would choose from the variables and the profile. Its own choice cannot be read back.
fn configured_endpoint(shared: &SdkConfig) -> Result<Option<String>> {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build()?;
    let for_s3 = shared.service_config().and_then(|services| services.load_config(key));
    Ok(for_s3.or_else(|| shared.endpoint_url().map(str::to_owned)))
}

/// The SDK puts the bucket's name straight after an endpoint's path, as in `https://s3.hf.co/NAMESPACE`.
fn with_endpoint(config: Builder, url: &str) -> Builder {
    config.endpoint_url(format!("{}/", url.trim().trim_end_matches('/'))).force_path_style(true)
}

/// The SDK's default client is built the same way, but on another TLS library. Both trust the system's certificates.
fn http_client(proxy: ProxyConfig) -> SharedHttpClient {
    aws_smithy_http_client::Builder::new().build_with_connector_fn(move |settings, components| {
        let provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring);
        let mut connector = Connector::builder().proxy_config(proxy.clone()).tls_provider(provider);
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.build()
    })
}
