//! The schema. Resolvers hold no rules and no SQL: each hands its arguments to one domain function.

mod access;
mod activity;
mod answers;
mod api;
mod audit;
mod catalog;
mod catalog_mutations;
mod catalog_queries;
mod claims;
mod connection;
mod described;
mod errors;
mod feed;
mod folder_mutations;
mod guides;
mod library;
mod library_mutations;
mod lifecycle;
mod media_operations;
mod node;
mod operation;
mod reports;
mod requests;
mod roles;
mod roots;
mod runs;
mod session;
mod slow_lane;
mod subscriptions;
mod terms;

pub use answers::Answer;
pub use api::{Api, Asker};
pub use errors::{error_json, error_response};
pub use operation::{Operation, QueryLimits};
pub use roots::sdl;
pub use terms::WriteTerms;
