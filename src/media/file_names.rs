//! Reads the chapter and the verse from a recording's name, as collections write them.

use super::ascii_digits;

const MOST_DIGITS: usize = 3;
/// Words that end in a number which is no chapter: a format, as in `mp3`, and a version, as in `v2`.
const NUMBERED_WORDS: [&str; 2] = ["mp", "v"];

/// What a name says. Nothing has checked that the chapter or the verse exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Passage {
    pub chapter: u16,
    pub verse: Option<u16>,
}

/// A run of digits, and the text between it and its neighbours.
struct Number<'a> {
    before: &'a str,
    digits: &'a str,
    after: &'a str,
}

impl Number<'_> {
    /// As in `128kbps` and `mp3`.
    fn is_in_word(&self) -> bool {
        let word_before = self.before.rsplit(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
        self.after.starts_with(char::is_alphabetic)
            || NUMBERED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(word_before))
    }
}

/// `name` has no suffix. It takes `002`, `002045`, `002_045`, `2 Al-Baqarah` and `Surah 2`, in any Arabic digits too.
pub fn passage(name: &str) -> Option<Passage> {
    let name = ascii_digits(name);
    let mut numbers = numbers_in(&name);
    // A number in a word counts only when there is no other kind.
    if !numbers.iter().all(Number::is_in_word) {
        numbers.retain(|number| !number.is_in_word());
    }
    if let Some(joined) = numbers.iter().find(|number| number.digits.len() == 2 * MOST_DIGITS) {
        let (chapter, verse) = joined.digits.split_at(MOST_DIGITS);
        return Some(Passage { chapter: chapter.parse().ok()?, verse: verse.parse().ok() });
    }
    let first = numbers.iter().position(|number| number.digits.len() <= MOST_DIGITS)?;
    let is_next_to_chapter = !numbers[first].after.contains(char::is_alphabetic);
    let verse = numbers.get(first + 1).filter(|next| is_next_to_chapter && next.digits.len() <= MOST_DIGITS);
    Some(Passage { chapter: numbers[first].digits.parse().ok()?, verse: verse.and_then(|it| it.digits.parse().ok()) })
}

fn numbers_in(name: &str) -> Vec<Number<'_>> {
    let mut numbers = Vec::new();
    let (mut before, mut rest) = name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
    while !rest.is_empty() {
        let (digits, tail) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
        let (after, next) = tail.split_at(tail.find(|letter: char| letter.is_ascii_digit()).unwrap_or(tail.len()));
        numbers.push(Number { before, digits, after });
        before = after;
        rest = next;
    }
    numbers
}

#[test]
fn names_are_read_as_they_come() {
    for (name, expected) in [
        ("001", Some((1, None))),
        ("002045", Some((2, Some(45)))),
        ("002_045", Some((2, Some(45)))),
        ("2 - 45", Some((2, Some(45)))),
        ("2 Al-Baqarah", Some((2, None))),
        ("002AlBaqarah", Some((2, None))),
        ("٠٠٢ البقرة", Some((2, None))),
        ("۰۰۲۰۴۵", Some((2, Some(45)))),
        ("Husary 128kbps 1961 - 018 Al-Kahf part 2", Some((18, None))),
        ("Husary_MP3_002", Some((2, None))),
        ("v2_018", Some((18, None))),
        ("Surah002_045", Some((2, Some(45)))),
        ("018 (1961)", Some((18, None))),
        ("introduction", None),
        ("20240105", None),
    ] {
        assert_eq!(passage(name).map(|found| (found.chapter, found.verse)), expected, "{name}");
    }
}
