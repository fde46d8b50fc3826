//! How alike two names are, whichever way each was put into Latin letters, and despite slips of the hand.

use super::letter_pairs::LetterPairs;
use crate::base::{is_space_or_hyphen, name_form, search_form};

/// How alike two spellings are, from 0 to 100.
pub(super) type Likeness = usize;

/// Comparing takes time by the square of the length, so what goes beyond any real name is left out.
const MOST_WORDS: usize = 8;
const LONGEST_WORD: usize = 24;

/// "The", as it is written before each sound, and "son of". One list has them where another does not.
const PARTICLES: [&str; 16] =
    ["al", "el", "ul", "ad", "an", "ar", "as", "at", "az", "ash", "ath", "bin", "ben", "ibn", "بن", "ابن"];

/// A name by its sound: `Ahmed El-Agamy` and `Ahmad Alajami` are both `ahmad`, `ajami`.
pub(super) struct Spelling {
    words: Vec<String>,
    joined: String,
}

impl Spelling {
    pub fn new(name: &str) -> Self {
        let folded = search_form(name);
        let words = folded.split(is_space_or_hyphen).map(name_form).filter(|word| !word.is_empty());
        let (particles, mut words): (Vec<_>, Vec<_>) = words.partition(|word| PARTICLES.contains(&word.as_str()));
        if words.is_empty() {
            words = particles;
        }
        let sounds = words.iter().map(|word| sound_of(word)).filter(|sound| !sound.is_empty());
        let words: Vec<_> = sounds.take(MOST_WORDS).collect();
        Self { joined: words.concat(), words }
    }

    /// The pairs of the whole name, and those at the ends of each word.
    pub fn letter_pairs(&self) -> LetterPairs {
        LetterPairs::of(self.words.iter().chain([&self.joined]).map(String::as_str)).distinct()
    }

    /// How alike this is to the part of `name` that is most like it. People often type a surname alone.
    pub fn likeness_to_part_of(&self, name: &Self) -> Likeness {
        /// Edits rate unrelated short words more highly than pairs do.
        const EDIT_HANDICAP: Likeness = 10;
        let our_pairs = LetterPairs::of([self.joined.as_str()]);
        let better = |best: Likeness, part: String| {
            // Pairs forgive words that have changed places, and edits forgive letters that have.
            let best = best.max(our_pairs.compare(&LetterPairs::of([part.as_str()])).likeness);
            if !could_reach(best + EDIT_HANDICAP + 1, &self.joined, &part) {
                return best;
            }
            best.max(likeness_by_edits(&self.joined, &part).saturating_sub(EDIT_HANDICAP))
        };
        let runs = (1..=name.words.len()).flat_map(|length| name.words.windows(length)).map(<[String]>::concat);
        let parts = runs.chain(name.without_middle());
        parts.filter(|part| could_reach(40, &self.joined, part)).fold(0, better)
    }

    /// Whether both are probably one person's whole name. One of them may lack the middle names.
    pub fn is_same_name_as(&self, other: &Self) -> bool {
        /// Different reciters with one long first name come to as much as 86.
        const LEAST: Likeness = 87;
        let is_same = |one: &str, other: &str| could_reach(LEAST, one, other) && likeness_by_edits(one, other) >= LEAST;
        is_same(&self.joined, &other.joined)
            || self.without_middle().is_some_and(|short| is_same(&short, &other.joined))
            || other.without_middle().is_some_and(|short| is_same(&short, &self.joined))
    }

    fn without_middle(&self) -> Option<String> {
        match &self.words[..] {
            [first, _, .., last] => Some(format!("{first}{last}")),
            _ => None,
        }
    }
}

/// One spelling for each sound that has several, no doubled letter, and no article in front.
fn sound_of(word: &str) -> String {
    let bare = ["al", "el", "ال"].iter().find_map(|article| word.strip_prefix(article));
    // "Ali" has no article.
    let word = bare.filter(|rest| rest.chars().count() > 2).unwrap_or(word);
    let mut letters = word.chars().filter(|letter| letter.is_alphanumeric()).take(LONGEST_WORD).peekable();
    let mut sounds = String::with_capacity(word.len());
    while let Some(letter) = letters.next() {
        let sound = match (letter, letters.peek()) {
            ('e', Some('e')) => {
                letters.next();
                'i'
            }
            ('p', Some('h')) => {
                letters.next();
                'f'
            }
            ('c', Some('h')) => 's',
            ('d', Some('h')) => 't',
            ('g', Some('h')) => 'g',
            ('g', _) => 'j',
            ('q', _) => 'k',
            ('e', _) => 'a',
            ('o', _) => 'u',
            ('y', _) => 'i',
            _ => letter,
        };
        if !sounds.ends_with(sound) {
            sounds.push(sound);
        }
    }
    sounds
}

/// Whether their lengths alone allow that likeness by edits.
fn could_reach(likeness: Likeness, one: &str, other: &str) -> bool {
    let lengths = [one, other].map(|text| text.chars().count());
    100 * lengths[0].min(lengths[1]) >= likeness * lengths[0].max(lengths[1])
}

fn likeness_by_edits(one: &str, other: &str) -> Likeness {
    let length = one.chars().count().max(other.chars().count());
    (100 * length.saturating_sub(strsim::osa_distance(one, other))).checked_div(length).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transliterations_of_one_name_sound_alike() {
        let spellings = [
            ("Ahmed El-Agamy", "Ahmad Alajami"),
            ("Rachid ibn Mustapha", "Rasheed Mustafa"),
            ("Yousef al Hudhaify", "Yusef Alhuthaifi"),
            ("Tawfeeq As-Sayegh", "Tawfik Sayegh"),
            ("أحمد بن علي العجمي", "احمد علی عجمی"),
        ];
        for (one, other) in spellings {
            assert_eq!(Spelling::new(one).words, Spelling::new(other).words);
        }
        assert_eq!(Spelling::new("Ali Ghamdi").words, ["ali", "ghamdi"]);
    }

    #[test]
    fn a_shared_first_name_or_surname_does_not_make_the_same_name() {
        let is_same = |one, other| Spelling::new(one).is_same_name_as(&Spelling::new(other));
        assert!(is_same("Idris Abkar", "Idrees Abkr"));
        assert!(is_same("Mishary Rashid Alafasy", "Mishari al-Afasi"));
        assert!(is_same("Mahmoud Hosary", "Mahmoud Khalil Al-Hussary"));
        assert!(!is_same("Abdullah Al-Khalaf", "Abdullah Khayyat"));
        assert!(!is_same("Yasser Al-Dosari", "Sami Al-Dosari"));
        assert!(!is_same("Ahmad", "Ahmad Saber"));
        assert!(!is_same("?", "!"));
    }
}
