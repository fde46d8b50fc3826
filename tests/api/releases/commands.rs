//! The command line.

use std::collections::BTreeSet;

use tempfile::TempDir;

use super::Release;
use crate::support::inspector;

/// All that a help page offers: `--flag`, `-f`, `--flag or VARIABLE`, and `--flag=choice`.
fn offers(help: &str) -> BTreeSet<String> {
    let mut offers = BTreeSet::new();
    for entry in flag_entries(help) {
        let words: Vec<_> = entry.iter().map(|word| word.trim_end_matches([',', '=', ']', '.'])).collect();
        let names: Vec<_> = words.iter().take_while(|word| word.starts_with('-')).collect();
        let flag = names.last().unwrap();
        offers.extend(names.iter().map(|name| name.to_string()));
        for index in 0..words.len() {
            match &words[index..] {
                ["[env:", variable, ..] | [variable, "works", "too", ..] => {
                    offers.insert(format!("{flag} or {variable}"));
                }
                ["[possible", "values:", ..] => {
                    let choices = entry[index + 2..].join(" ");
                    let choices = choices.split(']').next().unwrap().split(", ");
                    offers.extend(choices.map(|choice| format!("{flag}={choice}")));
                }
                _ => {}
            }
        }
    }
    offers
}

/// The words of each flag's entry, however its lines are wrapped.
fn flag_entries(help: &str) -> Vec<Vec<&str>> {
    let mut entries: Vec<Vec<&str>> = Vec::new();
    let mut is_in_entry = false;
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        // A wrapped description may also start with a flag's name, but it is indented further.
        if line.starts_with("  -") || line.starts_with("      --") {
            entries.push(Vec::new());
            is_in_entry = true;
        }
        is_in_entry &= line.starts_with(' ');
        if is_in_entry {
            entries.last_mut().unwrap().extend(line.split_whitespace());
        }
    }
    entries
}

#[test]
fn no_command_flag_or_variable_has_gone() {
    let folder = TempDir::new().unwrap();
    let mut gone = Vec::new();
    for release in Release::all() {
        for page in release.text("help.txt").split("$ inspector ").skip(1) {
            let (arguments, released_help) = page.split_once('\n').unwrap();
            // The help would show the value of any variable that is set.
            let output = inspector(folder.path()).env_clear().args(arguments.split(' ')).output().unwrap();
            assert!(output.status.success(), "`inspector {arguments}` has gone");
            let offered = offers(&String::from_utf8(output.stdout).unwrap());
            gone.extend(offers(released_help).difference(&offered).map(|offer| format!("{arguments}: {offer}")));
        }
    }
    assert!(gone.is_empty(), "a release offered these: {gone:#?}");
}

#[test]
fn every_kind_of_offer_is_read_from_a_help_page() {
    let offered = offers(&Release::all()[0].text("help.txt"));
    let expected = [
        "-h",
        "--unfenced",
        "--dry-run",
        "--log-format=json",
        "--operator-token or INSPECTOR_OPERATOR_TOKEN",
        "--oauth-client-id or OAUTH_CLIENT_ID",
        "--media-root or INSPECTOR_MEDIA_ROOT",
        "--media-root or MEDIA_ROOT",
    ];
    for offer in expected {
        assert!(offered.contains(offer), "{offer} is not among {offered:#?}");
    }
}
