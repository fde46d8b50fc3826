//! Runs: reading them, submitting them, and the calls that workers make.

mod mutations;
mod path_prefix;

pub use mutations::RunMutation;
pub use path_prefix::PathPrefix;
use path_prefix::path_prefix;

use std::sync::Arc;

use async_graphql::{ComplexObject, Context, ID, Object};

use crate::{
    base::{Entity, Result},
    domain::{
        library::{self, Config, MediaItem},
        runs::{self, Artifact, ArtifactKind, Run, RunFilter, RunResult},
    },
    graphql::runtime::{Listing, Outcome, batch, batch_required, connection, or_refuse, paged},
};

connection!(RunConnection, RunEdge, Run);

async fn artifacts(ctx: &Context<'_>, run: &Run) -> Result<Arc<Vec<Artifact>>> {
    Ok(batch(ctx, runs::artifacts_by_run_unchecked, run.key.clone()).await?.unwrap_or_default())
}

async fn url_if_kept(ctx: &Context<'_>, run: &Run, kind: ArtifactKind, url: String) -> Outcome<String> {
    let is_kept = |artifact: &Artifact| artifact.kind == kind && artifact.reclaimed_at.is_none();
    or_refuse!(artifacts(ctx, run).await).iter().any(is_kept).then(|| Ok(format!("{}{url}", path_prefix(ctx))))
}

#[ComplexObject]
impl Run {
    /// Opaque and permanent.
    pub async fn id(&self) -> ID {
        Self::id_of(&self.key)
    }

    /// The recording.
    async fn media_item(&self, ctx: &Context<'_>) -> Result<Arc<MediaItem>> {
        batch_required(ctx, library::items_by_key, self.media_item_id.clone()).await
    }

    /// Its settings as they were frozen. Null for an imported run without a snapshot that can be read.
    async fn frozen_config(&self) -> Option<Config> {
        self.snapshot_config()
    }

    /// A path on this server, once the audio is prepared. Null again once it is reclaimed or purged.
    async fn audio_url(&self, ctx: &Context<'_>) -> Outcome<String> {
        url_if_kept(ctx, self, ArtifactKind::PreprocessedAudio, self.audio_route()).await
    }

    /// A path on this server that gives the waveform's peaks, once the audio is prepared. Null again once it is purged.
    async fn peaks_url(&self, ctx: &Context<'_>) -> Outcome<String> {
        url_if_kept(ctx, self, ArtifactKind::WaveformPeaks, self.peaks_route()).await
    }

    /// The files that were made for it.
    async fn artifacts(&self, ctx: &Context<'_>) -> Result<Arc<Vec<Artifact>>> {
        artifacts(ctx, self).await
    }

    /// What its worker found. Null until it is COMPLETED.
    async fn result(&self, ctx: &Context<'_>) -> Outcome<Arc<RunResult>> {
        batch(ctx, runs::results_by_run, self.key.clone()).await.transpose()
    }
}

#[derive(Default)]
pub struct RunQuery;

#[Object]
impl RunQuery {
    /// Runs, oldest first. Maintainers and owners.
    async fn runs(
        &self,
        ctx: &Context<'_>,
        first: Option<i32>,
        after: Option<String>,
        last: Option<i32>,
        before: Option<String>,
        #[graphql(desc = "Which to list.")] filter: Option<RunFilter>,
    ) -> Outcome<RunConnection> {
        let filter = filter.unwrap_or_default();
        let list = |read: &mut _, page: &_| {
            Ok(Listing::new(runs::runs(read, &filter, page)?, move |read| runs::count_runs(read, &filter)))
        };
        Some(paged(ctx, (first, after, last, before), list).await)
    }
}
