//! The contract on who may turn an item's stored path into a place on the disk.

use std::{collections::BTreeSet, fs, path::Path};

use super::files_in;

/// `file: function` for each function of the product that holds one of `calls`. The disk's own
/// methods, the path types and the executor of operations are left out, being openers throughout.
fn callers_of(calls: &[&str]) -> BTreeSet<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut callers = BTreeSet::new();
    for path in files_in(&source).iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "rs")) {
        let file = path.strip_prefix(&source).unwrap().to_str().unwrap().trim_start_matches("domain/");
        let mut function = "";
        let text = fs::read_to_string(path).unwrap();
        let is_exempt =
            ["library/disk", "library/paths.rs", "library/operations/"].iter().any(|part| file.starts_with(part));
        for line in text.lines().filter(|_| !is_exempt) {
            if let Some((_, declared)) = line.split_once("fn ") {
                function = declared.split(['(', '<']).next().unwrap();
            } else if calls.iter().any(|call| line.contains(call)) {
                callers.insert(format!("{file}: {function}"));
            }
        }
    }
    callers
}

#[test]
fn only_these_functions_open_a_recording() {
    let allowed = [
        "library/integrity.rs: hash",
        "runs/acquisition.rs: publish",
        "runs/prepare.rs: write_artifacts",
        "runs/scan.rs: find_lookalikes",
    ];
    assert_eq!(Vec::from_iter(callers_of(&["open_recording"])), allowed);
}

#[test]
fn only_these_functions_look_at_the_place_of_a_current_path() {
    let allowed = [
        "library/integrity.rs: hash_replacement",
        "library/integrity.rs: relink_item",
        "library/owners.rs: respelled",
        "library/sidecars.rs: locate",
        "runs/scan.rs: examine",
        "runs/scan.rs: find_lookalikes",
        "runs/scan.rs: ingest_batch",
        "runs/submit.rs: ingest",
        "runs/submit.rs: look_at_path",
        "runs/submit.rs: submit_path",
    ];
    assert_eq!(Vec::from_iter(callers_of(&[".location()", ".is_missing("])), allowed);
}

#[test]
fn only_these_functions_say_where_a_recording_is() {
    let allowed = [
        "library/integrity.rs: hash_replacement",
        "runs/acquisition.rs: landed",
        "runs/cutover.rs: import_item",
        "runs/scan.rs: examine",
        "runs/submit.rs: look_at_path",
    ];
    assert_eq!(
        Vec::from_iter(callers_of(&["CurrentPath::placed_at", "CurrentPath::from_str", "parse::<CurrentPath>"])),
        allowed
    );
}

/// Text could be parsed into a path of another type. These only compare it and page by it.
#[test]
fn only_these_functions_take_the_text_of_a_source_path() {
    let allowed = ["library/integrity.rs: check", "runs/acquisition.rs: replay"];
    assert_eq!(Vec::from_iter(callers_of(&["source_path.to_string"])), allowed);
}
