//! Sidecars: YAML files that sit beside recordings and say how to treat them.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{
    ascii_digits,
    formats::is_media_suffix,
    text_input::{self, ExpansionLimits, check_text},
};

/// The largest sidecar. Read one byte more, so that [`parse`] can tell when a file is over.
pub const MOST_BYTES: usize = 65_536;
const SUFFIX: &str = ".yaml";
const MOST_SPEAKERS: usize = 64;
const NAME: usize = 120;
const VERSES: RangeInclusive<i32> = 1..=286;

const MISNAMED_SUFFIX: &str = ".yml";
/// The keys that [`parse`] acts on.
const KNOWN_KEYS: [&str; 9] =
    ["title", "speakers", "domain_pack", "notes", "max_speakers", "num_speakers", "delivery", "chapter", "verse"];

/// Serialises as the mapping that was read, without the keys that it left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sidecar {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub speakers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain_pack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_speakers: Option<i32>,
    /// The exact count, which wins over `max_speakers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub num_speakers: Option<i32>,
    /// A delivery's slug.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chapter: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "stored_verse")]
    pub verse: Option<i32>,
    /// Kept, and not acted on.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Sidecar {
    /// A sentence for each kept key that looks like a slip for a known one. They name keys but never values.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |key: &String| {
            let known = nearly_known(key)?;
            Some(format!("The sidecar key `{}` is not acted on. Did you mean `{known}`?", key.escape_debug()))
        };
        self.other.keys().filter_map(warning).collect()
    }
}

/// Letter case and separators count for nothing. A short key may be one edit away, and a long one two.
fn nearly_known(key: &str) -> Option<&'static str> {
    let letters = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    let typed = letters(key);
    let distances = KNOWN_KEYS.into_iter().map(|known| (strsim::osa_distance(&typed, &letters(known)), known));
    let near = distances.filter(|(distance, known)| *distance <= if known.len() < 8 { 1 } else { 2 });
    near.min().map(|(_, known)| known)
}

/// A run that was frozen while `verse` was only a kept key may hold anything under it, and must still be readable.
fn stored_verse<'de, D: Deserializer<'de>>(stored: D) -> Result<Option<i32>, D::Error> {
    Ok(number(&Value::deserialize(stored)?, VERSES).ok())
}

/// Names keys and lines but never values, so it is safe to log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("The sidecar {0}")]
pub struct SidecarError(String);

pub fn parse(bytes: &[u8]) -> Result<Sidecar, SidecarError> {
    if bytes.len() > MOST_BYTES {
        return Err(SidecarError(format!("is larger than {MOST_BYTES} bytes. Shorten it.")));
    }
    let mut keys =
        Keys(text_input::mapping(bytes, ExpansionLimits { nodes: 10_000, bytes: 256 << 10 }).map_err(SidecarError)?);
    let sidecar = Sidecar {
        title: keys.take("title", |value| text(value, 300, &[]))?,
        speakers: keys.take("speakers", speakers)?.unwrap_or_default(),
        domain_pack: keys.take("domain_pack", |value| text(value, NAME, &[]))?,
        notes: keys.take("notes", |value| text(value, 10_000, &['\n', '\r']))?,
        max_speakers: keys.take("max_speakers", |value| number(value, 1..=20))?,
        num_speakers: keys.take("num_speakers", |value| number(value, 1..=20))?,
        delivery: keys.take("delivery", |value| text(value, NAME, &[]))?,
        chapter: keys.take("chapter", |value| number(value, 1..=114))?,
        verse: keys.take("verse", |value| number(value, VERSES))?,
        other: keys.0,
    };
    if sidecar.chapter.is_some() && sidecar.delivery.is_none() {
        return Err(SidecarError("has a `chapter` but no `delivery`. Add the delivery's slug.".to_owned()));
    }
    if sidecar.verse.is_some() && sidecar.chapter.is_none() {
        return Err(SidecarError("has a `verse` but no `chapter`. Add the chapter's number.".to_owned()));
    }
    Ok(sidecar)
}

struct Keys(Map<String, Value>);

impl Keys {
    /// A key without a value counts as left out.
    fn take<T>(&mut self, key: &str, read: impl Fn(&Value) -> Result<T, String>) -> Result<Option<T>, SidecarError> {
        let value = self.0.shift_remove(key).filter(|value| !value.is_null());
        value.as_ref().map(read).transpose().map_err(|problem| SidecarError(format!("key `{key}` {problem}")))
    }
}

fn text(value: &Value, longest: usize, also_allowed: &[char]) -> Result<String, String> {
    let text = value.as_str().ok_or("is not text. Put it in quotes.")?.trim();
    check_text(text, longest, also_allowed).map(|()| text.to_owned())
}

fn speakers(value: &Value) -> Result<Vec<String>, String> {
    let names = value.as_array().ok_or("is not a list. Write it as [first name, second name].")?;
    if names.len() > MOST_SPEAKERS {
        return Err(format!("has more than {MOST_SPEAKERS} names. Remove some."));
    }
    names.iter().map(|name| text(name, NAME, &[]).map_err(|problem| format!("has a name that {problem}"))).collect()
}

fn number(value: &Value, range: RangeInclusive<i32>) -> Result<i32, String> {
    let number = value.as_i64().or_else(|| ascii_digits(value.as_str()?).trim().parse().ok());
    let number = number.and_then(|number| i32::try_from(number).ok()).filter(|number| range.contains(number));
    number.ok_or_else(|| format!("is not a whole number from {} to {}.", range.start(), range.end()))
}

/// Whether a file's name ends as a recording's does.
pub fn is_media_name(name: &str) -> bool {
    media_stem(name).is_some()
}

fn media_stem(name: &str) -> Option<&str> {
    let (stem, suffix) = name.rsplit_once('.')?;
    is_media_suffix(suffix).then_some(stem)
}

/// The sidecar name that can belong to no other recording.
pub fn full_name(recording: &str) -> String {
    format!("{recording}{SUFFIX}")
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Paired {
    None,
    /// The name of the recording's sidecar.
    Sidecar(String),
    /// The name of a sidecar that could as well be another recording's.
    Ambiguous(String),
}

/// Which sidecar in one directory belongs to which recording.
#[derive(Debug, Default)]
pub struct Pairing {
    sidecars: HashSet<String>,
    /// The names that end in `.yml`.
    misnamed: HashSet<String>,
    /// The names of recordings, by their stem in lower case.
    recordings: HashMap<String, Vec<String>>,
}

/// Takes the names in one directory. Each look-up then costs the same however many there are.
pub fn pairing<'a>(names: impl IntoIterator<Item = &'a str>) -> Pairing {
    let mut pairing = Pairing::default();
    for name in names {
        if name.ends_with(SUFFIX) {
            pairing.sidecars.insert(name.to_owned());
        } else if name.ends_with(MISNAMED_SUFFIX) {
            pairing.misnamed.insert(name.to_owned());
        } else if let Some(stem) = media_stem(name) {
            pairing.recordings.entry(stem.to_lowercase()).or_default().push(name.to_owned());
        }
    }
    pairing
}

impl Pairing {
    pub fn of(&self, recording: &str) -> Paired {
        self.pair(recording, |base| self.sidecars.get(&full_name(base)))
    }

    /// The name of a `.yml` file that would be the recording's sidecar if it ended in `.yaml`.
    pub fn misnamed(&self, recording: &str) -> Option<String> {
        let either = |base: &str| {
            self.sidecars.get(&full_name(base)).or_else(|| self.misnamed.get(&format!("{base}{MISNAMED_SUFFIX}")))
        };
        match self.pair(recording, either) {
            Paired::Sidecar(name) if name.ends_with(MISNAMED_SUFFIX) => Some(name),
            _ => None,
        }
    }

    /// `find` takes a sidecar's name without its suffix.
    fn pair<'a>(&self, recording: &str, find: impl Fn(&str) -> Option<&'a String>) -> Paired {
        if let Some(name) = find(recording) {
            return Paired::Sidecar(name.clone());
        }
        let stem = recording.rsplit_once('.').map_or(recording, |(stem, _)| stem);
        let Some(name) = find(stem) else {
            return Paired::None;
        };
        // `001.mp3.yaml` is the sidecar of `001.mp3`, even beside `001.mp3.wav`.
        if media_stem(stem).is_some_and(|shorter| self.with_stem(shorter).any(|other| other == stem)) {
            return Paired::None;
        }
        match self.with_stem(stem).any(|other| other != recording) {
            true => Paired::Ambiguous(name.clone()),
            false => Paired::Sidecar(name.clone()),
        }
    }

    fn with_stem(&self, stem: &str) -> impl Iterator<Item = &String> {
        self.recordings.get(&stem.to_lowercase()).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fault(text: &str) -> String {
        parse(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_sidecar_reads_the_same_with_crlf_and_a_byte_order_mark() {
        let clean = "title: الفاتحة\nspeakers: [Husary]\nnotes: |\n  one\n  two\ndelivery: husary\nchapter: 010\n\
                     domain_pack:\nstudio: {room: 2}\n";
        let expected = json!({
            "title": "الفاتحة", "speakers": ["Husary"], "notes": "one\ntwo", "delivery": "husary", "chapter": 10,
            "studio": { "room": 2 },
        });
        for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            assert_eq!(json!(parse(text.as_bytes()).unwrap()), expected);
        }
        for empty in ["", "\u{feff}", "# nothing yet\n", "---\n"] {
            assert_eq!(parse(empty.as_bytes()), Ok(Sidecar::default()));
        }
    }

    #[test]
    fn a_fault_names_its_key_and_not_its_value() {
        for (text, named) in [
            ("title: [secret]", "`title` is not text"),
            ("title: \"secret\\nline\"", "U+000A"),
            ("title: ' '", "`title` is blank"),
            ("speakers: secret", "`speakers` is not a list"),
            ("num_speakers: 21", "from 1 to 20"),
            ("chapter: 2", "no `delivery`"),
            ("delivery: secret\nverse: 2", "no `chapter`"),
            ("delivery: secret\nchapter: 2\nverse: 287", "from 1 to 286"),
            ("title: secret\ntitle: secret", "line 2"),
            ("a: &a {b: secret}\n<<: *a", "line 2"),
            ("title: secret: more", "line 1"),
            ("- secret", "not a mapping"),
        ] {
            let fault = fault(text);
            assert!(fault.contains(named) && !fault.contains("secret"), "{fault}");
        }
        assert!(parse(b"\xff\xfet\0").unwrap_err().to_string().contains("UTF-8"));
    }

    #[test]
    fn numbers_may_be_in_arabic_or_persian_digits() {
        let sidecar = parse("delivery: husary\nchapter: ٠٠٢\nverse: ۲۸۶\ntitle: جزء ٣".as_bytes()).unwrap();
        assert_eq!(json!(sidecar), json!({ "title": "جزء ٣", "delivery": "husary", "chapter": 2, "verse": 286 }));
        assert_eq!(ascii_digits("٠١٢٣٤٥٦٧٨٩_۰۱۲۳۴۵۶۷۸۹ ب"), "0123456789_0123456789 ب");
    }

    #[test]
    fn a_stored_sidecar_is_readable_whatever_its_verse_holds() {
        let verse = |stored| serde_json::from_value::<Sidecar>(json!({ "verse": stored })).unwrap().verse;
        assert_eq!(verse(json!(7)), Some(7));
        assert_eq!(verse(json!("1-7")), None);
    }

    #[test]
    fn a_key_that_is_nearly_right_is_kept_with_a_warning() {
        let warnings = |key: &str| parse(format!("{key}: secret").as_bytes()).unwrap().warnings();
        for (typed, meant) in [
            ("Title", "title"),
            ("chpater", "chapter"),
            ("speaker", "speakers"),
            ("domainPack", "domain_pack"),
            ("num-speaker", "num_speakers"),
            ("verses", "verse"),
        ] {
            assert_eq!(
                warnings(typed),
                [format!("The sidecar key `{typed}` is not acted on. Did you mean `{meant}`?")]
            );
        }
        for unrelated in ["title", "studio", "date", "version", "time"] {
            assert!(warnings(unrelated).is_empty(), "{unrelated}");
        }
    }

    #[test]
    fn a_yml_is_misnamed_only_if_renaming_it_would_make_it_the_sidecar() {
        let misnamed = |names: &[&str]| pairing(names.iter().copied()).misnamed(names[0]);
        assert_eq!(misnamed(&["a.M4B", "a.yml"]).unwrap(), "a.yml");
        assert_eq!(misnamed(&["a.mp3", "a.yaml", "a.mp3.yml"]).unwrap(), "a.mp3.yml");
        assert_eq!(misnamed(&["a.mp3", "a.yml", "a.mp3.yaml"]), None);
        assert_eq!(misnamed(&["a.mp3", "a.caf", "a.yml"]), None);
        assert_eq!(misnamed(&["a.mp3", "b.yml"]), None);
    }

    #[test]
    fn limits_apply_to_what_aliases_expand_to() {
        let repeated = |anchor: &str, times| format!("a: &a {anchor}\nb: [{}]", vec!["*a"; times].join(","));
        let list = format!("[{}]", vec!["x"; 1000].join(","));
        parse(repeated(&list, 5).as_bytes()).unwrap();
        assert!(fault(&repeated(&list, 11)).contains("YAML"));
        assert!(fault(&repeated(&"x".repeat(30_000), 9)).contains("YAML"));
        assert!(fault(&format!("a: {}{}", "[".repeat(33), "]".repeat(33))).contains("YAML"));
        assert!(fault(&"#".repeat(MOST_BYTES + 1)).contains("larger than"));
    }

    #[test]
    fn the_full_name_decides_and_a_stem_must_be_unshared() {
        let of = |names: &[&str]| pairing(names.iter().copied()).of(names[0]);
        assert_eq!(of(&["a.mp3", "a.flac", "a.yaml", "a.mp3.yaml"]), Paired::Sidecar("a.mp3.yaml".into()));
        assert_eq!(of(&["a.mp3", "a.txt", "a.yaml"]), Paired::Sidecar("a.yaml".into()));
        assert_eq!(of(&["a.mp3", "A.FLAC", "a.yaml"]), Paired::Ambiguous("a.yaml".into()));
        assert_eq!(of(&["a.mp3", "a.yml"]), Paired::None);
        assert_eq!(of(&["a.mp3.wav", "a.mp3", "a.mp3.yaml"]), Paired::None);
    }
}
