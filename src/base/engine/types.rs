//! Reads what the derives have registered, and checks that every object type will reach the executor.

use std::{borrow::Cow, collections::HashMap};

use async_graphql::{
    ContainerType, Context, ContextSelectionSet, EnumType, ObjectType, OutputType, Positioned, Schema, ServerResult,
    SubscriptionType, Value,
    indexmap::IndexMap,
    parser::types::Field,
    registry::{self, MetaField, MetaType, MetaTypeName, Registry, ScalarValidatorFn},
};

/// Marks the types that were derived through this module. Only a federated schema would print it.
const METERED: &str = "metered";

/// The items of an `InputType` or `OutputType` that make it the same type in the schema as another.
macro_rules! same_type_as {
    ($other:ty) => {
        $crate::base::engine::same_type_as!($other as async_graphql::OutputType);
    };
    ($other:ty as $side:path) => {
        fn type_name() -> std::borrow::Cow<'static, str> {
            <$other as $side>::type_name()
        }

        fn qualified_type_name() -> String {
            <$other as $side>::qualified_type_name()
        }

        fn create_type_info(registry: &mut $crate::base::engine::registry::Registry) -> String {
            <$other as $side>::create_type_info(registry)
        }
    };
}
pub(crate) use same_type_as;

/// Gives a type of ours the schema's type of another, and has clients see what the closure makes of it.
macro_rules! shown_as {
    (impl<$parameter:ident> $ours:ty as $other:ty, |$value:ident| $shown:expr) => {
        impl<$parameter: async_graphql::OutputType> async_graphql::OutputType for $ours {
            $crate::base::engine::shown_as!(@items $other, $value, $shown);
        }
    };
    (@items $other:ty, $value:ident, $shown:expr) => {
        $crate::base::engine::same_type_as!($other);

        async fn resolve(
            &self,
            ctx: &$crate::base::engine::ContextSelectionSet<'_>,
            field: &async_graphql::Positioned<async_graphql::parser::types::Field>,
        ) -> async_graphql::ServerResult<async_graphql::Value> {
            let $value = self;
            async_graphql::OutputType::resolve(&$shown, ctx, field).await
        }
    };
    ($ours:ty as $other:ty, |$value:ident| $shown:expr) => {
        impl async_graphql::OutputType for $ours {
            $crate::base::engine::shown_as!(@items $other, $value, $shown);
        }
    };
}
pub(crate) use shown_as;

/// Each value of a derived enum, with its name in the schema.
pub fn enum_values<T: EnumType>() -> impl Iterator<Item = (&'static str, T)> {
    T::items().iter().map(|item| (item.name, item.value))
}

/// Derived code starts each object type with this.
pub struct ObjectBuilder;

impl ObjectBuilder {
    #[allow(clippy::new_ret_no_self, reason = "derived code calls it by this name")]
    pub fn new(name: impl Into<String>, fields: IndexMap<String, MetaField>) -> registry::ObjectBuilder {
        registry::ObjectBuilder::new(name, fields).tags(vec![METERED.into()])
    }
}

pub struct TypeSystem {
    /// The schema in GraphQL's own language.
    pub sdl: String,
    scalars: HashMap<String, ScalarValidatorFn>,
}

impl TypeSystem {
    /// `Err` says, for each type or field that the executor could not bound, what to change.
    pub fn derive<Q, M, S>(query: Q, mutation: M, subscription: S) -> Result<Self, Vec<String>>
    where
        Q: ObjectType + 'static,
        M: ObjectType + 'static,
        S: SubscriptionType + 'static,
    {
        let mut registry = Registry::default();
        Q::create_type_info(&mut registry);
        M::create_type_info(&mut registry);
        S::create_type_info(&mut registry);
        let faults = faults(&registry, &Q::type_name(), [&M::type_name(), &S::type_name()]);
        if !faults.is_empty() {
            return Err(faults);
        }
        let scalars = registry.types.into_iter().filter_map(|(name, kind)| match kind {
            MetaType::Scalar { is_valid, .. } => Some((name, is_valid?)),
            _ => None,
        });
        Ok(Self {
            sdl: Schema::new(query, WithPagingDescriptions(mutation), subscription).sdl(),
            scalars: scalars.collect(),
        })
    }

    pub fn scalar_accepts(&self, scalar: &str, value: &Value) -> bool {
        self.scalars.get(scalar).is_none_or(|is_valid| is_valid(value))
    }
}

/// Walks every field of the schema. The executor calls the roots itself, so they need no mark.
fn faults(registry: &Registry, query: &str, other_roots: [&str; 2]) -> Vec<String> {
    let mut faults = Vec::new();
    for (parent, kind) in &registry.types {
        for field in kind.fields().into_iter().flat_map(IndexMap::values) {
            let name = MetaTypeName::concrete_typename(&field.ty);
            let Some(returned) = registry.types.get(name).filter(|kind| kind.is_composite()) else { continue };
            let is_list = field.ty.starts_with('[');
            if is_list
                && (other_roots.contains(&parent.as_str()) || field.ty.trim_end_matches('!') != format!("[{name}!]"))
            {
                faults
                    .push(format!("{parent}.{} must be an object, or below the root a list without nulls", field.name));
            }
            let objects =
                returned.possible_types().map_or_else(|| vec![name], |all| all.iter().map(String::as_str).collect());
            for object in objects.into_iter().filter(|object| *object != query && !is_metered(registry, object)) {
                faults.push(format!(r#"{object} needs #[graphql(crate = "crate::base::engine")]"#));
            }
        }
    }
    faults.sort();
    faults.dedup();
    faults
}

fn is_metered(registry: &Registry, object: &str) -> bool {
    matches!(registry.types.get(object), Some(MetaType::Object { tags, .. }) if tags.iter().any(|tag| tag == METERED))
}

/// Describes the paging arguments once for every connection. It wraps the mutation root, which is registered after
/// every type that has a connection, and it is only ever asked for its type.
struct WithPagingDescriptions<T>(T);

impl<T: ObjectType> OutputType for WithPagingDescriptions<T> {
    fn type_name() -> Cow<'static, str> {
        T::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        let name = T::create_type_info(registry);
        describe_paging(registry);
        name
    }

    async fn resolve(&self, _: &ContextSelectionSet<'_>, _: &Positioned<Field>) -> ServerResult<Value> {
        Ok(Value::Null)
    }
}

impl<T: ObjectType> ContainerType for WithPagingDescriptions<T> {
    async fn resolve_field(&self, _: &Context<'_>) -> ServerResult<Option<Value>> {
        Ok(None)
    }
}

impl<T: ObjectType> ObjectType for WithPagingDescriptions<T> {}

fn describe_paging(registry: &mut Registry) {
    let fields = registry.types.values_mut().filter_map(|kind| match kind {
        MetaType::Object { fields, .. } => Some(fields.values_mut()),
        _ => None,
    });
    let connections = fields.flatten().filter(|field| field.ty.contains("Connection"));
    for argument in connections.flat_map(|field| field.args.values_mut()) {
        let description = match argument.name.as_str() {
            "first" => {
                "How many rows to take from the start: 50 by default, and 1,000 at most unless the server is set otherwise."
            }
            "after" => "Only rows after this cursor.",
            "last" => "How many rows to take from the end, instead of `first`.",
            "before" => "Only rows before this cursor.",
            _ => continue,
        };
        argument.description.get_or_insert_with(|| description.into());
    }
}

#[cfg(test)]
mod tests {
    use async_graphql::{EmptyMutation, EmptySubscription, SimpleObject};

    use super::*;

    #[derive(SimpleObject)]
    #[graphql(crate = "crate::base::engine")]
    struct Marked {
        unmarked: Option<Unmarked>,
    }

    #[derive(SimpleObject)]
    struct Unmarked {
        number: i32,
    }

    #[derive(Default, SimpleObject)]
    struct Root {
        rows: Vec<Marked>,
        gappy: Vec<Option<Marked>>,
    }

    #[test]
    fn a_type_that_would_bypass_the_executor_is_named_however_deep_it_is() {
        let faults = TypeSystem::derive(Root::default(), EmptyMutation, EmptySubscription).err().unwrap();
        assert_eq!(
            faults,
            [
                "Root.gappy must be an object, or below the root a list without nulls",
                r#"Unmarked needs #[graphql(crate = "crate::base::engine")]"#
            ]
        );
    }
}
