//! Bounds a document as if its fragments were written out, before anything walks it that way.

use std::collections::HashSet;

use async_graphql::{
    Name, Positioned,
    parser::types::{Directive, ExecutableDocument, Selection, SelectionSet},
};

use super::{QueryLimits, inputs::size_of_arguments, limits::exceeded};
use crate::base::{Code, Error, Result, text::excerpt};

/// Room for the arguments of the largest document to be used a few times over.
pub const MOST_ARGUMENT_BYTES: usize = 8 << 20;

pub fn too_many_argument_bytes() -> Error {
    let megabytes = MOST_ARGUMENT_BYTES >> 20;
    Error::new(
        Code::Invalid,
        format!("The arguments come to over {megabytes} MB when each use is counted. Split the request."),
    )
}

pub fn check(document: &ExecutableDocument, limits: &QueryLimits) -> Result<()> {
    let mut walk = Walk { document, limits, selections: 0, bytes: 0, open: Vec::new(), used: HashSet::new() };
    for (_, operation) in document.operations.iter() {
        walk.visit(&operation.node.selection_set.node, 1, 1)?;
    }
    // Validation would expand an unused fragment too, and that has not been counted.
    match document.fragments.keys().filter(|name| !walk.used.contains(name)).min() {
        Some(name) => Err(Error::new(Code::Invalid, format!("The fragment {} is never used.", excerpt(name)))),
        None => Ok(()),
    }
}

struct Walk<'a> {
    document: &'a ExecutableDocument,
    limits: &'a QueryLimits,
    selections: usize,
    bytes: usize,
    /// The fragments that are being expanded.
    open: Vec<&'a Name>,
    used: HashSet<&'a Name>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, set: &'a SelectionSet, depth: usize, nesting: usize) -> Result<()> {
        for selection in &set.items {
            self.count(selection.node.directives(), depth, nesting)?;
            match &selection.node {
                Selection::Field(field) => {
                    self.bytes += field.node.response_key().node.len() + size_of_arguments(&field.node.arguments);
                    self.visit(&field.node.selection_set.node, depth + 1, nesting + 1)?;
                }
                Selection::InlineFragment(inline) => self.visit(&inline.node.selection_set.node, depth, nesting + 1)?,
                Selection::FragmentSpread(spread) => self.spread(&spread.node.fragment_name.node, depth, nesting)?,
            }
        }
        Ok(())
    }

    fn spread(&mut self, name: &'a Name, depth: usize, nesting: usize) -> Result<()> {
        let refusal = |problem| Error::new(Code::Invalid, format!("The fragment {} {problem}.", excerpt(name)));
        let fragment = self.document.fragments.get(name).ok_or_else(|| refusal("is not defined"))?;
        if self.open.contains(&name) {
            return Err(refusal("spreads itself"));
        }
        self.bytes += name.len();
        self.used.insert(name);
        self.open.push(name);
        self.visit(&fragment.node.selection_set.node, depth, nesting + 1)?;
        self.open.pop();
        Ok(())
    }

    fn count(&mut self, directives: &[Positioned<Directive>], depth: usize, nesting: usize) -> Result<()> {
        let QueryLimits { max_fields, max_depth, max_nesting, .. } = *self.limits;
        self.selections += 1;
        self.bytes += directives.iter().map(|each| 64 + size_of_arguments(&each.node.arguments)).sum::<usize>();
        if self.selections > max_fields {
            Err(exceeded(
                "--max-fields",
                max_fields,
                "The document has too many fields once its fragments are expanded.",
            ))
        } else if depth > max_depth {
            Err(exceeded("--max-depth", max_depth, "The document's fields nest too deeply."))
        } else if nesting > max_nesting {
            Err(exceeded("--max-nesting", max_nesting, "The document's fragments nest too deeply."))
        } else if self.bytes > MOST_ARGUMENT_BYTES {
            Err(too_many_argument_bytes())
        } else {
            Ok(())
        }
    }
}
