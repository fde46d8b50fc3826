//! Properties of ids, cursors and times: each reads back what was written, and no text makes one panic.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use proptest::{
    collection::{btree_set, vec},
    prelude::*,
    test_runner::RngSeed,
};

use super::{Code, Entity, Id, PageRequest, Timestamp, split_id};

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..ProptestConfig::default() }
}

struct Named;

impl Entity for Named {
    const TYPE: &str = "Named";
    const NOUN: &str = "named thing";
    type Key = String;
}

struct Numbered;

impl Entity for Numbered {
    const TYPE: &str = "Numbered";
    const NOUN: &str = "numbered thing";
    type Key = i64;
}

fn given<T>(text: String) -> Id<T> {
    async_graphql::InputType::parse(Some(text.into())).ok().unwrap()
}

/// Text of any kind, and base64 that gets past the first step of decoding.
fn opaque_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "(?s).{0,300}",
        vec(any::<u8>(), 0..300).prop_map(|bytes| URL_SAFE_NO_PAD.encode(bytes)),
        r#"(Numbered:)?[\[\]{}",:0-9eE.\\u-]{0,40}"#.prop_map(|text| URL_SAFE_NO_PAD.encode(text)),
        (0..20_000_usize).prop_map(|depth| URL_SAFE_NO_PAD.encode("[".repeat(depth))),
    ]
}

/// Every key that paging gives, in order, when it follows the cursors to the end.
fn walk(keys: &[(String, i64)], size: i32, backward: bool) -> Vec<(String, i64)> {
    let mut seen = Vec::new();
    let mut cursor = None;
    loop {
        let wanted = (Some(size), cursor);
        let unused = (None, None);
        let request =
            if backward { PageRequest::new(unused, wanted, 10) } else { PageRequest::new(wanted, unused, 10) };
        let page = request.unwrap().slice(keys.to_vec(), Clone::clone).unwrap();
        let (edge, more) = if backward { (0, page.has_previous) } else { (page.rows.len().max(1) - 1, page.has_next) };
        cursor = page.cursor(edge);
        let at = if backward { 0 } else { seen.len() };
        seen.splice(at..at, page.rows);
        if !more {
            return seen;
        }
    }
}

/// From the year 1 to late in 9999, on a whole second or not.
fn instant() -> impl Strategy<Value = jiff::Timestamp> {
    (-62_135_500_000_i64..253_402_000_000, prop_oneof![Just(0), 0..1_000_000_i64])
        .prop_map(|(seconds, micros)| jiff::Timestamp::from_microsecond(seconds * 1_000_000 + micros).unwrap())
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn an_id_gives_back_its_key_and_only_to_its_own_type(name in "(?s).{0,40}", number: i64) {
        prop_assert_eq!(split_id(&Named::id_of(&name)), Some(("Named".into(), name.clone())));
        prop_assert_eq!(Id::<Named>::of(&name).key().unwrap(), name);
        prop_assert_eq!(Id::<Numbered>::of(&number).key().unwrap(), number);
        prop_assert_eq!(given::<Named>(Numbered::id_of(&number).0).key().unwrap_err().code, Code::NotFound);
    }

    #[test]
    fn any_text_is_an_id_or_briefly_not_found(text in opaque_text()) {
        if let Err(error) = given::<Numbered>(text).key() {
            prop_assert_eq!(error.code, Code::NotFound);
            prop_assert!(error.message.chars().count() < 250);
        }
    }

    #[test]
    fn cursors_visit_every_row_once_in_both_directions(
        keys in btree_set(("(?s).{0,3}", any::<i64>()), 0..20),
        size in 1..8,
        backward: bool,
    ) {
        let keys = Vec::from_iter(keys);
        prop_assert_eq!(walk(&keys, size, backward), keys);
    }

    #[test]
    fn any_text_is_a_cursor_or_invalid(text in opaque_text()) {
        let request = PageRequest::new((None, Some(text)), (None, None), 10).unwrap();
        let refusals = [
            request.bounds::<i64>().err(),
            request.bounds::<(Timestamp, String)>().err(),
            request.bounds::<serde_json::Value>().err(),
        ];
        prop_assert!(refusals[0].is_some() || refusals[1].is_some());
        for error in refusals.into_iter().flatten() {
            prop_assert_eq!(error.details, [("field", "after".into())]);
        }
    }

    #[test]
    fn a_time_has_no_fraction_or_six_digits_and_reads_back(instant in instant()) {
        let text = Timestamp::from(instant).to_string();
        prop_assert_eq!(text.len(), if instant.subsec_nanosecond() == 0 { 20 } else { 27 });
        prop_assert_eq!(text.parse::<jiff::Timestamp>().unwrap(), instant);
        prop_assert_eq!(text.parse::<Timestamp>().unwrap(), instant.into());
    }

    #[test]
    fn every_spelling_of_an_instant_reads_as_that_instant(instant in instant(), minutes in -1439..1440) {
let time = Timestamp::from(instant);
let offset = jiff::tz::Offset::from_seconds(minutes * 60).unwrap();
        let spellings = [instant.display_with_offset(offset).to_string(), format!("{instant:.9}"), time.civil().to_string()];
        for text in spellings {
            prop_assert_eq!(text.parse::<Timestamp>().unwrap(), time, "{}", text);
        }
    }

    #[test]
    fn any_text_that_reads_as_a_time_can_be_written_and_read_again(
        text in prop_oneof![
            "(?s).{0,40}",
            r"(0000|1969|9999|[+-]00[0-9]{4})-(01|12)-(0[12]|3[01])[T ][0-2][03]:59:[056][09](\.[0-9]{0,10})?(Z|[+-][0-2][05]:59)?",
        ],
    ) {
        if let Ok(time) = text.parse::<Timestamp>() {
            prop_assert_eq!(time.to_string().parse::<Timestamp>().unwrap(), time);
        }
    }
}
