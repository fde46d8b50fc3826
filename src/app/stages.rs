//! Takes a server from role to role: a writer that is taken over follows, and a standby that takes over writes.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{
    following::FollowLoop,
    roles::{Wiring, Writing},
};
use crate::replica::{Phase, Replica};

pub enum Stage {
    Writing(Arc<Replica>),
    Following(Box<FollowLoop>),
}

/// Returns why the process must exit.
pub async fn run(wiring: Arc<Wiring>, mut stage: Stage) -> anyhow::Error {
    loop {
        stage = match next_stage(&wiring, stage).await {
            Ok(next) => next,
            Err(failure) => return failure,
        };
    }
}

async fn next_stage(wiring: &Wiring, stage: Stage) -> Result<Stage> {
    match stage {
        Stage::Following(mut follow) => {
            let installed = follow.until_takeover(wiring).await;
            // `follow` answers reads until this has returned.
            Ok(Stage::Writing(wiring.begin_writing(installed).await?))
        }
        Stage::Writing(replica) => {
            if let Phase::Broken(reason) = replica.when(|status| status.phase.stop_reason().is_some()).await.phase {
                bail!(reason);
            }
            if !replica.was_taken_over() {
                // The bucket has lost writes. The server stays, so that its health check says how to put them back.
                return std::future::pending().await;
            }
            let Writing { workers, .. } = wiring.writing.lock().take().context("the server has shut down")?;
            let follower = workers.into_follower(wiring.settings.follow.max_lag).await;
            Ok(Stage::Following(Box::new(FollowLoop::begin(wiring, follower).await?)))
        }
    }
}
