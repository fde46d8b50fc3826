//! Runs GraphQL requests so that no visitor can stall the server or use up its memory. It knows no feature.
//!
//! # The path of a request
//!
//! `http::front` gives every request an id and routes it. `http::graphql` reads its parameters, takes a permit for its
//! client, and calls [`Api`]. From there:
//!
//! 1. [`Api::identify`] checks the credential.
//! 2. [`documents`] validates the text and turns it into a plan, which is cached for the next such request.
//! 3. For a query, [`answers`] returns a cached answer if no table that it read has changed since.
//! 4. [`executor`] walks the plan, calls the resolvers in `graphql::schema`, and writes JSON as it goes.
//! 5. A resolver calls a `domain` function through [`read`] or [`write`]. A query has one read transaction, and each
//!    field of a mutation has a write transaction of its own. The domain function checks permissions.
//! 6. After a mutation's last field, [`Api::mutate`] waits until the bucket holds its commits. Only then does the client
//!    get an answer. [`subscriptions`] waits likewise before it sends an event.
//!
//! # Why it has its own executor
//!
//! The cost of a query cannot be told from its text, since lists may nest and be of any length. So nothing is estimated.
//! The executor counts fields, bytes and time as they are spent, and [`scheduler`] shares threads and memory out among
//! clients, so that one who floods waits only for itself.
//!
//! A resolver that blocks outside SQLite, or that builds a large value by itself, escapes that count. Page such a list,
//! and move such work to a blocking thread.

mod answers;
mod api;
mod connection;
mod documents;
mod errors;
mod executor;
mod guards;
mod limits;
mod scheduler;
mod schema;
mod subscriptions;
mod threads;
mod transactions;

pub use answers::Answer;
pub use api::{Api, Requester};
pub(super) use connection::connection;
pub use connection::{Listing, PageArguments, PageInfo, page_among, page_request, paged};
pub use documents::{Operation, OperationKind, Rejection};
pub use errors::error_json;
pub use executor::{batch, batch_many, batch_required};
pub use guards::MutationGuards;
pub use limits::QueryLimits;
pub use schema::{Schema, Types};
pub use subscriptions::{Sequence, Topic, TopicFinder, event_stream};
pub(super) use transactions::or_refuse;
pub use transactions::{Outcome, add_receipt, caller, db, read, refuse_repeat, write};
