/// Text as a search compares it: in lower case, without Arabic vowel signs and Quranic marks, and
/// with the letters that people type interchangeably made one.
pub fn search_form(text: &str) -> String {
    let fold = |letter| match letter {
        '\u{0610}'..='\u{061A}'
        | '\u{064B}'..='\u{065F}'
        | '\u{0670}'
        | '\u{06D6}'..='\u{06DC}'
        | '\u{06DF}'..='\u{06E4}'
        | '\u{06E7}'..='\u{06E8}'
        | '\u{06EA}'..='\u{06ED}' => None,
        'أ' | 'إ' | 'آ' | 'ٱ' => Some('ا'),
        'ة' => Some('ه'),
        'ى' => Some('ي'),
        other => Some(other),
    };
    text.chars().flat_map(char::to_lowercase).filter_map(fold).collect()
}
