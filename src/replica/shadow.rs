//! A second copy of the database that holds confirmed slots only. Snapshots and the mirror come from it.

use anyhow::{Context, Result};
use tempfile::TempPath;
use tokio::sync::{mpsc, oneshot};

use super::{
    blocking,
    image::Head,
    log::Log,
    restore::{self, Restored},
};
use crate::bucket::Blob;

/// Slots queue here while a copy is being made.
const QUEUE: usize = 1024;

enum Command {
    Apply(u64, Blob),
    Copy(oneshot::Sender<Result<(TempPath, Head)>>),
    HandOver(oneshot::Sender<Option<Restored>>),
}

#[derive(Clone)]
pub struct Shadow(mpsc::Sender<Command>);

impl Shadow {
    /// The handle, and the task that owns the file.
    pub fn new(log: Log, state: Restored) -> (Self, impl Future<Output = ()>) {
        let (commands, received) = mpsc::channel(QUEUE);
        (Self(commands), run_commands(log, Some(state), received))
    }

    pub async fn apply(&self, slot: u64, object: Blob) {
        // The owner only goes away when the server stops.
        self.0.send(Command::Apply(slot, object)).await.ok();
    }

    /// A private copy that holds at least every slot handed over so far.
    pub async fn copy(&self) -> Result<(TempPath, Head)> {
        let (reply, replied) = oneshot::channel();
        self.0.send(Command::Copy(reply)).await.ok();
        replied.await.context("the server has stopped")?
    }

    /// [`Self::copy`], ready to be put in the bucket.
    pub async fn copy_as_blob(&self) -> Result<(Blob, Head)> {
        let (copy, head) = self.copy().await?;
        blocking(move || Ok((Blob::from_file(copy)?, head))).await
    }

    /// The file itself, for a server that goes on as a follower. `None` if it would have to be rebuilt.
    pub async fn hand_over(self) -> Option<Restored> {
        let (reply, replied) = oneshot::channel();
        self.0.send(Command::HandOver(reply)).await.ok();
        replied.await.ok()?
    }
}

async fn run_commands(log: Log, mut state: Option<Restored>, mut commands: mpsc::Receiver<Command>) {
    while let Some(command) = commands.recv().await {
        match command {
            Command::Apply(slot, object) => {
                // A rebuilt shadow may be ahead of the queue.
                if let Some(behind) = state.take_if(|state| state.image.head().slot < slot) {
                    let applied = behind.apply(object).await;
                    state = applied.inspect_err(|cause| tracing::warn!(%cause, "the shadow will be rebuilt")).ok();
                }
            }
            Command::Copy(reply) => {
                reply.send(copy(&log, &mut state).await).ok();
            }
            Command::HandOver(reply) => {
                reply.send(state.take()).ok();
            }
        }
    }
}

async fn copy(log: &Log, kept: &mut Option<Restored>) -> Result<(TempPath, Head)> {
    let state = match kept.take() {
        Some(state) => state,
        None => restore::newest(log).await?,
    };
    let scratch = log.scratch.clone();
    let head = state.image.head();
    let (copy, state) = blocking(move || Ok((state.image.copy(&scratch), state))).await?;
    *kept = Some(state);
    Ok((copy?, head))
}
