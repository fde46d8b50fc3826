//! Bounds a document's text before the parser, which recurses once for each bracket, sees it.

use super::{QueryLimits, invalid, limits::exceeded};
use crate::base::Result;

const BLOCK_QUOTE: &[u8] = b"\"\"\"";
/// Validation copies a name into each error about it, and a document can have thousands of those.
const LONGEST_WORD: usize = 256;

pub fn check(text: &str, limits: &QueryLimits) -> Result<()> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut rest, mut depth, mut tokens) = (text.as_bytes(), 0_usize, 0);
    while let [first, after @ ..] = rest {
        tokens += usize::from(first.is_ascii_graphic() && !b",#".contains(first));
        rest = match first {
            b'#' => skip_while(after, |byte| !b"\r\n".contains(byte)),
            b'"' => skip_string(rest)?,
            b'{' | b'[' | b'(' => {
                depth += 1;
                after
            }
            b'}' | b']' | b')' => {
                depth = depth.saturating_sub(1);
                after
            }
            _ if is_word(first) => {
                let beyond = skip_while(after, is_word);
                if rest.len() - beyond.len() > LONGEST_WORD {
                    return Err(invalid(format!(
                        "A name or number in the document is over {LONGEST_WORD} characters."
                    )));
                }
                beyond
            }
            _ => after,
        };
        if depth > limits.max_nesting {
            return Err(exceeded("--max-nesting", limits.max_nesting, "The document's brackets nest too deeply."));
        }
        if tokens > limits.max_tokens {
            return Err(exceeded(
                "--max-tokens",
                limits.max_tokens,
                "The document has too many tokens. Split it, or move data to variables.",
            ));
        }
    }
    Ok(())
}

fn skip_while(bytes: &[u8], skips: impl Fn(&u8) -> bool) -> &[u8] {
    &bytes[bytes.iter().position(|byte| !skips(byte)).unwrap_or(bytes.len())..]
}

/// What follows the string that `bytes` starts with. An unclosed one must be refused here: the parser
/// would read `"""` as two strings instead, and then meet brackets that were never counted.
fn skip_string(bytes: &[u8]) -> Result<&[u8]> {
    let quote = if bytes.starts_with(BLOCK_QUOTE) { BLOCK_QUOTE } else { b"\"" };
    let mut rest = &bytes[quote.len()..];
    loop {
        if let Some(after) = rest.strip_prefix(quote) {
            return Ok(after);
        }
        rest = match rest {
            [] => return Err(invalid("A string in the document is not closed.")),
            // The parser would leave the backslash in the text.
            [b'\\', after @ ..] if quote == BLOCK_QUOTE && after.starts_with(quote) => {
                return Err(invalid(r#"A block string cannot hold \""" here. Send that text in a variable."#));
            }
            [b'\\', _, after @ ..] if quote != BLOCK_QUOTE => after,
            [_, after @ ..] => after,
        };
    }
}

#[cfg(test)]
mod tests {
    use async_graphql::parser::{parse_query, types::Selection};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn depth_of(value: &serde_json::Value) -> usize {
        value.as_array().map_or(0, |items| 1 + items.iter().map(depth_of).max().unwrap_or(0))
    }

    /// Strings and comments that are full of brackets and quotes, and now and then a stray piece of one.
    fn argument() -> impl Strategy<Value = String> {
        let whole = prop::sample::select(
            &[r#""]]""#, r#""\"[""#, r#""\\""#, r#""""]"]\""[""""#, "#]]\"\n1", "#\"\"\"\r2", r#""""#][..],
        );
        let stray = prop::sample::select(&["\"", "\"\"\"", "\\", "#", "\n", "[", "]", "é"][..]);
        prop_oneof![12 => whole, 1 => stray].prop_map(str::to_owned).prop_recursive(8, 40, 3, |inner| {
            prop::collection::vec(inner, 0..3).prop_map(|items| format!("[{}]", items.join(" ")))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Default::default() })]

        #[test]
        fn it_sees_the_depth_that_the_parser_sees(argument in argument()) {
            let text = format!("{{ f(a: {argument}) }}");
            let passes = |max_nesting| check(&text, &QueryLimits { max_nesting, ..Default::default() }).is_ok();
            let Ok(document) = parse_query(&text) else { return Ok(()) };
            let Selection::Field(field) = &document.operations.iter().next().unwrap().1.node.selection_set.node.items[0].node else { unreachable!() };
            let depth = 2 + depth_of(&field.node.arguments[0].1.node.clone().into_json().unwrap());
            prop_assert!(!passes(depth - 1));
            // Only a block string that the parser would misread is refused at its own depth.
            prop_assert!(passes(depth) || !passes(usize::MAX));
        }

        #[test]
        fn no_text_panics(text in r#"["\\#\[\]{}\na é]{0,40}"#) {
            let hidden = format!("#{}\n{{ a }}", text.replace('\n', ""));
            check(&text, &QueryLimits::default()).ok();
            prop_assert!(check(&hidden, &QueryLimits { max_nesting: 1, max_tokens: 3, ..Default::default() }).is_ok(), "{}", hidden);
        }
    }
}
