//! The rows that say what an operation means to do and how far it has come.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_graphql::SimpleObject;
use diesel::{dsl::sql, prelude::*, sql_types::BigInt};

use crate::{
    base::{Entity, Error, Result, Timestamp, stored_enum},
    domain::{
        db::{
            Read, Tx,
            schema::{media_operation_files, media_operations},
            sql::{among, grouped},
        },
        library::{find_if_visible, paths::RootPath},
        viewer::Role,
    },
};

const FIRST_WAIT: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const UNFINISHED: [State; 4] = [State::Planned, State::FsApplied, State::DbApplied, State::AwaitingRetry];

stored_enum! {
    /// What an operation does with a recording's file.
    #[graphql(name = "MediaOperationKind")]
    pub enum Kind {
        /// Gives it another path.
        Move,
        /// Moves it to the trash.
        Trash,
        /// Moves it back from the trash.
        Restore,
        /// Deletes it for good, with its sidecar and all that was made from it.
        Purge,
    }
}

stored_enum! {
    /// How far an operation has come.
    #[graphql(name = "MediaOperationState")]
    pub enum State {
        /// It is in the journal.
        Planned,
        /// The file is at its destination, and the item still points at the origin.
        FsApplied,
        /// The item points at the destination, and the origin is yet to be removed.
        DbApplied,
        /// It met a fault that may pass, and is tried again at `nextAttemptAt`.
        AwaitingRetry,
        /// It is done.
        Completed,
        /// It stopped for good. No good copy of the recording was deleted.
        Failed,
    }
}

stored_enum! {
    /// What a file is to its recording.
    #[graphql(name = "MediaOperationFileKind")]
    pub enum FileKind {
        /// The recording itself.
        Source,
        /// The YAML file beside it.
        Sidecar,
        /// Prepared audio or peaks.
        Artifact,
    }
}

stored_enum! {
    /// What became of one file in an operation.
    #[graphql(name = "MediaOperationFileStatus")]
    pub enum FileStatus {
        /// Nothing yet.
        Pending,
        /// It was moved or deleted.
        Done,
        /// It had gone already.
        Missing,
        /// It is still where it was.
        Failed,
    }
}

/// A move, trashing, restore or purge of one recording. Maintainers and owners.
#[derive(Debug, Clone, PartialEq, Queryable, Selectable, Insertable, AsChangeset, SimpleObject)]
#[diesel(table_name = media_operations, treat_none_as_null = true, treat_none_as_default_value = false)]
#[graphql(complex, name = "MediaOperation")]
pub struct Operation {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    #[graphql(skip)]
    pub media_id: String,
    /// What it does.
    #[diesel(column_name = operation_type)]
    pub kind: Kind,
    /// How far it has come.
    pub state: State,
    /// Where a retry picks up.
    #[graphql(skip)]
    pub resume_state: Option<State>,
    /// Where the file was, relative to the media root.
    pub origin_path: RootPath,
    /// Where the file goes. Null for a purge.
    pub destination_path: Option<RootPath>,
    #[graphql(skip)]
    pub origin_digest: Option<String>,
    #[graphql(skip)]
    pub rehome: bool,
    /// Why it failed or waits, such as `destination_exists` or `partial_purge`. Null otherwise.
    pub error_code: Option<String>,
    /// The same in words, with what to do about it.
    pub error_message: Option<String>,
    /// How many times it has been taken up.
    pub attempt_count: i32,
    /// When it is tried again. Null unless it awaits a retry.
    pub next_attempt_at: Option<Timestamp>,
    /// Names the one attempt that may change it.
    #[graphql(skip)]
    pub claimed_by: Option<String>,
    #[graphql(skip)]
    pub restores_operation_id: Option<String>,
    /// When it was asked for.
    pub created_at: Timestamp,
}

impl Entity for Operation {
    const TYPE: &str = "MediaOperation";
    const NOUN: &str = "media operation";
    type Key = String;
}

/// Why an attempt stopped short.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Fault {
    pub code: &'static str,
    pub message: String,
}

impl Operation {
    pub(super) fn is_finished(&self) -> bool {
        !UNFINISHED.contains(&self.state)
    }

    /// Refuses unless the row is still as this attempt left it.
    pub(super) fn ensure_unchanged(&self, read: &mut Read) -> Result<()> {
        if get_operation(read, &self.key)? == *self {
            return Ok(());
        }
        Err(Error::conflict("IN_OPERATION", "Another attempt has taken this operation over."))
    }

    /// The only way in which the row changes: a compare-and-set.
    fn change(&self, tx: &mut Tx, change: impl FnOnce(&mut Self)) -> Result<Self> {
        self.ensure_unchanged(tx)?;
        let mut changed = self.clone();
        change(&mut changed);
        if changed.is_finished() || changed.state == State::AwaitingRetry {
            changed.claimed_by = None;
        }
        diesel::update(media_operations::table.find(&self.key)).set(&changed).execute(tx.conn())?;
        Ok(changed)
    }

    pub(super) fn claim(&self, tx: &mut Tx) -> Result<Self> {
        let claim = tx.random().id("try_");
        self.change(tx, |row| {
            row.state = row.resume_state.take().unwrap_or(row.state);
            (row.claimed_by, row.attempt_count) = (Some(claim), row.attempt_count + 1);
            (row.error_code, row.error_message, row.next_attempt_at) = (None, None, None);
        })
    }

    pub(super) fn enter(&self, tx: &mut Tx, state: State) -> Result<Self> {
        self.change(tx, |row| row.state = state)
    }

    pub(super) fn fail(&self, tx: &mut Tx, fault: Fault) -> Result<Self> {
        self.change(tx, |row| row.stop(State::Failed, fault))
    }

    pub(super) fn postpone(&self, tx: &mut Tx, resume: State, fault: Fault) -> Result<Self> {
        let wait = (FIRST_WAIT * (1 << (self.attempt_count - 1).clamp(0, 8))).min(LONGEST_WAIT);
        let due = tx.now().plus(wait);
        self.change(tx, |row| {
            row.stop(State::AwaitingRetry, fault);
            (row.resume_state, row.next_attempt_at) = (Some(resume), Some(due));
        })
    }

    fn stop(&mut self, state: State, Fault { code, message }: Fault) {
        tracing::warn!(operation = self.key, %state, code, "a file operation stopped short");
        (self.state, self.error_code, self.error_message) = (state, Some(code.into()), Some(message));
    }
}

/// A file that an operation deletes, moves along with the recording, or had to leave behind.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_operation_files, treat_none_as_default_value = false)]
#[graphql(name = "MediaOperationFile")]
pub struct OperationFile {
    #[graphql(skip)]
    pub operation_id: String,
    /// Where it was when the operation was planned.
    #[diesel(column_name = file_path)]
    pub path: RootPath,
    /// What it is.
    #[diesel(column_name = file_kind)]
    pub kind: FileKind,
    /// What became of it.
    pub status: FileStatus,
    /// Why it is still where it was. Null unless the status is `FAILED`.
    #[diesel(column_name = error_detail)]
    pub problem: Option<String>,
}

impl OperationFile {
    pub(super) fn pending(operation: &Operation, path: RootPath, kind: FileKind) -> Self {
        Self { operation_id: operation.key.clone(), path, kind, status: FileStatus::Pending, problem: None }
    }

    /// Takes whether the file was there to be dealt with, or why it could not be.
    pub(super) fn settled(self, outcome: Result<bool, String>) -> Self {
        match outcome {
            Ok(true) => Self { status: FileStatus::Done, problem: None, ..self },
            Ok(false) => Self { status: FileStatus::Missing, problem: None, ..self },
            Err(problem) => Self { status: FileStatus::Failed, problem: Some(problem), ..self },
        }
    }

    pub(super) fn save(&self, tx: &mut Tx) -> Result<()> {
        diesel::replace_into(media_operation_files::table).values(self).execute(tx.conn())?;
        Ok(())
    }
}

pub(super) fn get_operation(read: &mut Read, key: &str) -> Result<Operation> {
    let found = read.one(media_operations::table.find(key).select(Operation::as_select()))?;
    found.ok_or_else(|| Error::not_found(Operation::NOUN, &*Operation::id_of(&key.into())))
}

/// Null below maintainer.
pub fn operation(read: &mut Read, key: &str) -> Result<Option<Operation>> {
    find_if_visible(read, key, get_operation)
}

/// Oldest first.
pub fn operations_by_item(read: &mut Read, items: &[String]) -> Result<HashMap<String, Arc<Vec<Operation>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let theirs = media_operations::table.filter(among(media_operations::media_id, items));
    let found: Vec<Operation> = read.all(theirs.order(sql::<BigInt>("rowid")).select(Operation::as_select()))?;
    Ok(grouped(found, |operation| operation.media_id.clone()))
}

pub fn files_by_operation(read: &mut Read, operations: &[String]) -> Result<HashMap<String, Arc<Vec<OperationFile>>>> {
    let theirs = media_operation_files::table.filter(among(media_operation_files::operation_id, operations));
    let found: Vec<OperationFile> =
        read.all(theirs.order(media_operation_files::file_path).select(OperationFile::as_select()))?;
    Ok(grouped(found, |file| file.operation_id.clone()))
}

pub(super) fn unfinished(read: &mut Read) -> Result<Vec<Operation>> {
    read.all(media_operations::table.filter(among(media_operations::state, &UNFINISHED)).select(Operation::as_select()))
}

/// Those of these items that are in an unfinished operation.
pub(in crate::domain) fn in_operation(read: &mut Read, items: &[String]) -> Result<HashSet<String>> {
    let unfinished = media_operations::table.filter(among(media_operations::state, &UNFINISHED));
    let theirs = unfinished.filter(among(media_operations::media_id, items)).select(media_operations::media_id);
    Ok(read.all::<String>(theirs)?.into_iter().collect())
}

/// The origins and destinations of unfinished operations. A file there is spoken for.
pub(in crate::domain) fn paths_in_operation(read: &mut Read) -> Result<HashSet<RootPath>> {
    let ends = |operation: Operation| [Some(operation.origin_path), operation.destination_path];
    Ok(unfinished(read)?.into_iter().flat_map(ends).flatten().collect())
}
