//! Imports point one way, and each table has one owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

/// From the bottom up. A module may import from itself and from those before it.
const LAYERS: &str = "base bucket media replica
    domain::capability domain::viewer domain::db domain::audience
    domain::audit domain::access domain::idempotency domain::guides domain::staleness domain::catalog
    domain::activity domain::announcements domain::notifications domain::releases
    domain::review domain::reports domain::library domain::runs domain::operations domain::ingest
    domain::rollback domain::import domain::demo
    graphql http app cli";

/// Crates that only one layer may name.
const HOMES: [(&str, &str); 4] =
    [("apollo_compiler", "graphql"), ("axum", "http"), ("aws_sdk_s3", "bucket"), ("dataloader", "graphql")];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Every path in a file's code, with `a::{b, c}` written out.
fn paths(source: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut groups = vec![String::new()];
    let mut path = String::new();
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

/// A path as it is written in `module`, with each `super` resolved.
fn from_root(module: &str, path: &str) -> String {
    let mut base = module.trim_end_matches("::mod");
    let mut rest = path;
    while let Some(up) = rest.strip_prefix("super::") {
        base = base.rsplit_once("::").map_or("crate", |(parent, _)| parent);
        rest = up;
    }
    if rest == path { path.to_owned() } else { format!("crate::{base}::{rest}").replace("crate::crate", "crate") }
}

/// The text of each file in `src/`, by a name such as `domain::catalog::mod`.
fn modules() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let name = |file: &Path| file.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('/', "::");
    sources(&root).iter().map(|file| (name(file), std::fs::read_to_string(file).unwrap())).collect()
}

fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    LAYERS.split_whitespace().enumerate().find(|(_, layer)| format!("{path}::").starts_with(&format!("{layer}::")))
}

/// What is wrong with the imports of `module`, such as `domain::catalog::reciters`.
fn faults(module: &str, source: &str) -> Vec<String> {
    let (rank, layer) = layer_of(module).unwrap_or_else(|| panic!("give {module} a place in LAYERS"));
    let is_fault = |path: &String| {
        let whole = from_root(module, path);
        let is_above = whole.strip_prefix("crate::").and_then(layer_of).is_some_and(|(other, _)| other > rank);
        is_above || HOMES.iter().any(|(name, home)| path.starts_with(&format!("{name}::")) && layer != *home)
    };
    paths(source).into_iter().filter(is_fault).map(|path| format!("{module} imports {path}")).collect()
}

#[test]
fn each_layer_imports_only_from_those_beneath_it() {
    let mut found = Vec::new();
    for (module, source) in modules() {
        if !["lib", "main", "domain::mod"].contains(&module.as_str()) {
            found.extend(faults(&module, &source));
        }
    }
    assert_eq!(found, [] as [&str; 0]);
}

/// The tables that `source` writes, and those that it names at all.
fn tables_in<'a>(source: &str, tables: &[&'a str]) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
    let code = source.split("#[cfg(test)]").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut written = BTreeSet::new();
    let mut named = BTreeSet::new();
    for &table in tables {
        if code.contains(&format!("{table}::table")) || code.contains(&format!("schema::{table} ")) {
            named.insert(table);
        }
        let alias =
            code.split_once(&format!("schema::{table} as ")).and_then(|(_, rest)| rest.split(['}', ',', ';']).next());
        let name = alias.unwrap_or(table);
        // A statement's target is the table itself, or a query of it that has been given a name.
        let mut targets = vec![format!("{name}::table"), format!("{name}.find")];
        let bindings = code.split("let ").filter_map(|rest| rest.split_once(" = "));
        targets.extend(
            bindings
                .filter(|(_, value)| value.starts_with(&format!("{name}::table")))
                .map(|(binding, _)| format!("{binding})")),
        );
        let writes = |target: &String| {
            ["_into(", "update(", "delete(", "!( tx, "].iter().any(|verb| code.contains(&format!("{verb}{target}")))
        };
        if targets.iter().any(writes) {
            written.insert(table);
        }
    }
    (written, named)
}

#[test]
fn each_table_is_written_by_one_layer_and_the_media_tables_are_read_only_from_there_up() {
    /// These carry whole databases across, or fill one.
    const EXEMPT: [&str; 3] = ["domain::import", "domain::rollback", "domain::demo"];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let schema = std::fs::read_to_string(root.join("domain/db/schema.rs")).unwrap();
    let tables = Vec::from_iter(
        schema
            .split("diesel::table! {")
            .skip(1)
            .map(|rest| rest.split_once(" (").unwrap().0.split_whitespace().last().unwrap()),
    );
    let mut writers = BTreeMap::<_, BTreeSet<_>>::new();
    let mut readers = Vec::new();
    for file in sources(&root.join("domain")) {
        let module = file.strip_prefix(&root).unwrap().with_extension("").to_str().unwrap().replace('/', "::");
        let Some(layer) = layer_of(&module).filter(|(_, name)| !EXEMPT.contains(name)) else { continue };
        let (written, named) = tables_in(&std::fs::read_to_string(file).unwrap(), &tables);
        for table in written {
            writers.entry(table).or_default().insert(layer);
        }
        readers.extend(named.into_iter().map(|table| (table, layer)));
    }
    let shared = Vec::from_iter(writers.iter().filter(|(_, layers)| layers.len() > 1));
    assert!(shared.is_empty(), "{shared:?}");
    readers.retain(|(table, layer)| table.starts_with("media_") && Some(layer) < writers[table].first());
    assert_eq!(readers, []);
    let owner = |table: &str| writers[table].first().unwrap().1;
    assert_eq!([owner("media_items"), owner("media_result_parts")], ["domain::library", "domain::runs"]);
}

/// The files that `module` names in a path. Its parents, its children and its unit tests do not count.
fn files_named_by<'a>(module: &str, modules: &'a BTreeMap<String, String>) -> BTreeSet<&'a str> {
    let is_within =
        |inner: &str, outer: &str| format!("{inner}::").starts_with(&format!("{}::", outer.trim_end_matches("::mod")));
    let owner = |path: String| {
        let whole = from_root(module, &path);
        let path = whole.strip_prefix("crate::")?;
        modules.keys().filter(|other| is_within(path, other)).max_by_key(|other| other.trim_end_matches("::mod").len())
    };
    let code = modules[module].split("#[cfg(test)]\nmod tests").next().unwrap();
    let imports = BTreeSet::from_iter(paths(code).into_iter().filter(|path| path.contains("::")));
    let named = imports.into_iter().filter_map(owner).map(String::as_str);
    named.filter(|other| !is_within(module, other) && !is_within(other, module)).collect()
}

/// The files whose imports lead back to themselves.
fn in_circles(modules: &BTreeMap<String, String>) -> Vec<&str> {
    let imports: BTreeMap<_, _> = modules.keys().map(|name| (name.as_str(), files_named_by(name, modules))).collect();
    let leads_back = |start: &&str| {
        let mut reached = BTreeSet::new();
        let mut to_visit = vec![*start];
        while let Some(module) = to_visit.pop() {
            to_visit.extend(imports[module].iter().copied().filter(|next| reached.insert(*next)));
        }
        reached.contains(start)
    };
    imports.keys().copied().filter(leads_back).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(in_circles(&modules()), [] as [&str; 0], "move what they share to a file of its own");
}

#[test]
fn a_circle_through_three_files_is_found() {
    let files = [
        ("http::mod", "use crate::http::a::A;"),
        ("http::a", "use super::{Shared, b::B};"),
        ("http::b", "fn f() { crate::http::c::g() }"),
        ("http::c", "use super::a;"),
        ("http::d", "use super::a::A;"),
    ];
    let modules = files.map(|(name, source)| (name.to_owned(), format!("{source}\n"))).into();
    assert_eq!(in_circles(&modules), ["http::a", "http::b", "http::c"]);
}

#[test]
fn only_the_engine_names_the_hidden_items_of_async_graphql() {
    const HIDDEN: [&str; 7] =
        ["::registry", "resolver_utils", "ContextSelectionSet", "QueryEnv", "query_env", "schema_env", "ctx.item"];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let names_one = |file: &PathBuf| {
        let source = std::fs::read_to_string(file).unwrap();
        source.contains("async_graphql") && HIDDEN.iter().any(|item| source.contains(item))
    };
    let (engine, others): (Vec<_>, Vec<_>) =
        sources(&root).into_iter().filter(names_one).partition(|file| file.starts_with(root.join("base/engine")));
    assert!(!engine.is_empty());
    assert_eq!(others, [] as [PathBuf; 0]);
}

#[test]
fn only_the_schema_folders_know_the_features() {
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/graphql/runtime");
    let (last_known, _) = layer_of("domain::idempotency").unwrap();
    let is_feature = |path: &String| {
        let layer = path.strip_prefix("crate::").and_then(layer_of);
        path.starts_with("crate::graphql::schema")
            || layer.is_some_and(|(rank, name)| rank > last_known && name != "graphql")
    };
    let imported = sources(&runtime).into_iter().flat_map(|file| paths(&std::fs::read_to_string(file).unwrap()));
    assert_eq!(imported.filter(is_feature).collect::<Vec<_>>(), [] as [&str; 0]);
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
