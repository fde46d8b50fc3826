//! Reciters, deliveries and the vocabulary.

mod mutations;
mod queries;
mod types;

pub use mutations::{CatalogMutation, DeliveryPayload};
pub use queries::CatalogQuery;
pub use types::{AliasConnection, DeliveryConnection, ReciterConnection};
