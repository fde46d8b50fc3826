//! What the features give the runtime: their types and their root resolvers.

use apollo_compiler::validation::Valid;
use async_graphql::Data;

use super::subscriptions::TopicFinder;
use crate::base::engine::{MutationRoot, Object, SubscriptionRoot, TypeSystem};

pub struct Schema {
    pub types: &'static Types,
    pub query: Box<dyn Object>,
    pub mutation: Box<dyn MutationRoot>,
    pub subscription: Box<dyn SubscriptionRoot>,
    pub topic_finder: Box<dyn TopicFinder>,
    /// What every resolver may ask its context for.
    pub data: Data,
}

/// The types that async-graphql has derived, also in the form that documents are validated against.
pub struct Types {
    pub derived: TypeSystem,
    pub(super) parsed: Valid<apollo_compiler::Schema>,
}

impl Types {
    /// `Err` lists faults in the server's own code.
    pub fn new(derived: Result<TypeSystem, Vec<String>>) -> Result<Self, String> {
        let derived = derived.map_err(|faults| faults.join("\n"))?;
        let parsed = apollo_compiler::Schema::parse_and_validate(&derived.sdl, "schema.graphql");
        Ok(Self { derived, parsed: parsed.map_err(|invalid| invalid.errors.to_string())? })
    }
}
