//! The GraphiQL page. It runs our own scripts and four files that are pinned by hash, and nothing else.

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

/// Our own modules, by the names under which they import each other.
const SCRIPTS: [(&str, &str); 7] = [
    ("browser-storage.js", include_str!("scripts/browser-storage.js")),
    ("editor.js", include_str!("scripts/editor.js")),
    ("live-log.js", include_str!("scripts/live-log.js")),
    ("page.js", include_str!("scripts/page.js")),
    ("resumable.js", include_str!("scripts/resumable.js")),
    ("server.js", include_str!("scripts/server.js")),
    ("workspace.js", include_str!("scripts/workspace.js")),
];

/// One origin. There is no `*`: any site that frames the page can trick a signed-in person into clicking on it.
pub fn frame_ancestor(text: &str) -> Result<String, &'static str> {
    let fits_a_policy = |origin: &String| !origin.contains(['*', ';', ',', '\'']);
    super::cors::origin(text).ok().filter(fits_a_policy).ok_or("write an origin such as https://huggingface.co")
}

pub struct Graphiql(Assets);

impl Graphiql {
    /// `folder` holds the third-party files, for a network that cannot reach their CDN.
    pub fn new(folder: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self(folder.map_or(Ok(Assets::Cdn), Assets::read)?))
    }

    pub fn routes(&self, frame_ancestors: &[String]) -> Router<Arc<Services>> {
        let frame_ancestors = if frame_ancestors.is_empty() { "'none'".into() } else { frame_ancestors.join(" ") };
        let page = include_str!("page.html").replace("<!-- assets -->", &self.0.tags());
        let page = page.replace("<!-- releases -->", &assets::releases());
        // GraphiQL's dialogs add style elements, and its style sheet holds its fonts.
        let policy = format!(
            "default-src 'none'; script-src 'self'{}; style-src 'self' 'unsafe-inline'{}; font-src data:; \
             img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors {frame_ancestors}",
            self.0.sources(SCRIPT),
            self.0.sources(STYLE),
        );
        let setup = async |State(services): Shared| Json(json!({ "signIn": services.sign_in.is_on(), "tabs": TABS }));
        let to_page = async |State(services): Shared| {
            Redirect::temporary(&format!("{}/graphiql", services.sign_in.path_prefix()))
        };
        let mut routes = self.0.routes();
        for (name, script) in SCRIPTS {
            routes = routes.route(&format!("/graphiql/{name}"), get(([(CONTENT_TYPE, SCRIPT)], script)));
        }
        routes
            .route("/", get(to_page))
            .route("/graphiql", get(([(CONTENT_SECURITY_POLICY, policy)], Html(page))))
            .route("/graphiql/page.css", get(([(CONTENT_TYPE, STYLE)], include_str!("page.css"))))
            .route("/graphiql/setup.json", get(setup))
    }
}
