//! Routes, credentials and health. The only home of axum.

mod auth;
mod cors;
mod following;
mod front;
mod graphiql;
mod graphql;
mod guesses;
mod headers;
mod health;
mod log_head;
mod media;
mod metrics;
mod path_prefix;
mod refusal;
mod request_body;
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
pub use following::{FollowerKind, Following, Position};
pub use front::Front;
pub use graphiql::Graphiql;
pub use server::Server;

use crate::{
    base::{Error, Metrics, Result},
    domain::{access::SecretHash, db::Db, library::Library},
    graphql::Api,
    replica::Replica,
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

    /// A site that may show GraphiQL in a frame, such as https://huggingface.co. Repeat it, or use commas
    /// [default: none]
    #[arg(long = "frame-ancestor", env = "INSPECTOR_FRAME_ANCESTOR", value_name = "ORIGIN")]
    #[arg(value_delimiter = ',', value_parser = graphiql::frame_ancestor)]
    pub frame_ancestors: Vec<String>,

    #[command(flatten)]
    pub limits: traffic::TrafficLimits,
}

/// What the routes work with. A server gets new ones when its role changes, and a follower when the schema does.
pub struct Services {
    pub api: Api,
    pub db: Db,
    pub role: Role,
    pub metrics: Arc<Metrics>,
    pub graphiql: Arc<Graphiql>,
    pub sign_in: Arc<SignIn>,
    pub operator_token: SecretHash,
    pub settings: HttpSettings,
    pub traffic: Arc<traffic::Traffic>,
}

pub enum Role {
    Writer { replica: Arc<Replica>, library: Library },
    Follower(Arc<Following>),
}

impl Services {
    /// A server that may have old data serves nothing.
    fn check_running(&self) -> Result<()> {
        if let Some(reason) = self.db.stop_reason() {
            return Err(Error::unavailable(format!("This server has stopped: {reason}.")));
        }
        match self.following().and_then(Following::why_behind) {
            Some(reason) => Err(Error::unavailable(format!("This server may be out of date: {reason}. Try another."))),
            None => Ok(()),
        }
    }

    /// Whether other services are about to take the place of these.
    fn is_ending(&self) -> bool {
        match &self.role {
            Role::Writer { replica, .. } => replica.was_taken_over(),
            Role::Follower(_) => self.db.stop_reason().is_some(),
        }
    }

    fn following(&self) -> Option<&Following> {
        match &self.role {
            Role::Writer { .. } => None,
            Role::Follower(following) => Some(following),
        }
    }

    fn library(&self) -> Result<&Library> {
        match &self.role {
            Role::Writer { library, .. } => Ok(library),
            Role::Follower(_) => Err(Error::writer_only()),
        }
    }
}

type Shared = State<Arc<Services>>;

fn router(services: Arc<Services>) -> Router {
    let mut routes = Router::new().route("/graphql", any(graphql::handle));
    routes = routes.route(log_head::ROUTE, get(log_head::handle));
    routes = routes.merge(media::routes());
    routes = routes.merge(auth::routes());
    if services.settings.graphiql {
        routes = routes.merge(services.graphiql.routes(&services.settings.frame_ancestors));
    }
    routes.route("/healthz", get(health::handle)).route("/metrics", get(metrics::handle)).with_state(services)
}
