//! Reads the credential that a request carries. A cookie counts for a write or a WebSocket only if the
//! request comes from a page of ours, and since the extractor checks that, no route can forget to.

mod attempt;
mod cookies;
mod failure_page;
mod provider;
mod routes;
mod seal;
mod session;
mod settings;
mod sign_in;
mod site;

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{header::AUTHORIZATION, request::Parts},
};

pub use routes::routes;
pub use settings::SignInSettings;
pub use sign_in::SignIn;

use super::Services;
use crate::{
    base::{Error, Result},
    domain::access::Caller,
};

const LOGIN: &str = "/api/auth/login";
pub(super) const CALLBACK: &str = "/api/auth/callback";

impl FromRequestParts<Arc<Services>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        match request.headers.get(AUTHORIZATION) {
            Some(header) => bearer(services, header.to_str().unwrap_or_default()),
            None => Ok(session::signed_in(services, request).await?.map_or(Self::Anonymous, Self::Session)),
        }
    }
}

/// The caller that an `Authorization` value names.
pub fn bearer(services: &Services, authorization: &str) -> Result<Caller> {
    match authorization.trim().split_once(' ') {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Caller::bearer(secret.trim(), &services.operator_token))
        }
        _ => Err(Error::unauthenticated("Authorization must be `Bearer` and a token.")),
    }
}
