//! One attempt at an operation: its way to the journal and the disk, and how it can end early.

use std::{io, sync::Arc};

use crate::{
    base::{Error, Result},
    domain::{
        db::Tx,
        library::{
            Library,
            disk::Disk,
            journal::{Fault, Operation, OperationFile, State, files_by_operation},
        },
    },
};

/// Why an attempt ends early.
pub(super) enum Halt {
    /// The operation fails.
    Fail(Fault),
    /// The operation is tried again later, from this state.
    Retry(State, Fault),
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
