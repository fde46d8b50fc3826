//! GraphQL: `schema` says what can be asked, and `runtime` runs it.

mod runtime;
mod schema;

pub use runtime::{
    Answer, Api, MutationGuards, Operation, OperationKind, QueryLimits, Rejection, Requester, error_json,
};
pub use schema::{schema, sdl};
