//! Trying a call to the bucket again, with back-off.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use anyhow::Result;
use tokio::time::{Instant, sleep};

use crate::bucket::Rejected;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// What is done about a call that fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// For upkeep, which reports the failure and has its own schedule.
    Never,
    /// Counted from the first failure. A failure that waiting cannot cure ends it at once.
    For(Duration),
    /// For a server that has fenced off another, and so must not give up.
    Forever,
}

impl Retry {
    pub(super) async fn run<T, F: Future<Output = Result<T>>>(self, mut call: impl FnMut() -> F) -> Result<T> {
        let mut pause = FIRST_PAUSE;
        let mut first_failure = None;
        loop {
            let cause = match call().await {
                Ok(answer) => return Ok(answer),
                Err(cause) => cause,
            };
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            let goes_on = match self {
                Self::Never => false,
                Self::For(limit) => failing_for < limit && !is_permanent(&cause),
                Self::Forever => true,
            };
            if !goes_on {
                return Err(cause);
            }
            tracing::warn!(cause = format!("{cause:#}"), "a call to the bucket failed; trying again");
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// Whether the call had no effect, and will have none until the operator changes something.
pub(super) fn is_permanent(failure: &anyhow::Error) -> bool {
    use ErrorKind::*;
    let local = failure.downcast_ref::<io::Error>().map(io::Error::kind);
    failure.is::<Rejected>()
        || matches!(local, Some(PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory | FileTooLarge))
}
