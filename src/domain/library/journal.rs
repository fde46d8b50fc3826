//! The rows that say what an operation means to do and how far it has come.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_graphql::SimpleObject;
use diesel::{
    dsl::sql,
    expression::SqlLiteral,
    prelude::*,
    sql_types::{BigInt, Bool, Text},
    sqlite::Sqlite,
};

use crate::{
    base::{Entity, Error, Result, Timestamp, stored_enum},
    domain::{
        db::{
            Read, Tx,
            schema::{media_operation_files, media_operations},
            sql::{among, grouped},
            update_changed_columns,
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
        /// It stopped for good, or was cancelled. No good copy of the recording was deleted.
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
#[derive(Debug, Clone, PartialEq, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_operations, treat_none_as_default_value = false)]
#[graphql(complex, name = "MediaOperation", crate = "crate::base::engine")]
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
pub(in crate::domain) struct Fault {
    pub code: &'static str,
    pub message: String,
}

impl Operation {
    pub(in crate::domain) fn insert(&self, tx: &mut Tx) -> Result<()> {
        diesel::insert_into(media_operations::table).values(self).execute(tx.conn())?;
        Ok(())
    }

    pub(in crate::domain) fn is_finished(&self) -> bool {
        !UNFINISHED.contains(&self.state)
    }

    /// Refuses unless the row is still as this attempt left it.
    pub(in crate::domain) fn ensure_unchanged(&self, read: &mut Read) -> Result<()> {
        if get_operation_unchecked(read, &self.key)? == *self {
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
        update_changed_columns!(
            tx, media_operations.find(&self.key), self => &changed,
            Operation { state, resume_state, error_code, error_message, attempt_count, next_attempt_at, claimed_by }
            never {
                key, media_id, kind, origin_path, destination_path, origin_digest, rehome, restores_operation_id,
                created_at,
            }
        )?;
        Ok(changed)
    }

    pub(in crate::domain) fn claim(&self, tx: &mut Tx) -> Result<Self> {
        let claim = tx.random().id("try_");
        self.change(tx, |row| {
            row.state = row.resume_state.take().unwrap_or(row.state);
            row.claimed_by = Some(claim);
            row.attempt_count += 1;
            row.error_code = None;
            row.error_message = None;
            row.next_attempt_at = None;
        })
    }

    pub(in crate::domain) fn enter(&self, tx: &mut Tx, state: State) -> Result<Self> {
        self.change(tx, |row| row.state = state)
    }

    pub(in crate::domain) fn fail(&self, tx: &mut Tx, fault: Fault) -> Result<Self> {
        self.change(tx, |row| {
            row.stop(State::Failed, fault);
            row.resume_state = None;
            row.next_attempt_at = None;
        })
    }

    pub(in crate::domain) fn postpone(&self, tx: &mut Tx, resume: State, fault: Fault) -> Result<Self> {
        let wait = (FIRST_WAIT * (1 << (self.attempt_count - 1).clamp(0, 8))).min(LONGEST_WAIT);
        let due = tx.now().plus(wait);
        self.change(tx, |row| {
            row.stop(State::AwaitingRetry, fault);
            row.resume_state = Some(resume);
            row.next_attempt_at = Some(due);
        })
    }

    fn stop(&mut self, state: State, Fault { code, message }: Fault) {
        tracing::warn!(operation = self.key, recording = ?self.origin_path.as_str(), %state, code, "a file operation stopped short");
        self.state = state;
        self.error_code = Some(code.into());
        self.error_message = Some(message);
    }
}

/// A file that an operation deletes, moves along with the recording, or had to leave behind.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_operation_files, treat_none_as_default_value = false)]
#[graphql(name = "MediaOperationFile", crate = "crate::base::engine")]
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
    pub(in crate::domain) fn pending(operation: &Operation, path: RootPath, kind: FileKind) -> Self {
        Self { operation_id: operation.key.clone(), path, kind, status: FileStatus::Pending, problem: None }
    }

    pub fn warning(&self) -> Option<String> {
        Some(format!("{} was left in place: {}.", self.path, self.problem.as_ref()?))
    }

    /// Takes whether the file was there to be dealt with, or why it could not be.
    pub(in crate::domain) fn settled(self, outcome: Result<bool, String>) -> Self {
        match outcome {
            Ok(true) => Self { status: FileStatus::Done, problem: None, ..self },
            Ok(false) => Self { status: FileStatus::Missing, problem: None, ..self },
            Err(problem) => Self { status: FileStatus::Failed, problem: Some(problem), ..self },
        }
    }

    pub(in crate::domain) fn save(&self, tx: &mut Tx) -> Result<()> {
        diesel::replace_into(media_operation_files::table).values(self).execute(tx.conn())?;
        Ok(())
    }
}

pub(in crate::domain) fn get_operation_unchecked(read: &mut Read, key: &str) -> Result<Operation> {
    let found = read.one(media_operations::table.find(key).select(Operation::as_select()))?;
    found.ok_or_else(|| Error::not_found(Operation::NOUN, &*Operation::id_of(&key.into())))
}

/// Null below maintainer.
pub fn operation(read: &mut Read, key: &str) -> Result<Option<Operation>> {
    find_if_visible(read, key, get_operation_unchecked)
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

pub(in crate::domain) fn unfinished(read: &mut Read) -> Result<Vec<Operation>> {
    read.all(media_operations::table.filter(among(media_operations::state, &UNFINISHED)).select(Operation::as_select()))
}

/// Word for word as in the partial indexes, since SQLite uses them only then.
fn is_unfinished() -> SqlLiteral<Bool> {
    sql("state NOT IN ('completed', 'failed')")
}

/// Those of these items that are in an unfinished operation.
pub(in crate::domain) fn in_operation(read: &mut Read, items: &[String]) -> Result<HashSet<String>> {
    let theirs = media_operations::table.filter(is_unfinished()).filter(among(media_operations::media_id, items));
    Ok(read.all::<String>(theirs.select(media_operations::media_id))?.into_iter().collect())
}

/// The ids of all items that are in an unfinished operation, as a subquery.
pub(in crate::domain) fn items_in_operation() -> media_operations::BoxedQuery<'static, Sqlite, Text> {
    media_operations::table
        .filter(among(media_operations::state, &UNFINISHED))
        .select(media_operations::media_id)
        .into_boxed()
}

/// The trashing that put an item's file at `in_trash`.
pub(in crate::domain) fn trashing_of(read: &mut Read, item: &str, in_trash: &RootPath) -> Result<Operation> {
    let theirs = media_operations::table.filter(media_operations::media_id.eq(item));
    let found =
        read.one(theirs.filter(media_operations::destination_path.eq(in_trash)).select(Operation::as_select()))?;
    found.ok_or_else(|| Error::internal("a trashed item has no operation that put it there"))
}

/// Those of these paths that are the origin or the destination of an unfinished operation.
pub(in crate::domain) fn paths_in_operation(read: &mut Read, paths: &[RootPath]) -> Result<Vec<RootPath>> {
    let origin = media_operations::origin_path;
    let destination = media_operations::destination_path;
    let unfinished = || media_operations::table.filter(is_unfinished());
    let mut found: Vec<RootPath> = read.all(unfinished().filter(among(origin, paths)).select(origin))?;
    found.extend(
        read.all::<RootPath>(unfinished().filter(among(destination, paths)).select(destination.assume_not_null()))?,
    );
    Ok(found)
}
