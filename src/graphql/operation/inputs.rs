//! Checks every argument and variable against its type before any field runs. Left to execution, a bad
//! one would fail only after earlier mutation fields had committed.

use async_graphql::{
    Name, Positioned, Value, Variables,
    parser::types::{BaseType, Selection, SelectionSet, Type, VariableDefinition},
    registry::{MetaInputValue, MetaType, MetaTypeName, Registry},
};
pub use async_graphql_value::Value as Literal;

use crate::base::{Code, Error, Result, text::excerpt};

pub type Arguments = [(Positioned<Name>, Positioned<Literal>)];

/// What a value takes in memory besides its text.
const VALUE_BYTES: usize = 64;

pub fn size_of_arguments(arguments: &Arguments) -> usize {
    fn size(value: &Literal) -> usize {
        VALUE_BYTES
            + match value {
                Literal::String(text) => text.len(),
                Literal::Variable(name) | Literal::Enum(name) => name.len(),
                Literal::List(items) => items.iter().map(size).sum(),
                Literal::Object(fields) => fields.iter().map(|(name, value)| name.len() + size(value)).sum(),
                _ => 0,
            }
    }
    arguments.iter().map(|(name, value)| name.node.len() + size(&value.node)).sum()
}

pub fn size_of_value(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::List(items) => items.iter().map(size_of_value).sum(),
            Value::Object(fields) => fields.values().map(size_of_value).sum(),
            _ => 0,
        }
}

/// The declared variables, checked, with their defaults filled in. Any others are dropped.
pub fn coerce(
    types: &Registry,
    declared: &[Positioned<VariableDefinition>],
    mut given: Variables,
) -> Result<Variables> {
    let mut variables = Variables::default();
    for Positioned { node: VariableDefinition { name, var_type, default_value, .. }, .. } in declared {
        let name = &name.node;
        let refusal = |problem| {
            Error::new(Code::Invalid, format!("The variable `${name}`{problem}")).with("variable", name.as_str())
        };
        let Some(value) = given.remove(name).or_else(|| default_value.as_ref().map(|value| value.node.clone())) else {
            if var_type.node.nullable {
                continue;
            }
            return Err(refusal(format!(" is required. Give it a value of the type {}.", var_type.node)));
        };
        let mut checker = Checker { types, source: Source::Json, variable: &mut |_, _, _| Ok(()) };
        checker.value(&var_type.node.to_string(), &value.clone().into_value(), false).map_err(refusal)?;
        variables.insert(name.clone(), value);
    }
    Ok(variables)
}

/// An argument whose variable has no value takes its default, where the library would pass null.
pub fn drop_unset_arguments(set: &mut SelectionSet, variables: &Variables) {
    for selection in &mut set.items {
        match &mut selection.node {
            Selection::Field(Positioned { node: field, .. }) => {
                let is_unset = |value: &_| matches!(value, Literal::Variable(name) if !variables.contains_key(name));
                field.arguments.retain(|(_, value)| !is_unset(&value.node));
                drop_unset_arguments(&mut field.selection_set.node, variables);
            }
            Selection::InlineFragment(inline) => drop_unset_arguments(&mut inline.node.selection_set.node, variables),
            Selection::FragmentSpread(_) => {}
        }
    }
}

/// Checks one argument as written. `variable` is told of each variable, the type wanted there, and
/// whether that place has a default.
pub fn check_argument(
    types: &Registry,
    argument: &MetaInputValue,
    value: &Literal,
    variable: &mut dyn FnMut(&Name, &str, bool) -> Result<(), String>,
) -> Result<()> {
    let checked = Checker { types, source: Source::Document, variable }.value(
        &argument.ty,
        value,
        argument.default_value.is_some(),
    );
    checked.map_err(|problem| {
        Error::new(Code::Invalid, format!("The argument `{}`{problem}", argument.name)).with("field", &*argument.name)
    })
}

/// Whether a variable of the type `declared` may stand where `wanted` is, nullability aside.
pub fn fits(declared: &Type, wanted: &str) -> bool {
    match (&declared.base, MetaTypeName::create(wanted).unwrap_non_null()) {
        (BaseType::Named(declared), MetaTypeName::Named(wanted)) => declared == wanted,
        (BaseType::List(item), MetaTypeName::List(wanted)) => {
            fits(item, wanted) && !(item.nullable && wanted.ends_with('!'))
        }
        _ => false,
    }
}

#[derive(PartialEq)]
enum Source {
    Document,
    /// Where an enum's value is a string.
    Json,
}

struct Checker<'a> {
    types: &'a Registry,
    source: Source,
    variable: &'a mut dyn FnMut(&Name, &str, bool) -> Result<(), String>,
}

impl Checker<'_> {
    /// `Err` continues a sentence about the value: the path within it, then the problem.
    fn value(&mut self, wanted: &str, value: &Literal, has_default: bool) -> Result<(), String> {
        match (MetaTypeName::create(wanted), value) {
            (_, Literal::Variable(name)) => (self.variable)(name, wanted, has_default),
            (MetaTypeName::NonNull(_), Literal::Null) => Err(" cannot be null.".into()),
            (_, Literal::Null) => Ok(()),
            (MetaTypeName::NonNull(inner), _) => self.value(inner, value, false),
            (MetaTypeName::List(item), Literal::List(items)) => {
                items.iter().enumerate().try_for_each(|(index, value)| {
                    self.value(item, value, false).map_err(|problem| format!(" at [{index}]{problem}"))
                })
            }
            (MetaTypeName::List(item), _) => self.value(item, value, false),
            (MetaTypeName::Named(name), _) => self.named(name, value),
        }
    }

    fn named(&mut self, name: &str, value: &Literal) -> Result<(), String> {
        let fits = match (self.types.types.get(name), value) {
            (Some(MetaType::InputObject { input_fields, .. }), Literal::Object(given)) => {
                if let Some(unknown) = given.keys().find(|key| !input_fields.contains_key(key.as_str())) {
                    return Err(format!(" has the field {}, which {name} lacks.", excerpt(unknown)));
                }
                for (key, field) in input_fields {
                    match (given.get(key.as_str()), field.default_value.is_some()) {
                        (Some(value), has_default) => {
                            self.value(&field.ty, value, has_default)
                                .map_err(|problem| format!(" at `{key}`{problem}"))?;
                        }
                        (None, false) if field.ty.ends_with('!') => {
                            return Err(format!(" lacks the required field `{key}`."));
                        }
                        (None, _) => {}
                    }
                }
                true
            }
            (Some(MetaType::Enum { enum_values, .. }), Literal::Enum(value)) => {
                enum_values.contains_key(value.as_str())
            }
            (Some(MetaType::Enum { enum_values, .. }), Literal::String(value)) => {
                self.source == Source::Json && enum_values.contains_key(value)
            }
            (Some(MetaType::Scalar { .. }), Literal::Number(number)) if name == "Int" => {
                number.as_i64().is_some_and(|number| i32::try_from(number).is_ok())
            }
            (Some(MetaType::Scalar { is_valid, .. }), _) => {
                // A variable inside a scalar's literal can only be judged once it runs.
                is_valid.as_ref().zip(value.clone().into_const()).is_none_or(|(is_valid, value)| is_valid(&value))
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(format!(" is not a valid {name}.")) }
    }
}
