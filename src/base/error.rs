//! The one error that requests end in.

use std::fmt::Display;

use serde_json::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const WRITER_ONLY: &str = "WRITER_ONLY";
const DISK_FULL: &str = "DISK_FULL";
const DISK_FAILED: &str = "DISK_FAILED";

/// What a client switches on. A code exists only where a client would react differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    Unauthenticated,
    Forbidden,
    NotFound,
    Invalid,
    Conflict,
    /// Nothing of the request is, or ever will be, in the log.
    Unavailable,
    /// Committed here, but the bucket has not confirmed it.
    NotDurable,
    /// The message is for the server's log alone.
    Internal,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Sent beside the code in `extensions`.
    pub details: Vec<(&'static str, Value)>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new() }
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(Code::Unauthenticated, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, message)
    }

    pub fn not_found(noun: &str, key: impl Display) -> Self {
        let key = super::text::excerpt(&key.to_string());
        Self::new(
            Code::NotFound,
            format!("There is no {noun} {key}. Look it up again, and use what the look-up returns."),
        )
    }

    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(field: &str, problem: impl Display) -> Self {
        Self::new(Code::Invalid, format!("`{field}` {problem}")).with("field", field)
    }

    pub fn conflict(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(Code::Conflict, message).with("reason", reason)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    /// A follower passes a request on when it ends in this.
    pub fn writer_only() -> Self {
        Self::unavailable("Only the writer can answer this, and this server is a follower. Ask the writer.")
            .with("reason", WRITER_ONLY)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(Code::Internal, format!("{cause:#}"))
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.details.push((key, value.into()));
        self
    }

    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.details.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn has_reason(&self, reason: &str) -> bool {
        self.detail("reason").and_then(Value::as_str) == Some(reason)
    }

    pub fn is_disk_fault(&self) -> bool {
        self.has_reason(DISK_FULL) || self.has_reason(DISK_FAILED)
    }

    /// The error as a client may see it: an internal one is logged and loses its detail.
    pub fn disclosed(self) -> Self {
        if self.code != Code::Internal {
            return self;
        }
        tracing::error!(cause = ?self.message, "a request failed");
        Self::new(Code::Internal, "The server failed. Its log has the cause.")
    }
}

impl From<diesel::result::Error> for Error {
    /// SQLite rolls back a transaction that the disk does not take, so nothing of it reaches the log.
    fn from(cause: diesel::result::Error) -> Self {
        use diesel::result::Error::{DatabaseError, RollbackErrorOnCommit};

        // Diesel does not pass SQLite's code on, but these two texts are fixed.
        let (reason, problem) = match cause {
            RollbackErrorOnCommit { commit_error, .. } => return Self::from(*commit_error),
            DatabaseError(_, info) if info.message() == "database or disk is full" => (DISK_FULL, "is full"),
            DatabaseError(_, info) if info.message() == "disk I/O error" => {
                (DISK_FAILED, "is over its quota or failing")
            }
            other => return Self::internal(other),
        };
        tracing::error!("the database's disk {problem}");
        Self::unavailable(format!("The server's disk {problem}. Nothing was changed; try again later."))
            .with("reason", reason)
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::internal(cause)
    }
}

/// A command was called wrongly or declined to act. The process exits with 2 rather than 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);
