//! Parses and validates a whole document, also its operations and fields that will not run.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use apollo_compiler::{
    ExecutableDocument, Node, ast,
    diagnostic::ToCliReport,
    executable::{Operation, Selection, SelectionSet},
    parser::Parser,
    validation::{DiagnosticList, Valid},
};

use super::{
    DocumentError, expansion,
    literals::LiteralReader,
    tokens::{self, Scanned},
};
use crate::graphql::runtime::{QueryLimits, Types};

const MOST_ERRORS: usize = 20;
/// A message may quote a whole argument.
const LONGEST_MESSAGE: usize = 600;
/// About what a token takes once it is parsed.
const TOKEN_BYTES: usize = 150;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A valid document, and the operation in it that was asked for.
pub struct Document {
    /// Never used twice, so that it can stand for the document in other keys.
    pub id: u64,
    pub text: Arc<str>,
    pub parsed: Valid<ExecutableDocument>,
    pub operation: Node<Operation>,
    /// Roughly the bytes that it holds.
    pub size: usize,
}

impl Document {
    pub(super) fn new(
        text: &str,
        name: Option<&str>,
        types: &Types,
        limits: &QueryLimits,
    ) -> Result<Self, Vec<DocumentError>> {
        let Scanned { text: plain, token_count } = tokens::scan(text, limits).map_err(|error| vec![error])?;
        let syntax =
            Parser::new().parse_ast(plain, "request").map_err(|invalid| errors_of(&invalid.errors, &HashSet::new()))?;
        expansion::check(&syntax, limits).map_err(|error| vec![error])?;
        if let Some(stricter) = without_null_defaults(&syntax) {
            validate(&stricter, types)?;
        }
        let parsed = validate(&syntax, types)?;
        let operation = parsed.operations.get(name).map_err(|cause| {
            let first = parsed.operations.iter().next().and_then(|operation| operation.location());
            vec![DocumentError::invalid(first, shortened(cause.message().to_string()))]
        })?;
        let operation = operation.clone();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { id, text: text.into(), parsed, operation, size: 4 * text.len() + token_count * TOKEN_BYTES + 1000 })
    }
}

fn validate(syntax: &ast::Document, types: &Types) -> Result<Valid<ExecutableDocument>, Vec<DocumentError>> {
    let (document, diagnostics) = match syntax.to_executable_validate(&types.parsed) {
        Ok(valid) => (valid.into_inner(), None),
        Err(invalid) => (invalid.partial, Some(invalid.errors)),
    };
    let mut ignore_variables = |_: &_, _| Ok(());
    let mut reader = LiteralReader::new(types, &mut ignore_variables);
    let literals = check_literals(&document, &mut reader);
    // The validator takes the items of `[1, null]` for `JSON!` to be `JSON!` too, and so refuses the null.
    let errors = diagnostics.map(|diagnostics| errors_of(&diagnostics, &reader.nulls_in_scalars)).unwrap_or_default();
    if !errors.is_empty() {
        return Err(errors);
    }
    literals.map_err(|error| vec![error])?;
    Ok(Valid::assume_valid(document))
}

/// The validator lets a variable with any default stand where null is forbidden. A default of null must not count, so a
/// document that has one must also be valid without it.
fn without_null_defaults(syntax: &ast::Document) -> Option<ast::Document> {
    let mut stricter = syntax.clone();
    let mut has_changed = false;
    for definition in &mut stricter.definitions {
        let ast::Definition::OperationDefinition(operation) = definition else { continue };
        for variable in &mut operation.make_mut().variables {
            if variable.default_value.as_ref().is_some_and(|default| default.is_null()) {
                variable.make_mut().default_value = None;
                has_changed = true;
            }
        }
    }
    has_changed.then_some(stricter)
}

/// Leaves out those at the `excused` offsets.
fn errors_of(diagnostics: &DiagnosticList, excused: &HashSet<usize>) -> Vec<DocumentError> {
    let all = diagnostics.iter().map(|diagnostic| diagnostic.error);
    let counted = all.filter(|error| error.location().is_none_or(|span| !excused.contains(&span.offset())));
    let first = counted.take(MOST_ERRORS);
    let mut errors: Vec<_> =
        first.map(|error| DocumentError::invalid(error.location(), shortened(error.to_string()))).collect();
    // One mistake may break several rules.
    errors.dedup_by_key(|error| error.offset);
    errors
}

fn shortened(mut message: String) -> String {
    if message.len() > LONGEST_MESSAGE {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        message.push('…');
    }
    message
}

/// Applies the rules for values that the validator leaves to us.
fn check_literals(document: &ExecutableDocument, reader: &mut LiteralReader) -> Result<(), DocumentError> {
    for operation in document.operations.iter() {
        for variable in &operation.variables {
            if let Some(default) = &variable.default_value {
                reader.read(&variable.ty, default)?;
            }
        }
        check_arguments(&operation.selection_set, reader)?;
    }
    document.fragments.values().try_for_each(|fragment| check_arguments(&fragment.selection_set, reader))
}

fn check_arguments(set: &SelectionSet, reader: &mut LiteralReader) -> Result<(), DocumentError> {
    for selection in &set.selections {
        match selection {
            Selection::Field(field) => {
                for argument in &field.arguments {
                    reader.read_argument(field, argument)?;
                }
                field.selection_set.iter().try_for_each(|inner| check_arguments(inner, reader))?;
            }
            Selection::InlineFragment(inline) => check_arguments(&inline.selection_set, reader)?,
            Selection::FragmentSpread(_) => {}
        }
    }
    Ok(())
}
