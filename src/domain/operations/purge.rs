//! Carrying out a purge: deleting the files that its plan listed, and only those.

use super::attempt::{Attempt, Halt};
use crate::{
    base::Result,
    domain::{
        db::Tx,
        library::{
            disk::Disk,
            get_item_unchecked,
            journal::{Fault, FileStatus, Operation, OperationFile, State},
        },
        runs,
    },
};

pub(super) async fn run(attempt: &mut Attempt) -> Result<(), Halt> {
    let mut files = attempt.files().await?;
    files.retain(|file| matches!(file.status, FileStatus::Pending | FileStatus::Failed));
    let files = attempt.on_disk(|disk, _| Ok(files.into_iter().map(|file| delete(disk, file)).collect())).await?;
    Ok(attempt.commit(|tx, operation| record(tx, operation, files)).await?)
}

fn delete(disk: &Disk, file: OperationFile) -> OperationFile {
    let deleted = disk.unlink(&file.path).map_err(|cause| cause.to_string());
    disk.tidy_after(&file.path);
    file.settled(deleted)
}

fn record(tx: &mut Tx, operation: &Operation, files: Vec<OperationFile>) -> Result<Operation> {
    files.iter().try_for_each(|file| file.save(tx))?;
    if files.iter().any(|file| file.status == FileStatus::Failed) {
        let message = "Some files could not be deleted. `files` says which, and why.".into();
        return operation.postpone(tx, State::Planned, Fault { code: "partial_purge", message });
    }
    runs::forget_artifacts_of_item(tx, &operation.media_id)?;
    let mut item = get_item_unchecked(tx, &operation.media_id)?;
    item.current_path = None;
    item.purged_at = Some(tx.now());
    // Its object stays until the collector finds that nothing has needed it for long enough.
    item.in_bucket = false;
    item.kept_sidecar = None;
    item.save(tx)?;
    operation.enter(tx, State::Completed)
}
