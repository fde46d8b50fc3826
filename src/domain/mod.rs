//! The product's rules and queries. A public function checks for itself who may call it, takes a
//! [`db::Read`] or a [`db::Tx`], and knows nothing of HTTP or resolvers.

pub mod access;
pub mod activity;
pub mod audit;
pub mod catalog;
pub mod db;
pub mod demo;
pub mod guides;
pub mod idempotency;
pub mod import;
pub mod library;
pub mod reports;
pub mod review;
pub mod rollback;
pub mod runs;
pub mod viewer;
