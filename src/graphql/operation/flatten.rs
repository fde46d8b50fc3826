//! Rewrites a selection as the specification collects it: fragments written out, skipped fields gone,
//! and fields that share a response key made one. So `mutation { a a }` runs once.

use async_graphql::{
    Name, Positioned, Value, Variables,
    indexmap::IndexMap,
    parser::types::{Directive, ExecutableDocument, Field, InlineFragment, Selection, SelectionSet, TypeCondition},
    registry::{MetaField, MetaType, Registry},
};

use super::{QueryLimits, inputs::Literal};
use crate::base::{Code, Error, Result, text::excerpt};

/// An interface's selection is written once for each of its types.
const MOST_GROWTH: usize = 32;

pub struct Flattener<'a> {
    types: &'a Registry,
    document: &'a ExecutableDocument,
    /// `None` keeps every field whose condition is a variable.
    variables: Option<&'a Variables>,
    limits: &'a QueryLimits,
    written: usize,
    /// The variables that `@skip` and `@include` name.
    pub conditions: Vec<Name>,
}

type ByKey<'a> = IndexMap<&'a Name, Vec<&'a Positioned<Field>>>;

/// A field's definition, and that of its type. `None` for `__typename`.
pub fn definition<'a>(
    types: &'a Registry,
    parent: &'a MetaType,
    field: &Field,
) -> Option<(&'a MetaField, &'a MetaType)> {
    let definition = parent.field_by_name(&field.name.node)?;
    Some((definition, types.concrete_type_by_name(&definition.ty)?))
}

impl<'a> Flattener<'a> {
    pub fn new(
        types: &'a Registry,
        document: &'a ExecutableDocument,
        variables: Option<&'a Variables>,
        limits: &'a QueryLimits,
    ) -> Self {
        Self { types, document, variables, limits, written: 0, conditions: Vec::new() }
    }

    /// Only fields, or for an interface only one inline fragment for each type.
    pub fn flatten(
        &mut self,
        parent: &MetaType,
        sets: &[&'a Positioned<SelectionSet>],
    ) -> Result<Positioned<SelectionSet>> {
        let pos = sets.first().map(|set| set.pos).unwrap_or_default();
        let mut items = Vec::new();
        if let Some(possible) = parent.possible_types() {
            for concrete in possible.iter().filter_map(|name| self.types.types.get(name)) {
                let on = Positioned::new(Name::new(concrete.name()), pos);
                let type_condition = Some(Positioned::new(TypeCondition { on }, pos));
                let inline = InlineFragment {
                    type_condition,
                    directives: Vec::new(),
                    selection_set: self.flatten(concrete, sets)?,
                };
                items.push(Positioned::new(Selection::InlineFragment(Positioned::new(inline, pos)), pos));
            }
        } else {
            let mut by_key = ByKey::new();
            for set in sets {
                self.collect(parent, &set.node, &mut by_key);
            }
            for fields in by_key.values() {
                items.extend(self.merge(parent, fields)?);
            }
        }
        Ok(Positioned::new(SelectionSet { items }, pos))
    }

    fn collect(&mut self, parent: &MetaType, set: &'a SelectionSet, by_key: &mut ByKey<'a>) {
        for selection in &set.items {
            if self.is_skipped(selection.node.directives()) {
                continue;
            }
            let (condition, inner) = match &selection.node {
                Selection::Field(field) => {
                    by_key.entry(&field.node.response_key().node).or_default().push(field);
                    continue;
                }
                Selection::InlineFragment(inline) => (inline.node.type_condition.as_ref(), &inline.node.selection_set),
                Selection::FragmentSpread(spread) => {
                    let Some(fragment) = self.document.fragments.get(&spread.node.fragment_name.node) else { continue };
                    (Some(&fragment.node.type_condition), &fragment.node.selection_set)
                }
            };
            let named = condition.and_then(|condition| self.types.types.get(condition.node.on.node.as_str()));
            if named.is_none_or(|named| named.is_possible_type(parent.name())) {
                self.collect(parent, &inner.node, by_key);
            }
        }
    }

    fn is_skipped(&mut self, directives: &[Positioned<Directive>]) -> bool {
        let mut skipped = false;
        for directive in directives {
            let condition = match directive.node.get_argument("if").map(|argument| &argument.node) {
                Some(Literal::Boolean(condition)) => Some(*condition),
                Some(Literal::Variable(name)) => {
                    self.conditions.push(name.clone());
                    self.variables.map(|variables| variables.get(name) == Some(&Value::Boolean(true)))
                }
                _ => None,
            };
            skipped |= condition == Some(directive.node.name.node == "skip");
        }
        skipped
    }

    fn merge(&mut self, parent: &MetaType, fields: &[&'a Positioned<Field>]) -> Result<Option<Positioned<Selection>>> {
        let Some((first, others)) = fields.split_first() else { return Ok(None) };
        if others.iter().any(|other| !is_same_call(&first.node, &other.node)) {
            let key = excerpt(&first.node.response_key().node);
            let message = format!(
                "{key} names two fields, or one field with different arguments. Give each an alias of its own."
            );
            return Err(Error::new(Code::Invalid, message));
        }
        self.written += fields.len();
        if self.written > self.limits.max_fields.saturating_mul(MOST_GROWTH) {
            return Err(self.limits.too_costly());
        }
        let selection_set = match definition(self.types, parent, &first.node) {
            Some((_, kind)) if kind.is_composite() => {
                self.flatten(kind, &fields.iter().map(|field| &field.node.selection_set).collect::<Vec<_>>())?
            }
            _ => Positioned::default(),
        };
        let Field { alias, name, arguments, .. } = &first.node;
        let (alias, name, arguments) = (alias.clone(), name.clone(), arguments.clone());
        let field = Field { alias, name, arguments, directives: Vec::new(), selection_set };
        Ok(Some(first.position_node(Selection::Field(first.position_node(field)))))
    }
}

fn is_same_call(a: &Field, b: &Field) -> bool {
    a.name.node == b.name.node
        && a.arguments.len() == b.arguments.len()
        && a.arguments
            .iter()
            .all(|(name, value)| b.get_argument(&name.node).is_some_and(|other| other.node == value.node))
}

/// Each field of a flattened selection, with the type that it is selected on.
pub fn fields_of<'a>(
    types: &'a Registry,
    parent: &'a MetaType,
    set: &'a SelectionSet,
) -> Vec<(&'a MetaType, &'a Field)> {
    let mut fields = Vec::with_capacity(set.items.len());
    for selection in &set.items {
        match &selection.node {
            Selection::Field(field) => fields.push((parent, &field.node)),
            Selection::InlineFragment(Positioned {
                node: InlineFragment { type_condition: Some(on), selection_set, .. },
                ..
            }) => {
                let concrete = types.types.get(on.node.on.node.as_str()).unwrap_or(parent);
                fields.extend(fields_of(types, concrete, &selection_set.node));
            }
            _ => {}
        }
    }
    fields
}
