use axum::{
    Router,
    response::{Html, Redirect},
    routing::get,
};

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(Redirect::temporary("/graphiql")))
        .route("/graphiql", get(Html(include_str!("graphiql.html"))))
}
