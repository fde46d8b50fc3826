//! The adapter between async-graphql's derived code and our executor, and the only user of that crate's hidden items.
//!
//! async-graphql derives the schema, reads arguments and runs each resolver. Its own executor keeps a future and a
//! value for every field until the end, and cannot be bounded, so ours walks the selection instead. Every object type
//! is therefore derived with `#[graphql(crate = "crate::base::engine")]`. Its code then finds the library's items
//! through the lists below, with one difference: a finished object is handed to an [`ObjectWriter`].
//!
//! # What this assumes of async-graphql
//!
//! The version is pinned. None of these can stop holding without notice.
//!
//! | Assumption | If it stops holding |
//! |---|---|
//! | Derived code names only the items that are listed here | The build fails |
//! | It registers an object type through `ObjectBuilder::new` | [`TypeSystem::derive`] names the types, and no server starts |
//! | It resolves an object through `resolve_container` | The field fails as `INTERNAL`. The library is never shown a selection, so it has nothing to run unmetered |
//! | `Option` turns an error into null and puts it in `QueryEnv::errors` | The tests of error paths fail |
//! | A selection set reaches `resolve_container` with its position, where a [`FieldCall`] keeps its id | Every test fails |
//! | A list resolves its items in order when none waits | The tests of order fail |
//! | A `QueryEnv` can be made from the parts of another | The build fails |

mod calls;
mod objects;
mod types;

pub use async_graphql::{
    ComplexObject, ContainerType, Context, ContextSelectionSet, InputObjectType, InputType, InputValueError,
    InputValueResult, Name, ObjectType, OutputType, Positioned, Result, ServerResult, Value, indexmap, parser,
};

pub(crate) use self::types::{same_type_as, shown_as};
pub use self::{
    calls::{
        AnswerPosition, Environment, FieldCall, Literal, MutationRoot, RequestScope, SubscriptionRoot, field_id_of,
    },
    objects::{Concrete, Implementors, Object, ObjectWriter, Resolved, Rows, Written},
    types::{TypeSystem, enum_values},
};

pub mod registry {
    pub use async_graphql::registry::{InputObjectBuilder, MetaField, MetaInputValue, MetaType, MetaTypeId, Registry};

    pub use super::types::ObjectBuilder;
}

pub mod resolver_utils {
    pub use async_graphql::resolver_utils::{
        ContainerType, find_entity_params, resolve_field_async, resolve_simple_field_value,
    };

    pub use super::objects::resolve_container;
}
