//! async-graphql's validation rules, without the execution that it offers them with.

use std::sync::{Arc, OnceLock};

use async_graphql::{
    Positioned, Request, Response, SchemaEnv, ServerError,
    extensions::{Extension, ExtensionContext, ExtensionFactory, NextExecute},
    parser::types::{DocumentOperations, ExecutableDocument, InlineFragment, Selection, SelectionSet},
    registry::{MetaTypeName, Registry},
};
use futures_util::FutureExt;

use crate::graphql::roots::{self, Schema};

const MOST_ERRORS: usize = 20;

pub struct Validator {
    schema: Schema,
    stop: Stop,
}

impl Validator {
    pub fn new() -> Self {
        let stop = Stop::default();
        // Suggestions compare every unknown name with every known one, at a cost that a caller chooses.
        let schema = roots::builder().extension(stop.clone()).disable_suggestions().finish();
        schema.execute("{ __typename }").now_or_never();
        Self { schema, stop }
    }

    /// Every type in the schema.
    pub fn types(&self) -> &Registry {
        &self.stop.0.get().expect("`new` has run a request").registry
    }

    /// Also checks that `name` picks one operation.
    pub fn check(&self, document: &ExecutableDocument, name: Option<&str>) -> Result<(), Vec<ServerError>> {
        self.check_variable_types(document)?;
        let mut request = Request::new("");
        request.operation_name = name.map(str::to_owned);
        request.set_parsed_query(with_typename_exposed(document.clone())?);
        let response = self.schema.execute(request).now_or_never();
        let mut errors =
            response.map_or_else(|| vec![ServerError::new("Validation did not finish.", None)], |done| done.errors);
        errors.truncate(MOST_ERRORS);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// The library panics on a default value for a list of an unknown type.
    fn check_variable_types(&self, document: &ExecutableDocument) -> Result<(), ServerError> {
        for variable in document.operations.iter().flat_map(|(_, operation)| &operation.node.variable_definitions) {
            let kind = variable.node.var_type.node.to_string();
            if self.types().concrete_type_by_name(&kind).is_none() {
                let name = MetaTypeName::concrete_typename(&kind);
                return Err(ServerError::new(format!("Unknown type \"{name}\""), Some(variable.pos)));
            }
        }
        Ok(())
    }
}

/// The library's rules never look at a `__typename` field, so its directives move to a fragment around it.
fn with_typename_exposed(mut document: ExecutableDocument) -> Result<ExecutableDocument, ServerError> {
    let operations: Vec<_> = match &mut document.operations {
        DocumentOperations::Single(operation) => vec![operation],
        DocumentOperations::Multiple(operations) => operations.values_mut().collect(),
    };
    let fragments = document.fragments.values_mut().map(|fragment| &mut fragment.node.selection_set);
    let mut sets = operations.into_iter().map(|operation| &mut operation.node.selection_set).chain(fragments);
    sets.try_for_each(|set| expose_typename(&mut set.node))?;
    Ok(document)
}

fn expose_typename(set: &mut SelectionSet) -> Result<(), ServerError> {
    for selection in &mut set.items {
        let pos = selection.pos;
        match &mut selection.node {
            Selection::Field(Positioned { node: field, .. }) if field.name.node == "__typename" => {
                if !field.arguments.is_empty() || !field.selection_set.node.items.is_empty() {
                    return Err(ServerError::new("`__typename` takes no arguments and has no fields.", Some(pos)));
                }
                let directives = std::mem::take(&mut field.directives);
                if !directives.is_empty() {
                    let selection_set = Positioned::new(SelectionSet { items: vec![selection.clone()] }, pos);
                    let around = InlineFragment { type_condition: None, directives, selection_set };
                    selection.node = Selection::InlineFragment(Positioned::new(around, pos));
                }
            }
            Selection::Field(field) => expose_typename(&mut field.node.selection_set.node)?,
            Selection::InlineFragment(inline) => expose_typename(&mut inline.node.selection_set.node)?,
            Selection::FragmentSpread(_) => {}
        }
    }
    Ok(())
}

/// Ends a request once it is valid. It also keeps the schema's types, which only an extension can reach.
#[derive(Clone, Default)]
struct Stop(Arc<OnceLock<SchemaEnv>>);

impl ExtensionFactory for Stop {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Extension for Stop {
    async fn execute(&self, ctx: &ExtensionContext<'_>, _: Option<&str>, _: NextExecute<'_>) -> Response {
        self.0.get_or_init(|| ctx.schema_env.clone());
        Response::default()
    }
}
