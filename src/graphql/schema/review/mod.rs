//! Requests, claims and the lifecycle of a delivery.

mod claims;
mod content;
mod lifecycle;
mod requests;

pub use claims::{ClaimConnection, ClaimMutation, claim_page};
pub use content::{ContentMutation, ContentQuery};
pub use lifecycle::LifecycleMutation;
pub use requests::{IntakeMutation, RequestConnection, RequestQuery};
