//! Prices a flattened selection before it runs, with every page taken to be full.

use async_graphql::{
    Value, Variables,
    parser::types::{Field, SelectionSet},
    registry::{MetaType, Registry},
};

use super::{
    QueryLimits,
    flatten::{definition, fields_of},
    inputs::Literal,
};
use crate::base::{
    DEFAULT_PAGE_SIZE,
    engine::{BYTES_FOR_A_POINT, OBJECT_COST},
};

/// A root field runs at least one statement, and may search or count a whole table.
const ROOT_FIELD_COST: u64 = 500;
/// Of a list that has no pages. The rows that it really has are metered as it runs.
const ASSUMED_LIST_LENGTH: u64 = 5;

pub struct Pricer<'a> {
    pub types: &'a Registry,
    pub variables: &'a Variables,
    pub limits: &'a QueryLimits,
}

/// What the fields above have said about the lists below.
#[derive(Clone, Copy, Default)]
struct Above {
    page_size: Option<u64>,
    is_within_fields: bool,
}

impl Pricer<'_> {
    pub fn price(&self, root: &MetaType, set: &SelectionSet) -> u64 {
        let fields = fields_of(self.types, root, set);
        let roots = fields.iter().filter(|(_, field)| field.name.node != "__typename").count() as u64;
        self.selection(root, set, Above::default()).saturating_add(roots * ROOT_FIELD_COST)
    }

    fn selection(&self, parent: &MetaType, set: &SelectionSet, above: Above) -> u64 {
        let fields = fields_of(self.types, parent, set);
        let on_one_type = |fields: &[(&MetaType, &Field)]| {
            fields.iter().map(|(parent, field)| self.field(parent, field, above)).fold(0, u64::saturating_add)
        };
        fields.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).map(on_one_type).max().unwrap_or(0)
    }

    fn field(&self, parent: &MetaType, field: &Field, above: Above) -> u64 {
        // A long alias is repeated in every row of the answer.
        let own = 1 + field.response_key().node.len() as u64 / BYTES_FOR_A_POINT;
        let Some((definition, kind)) = definition(self.types, parent, field).filter(|(_, kind)| kind.is_composite())
        else {
            return own;
        };
        let name = field.name.node.as_str();
        let is_introspection = kind.name().starts_with("__");
        let rows = match name {
            _ if !definition.ty.starts_with('[') => 1,
            "nodes" | "edges" => above.page_size.unwrap_or(ASSUMED_LIST_LENGTH),
            _ if !is_introspection => ASSUMED_LIST_LENGTH,
            // Introspection is not metered, so going round its cycles is priced high.
            _ if above.is_within_fields && name != "args" => 100,
            "types" => 200,
            "fields" => 8,
            _ => 2,
        };
        let below = Above {
            page_size: definition.args.contains_key("first").then(|| self.page_size(field)),
            is_within_fields: above.is_within_fields || (is_introspection && rows > 1 && name != "types"),
        };
        let each = self.selection(kind, &field.selection_set.node, below);
        each.saturating_add(if is_introspection { 0 } else { OBJECT_COST }).saturating_mul(rows).saturating_add(own)
    }

    /// A size out of range counts as none, since the field refuses it by name.
    fn page_size(&self, field: &Field) -> u64 {
        let size = |argument| match &field.get_argument(argument)?.node {
            Literal::Number(number) => number.as_i64(),
            Literal::Variable(name) => match self.variables.get(name)? {
                Value::Number(number) => number.as_i64(),
                _ => None,
            },
            _ => None,
        };
        let size = size("first").or_else(|| size("last")).unwrap_or(DEFAULT_PAGE_SIZE as i64);
        u64::try_from(size).ok().filter(|size| *size <= self.limits.max_page_size as u64).unwrap_or(0)
    }
}
