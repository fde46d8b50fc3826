//! The product's rules and queries. A function takes a [`db::Read`] or a [`db::Tx`], which holds the viewer, and knows
//! nothing of HTTP or resolvers.
//!
//! A function that another feature or a resolver can call either checks who the viewer is, or leaves out the rows that
//! the viewer may not see. One that does neither has a name that ends in `_unchecked`, and its caller must have made the
//! check. A parameter that only a check can produce, such as `ReviewContext`, serves the same purpose. What
//! anyone may know, such as the layout of the file, needs neither.

pub mod access;
pub mod activity;
pub mod announcements;
pub mod audience;
pub mod audit;
pub mod capability;
pub mod catalog;
pub mod db;
pub mod demo;
pub mod guides;
pub mod idempotency;
pub mod import;
pub mod ingest;
pub mod library;
pub mod notifications;
pub mod operations;
pub mod releases;
pub mod reports;
pub mod review;
pub mod rollback;
pub mod runs;
pub mod staleness;
pub mod viewer;
