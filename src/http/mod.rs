//! Routes, credentials and health. The only home of axum.

mod auth;
mod graphiql;
mod graphql;
mod health;
mod refusal;
mod server;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};

pub use server::Server;

use crate::{
    base::Error,
    domain::{access::SecretHash, db::Db},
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
}

/// What the routes work with.
pub struct Services {
    pub api: Api,
    pub db: Db,
    pub operator_token: SecretHash,
    pub settings: HttpSettings,
}

type Shared = State<Arc<Services>>;

fn router(services: Arc<Services>) -> Router {
    let mut routes = Router::new().route("/graphql", get(graphql::handle).post(graphql::handle));
    if services.settings.graphiql {
        routes = routes.merge(graphiql::routes());
    }
    routes
        .layer(middleware::from_fn_with_state(services.clone(), refuse_once_stopped))
        .route("/healthz", get(health::handle))
        .with_state(services)
}

/// A server that has lost the log would serve old data, so it serves nothing.
async fn refuse_once_stopped(State(services): Shared, request: Request, next: Next) -> Response {
    let reason = services.db.replica().status().phase.stop_reason().map(str::to_owned);
    match reason {
        Some(reason) => Error::unavailable(format!("This server has stopped: {reason}.")).into_response(),
        None => next.run(request).await,
    }
}
