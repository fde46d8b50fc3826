//! The contract on who may turn an item's stored path into a place on the disk.

use std::{collections::BTreeSet, fs, path::Path};

use super::files_in;

/// `file: function` for each function of the product that holds one of `calls`. The disk's own
/// methods, the path types and the executor of operations are left out, being openers throughout. So is the
/// runtime, which knows no feature, and whose `location` is a place in a document.
fn callers_of(calls: &[&str]) -> BTreeSet<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut callers = BTreeSet::new();
    for path in files_in(&source).iter().filter(|path| path.extension().is_some_and(|suffix| suffix == "rs")) {
        let file = path.strip_prefix(&source).unwrap().to_str().unwrap().trim_start_matches("domain/");
        let mut function = "";
        let text = fs::read_to_string(path).unwrap();
        let is_exempt = ["library/disk", "library/paths.rs", "operations/", "graphql/runtime/"]
            .iter()
            .any(|part| file.starts_with(part));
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
        "ingest/acquisition.rs: publish",
        "library/bucket/copying.rs: stage_copy",
        "library/integrity.rs: hash_recording",
        "runs/playback.rs: open_source",
        "runs/prepare.rs: decode",
    ];
    assert_eq!(Vec::from_iter(callers_of(&["open_recording"])), allowed);
}

#[test]
fn only_these_functions_look_at_the_place_of_a_current_path() {
    let allowed = [
        "ingest/download.rs: acquire",
        "ingest/download.rs: land",
        "ingest/reconcile.rs: look_at_item",
        "ingest/reconcile.rs: look_at_items",
        "ingest/reconcile.rs: lose",
        "ingest/scan.rs: insert_all",
        "ingest/submit_path.rs: item",
        "ingest/submit_path.rs: look_at_path",
        "ingest/submit_path.rs: submit_path",
        "library/bucket/fetching.rs: fetch_if_absent",
        "library/bucket/fetching.rs: restore_sidecar",
        "library/integrity.rs: hash_replacement",
        "library/integrity.rs: relink_item",
        "library/links.rs: link_directory",
        "library/owners.rs: paths_by_composed_form",
        "library/preview.rs: read_disk",
        "library/sidecars.rs: locate",
        "library/sidecars.rs: of_item",
        "library/sidecars.rs: warnings",
    ];
    assert_eq!(Vec::from_iter(callers_of(&[".location()", ".is_missing("])), allowed);
}

#[test]
fn only_these_functions_say_where_a_recording_is() {
    let allowed = [
        "ingest/acquisition.rs: landed",
        "ingest/cutover.rs: import_item",
        "ingest/reconcile.rs: hash_new_files",
        "ingest/scan.rs: examine",
        "ingest/submit_path.rs: look_at_path",
        "library/integrity.rs: hash_replacement",
        "library/items.rs: place_at",
    ];
    assert_eq!(
        Vec::from_iter(callers_of(&["CurrentPath::placed_at", "CurrentPath::from_str", "parse::<CurrentPath>"])),
        allowed
    );
}

/// Text could be parsed into a path of another type. These only compare it, show it and page by it.
#[test]
fn only_these_functions_take_the_text_of_a_source_path() {
    let allowed = [
        "graphql/schema/catalog/types.rs: media_items",
        "ingest/acquisition.rs: replay",
        "library/bucket/copying.rs: copy_next",
        "library/integrity.rs: check",
        "library/items.rs: label",
    ];
    assert_eq!(Vec::from_iter(callers_of(&["source_path.to_string"])), allowed);
}
