//! Folds away what does not tell one spelling from another.
//!
//! Each letter is folded without regard to its neighbours, so a part of a text is still a part of it afterwards.

use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Text as a search compares it: in one Unicode form and in lower case, without marks, and with the letters that
/// people type interchangeably made one.
pub fn search_form(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Decomposing also parts a hamza from its seat, as a mark.
    text.nfkd().flat_map(char::to_lowercase).filter_map(fold_letter).collect()
}

/// [`search_form`] without spaces, hyphens and apostrophes, which people put into a name as they please.
pub fn name_form(name: &str) -> String {
    let mut folded = search_form(name);
    folded.retain(|letter| !is_space_or_hyphen(letter) && !is_apostrophe(letter));
    folded
}

pub fn is_space_or_hyphen(letter: char) -> bool {
    letter.is_whitespace() || get_general_category(letter) == GeneralCategory::DashPunctuation
}

/// An apostrophe, or any of the signs that stand for hamza and ayn.
fn is_apostrophe(letter: char) -> bool {
    matches!(letter, '\'' | '`' | '‘' | '’' | '‛' | '′' | 'ʹ' | 'ʻ' | 'ʼ' | 'ʽ' | 'ʾ' | 'ʿ' | 'ء')
}

fn fold_letter(letter: char) -> Option<char> {
    const TATWEEL: char = '\u{0640}';
    const SMALL_WAW: char = '\u{06E5}';
    const SMALL_YEH: char = '\u{06E6}';
    Some(match letter {
        TATWEEL | SMALL_WAW | SMALL_YEH => return None,
        'ٱ' => 'ا',
        'ة' | 'ۃ' | 'ہ' | 'ھ' | 'ە' => 'ه',
        'ى' | 'ی' | 'ے' | 'ې' | 'ێ' => 'ي',
        'ک' | 'ڪ' | 'گ' => 'ك',
        'پ' => 'ب',
        'ٹ' => 'ت',
        'چ' => 'ج',
        'ڈ' => 'د',
        'ڑ' => 'ر',
        'ژ' => 'ز',
        'ڤ' => 'ف',
        'ں' => 'ن',
        'ۆ' => 'و',
        'ı' => 'i',
        // Direction marks and joiners are format characters.
        _ if is_combining_mark(letter) || get_general_category(letter) == GeneralCategory::Format => return None,
        _ => letter,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_name_fold_alike() {
        let spellings = [
            ("Ṣāber", "saber"),
            ("S\u{323}a\u{304}ber", "ＳＡＢＥＲ"),
            ("Saʿūd Al–Shuraim", "sa'ud  alshuraim"),
            ("Işık", "ISIK"),
            ("ﺻﺎﺑﺮ", "صابر"),
            ("أَحْمـَد", "احمد"),
            ("\u{200F}عبد\u{200C}الله\u{202C}", "عبد ﷲ"),
            ("زکی", "زكي"),
            ("عبداللہ", "عبدالله"),
            ("حمزۃ", "حمزة"),
            ("پرهیزگار", "برهيزكار"),
            ("فؤاد", "فواد"),
            ("البارئ", "الباري"),
            ("علاء", "علا"),
        ];
        for (one, other) in spellings {
            assert_eq!(name_form(one), name_form(other));
        }
    }

    #[test]
    fn what_tells_names_apart_is_kept() {
        for (one, other) in [("حسن", "حسين"), ("سعد", "صعد"), ("Saad", "Sad"), ("100%", "100")] {
            assert_ne!(name_form(one), name_form(other));
        }
        assert_eq!(search_form("Al-Husary/1 a.mp3"), "al-husary/1 a.mp3");
    }

    /// Latin and Arabic, with their marks.
    const LETTERS: &str = "[ -~\u{C0}-\u{36F}\u{600}-\u{6FF}]{0,6}";

    proptest! {
        #[test]
        fn a_part_of_a_name_is_still_a_part_once_folded(parts in [LETTERS, "\\PC{0,6}", LETTERS]) {
            prop_assert_eq!(name_form(&parts.concat()), parts.map(|part| name_form(&part)).concat());
        }
    }
}
