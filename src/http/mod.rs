//! Routes, credentials and health. The only home of axum.

mod auth;
mod cors;
mod front;
mod graphiql;
mod graphql;
mod guesses;
mod headers;
mod health;
mod media;
mod metrics;
mod refusal;
mod server;
mod stream;
mod traffic;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    routing::{any, get},
};

pub use auth::{SignIn, SignInSettings};
pub use graphiql::Graphiql;
pub use server::Server;

use crate::{
    base::{Error, Result},
    domain::{access::SecretHash, db::Db, library::Library},
    graphql::Api,
};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct HttpSettings {
    /// The address and port to listen on
    #[arg(long, env = "INSPECTOR_LISTEN", default_value = "127.0.0.1:8000", value_name = "ADDRESS")]
    pub listen: String,

    /// Serve GraphiQL at /graphiql
    #[arg(long, env = "INSPECTOR_GRAPHIQL", default_value_t = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    pub graphiql: bool,

    /// A node_modules folder to serve GraphiQL's scripts from, for browsers that cannot reach their CDN
    #[arg(long, env = "INSPECTOR_GRAPHIQL_ASSETS", value_name = "DIR")]
    pub graphiql_assets: Option<std::path::PathBuf>,

    /// A site whose pages may call this server, such as https://app.example.org. Repeat it, or use commas. `*` lets
    /// any site call, though without cookies
    #[arg(long = "cors-origin", env = "INSPECTOR_CORS_ORIGIN", value_name = "ORIGIN")]
    #[arg(value_delimiter = ',', value_parser = cors::origin)]
    pub cors_origins: Vec<String>,

    #[command(flatten)]
    pub limits: traffic::TrafficLimits,
}

/// What the routes work with.
pub struct Services {
    pub api: Api,
    pub db: Db,
    pub library: Library,
    pub graphiql: Graphiql,
    pub sign_in: SignIn,
    pub operator_token: SecretHash,
    pub settings: HttpSettings,
    pub traffic: Arc<traffic::Traffic>,
}

impl Services {
    /// A server that has lost the log would serve old data, so it serves nothing.
    fn check_running(&self) -> Result<()> {
        match self.db.replica().status().phase.stop_reason() {
            Some(reason) => Err(Error::unavailable(format!("This server has stopped: {reason}."))),
            None => Ok(()),
        }
    }
}

type Shared = State<Arc<Services>>;

fn router(services: Arc<Services>) -> Router {
    let mut routes = Router::new().route("/graphql", any(graphql::handle));
    routes = routes.merge(media::routes());
    routes = routes.merge(auth::routes());
    if services.settings.graphiql {
        routes = routes.merge(services.graphiql.routes());
    }
    routes.route("/healthz", get(health::handle)).route("/metrics", get(metrics::handle)).with_state(services)
}
