use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    app::{App, Settings, World},
    bucket::Location,
};

pub async fn run(mut settings: Settings) -> Result<()> {
    settings.media.read_plain_variables();
    let has_media_root = settings.media.media_root.is_some();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let has_graphiql = settings.http.graphiql;
    let app = tokio::select! {
        started = App::start(settings, World::real()) => started?,
        () = told_to_stop() => return Ok(()),
    };
    warn_of_weak_storage(&app);
    if matches!(app.storage().bucket(), Some(Location::S3 { .. })) && !has_media_root {
        tracing::warn!("recordings do not go to the bucket, so they go with this disk; set INSPECTOR_MEDIA_ROOT");
    }
    super::print(&greeting(&app, has_graphiql))?;
    tokio::select! {
        failure = app.broken() => return Err(failure),
        () = told_to_stop() => tracing::info!("shutting down"),
    }
    app.shut_down().await
}

fn warn_of_weak_storage(app: &App) {
    match app.storage().bucket() {
        None => tracing::warn!("this database is a throwaway: nothing outlives the process"),
        Some(Location::Directory(bucket)) => {
            tracing::warn!(?bucket, "the bucket is a directory, so writes are as safe as the disk that it is on");
        }
        Some(Location::S3 { .. }) if app.operator_token().file.is_some() => {
            tracing::warn!("the operator's token was generated and goes with this disk; set INSPECTOR_OPERATOR_TOKEN");
        }
        Some(Location::S3 { .. }) => {}
    }
}

fn greeting(app: &App, has_graphiql: bool) -> String {
    let url = format!("http://{}", app.address());
    let graphiql = if has_graphiql { format!("  GraphiQL  {url}/graphiql\n") } else { String::new() };
    let token = match &app.operator_token().file {
        Some(file) => format!("the token in {}", file.display()),
        None => "your operator's token".into(),
    };
    format!(
        "Inspector is serving.\n  GraphQL   {url}/graphql\n{graphiql}  Health    {url}/healthz\n\
         Anyone can read the catalogue. To write, send `Authorization: Bearer` with {token}.\n"
    )
}
