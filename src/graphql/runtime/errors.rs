//! Gives every error its `extensions.code`, and keeps internal detail out of responses.

use async_graphql::{Pos, ServerError, Value};

use crate::base::Error;

/// An entry for `errors`, as yet without a location or a path.
pub fn entry(error: Error) -> ServerError {
    let Error { code, message, details } = error.disclosed();
    let mut entry = ServerError::new(message, None);
    let extensions = entry.extensions.get_or_insert_default();
    extensions.set("code", <&str>::from(code));
    for (key, value) in details {
        extensions.set(key, Value::from_json(value).unwrap_or_default());
    }
    entry
}

/// The body that refuses a request as a whole: one error and no `data`.
pub fn error_json(error: Error) -> serde_json::Value {
    serde_json::json!({ "errors": [entry(error)] })
}

/// The line and column of each of these bytes of a document, found in one pass over it. Columns count UTF-16 units,
/// as editors in a browser do.
pub fn locate(document: &str, offsets: impl Iterator<Item = usize>) -> Vec<Pos> {
    let mut in_order: Vec<_> = offsets.enumerate().collect();
    in_order.sort_unstable_by_key(|(_, offset)| *offset);
    let mut found = vec![Pos::default(); in_order.len()];
    let mut letters = document.char_indices().peekable();
    let mut position = Pos { line: 1, column: 1 };
    for (index, offset) in in_order {
        while let Some((_, letter)) = letters.next_if(|(at, _)| *at < offset) {
            match letter {
                '\r' if matches!(letters.peek(), Some((_, '\n'))) => {}
                '\r' | '\n' => position = Pos { line: position.line + 1, column: 1 },
                _ => position.column += letter.len_utf16(),
            }
        }
        found[index] = position;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once_and_a_letter_is_one_column() {
        let document = "a\r\nb\rc\nحفص x";
        let found = locate(document, [document.len() - 1, 3].into_iter());
        assert_eq!(found, [Pos { line: 4, column: 5 }, Pos { line: 2, column: 1 }]);
    }
}
