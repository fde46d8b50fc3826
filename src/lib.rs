//! Inspector: a GraphQL server for cataloguing, aligning and reviewing Quran recitations.
//!
//! The product is the `inspector` command, and [`main`] is this library's whole public interface.

#![recursion_limit = "256"]

mod app;
mod base;
mod bucket;
mod cli;
mod domain;
mod graphql;
mod http;
mod media;
mod replica;

pub use cli::main;

/// What this crate's own tests and benchmarks reach in for. Not an interface: it changes without notice.
#[doc(hidden)]
pub mod internals {
    pub use crate::{
        app::{App, Settings, World},
        base::{Clock, Random, Timestamp},
        bucket::{Blob, Bucket, Condition, DirectoryBucket, ETag, Entry, Object, Put, Rejected, S3Bucket, S3Endpoint},
        domain::audit::content_hash,
        domain::ingest::{Background, watch},
        domain::operations::{collect_objects, evict},
        domain::runs::reclaim,
        domain::{db::Db, library::Library},
        media::audio,
        replica::{Chore, Phase, Replica, Status, ltx},
    };
}
