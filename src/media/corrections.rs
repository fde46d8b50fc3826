//! Literal find-and-replace rules for a worker's text. Correcting is one pass, and leaves a trace.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use async_graphql::{InputObject, SimpleObject};
use serde::{Deserialize, Serialize};
use unicode_general_category::{GeneralCategory::*, get_general_category};

use super::text_input::check_text;
use crate::base::{Error, Random, Result, text::excerpt};

/// Stored with each result. It changes whenever the same rules could give another text.
pub const CORRECTOR_VERSION: i32 = 1;

const MOST_RULES: usize = 256;
const MOST_BYTES: usize = 131_072;
const LONGEST_ID: usize = 120;
const LONGEST_MATCH: usize = 256;
const LONGEST_REPLACEMENT: usize = 512;

/// A literal replacement that is made in the text of a worker's segments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, SimpleObject)]
#[graphql(name = "CorrectionRule", crate = "crate::base::engine")]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Names the rule in traces. Unique within its list.
    pub id: String,
    /// The text to find. It is no pattern, and is compared without Unicode normalisation.
    #[graphql(name = "match")]
    #[serde(rename = "match")]
    pub find: String,
    /// The text to put in its place, exactly as written.
    pub replace: String,
    /// Whether letter case must agree.
    #[serde(default = "yes")]
    pub case_sensitive: bool,
    /// Whether the match must not touch a letter, digit, combining mark, apostrophe or hyphen on either side.
    #[serde(default = "yes")]
    pub whole_word: bool,
}

fn yes() -> bool {
    true
}

/// A correction rule. A list holds up to 256, and none may match inside any rule's replacement.
#[derive(Debug, Clone, InputObject)]
#[graphql(name = "CorrectionRuleInput")]
pub struct RuleInput {
    /// Names the rule in traces. Generated if left out.
    pub id: Option<String>,
    /// The literal text to find, of up to 256 characters.
    #[graphql(name = "match")]
    pub find: String,
    /// The text to put in its place, of up to 512 characters. It may not be blank.
    pub replace: String,
    /// Whether letter case must agree.
    #[graphql(default = true)]
    pub case_sensitive: bool,
    /// Whether the match must not touch a letter, digit, combining mark, apostrophe or hyphen on either side.
    #[graphql(default = true)]
    pub whole_word: bool,
}

impl RuleInput {
    /// The list as it is stored: with every id filled in, and checked.
    pub fn into_rules(field: &str, inputs: Vec<Self>, random: &Random) -> Result<Vec<Rule>> {
        let rule = |Self { id, find, replace, case_sensitive, whole_word }| Rule {
            id: id.unwrap_or_else(|| random.id("rule_")),
            find,
            replace,
            case_sensitive,
            whole_word,
        };
        let rules: Vec<_> = inputs.into_iter().map(rule).collect();
        check_rules(field, &rules)?;
        Ok(rules)
    }
}

/// The one check for the rules of packs, projects and global settings. Fails as `INVALID`, naming `field`.
pub fn check_rules(field: &str, rules: &[Rule]) -> Result<()> {
    let invalid = |problem: String| Error::invalid(field, problem);
    if rules.len() > MOST_RULES {
        return Err(invalid(format!("has more than {MOST_RULES} rules. Remove some.")));
    }
    let mut ids = HashSet::new();
    for (number, rule) in (1..).zip(rules) {
        let texts = [
            ("id", &rule.id, LONGEST_ID),
            ("match", &rule.find, LONGEST_MATCH),
            ("replace", &rule.replace, LONGEST_REPLACEMENT),
        ];
        for (key, text, longest) in texts {
            check_text(text, longest, &[]).map_err(|problem| invalid(format!("rule {number}: `{key}` {problem}")))?;
        }
        if rule.id.trim() != rule.id {
            return Err(invalid(format!("rule {number}: `id` starts or ends with a space. Remove it.")));
        }
        if !ids.insert(&rule.id) {
            return Err(invalid(format!("has two rules with the id {}. Rename one.", excerpt(&rule.id))));
        }
    }
    if serde_json::to_vec(rules)?.len() > MOST_BYTES {
        return Err(invalid(format!("takes more than {MOST_BYTES} bytes as JSON. Shorten or remove some rules.")));
    }
    let corrector = Corrector::new(rules);
    for rule in rules {
        if let Some((_, clash)) = corrector.next_match(&Letters::of(&rule.replace), 0) {
            return Err(invalid(format!(
                "has the rule {}, which matches inside the replacement of {}, so correcting twice would change the \
                 text again. Reword one of them.",
                excerpt(&clash.rule.id),
                excerpt(&rule.id),
            )));
        }
    }
    Ok(())
}

/// One replacement that a correction rule made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, SimpleObject)]
#[graphql(name = "Correction", crate = "crate::base::engine")]
pub struct Replacement {
    /// The rule's id.
    pub id: String,
    /// The text that was there.
    pub from: String,
    /// The text that took its place.
    pub to: String,
    /// Where `to` starts and ends in the corrected text, in code points. The end is excluded.
    pub span: [u32; 2],
}

#[derive(Debug, PartialEq, Eq)]
pub struct Corrected {
    pub text: String,
    pub trace: Vec<Replacement>,
    /// The rules would have made the text too long, so it is unchanged.
    pub overflowed: bool,
}

pub struct Corrector<'a> {
    /// By their first letter in lower case, and in order of precedence.
    candidates: HashMap<char, Vec<Candidate<'a>>>,
}

struct Candidate<'a> {
    rule: &'a Rule,
    find: Letters,
}

/// Text by code point, so that a position means the same with and without case.
struct Letters {
    exact: Vec<char>,
    folded: Vec<char>,
}

impl Letters {
    fn of(text: &str) -> Self {
        // Through upper case, so that both forms of a letter such as sigma meet.
        let fold = |letter: char| {
            let mut upper = letter.to_uppercase();
            let upper = if upper.len() == 1 { upper.next().unwrap_or(letter) } else { letter };
            upper.to_lowercase().next().unwrap_or(letter)
        };
        Self { exact: text.chars().collect(), folded: text.chars().map(fold).collect() }
    }
}

impl Candidate<'_> {
    fn matches(&self, text: &Letters, start: usize) -> bool {
        let is_word = |at: Option<usize>| at.and_then(|at| text.exact.get(at)).is_some_and(|at| is_word_letter(*at));
        let is_equal = match self.rule.case_sensitive {
            true => text.exact[start..].starts_with(&self.find.exact),
            false => text.folded[start..].starts_with(&self.find.folded),
        };
        let end = start + self.find.exact.len();
        is_equal && !(self.rule.whole_word && (is_word(start.checked_sub(1)) || is_word(Some(end))))
    }
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric()
        || matches!(letter, '\'' | '’' | '-')
        || matches!(get_general_category(letter), NonspacingMark | SpacingMark | EnclosingMark)
}

impl<'a> Corrector<'a> {
    pub fn new(rules: &'a [Rule]) -> Self {
        let mut ranked: Vec<_> = rules.iter().map(|rule| Candidate { rule, find: Letters::of(&rule.find) }).collect();
        ranked.sort_by_key(|candidate| Reverse(candidate.find.exact.len()));
        let mut candidates = HashMap::<_, Vec<_>>::new();
        for candidate in ranked {
            if let Some(first) = candidate.find.folded.first() {
                candidates.entry(*first).or_default().push(candidate);
            }
        }
        Self { candidates }
    }

    /// `None` if it would take more than `most_replacements`.
    pub fn correct(&self, raw: &str, most_replacements: usize) -> Option<Corrected> {
        let letters = Letters::of(raw);
        let longest = 4 * letters.exact.len() + 200;
        let mut text = Vec::new();
        let mut trace = Vec::new();
        let mut done = 0;
        while let Some((start, Candidate { rule, find })) = self.next_match(&letters, done)
            && text.len() <= longest
        {
            if trace.len() == most_replacements {
                return None;
            }
            text.extend(&letters.exact[done..start]);
            let span_start = text.len() as u32;
            text.extend(rule.replace.chars());
            done = start + find.exact.len();
            trace.push(Replacement {
                id: rule.id.clone(),
                from: letters.exact[start..done].iter().collect(),
                to: rule.replace.clone(),
                span: [span_start, text.len() as u32],
            });
        }
        text.extend(&letters.exact[done..]);
        if text.len() > longest {
            return Some(Corrected { text: raw.to_owned(), trace: Vec::new(), overflowed: true });
        }
        Some(Corrected { text: text.into_iter().collect(), trace, overflowed: false })
    }

    /// The earliest match at or after `from`: the longest there, and of those the first in the list.
    fn next_match(&self, text: &Letters, from: usize) -> Option<(usize, &Candidate<'a>)> {
        (from..text.exact.len()).find_map(|start| {
            let candidates = self.candidates.get(&text.folded[start])?;
            candidates.iter().find(|candidate| candidate.matches(text, start)).map(|found| (start, found))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(find: &str, replace: &str) -> Rule {
        Rule { id: find.into(), find: find.into(), replace: replace.into(), case_sensitive: true, whole_word: true }
    }

    fn anywhere(find: &str, replace: &str) -> Rule {
        Rule { whole_word: false, ..rule(find, replace) }
    }

    fn corrected(rules: &[Rule], text: &str) -> String {
        Corrector::new(rules).correct(text, usize::MAX).unwrap().text
    }

    fn refusal(rules: &[Rule]) -> String {
        check_rules("corrections", rules).unwrap_err().message
    }

    #[test]
    fn the_earliest_match_wins_then_the_longest_then_the_first_listed() {
        assert_eq!(corrected(&[anywhere("bcd", "1"), anywhere("ab", "2")], "abcd"), "2cd");
        assert_eq!(corrected(&[anywhere("ab", "1"), anywhere("abc", "2")], "abcd"), "2d");
        let loose = Rule { case_sensitive: false, ..rule("AB", "1") };
        assert_eq!(corrected(&[loose, rule("ab", "2")], "ab"), "1");
        assert_eq!(corrected(&[rule("ab c", "1"), rule("ab", "2")], "ab cd"), "2 cd");
    }

    #[test]
    fn a_whole_word_does_not_end_at_a_vowel_sign_apostrophe_or_hyphen() {
        assert_eq!(corrected(&[rule("بسم", "X")], "بسمِ بسم، بسم"), "بسمِ X، X");
        assert_eq!(corrected(&[rule("al", "X")], "al-husary al’a al2 (al)"), "al-husary al’a al2 (X)");
    }

    #[test]
    fn spans_count_code_points_of_the_corrected_text() {
        let rules = [Rule { case_sensitive: false, ..rule("bismi llah", "بسم الله") }];
        let trace = Corrector::new(&rules).correct("İ 😀 Bismi LLAH, bismi llah", 2).unwrap().trace;
        let found: Vec<_> = trace.iter().map(|step| (step.from.as_str(), step.span)).collect();
        assert_eq!(found, [("Bismi LLAH", [4, 12]), ("bismi llah", [14, 22])]);
    }

    #[test]
    fn text_that_would_grow_too_much_is_left_and_flagged() {
        assert_eq!(corrected(&[rule("a", &"b".repeat(204))], "a").len(), 204);
        let left = Corrected { text: "a".into(), trace: Vec::new(), overflowed: true };
        assert_eq!(Corrector::new(&[rule("a", &"b".repeat(205))]).correct("a", 1), Some(left));
    }

    #[test]
    fn a_rule_may_not_fire_inside_any_replacement() {
        assert!(
            refusal(&[rule("a", "b"), rule("b", "c")]).contains(r#""b", which matches inside the replacement of "a""#)
        );
        assert!(refusal(&[Rule { case_sensitive: false, ..rule("hafs", "Hafs") }]).contains("matches inside"));
        check_rules("corrections", &[rule("hafs", "Hafs"), rule("a", "ab")]).unwrap();
    }

    #[test]
    fn malformed_rules_are_refused_with_the_cause() {
        assert!(refusal(&[rule("a", " ")]).contains("`replace` is blank"));
        assert!(refusal(&[rule("a", "b\u{202e}")]).contains("U+202E"));
        assert!(refusal(&[rule("a ", "b")]).contains("`id` starts or ends"));
        assert!(refusal(&[rule("a", "b"), rule("a", "c")]).contains("two rules"));
        assert!(refusal(&vec![rule("a", "b"); 257]).contains("more than 256"));
        let wordy: Vec<_> = (0..200).map(|number| rule(&number.to_string(), &"م".repeat(512))).collect();
        assert!(refusal(&wordy).contains("131072 bytes"));
        check_rules("corrections", &[rule("a", "\u{6dd}١\u{200f}")]).unwrap();
    }
}
