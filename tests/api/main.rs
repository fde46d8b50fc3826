//! Drives the real server over loopback. Tests under `interop` need other programs or the sample
//! data, so `cargo test` ignores them and `.ci/interop` runs them.

mod access;
mod activity;
mod adoption;
mod buckets;
mod catalog;
mod corrections;
mod demo;
mod documents;
mod durability;
mod executable;
mod graphiql;
mod guides;
mod import;
mod interop;
mod layers;
mod library;
mod operations;
mod paging;
mod recovery;
mod reports;
mod reuse;
mod review;
mod sign_in;
mod support;
mod takeover;
mod transport;
mod upkeep;
mod wire;
