//! async-graphql's validation rules, without the execution that it offers them with.

use std::sync::{Arc, OnceLock};

use async_graphql::{
    Request, Response, SchemaEnv, ServerError,
    extensions::{Extension, ExtensionContext, ExtensionFactory, NextExecute},
    parser::types::ExecutableDocument,
    registry::Registry,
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
        let mut request = Request::new("");
        request.operation_name = name.map(str::to_owned);
        request.set_parsed_query(document.clone());
        let response = self.schema.execute(request).now_or_never();
        let mut errors =
            response.map_or_else(|| vec![ServerError::new("Validation did not finish.", None)], |done| done.errors);
        errors.truncate(MOST_ERRORS);
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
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
