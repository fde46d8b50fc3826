//! Taking an operation up. A first attempt, a retry and recovery after a crash are one and the same code.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{
    attempt::{Attempt, Halt},
    purge, relocate,
};
use crate::{
    base::{Code, Error, Id, Result},
    domain::{
        access::{self, Caller},
        audit::Entry,
        db::Tx,
        library::{
            Library,
            journal::{Fault, Kind, Operation, get_operation_unchecked, unfinished},
        },
        viewer::Role,
    },
};

/// Each step of an operation waits for a push, so many go at once and share their pushes.
pub(super) const AT_ONCE: usize = 32;
const RECOVERY_INTERVAL: Duration = Duration::from_secs(30);

async fn attempt(library: Library, key: String, is_wanted: impl FnOnce(&Operation) -> bool) -> Result<()> {
    let _turn = library.attempts.take(&key).await;
    let operation = library.read(|read| get_operation_unchecked(read, &key)).await?;
    if operation.is_finished() || !is_wanted(&operation) {
        return Ok(());
    }
    library.ensure_mounted().await?;
    let mut attempt = Attempt { library, operation };
    // The log is in order, so once the bucket holds the claim it holds the plan and every earlier step.
    attempt.commit(|tx, operation| operation.claim(tx)).await?;
    let outcome = match attempt.operation.kind {
        Kind::Purge => purge::run(&mut attempt).await,
        Kind::Move | Kind::Trash | Kind::Restore => relocate::run(&mut attempt).await,
    };
    match outcome {
        Ok(()) => Ok(()),
        Err(Halt::Fail(fault)) => attempt.commit(|tx, operation| operation.fail(tx, fault)).await,
        Err(Halt::Retry(from, fault)) => attempt.commit(move |tx, operation| operation.postpone(tx, from, fault)).await,
        Err(Halt::Interrupted(cause)) => Err(cause),
    }
}

/// Makes the first attempt at a planned operation, and returns it as it then stands. It goes on if the caller leaves.
pub async fn carry_out(library: &Library, planned: Operation) -> Result<Operation> {
    let first = attempt(library.clone(), planned.key.clone(), |operation| operation.attempt_count == 0);
    match tokio::spawn(first).await.map_err(Error::internal)? {
        Ok(()) => library.read(|read| get_operation_unchecked(read, &planned.key)).await,
        // The plan stands and recovery will finish it, so "nothing was changed" would be untrue.
        Err(cause) if matches!(cause.code, Code::Unavailable | Code::NotDurable) => Ok(planned),
        Err(cause) => Err(cause),
    }
}

/// Takes an unfinished operation up now, whenever its retry is due.
pub async fn retry(library: &Library, caller: &Caller, id: &Id<Operation>) -> Result<Operation> {
    library.admit(caller).await?;
    let key = id.key()?;
    tokio::spawn(attempt(library.clone(), key.clone(), |_| true)).await.map_err(Error::internal)??;
    library.read(|read| get_operation_unchecked(read, &key)).await
}

/// Gives up an unfinished operation, once any attempt that is under way has ended. A finished one is returned as it is.
pub async fn cancel(library: &Library, caller: &Caller, id: &Id<Operation>) -> Result<Operation> {
    library.admit(caller).await?;
    let key = id.key()?;
    let _turn = library.attempts.take(&key).await;
    let operation = library.read(|read| get_operation_unchecked(read, &key)).await?;
    if operation.is_finished() {
        return Ok(operation);
    }
    let message = match operation.kind {
        Kind::Purge => "It was cancelled. `files` says what had been deleted by then.",
        Kind::Move | Kind::Trash | Kind::Restore => relocate::abandon(library, &operation).await?,
    };
    let caller = caller.clone();
    let record = move |tx: &mut Tx| {
        access::identify_writer(tx, &caller)?;
        tx.viewer().may_act(Role::Maintainer)?;
        let payload = serde_json::json!({ "media_id": operation.media_id, "operation_id": operation.key });
        Entry::new("media.operation_cancelled").payload(payload).append(tx)?;
        operation.fail(tx, Fault { code: "cancelled", message: message.into() })
    };
    library.write(record).await
}

/// Settles what a crash left, and from then on takes up each retry that falls due.
pub async fn recover_until_stopped(library: Library) {
    loop {
        let is_due = |operation: &Operation| operation.next_attempt_at.is_none_or(|due| due <= library.clock.now());
        let take_up = async |operation: Operation| {
            if let Err(cause) = attempt(library.clone(), operation.key.clone(), is_due).await {
                let recording = operation.origin_path.as_str();
                tracing::warn!(operation = operation.key, ?recording, %cause, "a file operation could not be taken up");
            }
        };
        let operations = library.read(unfinished).await.unwrap_or_default();
        stream::iter(operations).for_each_concurrent(AT_ONCE, take_up).await;
        if !library.rest(RECOVERY_INTERVAL).await {
            return;
        }
    }
}
