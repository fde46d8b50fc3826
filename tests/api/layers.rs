//! Imports point one way.

use std::path::{Path, PathBuf};

/// From the bottom up. A module may import from itself and from those before it.
const LAYERS: &str = "base bucket media replica
    domain::viewer domain::db domain::audit domain::access domain::idempotency domain::guides domain::catalog
    domain::activity domain::review domain::reports domain::library domain::runs domain::rollback domain::import domain::demo
    graphql http app cli";

/// Crates that only one layer may name.
const HOMES: [(&str, &str); 3] = [("axum", "http"), ("aws_sdk_s3", "bucket"), ("dataloader", "graphql")];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Every path in a file's code, with `a::{b, c}` written out.
fn paths(source: &str) -> Vec<String> {
    let (mut found, mut groups, mut path) = (Vec::new(), vec![String::new()], String::new());
    for letter in source.lines().flat_map(|line| line.split("//").next().unwrap().chars().chain(['\n'])) {
        if letter.is_alphanumeric() || "_:".contains(letter) {
            path.push(letter);
            continue;
        }
        let whole = format!("{}{}", groups.last().unwrap(), std::mem::take(&mut path));
        match letter {
            '{' => groups.push(if whole.ends_with("::") { whole } else { String::new() }),
            _ => found.push(whole),
        }
        if letter == '}' && groups.len() > 1 {
            groups.pop();
        }
    }
    found
}

fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    LAYERS.split_whitespace().enumerate().find(|(_, layer)| format!("{path}::").starts_with(&format!("{layer}::")))
}

/// What is wrong with the imports of `module`, such as `domain::catalog::reciters`.
fn faults(module: &str, source: &str) -> Vec<String> {
    let (rank, layer) = layer_of(module).unwrap_or_else(|| panic!("give {module} a place in LAYERS"));
    let is_fault = |path: &String| {
        let (mut base, mut rest) = (module.trim_end_matches("::mod"), path.as_str());
        while let Some(up) = rest.strip_prefix("super::") {
            (base, rest) = (base.rsplit_once("::").map_or("crate", |(parent, _)| parent), up);
        }
        let whole =
            if rest == path { path.clone() } else { format!("crate::{base}::{rest}").replace("crate::crate", "crate") };
        let is_above = whole.strip_prefix("crate::").and_then(layer_of).is_some_and(|(other, _)| other > rank);
        is_above || HOMES.iter().any(|(name, home)| path.starts_with(&format!("{name}::")) && layer != *home)
    };
    paths(source).into_iter().filter(is_fault).map(|path| format!("{module} imports {path}")).collect()
}

#[test]
fn each_layer_imports_only_from_those_beneath_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for file in sources(&root) {
        let module = file.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('/', "::");
        if !["lib", "main", "domain::mod"].contains(&module.as_str()) {
            found.extend(faults(&module, &std::fs::read_to_string(file).unwrap()));
        }
    }
    assert_eq!(found, [] as [&str; 0]);
}

#[test]
fn an_import_from_above_is_found_however_it_is_written() {
    let source =
        "use crate::{base::Error, domain::{db::Tx, review::Claim}};\nuse super::super::runs; fn f() { axum::serve() }";
    let imported: Vec<_> = faults("domain::catalog::reciters", source)
        .iter()
        .map(|fault| fault.split(' ').next_back().unwrap().to_owned())
        .collect();
    assert_eq!(imported, ["crate::domain::review::Claim", "super::super::runs", "axum::serve"]);
}
