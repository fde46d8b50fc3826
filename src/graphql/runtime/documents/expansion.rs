//! Bounds a document as if its fragments were written out, before anything walks it that way.

use apollo_compiler::{
    Name, Node,
    ast::{Argument, Definition, Document, FragmentDefinition, Selection},
};
use foldhash::{HashMap, HashSet};

use super::{DocumentError, MOST_ARGUMENT_BYTES, variables::InputSize};
use crate::graphql::runtime::{QueryLimits, limits::exceeded};

/// A fragment that is missing or spreads itself is passed over here, and validation reports it.
pub fn check(document: &Document, limits: &QueryLimits) -> Result<(), DocumentError> {
    let definitions = || document.definitions.iter();
    let mut fragments = HashMap::default();
    for fragment in definitions().filter_map(Definition::as_fragment_definition) {
        // Of two with one name, validation looks at the first.
        fragments.entry(&fragment.name).or_insert(&**fragment);
    }
    let mut walk = Walk { fragments, limits, selections: 0, bytes: 0, open: Vec::new(), used: HashSet::default() };
    for operation in definitions().filter_map(Definition::as_operation_definition) {
        walk.visit(&operation.selection_set, 1, 1)?;
    }
    for fragment in definitions().filter_map(Definition::as_fragment_definition) {
        if !walk.used.contains(&fragment.name) {
            walk.spread(&fragment.name, 1, 0)?;
        }
    }
    Ok(())
}

struct Walk<'a> {
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
    limits: &'a QueryLimits,
    selections: usize,
    bytes: usize,
    /// The fragments that are being expanded.
    open: Vec<&'a Name>,
    used: HashSet<&'a Name>,
}

fn size_of(arguments: &[Node<Argument>]) -> usize {
    arguments.iter().map(|argument| InputSize::of_literal(&argument.value).memory).sum()
}

impl<'a> Walk<'a> {
    fn visit(&mut self, selections: &'a [Selection], depth: usize, nesting: usize) -> Result<(), DocumentError> {
        for selection in selections {
            let (directives, arguments) = match selection {
                Selection::Field(field) => (&field.directives, field.arguments.as_slice()),
                Selection::InlineFragment(inline) => (&inline.directives, [].as_slice()),
                Selection::FragmentSpread(spread) => (&spread.directives, [].as_slice()),
            };
            self.selections += 1;
            self.bytes += size_of(arguments);
            self.bytes += directives.iter().map(|directive| 64 + size_of(&directive.arguments)).sum::<usize>();
            self.check_limits(selection, depth, nesting)?;
            match selection {
                Selection::Field(field) => {
                    self.visit(field.selection_set.as_deref().unwrap_or_default(), depth + 1, nesting + 1)?
                }
                Selection::InlineFragment(inline) => self.visit(&inline.selection_set, depth, nesting + 1)?,
                Selection::FragmentSpread(spread) => self.spread(&spread.fragment_name, depth, nesting)?,
            }
        }
        Ok(())
    }

    fn spread(&mut self, name: &'a Name, depth: usize, nesting: usize) -> Result<(), DocumentError> {
        let Some(fragment) = self.fragments.get(name).copied().filter(|_| !self.open.contains(&name)) else {
            return Ok(());
        };
        self.used.insert(name);
        self.open.push(name);
        self.visit(&fragment.selection_set, depth, nesting + 1)?;
        self.open.pop();
        Ok(())
    }

    fn check_limits(&self, selection: &Selection, depth: usize, nesting: usize) -> Result<(), DocumentError> {
        let QueryLimits { max_fields, max_depth, max_nesting, .. } = *self.limits;
        let error = |flag, limit, problem| Err(DocumentError::at(selection.location(), exceeded(flag, limit, problem)));
        if self.selections > max_fields {
            error("--max-fields", max_fields, "The document has too many fields once its fragments are expanded.")
        } else if depth > max_depth {
            error("--max-depth", max_depth, "The document's fields nest too deeply.")
        } else if nesting > max_nesting {
            error("--max-nesting", max_nesting, "The document's fragments nest too deeply.")
        } else if self.bytes > MOST_ARGUMENT_BYTES {
            Err(DocumentError::too_many_argument_bytes(selection.location()))
        } else {
            Ok(())
        }
    }
}
