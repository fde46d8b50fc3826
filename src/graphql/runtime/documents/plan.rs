//! An operation as the specification collects it: fragments written out, skipped fields gone, and fields that share a
//! response key made one. So `mutation { a a }` runs once.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use apollo_compiler::{
    Name, Node,
    ast::{DirectiveList, Value},
    executable::{self, Field, SelectionSet},
    schema::ExtendedType,
};
use async_graphql::{Pos, Variables};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    DocumentError, MOST_ARGUMENT_BYTES, OperationKind,
    literals::LiteralReader,
    validation::Document,
    variables::{self, InputSize, VariableState},
};
use crate::{
    base::engine::{FieldCall, Literal, Object},
    graphql::runtime::{QueryLimits, Types, errors::locate, limits::exceeded},
};

/// A field's index in [`Plan::fields`]. Each comes just before those that are selected below it.
pub type FieldId = usize;
/// The field that stands for `data`.
pub const ROOT: FieldId = 0;

/// What an object costs besides its fields, which cost one each.
const OBJECT_COST: u64 = 5;
/// A root field runs at least one statement, and may search or count a whole table.
const ROOT_FIELD_COST: u64 = 500;
/// An interface's selection is planned once for each of its types.
const MOST_GROWTH: usize = 16;
/// About what a planned field takes besides its key and arguments.
const FIELD_BYTES: usize = 450;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

pub struct Plan {
    /// Never used twice, so that it can stand for the plan in other keys.
    pub id: u64,
    pub kind: OperationKind,
    pub fields: Vec<PlannedField>,
    /// Each variable that a field uses, and how often.
    pub variable_uses: Vec<(async_graphql::Name, usize)>,
    /// Whether it took too long for an async worker when it last ran.
    pub was_slow: AtomicBool,
    /// Roughly the bytes that it holds.
    pub size: usize,
    literals: InputSize,
    document: Arc<str>,
    /// The line and column of each field, worked out when one first fails.
    locations: OnceLock<Vec<Pos>>,
}

pub struct PlannedField {
    pub call: FieldCall,
    /// Its key as JSON, with the colon.
    pub json_key: String,
    pub shape: Shape,
    pub is_nullable: bool,
    /// Whether its resolver alone may take long: it is a root field, or it has arguments.
    pub may_be_slow: bool,
    /// The first field that is neither this one nor below it.
    pub end: FieldId,
    offset: usize,
}

pub enum Shape {
    /// `__typename`, whose value this is.
    TypeName(Name),
    Leaf,
    /// One selection for each type that the object can have.
    Object(Vec<Selection>),
    List(Vec<Selection>),
}

pub struct Selection {
    type_name: Name,
    pub fields: Vec<FieldId>,
    pub cost: u64,
}

impl Plan {
    pub(super) fn new(
        document: &Document,
        states: &[VariableState],
        types: &Types,
        limits: &QueryLimits,
    ) -> Result<Self, DocumentError> {
        let operation = &document.operation;
        let states = operation.variables.iter().map(|declared| &declared.name).zip(states.iter().copied()).collect();
        let variables = VariableUses { states, counts: HashMap::default() };
        let mut builder =
            Builder { document, types, limits, variables, fields: Vec::new(), literals: InputSize::default() };
        builder.push(FieldCall::new(ROOT, "data", "data", Vec::new()), true, 0);
        let mut selection = builder.select(operation.object_type(), &[&operation.selection_set])?;
        for id in &selection.fields {
            builder.fields[*id].may_be_slow = true;
            selection.cost += ROOT_FIELD_COST;
        }
        builder.finish_field(ROOT, Shape::Object(vec![selection]));

        let Builder { fields, variables, literals, .. } = builder;
        let variable_uses = variables.counts.into_iter().map(|(name, count)| (async_graphql::Name::new(name), count));
        let fields_size: usize = fields.iter().map(|field| FIELD_BYTES + 2 * field.json_key.len()).sum();
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            kind: operation.operation_type,
            size: fields_size + literals.memory + document.text.len(),
            fields,
            variable_uses: variable_uses.collect(),
            was_slow: AtomicBool::new(false),
            literals,
            document: document.text.clone(),
            locations: OnceLock::new(),
        })
    }

    /// What is selected on an object that `field` has returned.
    pub fn selection(&self, field: FieldId, object: &dyn Object) -> Option<&Selection> {
        let (Shape::Object(selections) | Shape::List(selections)) = &self.fields.get(field)?.shape else { return None };
        if let [only] = selections.as_slice() {
            return Some(only);
        }
        let type_name = object.type_name();
        selections.iter().find(|selection| selection.type_name == *type_name)
    }

    pub fn root_fields(&self) -> &[FieldId] {
        match &self.fields[ROOT].shape {
            Shape::Object(selections) => &selections[0].fields,
            _ => &[],
        }
    }

    pub fn location(&self, field: &PlannedField) -> Pos {
        let locate_all = || locate(&self.document, self.fields.iter().map(|field| field.offset));
        self.locations.get_or_init(locate_all)[field.call.id()]
    }

    pub(super) fn input_size(&self, variables: &Variables) -> InputSize {
        let used = self
            .variable_uses
            .iter()
            .filter_map(|(name, count)| Some(InputSize::of_value(variables.get(name)?).times(*count)));
        used.chain([self.literals]).sum()
    }
}

struct VariableUses<'a> {
    states: HashMap<&'a Name, VariableState>,
    counts: HashMap<Name, usize>,
}

impl VariableUses<'_> {
    fn state(&self, name: &Name, forbids_null: bool) -> Result<VariableState, DocumentError> {
        let error = |problem| Err(DocumentError::at(name.location(), variables::refusal(name, problem)));
        match self.states.get(name) {
            // The validator does not look inside the literal of a JSON scalar.
            None => error(" is not declared."),
            // It has a default, or stands where there is one, so it was valid to declare it nullable.
            Some(VariableState::Null) if forbids_null => error(" cannot be null where it is used."),
            Some(state) => Ok(*state),
        }
    }

    fn count(&mut self, name: &Name, forbids_null: bool) -> Result<(), DocumentError> {
        self.state(name, forbids_null)?;
        *self.counts.entry(name.clone()).or_default() += 1;
        Ok(())
    }
}

type FieldsByKey<'a> = IndexMap<&'a Name, Vec<&'a Node<Field>>>;

struct Builder<'a> {
    document: &'a Document,
    types: &'a Types,
    limits: &'a QueryLimits,
    variables: VariableUses<'a>,
    fields: Vec<PlannedField>,
    literals: InputSize,
}

impl<'a> Builder<'a> {
    fn select(&mut self, object_type: &Name, sets: &[&'a SelectionSet]) -> Result<Selection, DocumentError> {
        let mut by_key = FieldsByKey::new();
        for set in sets {
            self.collect(object_type, set, &mut by_key)?;
        }
        let fields: Vec<_> =
            by_key.values().map(|same| self.plan_field(object_type, same)).collect::<Result<_, _>>()?;
        Ok(Selection { type_name: object_type.clone(), cost: OBJECT_COST + fields.len() as u64, fields })
    }

    fn collect(
        &self,
        object_type: &Name,
        set: &'a SelectionSet,
        by_key: &mut FieldsByKey<'a>,
    ) -> Result<(), DocumentError> {
        for selection in &set.selections {
            if self.is_skipped(selection.directives())? {
                continue;
            }
            let inner = match selection {
                executable::Selection::Field(field) => {
                    by_key.entry(field.response_name()).or_default().push(field);
                    continue;
                }
                executable::Selection::InlineFragment(inline) => &inline.selection_set,
                executable::Selection::FragmentSpread(spread) => match spread.fragment_def(&self.document.parsed) {
                    Some(fragment) => &fragment.selection_set,
                    None => continue,
                },
            };
            if inner.ty == *object_type || self.types.parsed.is_subtype(&inner.ty, object_type) {
                self.collect(object_type, inner, by_key)?;
            }
        }
        Ok(())
    }

    fn is_skipped(&self, directives: &DirectiveList) -> Result<bool, DocumentError> {
        // The specification's order, in which a skipped selection's `@include` is never looked at.
        for directive in ["skip", "include"].into_iter().filter_map(|name| directives.get(name)) {
            let condition = match directive.specified_argument_by_name("if").map(|value| &**value) {
                Some(Value::Boolean(condition)) => *condition,
                Some(Value::Variable(name)) => self.variables.state(name, true)? == VariableState::Boolean(true),
                _ => continue,
            };
            if condition == (directive.name == "skip") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `same` are the fields with one key. Validation has shown that they differ only in what they select.
    fn plan_field(&mut self, object_type: &Name, same: &[&'a Node<Field>]) -> Result<FieldId, DocumentError> {
        let first = same[0];
        let id = self.fields.len();
        if id > self.limits.max_fields.saturating_mul(MOST_GROWTH) {
            let problem = "The document has too many fields once it is written out for each type of node.";
            return Err(DocumentError::at(first.location(), exceeded("--max-fields", self.limits.max_fields, problem)));
        }
        let call = FieldCall::new(id, first.response_name(), &first.name, self.arguments(first)?);
        self.push(call, !first.ty().is_non_null(), first.location().map_or(0, |span| span.offset()));
        self.fields[id].may_be_slow = !first.arguments.is_empty();

        let sets: Vec<_> = same.iter().filter_map(|field| field.selection_set.as_ref()).collect();
        let shape = if first.name == "__typename" {
            Shape::TypeName(object_type.clone())
        } else if sets.is_empty() {
            Shape::Leaf
        } else {
            let object_types = self.object_types(first.ty().inner_named_type());
            let selections = object_types.into_iter().map(|name| self.select(name, &sets)).collect::<Result<_, _>>()?;
            if first.ty().is_list() { Shape::List(selections) } else { Shape::Object(selections) }
        };
        self.finish_field(id, shape);
        Ok(id)
    }

    fn object_types(&self, name: &'a Name) -> Vec<&'a Name> {
        let schema = &self.types.parsed;
        match schema.types.get(name) {
            Some(ExtendedType::Object(_)) => vec![name],
            _ => schema.types.keys().filter(|object| schema.is_subtype(name, object)).collect(),
        }
    }

    fn arguments(&mut self, field: &Node<Field>) -> Result<Vec<(async_graphql::Name, Literal)>, DocumentError> {
        let mut arguments = Vec::with_capacity(field.arguments.len());
        for argument in &field.arguments {
            // An argument whose variable has no value takes its default, as if it had been left out.
            if let Value::Variable(name) = &*argument.value
                && self.variables.state(name, false)? == VariableState::Unset
            {
                continue;
            }
            self.literals = [self.literals, InputSize::of_literal(&argument.value)].into_iter().sum();
            if self.literals.memory > MOST_ARGUMENT_BYTES {
                return Err(DocumentError::too_many_argument_bytes(argument.location()));
            }
            // A null where none may be fails its own field, by which time a mutation's earlier fields would have run.
            let is_mutation = self.document.operation.is_mutation();
            let on_variable = &mut |name: &Name, forbids_null| self.variables.count(name, forbids_null && is_mutation);
            let literal = LiteralReader::new(self.types, on_variable).read_argument(field, argument)?;
            arguments.push((async_graphql::Name::new(&argument.name), literal));
        }
        Ok(arguments)
    }

    /// Gives a field its index, before those below it are planned.
    fn push(&mut self, call: FieldCall, is_nullable: bool, offset: usize) {
        // A key is a GraphQL name, which needs no escaping.
        let json_key = format!("\"{}\":", call.key());
        self.fields.push(PlannedField {
            call,
            json_key,
            shape: Shape::Leaf,
            is_nullable,
            may_be_slow: false,
            end: 0,
            offset,
        });
    }

    fn finish_field(&mut self, id: FieldId, shape: Shape) {
        self.fields[id].end = self.fields.len();
        self.fields[id].shape = shape;
    }
}
