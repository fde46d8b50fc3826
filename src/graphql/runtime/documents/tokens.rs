//! Goes over a document's tokens before the parser sees them. It bounds the text, since the parser recurses once for
//! each bracket, and makes up for three places where the parser departs from the grammar: it takes `{}` as a selection,
//! it drops an argument or an input field that has no value, and it is misled by a comma where it looks ahead.

use apollo_parser::{Lexer, Token, TokenKind};

use super::DocumentError;
use crate::{
    base::{Code, Error},
    graphql::runtime::{QueryLimits, limits::exceeded},
};

/// Validation copies a name into each error about it, and a document can have thousands of those.
const LONGEST_WORD: usize = 256;

pub struct Scanned {
    /// The document with a space for each comma, which means the same and moves nothing.
    pub text: String,
    /// Spaces, commas and comments are not counted.
    pub token_count: usize,
}

pub fn scan(document: &str, limits: &QueryLimits) -> Result<Scanned, DocumentError> {
    let mut scanned = Scanned { text: String::with_capacity(document.len()), token_count: 0 };
    let mut grammar = Grammar::default();
    for token in Lexer::new(document) {
        let token = token.map_err(|cause| syntax_error(cause.message(), cause.index()))?;
        scanned.text.push_str(if token.kind() == TokenKind::Comma { " " } else { token.data() });
        if matches!(token.kind(), TokenKind::Whitespace | TokenKind::Comment | TokenKind::Comma | TokenKind::Eof) {
            continue;
        }
        scanned.token_count += 1;
        grammar.advance(&token)?;
        check_limits(&token, grammar.open_brackets.len(), scanned.token_count, limits)
            .map_err(|error| DocumentError { error, offset: token.index() })?;
    }
    Ok(scanned)
}

fn syntax_error(problem: &str, offset: usize) -> DocumentError {
    DocumentError { error: Error::new(Code::Invalid, format!("syntax error: {problem}")), offset }
}

fn check_limits(token: &Token, depth: usize, count: usize, limits: &QueryLimits) -> Result<(), Error> {
    if token.kind() != TokenKind::StringValue && token.data().len() > LONGEST_WORD {
        Err(Error::new(Code::Invalid, format!("A name or number in the document is over {LONGEST_WORD} characters.")))
    } else if depth > limits.max_nesting {
        Err(exceeded("--max-nesting", limits.max_nesting, "The document's brackets nest too deeply."))
    } else if count > limits.max_tokens {
        let problem = "The document has too many tokens. Split it, or move data to variables.";
        Err(exceeded("--max-tokens", limits.max_tokens, problem))
    } else {
        Ok(())
    }
}

/// As much of the grammar as it takes to find what the parser lets through.
#[derive(Default)]
struct Grammar {
    open_brackets: Vec<TokenKind>,
    previous: Option<TokenKind>,
    /// The last token named an argument or an input field.
    needs_colon: bool,
}

impl Grammar {
    fn advance(&mut self, token: &Token) -> Result<(), DocumentError> {
        use TokenKind::{At, Colon, Dollar, Eq, LBracket, LCurly, LParen, Name, RBracket, RCurly, RParen};
        let kind = token.kind();
        // Values stand only within parentheses.
        let is_among_values = self.open_brackets.contains(&LParen);
        if self.needs_colon && kind != Colon {
            return Err(syntax_error("expected `:` and a value", token.index()));
        }
        if kind == RCurly && self.previous == Some(LCurly) && !is_among_values {
            return Err(syntax_error("expected at least one field between the braces", token.index()));
        }
        self.needs_colon = kind == Name
            && is_among_values
            && self.open_brackets.last() != Some(&LBracket)
            && !matches!(self.previous, Some(Colon | Dollar | Eq | At));
        match kind {
            LCurly | LBracket | LParen => self.open_brackets.push(kind),
            RCurly | RBracket | RParen => drop(self.open_brackets.pop()),
            _ => {}
        }
        self.previous = Some(kind);
        Ok(())
    }
}
