//! Describes the paging arguments once, for every connection in the schema.

use std::borrow::Cow;

use async_graphql::{
    ContainerType, Context, ContextSelectionSet, ObjectType, OutputType, Positioned, ServerResult, Value,
    parser::types::Field,
    registry::{MetaType, Registry},
};

/// Wraps the mutation root, which is registered after every type that has a connection.
pub struct Described<T>(pub T);

impl<T: ObjectType> OutputType for Described<T> {
    fn type_name() -> Cow<'static, str> {
        T::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        let name = T::create_type_info(registry);
        describe_paging(registry);
        if let Some(MetaType::Scalar { description, .. }) = registry.types.get_mut("ID") {
            *description = Some("Names one object for good. Compare it and pass it back; never parse it.".into());
        }
        name
    }

    async fn resolve(&self, ctx: &ContextSelectionSet<'_>, field: &Positioned<Field>) -> ServerResult<Value> {
        self.0.resolve(ctx, field).await
    }
}

impl<T: ObjectType> ContainerType for Described<T> {
    async fn resolve_field(&self, ctx: &Context<'_>) -> ServerResult<Option<Value>> {
        self.0.resolve_field(ctx).await
    }
}

impl<T: ObjectType> ObjectType for Described<T> {}

fn describe_paging(registry: &mut Registry) {
    let fields = registry.types.values_mut().filter_map(|kind| match kind {
        MetaType::Object { fields, .. } => Some(fields.values_mut()),
        _ => None,
    });
    for argument in
        fields.flatten().filter(|field| field.ty.contains("Connection")).flat_map(|field| field.args.values_mut())
    {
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
