use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    app::{App, FollowSettings, Settings, World},
    base::Refusal,
    bucket::Location,
};

pub async fn run(mut settings: Settings) -> Result<()> {
    settings.media.read_plain_variables();
    let keeps_recordings = settings.media.media_root.is_some() || settings.media.media_in_bucket;
    if settings.media.media_cache_size.is_some() && !settings.media.media_in_bucket {
        bail!(Refusal(
            "--media-cache-size needs --media-in-bucket, since only what the bucket holds is evicted".into()
        ));
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let has_graphiql = settings.http.graphiql;
    let follow = settings.follow.clone();
    let mut app = tokio::select! {
        started = App::start(settings, World::real()) => started?,
        () = told_to_stop() => return Ok(()),
    };
    warn_of_weak_storage(&app);
    if !follow.writer_urls.is_empty() && app.operator_token().file.is_some() {
        tracing::warn!("the writer will not know this server's generated token; give both INSPECTOR_OPERATOR_TOKEN");
    }
    let may_write = !follow.follow || follow.take_over_after.is_some();
    if matches!(app.storage().bucket(), Some(Location::S3 { .. })) && !keeps_recordings && may_write {
        tracing::warn!(
            "recordings do not go to the bucket, so they go with this disk; set INSPECTOR_MEDIA_IN_BUCKET or INSPECTOR_MEDIA_ROOT"
        );
    }
    super::print(&greeting(&app, has_graphiql, &follow))?;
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

fn greeting(app: &App, has_graphiql: bool, follow: &FollowSettings) -> String {
    let url = format!("http://{}", app.address());
    let graphiql = if has_graphiql { format!("  GraphiQL  {url}/graphiql\n") } else { String::new() };
    let token = match &app.operator_token().file {
        Some(file) => format!("the token in {}", file.display()),
        None => "your operator's token".into(),
    };
    let doing = if follow.follow { "following the log" } else { "serving" };
    let writing = match follow.follow && follow.writer_urls.is_empty() {
        true => "Mutations go to the writer; --writer-url passes them on.".into(),
        false => format!("To write, send `Authorization: Bearer` with {token}."),
    };
    format!(
        "Inspector is {doing}.\n  GraphQL   {url}/graphql\n{graphiql}  Health    {url}/healthz\n\
         Anyone can read the catalogue. {writing}\n"
    )
}
