//! Taking an operation up. A first attempt, a retry and recovery after a crash are one and the same code.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{
    journal::{Fault, Kind, Operation, OperationFile, files_by_operation, get_operation, unfinished},
    purge, relocate,
};
use crate::{
    base::{Code, Error, Id, Result},
    domain::{
        access::Caller,
        db::Tx,
        library::{Library, disk::Disk},
    },
};

const RECOVERY_INTERVAL: Duration = Duration::from_secs(30);

/// One turn at a time for each operation. A claim in the journal that no turn backs has lapsed: it is an ended
/// attempt's, or an earlier server's, and that server can no longer write.
#[derive(Default)]
pub struct Attempts(parking_lot::Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Attempts {
    fn turns_at(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.0.lock();
        all.retain(|_, turns| turns.strong_count() > 0);
        let turns = all.get(key).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(key.into(), Arc::downgrade(&turns));
        turns
    }
}

/// Why an attempt ends early.
pub(super) enum Halt {
    /// The operation fails.
    Fail(Fault),
    /// The operation is tried again later, from this state.
    Retry(super::journal::State, Fault),
    /// The root, the bucket or the server is going away. The journal stays as it is.
    Interrupted(Error),
}

impl From<Error> for Halt {
    fn from(cause: Error) -> Self {
        Self::Interrupted(cause)
    }
}

/// An operation that this task has claimed, as the bucket holds it.
pub(super) struct Attempt {
    pub library: Library,
    pub operation: Operation,
}

impl Attempt {
    /// Changes the journal, and waits until the bucket holds the change.
    pub async fn commit(
        &mut self,
        step: impl FnOnce(&mut Tx, &Operation) -> Result<Operation> + Send + 'static,
    ) -> Result<()> {
        let operation = self.operation.clone();
        self.operation = self.library.write(move |tx| step(tx, &operation)).await?;
        Ok(())
    }

    /// Works on the disk, once the root and the claim are checked. `work` is given a way to ask whether to stop.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Disk, &dyn Fn() -> bool) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Halt> {
        self.library.ensure_running()?;
        self.library.read(|read| self.operation.ensure_unchanged(read)).await?;
        let outcome = self.library.on_disk(|library, disk| Ok(work(disk, &|| library.stop.is_cancelled()))).await?;
        self.library.ensure_running()?;
        outcome.map_err(|cause| {
            let code = match cause.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => "permission_denied",
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "no_space",
                _ => "io_error",
            };
            Halt::Retry(self.operation.state, Fault { code, message: format!("The disk refused: {cause}.") })
        })
    }

    pub async fn files(&self) -> Result<Vec<OperationFile>> {
        let key = &self.operation.key;
        let mut files = self.library.read(|read| files_by_operation(read, std::slice::from_ref(key))).await?;
        Ok(files.remove(key).map(Arc::unwrap_or_clone).unwrap_or_default())
    }
}

async fn attempt(library: Library, key: String, is_wanted: impl FnOnce(&Operation) -> bool) -> Result<()> {
    let _turn = library.attempts.turns_at(&key).lock_owned().await;
    let operation = library.read(|read| get_operation(read, &key)).await?;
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
        Ok(()) => library.read(|read| get_operation(read, &planned.key)).await,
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
    library.read(|read| get_operation(read, &key)).await
}

/// Settles what a crash left, and from then on takes up each retry that falls due.
pub async fn recover_until_stopped(library: Library) {
    loop {
        let is_due = |operation: &Operation| operation.next_attempt_at.is_none_or(|due| due <= library.clock.now());
        for operation in library.read(unfinished).await.unwrap_or_default() {
            if let Err(cause) = attempt(library.clone(), operation.key.clone(), is_due).await {
                tracing::warn!(operation = operation.key, %cause, "a file operation could not be taken up");
            }
        }
        if !library.rest(RECOVERY_INTERVAL).await {
            return;
        }
    }
}
