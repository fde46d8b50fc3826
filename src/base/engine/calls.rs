//! Makes the contexts that resolvers run in, without the library's parser or executor.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{
    Context, ContextSelectionSet, Data, EmptyMutation, EmptySubscription, IntrospectionMode, Name, Object, ObjectType,
    PathSegment, Pos, Positioned, QueryEnv, QueryEnvInner, QueryPathSegment, Response, Schema, SchemaEnv, ServerResult,
    SubscriptionType, Value, Variables,
    extensions::Extensions,
    parser::types::{BaseType, Field, OperationDefinition, OperationType, SelectionSet, Type, VariableDefinition},
};
/// An argument's value, which may have variables in it.
pub use async_graphql_value::Value as Literal;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use parking_lot::Mutex;

use super::{ObjectWriter, Resolved};
use crate::base::Error;

/// A field with its arguments, as a resolver is given it. It selects nothing, and carries the executor's id instead.
pub struct FieldCall {
    pub(super) field: Positioned<Field>,
}

fn without_position<T>(node: T) -> Positioned<T> {
    Positioned::new(node, Pos::default())
}

impl FieldCall {
    pub fn new(id: usize, key: &str, name: &str, arguments: Vec<(Name, Literal)>) -> Self {
        let field = Field {
            alias: (key != name).then(|| without_position(Name::new(key))),
            name: without_position(Name::new(name)),
            arguments: arguments
                .into_iter()
                .map(|(name, value)| (without_position(name), without_position(value)))
                .collect(),
            directives: Vec::new(),
            selection_set: Positioned::new(SelectionSet::default(), Pos { line: id, column: 0 }),
        };
        Self { field: without_position(field) }
    }

    pub fn id(&self) -> usize {
        self.field.node.selection_set.pos.line
    }

    pub fn name(&self) -> &str {
        &self.field.node.name.node
    }

    /// Its key in the answer.
    pub fn key(&self) -> &str {
        &self.field.node.response_key().node
    }
}

/// The id of the call that a resolver is answering.
pub fn field_id_of(ctx: &Context) -> usize {
    ctx.item.node.selection_set.pos.line
}

/// Where an object is in the answer.
pub struct AnswerPosition<'a>(pub(super) ContextSelectionSet<'a>);

impl AnswerPosition<'_> {
    /// The id of the call that returned the object.
    pub fn field_id(&self) -> usize {
        self.0.item.pos.line
    }

    /// Its index, if it is in a list.
    pub fn index(&self) -> Option<usize> {
        match self.0.path_node?.segment {
            QueryPathSegment::Index(index) => Some(index),
            QueryPathSegment::Name(_) => None,
        }
    }

    /// The path of one of the object's fields.
    pub fn path_to(&self, call: &FieldCall) -> Vec<PathSegment> {
        let upwards = self.0.path_node.iter().flat_map(|node| std::iter::once(node).chain(node.parents()));
        let mut path = vec![PathSegment::Field(call.key().into())];
        path.extend(upwards.map(|node| match node.segment {
            QueryPathSegment::Index(index) => PathSegment::Index(index),
            QueryPathSegment::Name(name) => PathSegment::Field(name.into()),
        }));
        path.reverse();
        path
    }

    /// Brings back the error that an `Option` has turned into null.
    pub(super) fn recover_error(&self, outcome: ServerResult<Option<Value>>) -> Resolved {
        match outcome {
            Ok(Some(Value::Null)) => {
                let hidden = self.0.query_env.errors.lock().ok().and_then(|mut errors| errors.pop());
                hidden.map_or(Resolved::Value(Value::Null), |error| Resolved::of_error(&error))
            }
            Ok(Some(value)) => Resolved::Value(value),
            Ok(None) => Resolved::Failed(Error::internal("a field of the schema has no resolver")),
            Err(error) => Resolved::of_error(&error),
        }
    }
}

/// What the contexts of all requests have in common.
pub struct Environment {
    schema: SchemaEnv,
    extensions: Extensions,
    data: Arc<Data>,
}

/// The library gives out the parts of a context only to a resolver, so a schema with this one field takes them.
struct ContextSource(Arc<Mutex<Option<(SchemaEnv, Extensions)>>>);

#[Object]
impl ContextSource {
    async fn borrow(&self, ctx: &Context<'_>) -> bool {
        *self.0.lock() = Some((ctx.schema_env.clone(), ctx.query_env.extensions.clone()));
        true
    }
}

impl Environment {
    /// Every resolver can ask its context for what is in `data`.
    pub fn new(data: Data) -> Self {
        let parts = Arc::default();
        Schema::new(ContextSource(Arc::clone(&parts)), EmptyMutation, EmptySubscription)
            .execute("{ borrow }")
            .now_or_never();
        let (schema, extensions) = parts.lock().take().expect("the resolver has run, since it waits for nothing");
        Self { schema, extensions, data: Arc::new(data) }
    }

    /// The scope of one request. `variables` must have been checked, and must have an entry for each that is set.
    pub fn scope<'a>(
        &self,
        declared: impl Iterator<Item = &'a Name>,
        variables: Variables,
        writer: Arc<dyn ObjectWriter>,
        mut data: Data,
    ) -> RequestScope {
        // The library looks a variable's definition up only for its default, which has been filled in already.
        let definition = |name: &Name| {
            let var_type = without_position(Type { base: BaseType::Named(name.clone()), nullable: true });
            without_position(VariableDefinition {
                name: without_position(name.clone()),
                var_type,
                directives: Vec::new(),
                default_value: None,
            })
        };
        let operation = OperationDefinition {
            ty: OperationType::Query,
            variable_definitions: declared.map(definition).collect(),
            directives: Vec::new(),
            selection_set: Positioned::default(),
        };
        data.insert(writer);
        let request = QueryEnv::new(QueryEnvInner {
            extensions: self.extensions.clone(),
            variables,
            operation_name: None,
            operation: without_position(operation),
            fragments: HashMap::new(),
            uploads: Vec::new(),
            session_data: self.data.clone(),
            query_data: Arc::new(data),
            http_headers: Default::default(),
            introspection_mode: IntrospectionMode::Enabled,
            errors: Default::default(),
        });
        RequestScope { schema: self.schema.clone(), request }
    }
}

/// One request's variables and data.
#[derive(Clone)]
pub struct RequestScope {
    schema: SchemaEnv,
    request: QueryEnv,
}

impl RequestScope {
    /// The position of the root object, whose call has the id 0.
    pub fn root(&self) -> AnswerPosition<'_> {
        AnswerPosition(self.request.create_context(
            &self.schema,
            None,
            &self.request.operation.node.selection_set,
            None,
        ))
    }
}

/// The root of mutations. Its resolvers, unlike all others, may wait for the writer and for the disk.
pub trait MutationRoot: Send + Sync {
    fn run<'a>(&'a self, root: &'a AnswerPosition, call: &'a FieldCall) -> BoxFuture<'a, Resolved>;
}

impl<T: ObjectType> MutationRoot for T {
    fn run<'a>(&'a self, root: &'a AnswerPosition, call: &'a FieldCall) -> BoxFuture<'a, Resolved> {
        Box::pin(async move { root.recover_error(self.resolve_field(&root.0.with_field(&call.field)).await) })
    }
}

pub trait SubscriptionRoot: Send + Sync {
    fn events<'a>(&'a self, root: &'a AnswerPosition, call: &'a FieldCall) -> BoxStream<'a, Resolved>;
}

impl<T: SubscriptionType> SubscriptionRoot for T {
    fn events<'a>(&'a self, root: &'a AnswerPosition, call: &'a FieldCall) -> BoxStream<'a, Resolved> {
        Box::pin(asynk_strim::stream_fn(move |mut yielder| async move {
            let ctx = root.0.with_field(&call.field);
            let Some(mut responses) = self.create_field_stream(&ctx) else { return };
            while let Some(response) = responses.next().await {
                yielder.yield_item(event_in(response)).await;
            }
        }))
    }
}

fn event_in(response: Response) -> Resolved {
    match (response.errors.first(), response.data) {
        (Some(error), _) => Resolved::of_error(error),
        (None, Value::Object(fields)) => Resolved::Value(fields.into_values().next().unwrap_or_default()),
        (None, other) => Resolved::Value(other),
    }
}
