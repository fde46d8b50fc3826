//! Turns the values in a valid document into those that resolvers read. On the way it refuses what the validator
//! lets through: an input field that is given twice, and a value that one of our own scalars does not take.

use std::{collections::HashSet, convert::Infallible};

use apollo_compiler::{
    Name, Node,
    ast::{Argument, Type, Value},
    executable::Field,
    schema::ExtendedType,
};
use indexmap::IndexMap;

use super::DocumentError;
use crate::{base::engine::Literal, graphql::runtime::Types};

/// Told of each use of a variable, and whether null is forbidden there.
type OnVariable<'a> = &'a mut dyn FnMut(&Name, bool) -> Result<(), DocumentError>;

pub struct LiteralReader<'a> {
    types: &'a Types,
    on_variable: OnVariable<'a>,
    /// The offset of each null in a list that was given for a scalar, such as JSON.
    pub(super) nulls_in_scalars: HashSet<usize>,
}

impl<'a> LiteralReader<'a> {
    pub(super) fn new(types: &'a Types, on_variable: OnVariable<'a>) -> Self {
        Self { types, on_variable, nulls_in_scalars: HashSet::new() }
    }

    pub(super) fn read_argument(&mut self, field: &Field, argument: &Argument) -> Result<Literal, DocumentError> {
        let wanted = field.definition.argument_by_name(&argument.name).map(|definition| &*definition.ty);
        let literal = self.read_as(wanted, &argument.value);
        literal.map_err(|error| DocumentError { error: error.error.with("field", argument.name.as_str()), ..error })
    }

    pub(super) fn read(&mut self, wanted: &Type, value: &Node<Value>) -> Result<Literal, DocumentError> {
        self.read_as(Some(wanted), value)
    }

    /// `wanted` is `None` within a scalar, such as JSON, whose parts have no types.
    fn read_as(&mut self, wanted: Option<&Type>, value: &Node<Value>) -> Result<Literal, DocumentError> {
        let named = wanted.and_then(|wanted| self.types.parsed.types.get(wanted.inner_named_type()));
        let literal = match &**value {
            Value::Null => return Ok(Literal::Null),
            Value::Variable(name) => {
                (self.on_variable)(name, wanted.is_some_and(Type::is_non_null))?;
                return Ok(Literal::Variable(async_graphql::Name::new(name)));
            }
            Value::List(items) if wanted.is_some_and(Type::is_list) => {
                return self.read_list(wanted.map(Type::item_type), items);
            }
            Value::List(items) => {
                let nulls = items.iter().filter(|item| item.is_null()).filter_map(|item| item.location());
                self.nulls_in_scalars.extend(nulls.map(|span| span.offset()));
                self.read_list(None, items)?
            }
            Value::Object(fields) => self.read_object(named, fields)?,
            Value::Boolean(boolean) => Literal::Boolean(*boolean),
            Value::String(text) => Literal::String(text.clone()),
            Value::Enum(name) => Literal::Enum(async_graphql::Name::new(name)),
            Value::Int(digits) if named.is_some_and(|named| named.name() == "ID") => {
                Literal::String(digits.to_string())
            }
            Value::Int(digits) => number(digits.as_str(), value)?,
            Value::Float(digits) => number(digits.as_str(), value)?,
        };
        if let Some(ExtendedType::Scalar(scalar)) = named
            && !scalar.is_built_in()
            && !self.types.derived.scalar_accepts(&scalar.name, &with_null_for_variables(&literal))
        {
            return Err(DocumentError::invalid(
                value.location(),
                format!("This value{}", not_valid_as(self.types, &scalar.name)),
            ));
        }
        Ok(literal)
    }

    fn read_list(&mut self, item: Option<&Type>, items: &[Node<Value>]) -> Result<Literal, DocumentError> {
        items.iter().map(|value| self.read_as(item, value)).collect::<Result<_, _>>().map(Literal::List)
    }

    fn read_object(
        &mut self,
        named: Option<&ExtendedType>,
        fields: &[(Name, Node<Value>)],
    ) -> Result<Literal, DocumentError> {
        let definition = named.and_then(ExtendedType::as_input_object);
        let mut object = IndexMap::with_capacity(fields.len());
        for (name, value) in fields {
            let wanted = definition.and_then(|definition| definition.fields.get(name)).map(|field| &*field.ty);
            if object.insert(async_graphql::Name::new(name), self.read_as(wanted, value)?).is_some() {
                return Err(DocumentError::invalid(
                    name.location(),
                    format!("The input field `{name}` is given twice."),
                ));
            }
        }
        Ok(Literal::Object(object))
    }
}

/// Enough to judge a scalar's literal by, since those that take a list or an object allow anything inside it.
fn with_null_for_variables(literal: &Literal) -> async_graphql::Value {
    let Ok(constant) = literal.clone().into_const_with(|_| Ok::<_, Infallible>(async_graphql::Value::Null));
    constant
}

/// The rest of a sentence about a value that is not of the type `name`, with a remedy where the name does not give one.
pub(super) fn not_valid_as(types: &Types, name: &str) -> String {
    let remedy = match types.parsed.get_enum(name) {
        Some(choices) => format!(" Use one of {}.", Vec::from_iter(choices.values.keys().map(Name::as_str)).join(", ")),
        None if name == "DateTime" => " Write it as in 2026-05-12T09:30:00Z.".into(),
        None => String::new(),
    };
    format!(" is not a valid {name}.{remedy}")
}

fn number(digits: &str, value: &Node<Value>) -> Result<Literal, DocumentError> {
    // JSON would read this one as a fraction, which no Int takes.
    let digits = if digits == "-0" { "0" } else { digits };
    digits
        .parse()
        .map(Literal::Number)
        .map_err(|_| DocumentError::invalid(value.location(), "This number is too large."))
}
