//! All that can be settled about an operation from its document alone, and so done once for many requests.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicU64, Ordering},
};

use async_graphql::{
    Name, Positioned, ServerError, Value, Variables,
    parser::{
        parse_query,
        types::{
            DocumentOperations, ExecutableDocument, OperationDefinition, OperationType, SelectionSet,
            VariableDefinition,
        },
    },
    registry::{MetaType, Registry},
};

use super::{
    Operation, QueryLimits,
    cost::Pricer,
    expansion::{self, MOST_ARGUMENT_BYTES},
    flatten::{Flattener, definition, fields_of},
    inputs, invalid, nesting,
    validator::Validator,
};
use crate::{base::Result, graphql::errors::server_error};

pub struct Plan {
    /// Never used twice, so that it can stand for the document in other keys.
    pub id: u64,
    /// With every conditional field kept.
    pub flat: OperationDefinition,
    /// The document, kept only if `@skip` or `@include` depends on a variable.
    conditional: Option<(ExecutableDocument, Positioned<SelectionSet>)>,
    /// Known already, if there are no variables.
    cost: Option<u64>,
    usage: Usage,
}

/// How the operation uses its arguments and variables.
#[derive(Default)]
struct Usage {
    fields: usize,
    argument_bytes: usize,
    times_used: HashMap<Name, usize>,
    /// Variables that may be left to their defaults, yet stand where null may not.
    never_null: HashSet<Name>,
}

fn root_type(types: &Registry, kind: OperationType) -> Result<&MetaType> {
    let name = match kind {
        OperationType::Query => Some(&types.query_type),
        OperationType::Mutation => types.mutation_type.as_ref(),
        OperationType::Subscription => types.subscription_type.as_ref(),
    };
    name.and_then(|name| types.types.get(name)).ok_or_else(|| invalid(format!("The schema has no {kind}.")))
}

impl Plan {
    /// Each step bounds the work of the next.
    pub fn new(
        text: &str,
        name: Option<&str>,
        validator: &Validator,
        limits: &QueryLimits,
    ) -> Result<Self, Vec<ServerError>> {
        nesting::check(text, limits).map_err(server_error)?;
        let document = parse_query(text).map_err(ServerError::from)?;
        expansion::check(&document, limits).map_err(server_error)?;
        validator.check(&document, name)?;
        Ok(Self::of_valid(document, name, validator.types(), limits).map_err(server_error)?)
    }

    fn of_valid(
        document: ExecutableDocument,
        name: Option<&str>,
        types: &Registry,
        limits: &QueryLimits,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let chosen = document.operations.iter().find(|(found, _)| name.is_none() || found.map(Name::as_str) == name);
        let operation = &chosen.ok_or_else(|| invalid("The document has no such operation."))?.1.node;
        let root = root_type(types, operation.ty)?;

        let mut flattener = Flattener::new(types, &document, None, limits);
        let selection_set = flattener.flatten(root, &[&operation.selection_set])?;
        if operation.ty == OperationType::Subscription {
            let fields = fields_of(types, root, &selection_set.node);
            if !matches!(fields[..], [(_, field)] if !field.name.node.starts_with("__")) {
                return Err(invalid("A subscription must select exactly one field of Subscription."));
            }
        }
        let declared = operation.variable_definitions.iter().map(|each| (&each.node.name.node, &each.node)).collect();
        let mut usage = Usage::default();
        usage.visit(types, root, &selection_set.node, &declared)?;
        for name in &flattener.conditions {
            let refusal = |problem| invalid(format!("The argument `if`{problem}"));
            usage.note_variable(&declared, name, "Boolean!", false).map_err(refusal)?;
        }

        let pricer = Pricer { types, variables: &Variables::default(), limits };
        let cost = declared.is_empty().then(|| pricer.price(root, &selection_set.node));
        let variable_definitions = operation.variable_definitions.clone();
        let flat =
            OperationDefinition { ty: operation.ty, variable_definitions, directives: Vec::new(), selection_set };
        let written = (!flattener.conditions.is_empty()).then(|| operation.selection_set.clone());
        let conditional = written.map(|written| (document, written));
        Ok(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), flat, conditional, cost, usage })
    }

    /// Roughly the bytes that it holds.
    pub fn size(&self, text: &str) -> usize {
        let document = if self.conditional.is_some() { text.len() * 100 } else { 0 };
        self.usage.fields * 400 + self.flat.variable_definitions.len() * 300 + self.usage.argument_bytes * 2 + document
    }

    /// Settles the rest with one request's variables.
    pub fn bind(
        self: std::sync::Arc<Self>,
        given: Variables,
        types: &Registry,
        limits: &QueryLimits,
    ) -> Result<Operation> {
        let variables = inputs::coerce(types, &self.flat.variable_definitions, given)?;
        let mut bytes = self.usage.argument_bytes;
        for (name, value) in variables.iter() {
            if *value == Value::Null && self.usage.never_null.contains(name) {
                return Err(invalid(format!("The variable `${name}` cannot be null where it is used."))
                    .with("variable", name.as_str()));
            }
            bytes += inputs::size_of_value(value) * self.usage.times_used.get(name).unwrap_or(&0);
        }
        if bytes > MOST_ARGUMENT_BYTES {
            return Err(expansion::too_many_argument_bytes());
        }

        let root = root_type(types, self.flat.ty)?;
        let flatten = |(document, written): &(ExecutableDocument, _)| {
            Flattener::new(types, document, Some(&variables), limits).flatten(root, &[written])
        };
        let selected = self.conditional.as_ref().map(flatten).transpose()?;
        let selection = &selected.as_ref().unwrap_or(&self.flat.selection_set).node;
        let cost = self.cost.unwrap_or_else(|| Pricer { types, variables: &variables, limits }.price(root, selection));
        if cost > limits.max_cost {
            return Err(limits.too_costly().with("cost", cost.min(1 << 53)));
        }
        Ok(Operation { plan: self, selected, variables, cost })
    }

    /// A document of this one operation.
    pub fn document(&self, selected: Option<Positioned<SelectionSet>>, variables: &Variables) -> ExecutableDocument {
        let OperationDefinition { ty, variable_definitions, selection_set, .. } = &self.flat;
        let mut selected = selected.unwrap_or_else(|| selection_set.clone());
        if variables.len() < variable_definitions.len() {
            inputs::drop_unset_arguments(&mut selected.node, variables);
        }
        let operation = OperationDefinition {
            ty: *ty,
            variable_definitions: variable_definitions.clone(),
            directives: Vec::new(),
            selection_set: selected,
        };
        let operations = DocumentOperations::Single(Positioned::new(operation, selection_set.pos));
        ExecutableDocument { operations, fragments: HashMap::new() }
    }
}

type Declared<'a> = HashMap<&'a Name, &'a VariableDefinition>;

impl Usage {
    fn visit(&mut self, types: &Registry, parent: &MetaType, set: &SelectionSet, declared: &Declared) -> Result<()> {
        for (parent, field) in fields_of(types, parent, set) {
            self.fields += 1;
            self.argument_bytes += inputs::size_of_arguments(&field.arguments);
            let Some((definition, kind)) = definition(types, parent, field) else { continue };
            for (name, value) in &field.arguments {
                let Some(argument) = definition.args.get(name.node.as_str()) else { continue };
                let mut variable =
                    |name: &Name, wanted: &str, has_default| self.note_variable(declared, name, wanted, has_default);
                inputs::check_argument(types, argument, &value.node, &mut variable)?;
            }
            self.visit(types, kind, &field.selection_set.node, declared)?;
        }
        Ok(())
    }

    fn note_variable(
        &mut self,
        declared: &Declared,
        name: &Name,
        wanted: &str,
        has_default: bool,
    ) -> Result<(), String> {
        let variable = declared.get(name).ok_or_else(|| format!(" uses `${name}`, which is not declared."))?;
        let (kind, is_required) = (&variable.var_type.node, wanted.ends_with('!'));
        let has_default = has_default || variable.default_value.as_ref().is_some_and(|value| value.node != Value::Null);
        if !inputs::fits(kind, wanted) || (is_required && kind.nullable && !has_default) {
            return Err(format!(" needs the type {wanted}, but `${name}` is declared as {kind}."));
        }
        if is_required {
            self.never_null.insert(name.clone());
        }
        *self.times_used.entry(name.clone()).or_default() += 1;
        Ok(())
    }
}
