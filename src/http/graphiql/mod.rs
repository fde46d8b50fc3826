//! The GraphiQL page. It runs our own script and four files that are pinned by hash, and nothing else.

mod assets;

use std::{path::Path, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::{Html, Redirect},
    routing::get,
};
use serde_json::json;

use self::assets::{Assets, SCRIPT, STYLE};
use super::{Services, Shared};

/// What the page opens on.
const TABS: &[&str] = &[
    include_str!("tabs/welcome.graphql"),
    include_str!("tabs/search.graphql"),
    include_str!("tabs/requests.graphql"),
    include_str!("tabs/reviews.graphql"),
    include_str!("tabs/reports.graphql"),
    include_str!("tabs/add-reciter.graphql"),
    include_str!("tabs/new-token.graphql"),
    include_str!("tabs/live-log.graphql"),
];

pub struct Graphiql(Assets);

impl Graphiql {
    /// `folder` holds the third-party files, for a network that cannot reach their CDN.
    pub fn new(folder: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self(folder.map_or(Ok(Assets::Cdn), Assets::read)?))
    }

    pub fn routes(&self) -> Router<Arc<Services>> {
        let page = include_str!("page.html").replace("<!-- assets -->", &self.0.tags());
        // GraphiQL's dialogs add style elements, and its style sheet holds its fonts.
        let policy = format!(
            "default-src 'none'; script-src 'self'{}; style-src 'self' 'unsafe-inline'{}; font-src data:; \
             img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            self.0.sources(SCRIPT),
            self.0.sources(STYLE),
        );
        let setup = async |State(services): Shared| Json(json!({ "signIn": services.sign_in.is_on(), "tabs": TABS }));
        self.0
            .routes()
            .route("/", get(Redirect::temporary("/graphiql")))
            .route("/graphiql", get(([(CONTENT_SECURITY_POLICY, policy)], Html(page))))
            .route("/graphiql/page.js", get(([(CONTENT_TYPE, SCRIPT)], include_str!("page.js"))))
            .route("/graphiql/page.css", get(([(CONTENT_TYPE, STYLE)], include_str!("page.css"))))
            .route("/graphiql/setup.json", get(setup))
    }
}
