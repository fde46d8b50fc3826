//! Checks every variable against its type before any field runs. Left to execution, a bad one would fail only after
//! earlier mutation fields had committed.

use std::iter::Sum;

use apollo_compiler::{
    ast::{self, Type},
    executable::Operation,
    schema::{ExtendedType, InputObjectType},
};
use async_graphql::{Name, Number, Value, Variables};
use indexmap::IndexMap;

use super::{
    DocumentError,
    literals::{LiteralReader, not_valid_as},
};
use crate::{
    base::{Code, Error, text::excerpt},
    graphql::runtime::Types,
};

/// The declared variables, checked, with their defaults filled in. Any others are dropped.
pub(super) fn coerce(types: &Types, operation: &Operation, given: &Variables) -> Result<Variables, DocumentError> {
    let mut variables = Variables::default();
    for declared in &operation.variables {
        let name = declared.name.as_str();
        let error = |problem| DocumentError::at(declared.location(), refusal(name, problem));
        let value = match (given.get(name), &declared.default_value) {
            (Some(value), _) => coerce_value(types, &declared.ty, value).map_err(error)?,
            (None, Some(default)) => {
                let literal = LiteralReader::new(types, &mut |_, _| Ok(())).read(&declared.ty, default)?;
                literal.into_const().unwrap_or_default()
            }
            (None, None) if declared.ty.is_non_null() => {
                return Err(error(format!(" is required. Give it a value of the type {}.", declared.ty)));
            }
            (None, None) => continue,
        };
        variables.insert(Name::new(name), value);
    }
    Ok(variables)
}

/// `problem` continues a sentence that starts with the variable's name.
pub fn refusal(variable: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(Code::Invalid, format!("The variable `${variable}`{problem}")).with("variable", variable)
}

/// `Err` continues a sentence about the value: the path within it, then the problem.
fn coerce_value(types: &Types, wanted: &Type, value: &Value) -> Result<Value, String> {
    match value {
        Value::Null if wanted.is_non_null() => Err(" cannot be null.".into()),
        Value::Null => Ok(Value::Null),
        Value::List(items) if wanted.is_list() => {
            let item = |(index, item)| {
                coerce_value(types, wanted.item_type(), item).map_err(|problem| format!(" at [{index}]{problem}"))
            };
            items.iter().enumerate().map(item).collect::<Result<_, _>>().map(Value::List)
        }
        _ if wanted.is_list() => Ok(Value::List(vec![coerce_value(types, wanted.item_type(), value)?])),
        _ => {
            let name = wanted.inner_named_type();
            let coerced = match (types.parsed.types.get(name), value) {
                (Some(ExtendedType::InputObject(input)), Value::Object(given)) => {
                    Some(coerce_object(types, input, given)?)
                }
                (Some(ExtendedType::Enum(kind)), Value::String(text)) => {
                    kind.values.contains_key(text.as_str()).then(|| value.clone())
                }
                (Some(ExtendedType::Scalar(_)), _) => coerce_scalar(types, name, value),
                _ => None,
            };
            coerced.ok_or_else(|| not_valid_as(types, name))
        }
    }
}

fn coerce_object(types: &Types, input: &InputObjectType, given: &IndexMap<Name, Value>) -> Result<Value, String> {
    if let Some(unknown) = given.keys().find(|key| !input.fields.contains_key(key.as_str())) {
        return Err(format!(" has the field {}, which {} lacks.", excerpt(unknown), input.name));
    }
    let mut object = IndexMap::with_capacity(given.len());
    for (key, field) in &input.fields {
        match given.get_key_value(key.as_str()) {
            Some((name, value)) => {
                let coerced =
                    coerce_value(types, &field.ty, value).map_err(|problem| format!(" at `{key}`{problem}"))?;
                object.insert(name.clone(), coerced);
            }
            None if field.is_required() => return Err(format!(" lacks the required field `{key}`.")),
            None => {}
        }
    }
    Ok(Value::Object(object))
}

fn coerce_scalar(types: &Types, scalar: &str, value: &Value) -> Option<Value> {
    match (scalar, value) {
        ("String" | "ID", Value::String(_)) | ("Boolean", Value::Boolean(_)) | ("Float", Value::Number(_)) => {
            Some(value.clone())
        }
        ("Int", Value::Number(number)) => i32::try_from(whole(number)?).ok().map(Value::from),
        ("ID", Value::Number(number)) => whole(number).map(|number| number.to_string().into()),
        ("String" | "ID" | "Boolean" | "Float" | "Int", _) => None,
        _ if types.derived.scalar_accepts(scalar, value) => Some(value.clone()),
        (_, Value::Number(number)) => {
            Some(whole(number)?.into()).filter(|whole| types.derived.scalar_accepts(scalar, whole))
        }
        _ => None,
    }
}

/// JSON does not tell `1.0` from `1`, and some clients write the first.
fn whole(number: &Number) -> Option<i64> {
    const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() <= LARGEST_EXACT;
    number.as_i64().or_else(|| number.as_f64().filter(is_whole).map(|float| float as i64))
}

/// All that a plan can depend on of a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum VariableState {
    Unset,
    Null,
    Boolean(bool),
    Other,
}

/// In the order of their declarations.
pub fn states(operation: &Operation, variables: &Variables) -> Vec<VariableState> {
    let state = |name: &str| match variables.get(name) {
        None => VariableState::Unset,
        Some(Value::Null) => VariableState::Null,
        Some(Value::Boolean(boolean)) => VariableState::Boolean(*boolean),
        Some(_) => VariableState::Other,
    };
    operation.variables.iter().map(|declared| state(&declared.name)).collect()
}

/// How large some input is.
#[derive(Clone, Copy, Default)]
pub struct InputSize {
    /// About its length as JSON.
    pub content: usize,
    /// About what it takes once it is parsed.
    pub memory: usize,
}

impl InputSize {
    fn of_part(text: usize) -> Self {
        Self { content: text + 8, memory: text + 64 }
    }

    fn of_name(name: &str) -> Self {
        Self { content: name.len(), memory: name.len() }
    }

    pub fn of_value(value: &Value) -> Self {
        let own = Self::of_part(0);
        match value {
            Value::String(text) => Self::of_part(text.len()),
            Value::List(items) => items.iter().map(Self::of_value).chain([own]).sum(),
            Value::Object(fields) => {
                fields.iter().flat_map(|(name, value)| [Self::of_name(name), Self::of_value(value)]).chain([own]).sum()
            }
            _ => own,
        }
    }

    pub fn of_literal(value: &ast::Value) -> Self {
        let own = Self::of_part(0);
        match value {
            ast::Value::String(text) => Self::of_part(text.len()),
            ast::Value::Enum(name) | ast::Value::Variable(name) => Self::of_part(name.len()),
            ast::Value::List(items) => items.iter().map(|item| Self::of_literal(item)).chain([own]).sum(),
            ast::Value::Object(fields) => fields
                .iter()
                .flat_map(|(name, value)| [Self::of_name(name), Self::of_literal(value)])
                .chain([own])
                .sum(),
            _ => own,
        }
    }

    pub fn times(self, count: usize) -> Self {
        Self { content: self.content * count, memory: self.memory * count }
    }
}

impl Sum for InputSize {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            content: sum.content + part.content,
            memory: sum.memory + part.memory,
        })
    }
}
