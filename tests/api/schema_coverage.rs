//! Every field and argument of the schema appears in a test.
//!
//! Tests build their documents from pieces, so this reads their string literals leniently instead of parsing them. The
//! walks over the whole schema, which check no particular value, name no field and so do not count.

use std::{collections::BTreeSet, path::Path};

use apollo_compiler::{Schema, schema::ExtendedType};

/// The names between one pair of braces, and the word before the opening one.
#[derive(Default)]
struct Selection {
    parent: Option<String>,
    names: Vec<String>,
}

/// The string literals of the tests, and the example documents that the tests run.
fn texts_in(folder: &Path) -> Vec<String> {
    let mut texts = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() => texts.extend(texts_in(&path)),
            _ if path.ends_with(file!()) => {}
            Some("rs") => texts.extend(string_literals(&std::fs::read_to_string(path).unwrap())),
            Some("graphql") => texts.push(std::fs::read_to_string(path).unwrap()),
            _ => {}
        }
    }
    texts
}

fn string_literals(source: &str) -> Vec<String> {
    let mut literals = Vec::new();
    for_each_literal(&source.replace(r"\\", "").replace("'\"'", ""), |literal| {
        let is_format = literal.contains("{{");
        literals.push(if is_format { without_placeholders(literal) } else { literal.to_owned() });
    });
    literals
}

fn for_each_literal(mut source: &str, mut visit: impl FnMut(&str)) {
    while let Some((before, rest)) = source.split_once('"') {
        let is_in_comment = before.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        let end = match () {
            () if is_in_comment => rest.find('\n'),
            () if before.ends_with("r#") => rest.find("\"#"),
            () => rest.match_indices('"').map(|(at, _)| at).find(|at| !rest[..*at].ends_with('\\')),
        };
        let Some(end) = end else { return };
        if !is_in_comment {
            visit(&rest[..end]);
        }
        source = &rest[end + 1..];
    }
}

/// A format string, with `?` for each value that is put in.
fn without_placeholders(format: &str) -> String {
    let marked = format.replace("{{", "\u{1}").replace("}}", "\u{2}");
    let outside: Vec<_> = marked.split(['{', '}']).step_by(2).collect();
    outside.join(" ? ").replace('\u{1}', "{").replace('\u{2}', "}")
}

/// Words, and each other character but white space.
fn tokens(text: &str) -> Vec<&str> {
    let is_mark = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let mut tokens = Vec::new();
    for piece in text.split_inclusive(is_mark) {
        let word = piece.trim_end_matches(is_mark);
        tokens.extend([word, piece[word.len()..].trim()]);
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

fn selections(text: &str) -> Vec<Selection> {
    let mut finished = Vec::new();
    let mut open = Vec::new();
    let mut current = Selection::default();
    let mut parentheses = 0;
    for token in tokens(text) {
        match token {
            "(" => parentheses += 1,
            ")" if parentheses > 0 => parentheses -= 1,
            _ if parentheses > 0 => {}
            "{" => {
                let inner = Selection { parent: current.names.last().cloned(), names: Vec::new() };
                open.push(std::mem::replace(&mut current, inner));
            }
            "}" => finished.push(std::mem::replace(&mut current, open.pop().unwrap_or_default())),
            // What came before was an alias.
            ":" => drop(current.names.pop()),
            name if name == "?" || name.starts_with(char::is_alphabetic) => current.names.push(name.to_owned()),
            _ => {}
        }
    }
    // A word by itself is more likely a key into an answer than a list of fields.
    if current.names.len() > 1 || !finished.is_empty() {
        finished.push(current);
    }
    finished.extend(open);
    finished
}

/// The types that a selection is on: those that its parent leads to, or else those that have all its fields.
fn types_of<'a>(selection: &Selection, schema: &'a Schema) -> BTreeSet<&'a str> {
    let objects = || schema.types.values().filter_map(ExtendedType::as_object);
    let parent = selection.parent.as_deref().unwrap_or_default();
    let returned = objects().filter_map(|object| object.fields.get(parent)).map(|field| field.ty.inner_named_type());
    let named = schema.get_object(parent).map(|object| &object.name);
    let mut types: BTreeSet<_> = returned.chain(named).map(|name| name.as_str()).collect();
    // Many types have `nodes`, so the name of the parent may leave a choice too.
    if types.is_empty() {
        types = objects().map(|object| object.name.as_str()).collect();
    }
    if types.len() > 1 {
        let fields = selection.names.iter().filter(|name| !["?", "on"].contains(&name.as_str()));
        let fields: Vec<_> = fields.filter(|name| name.starts_with(char::is_lowercase)).collect();
        types.retain(|name| fields.iter().all(|field| schema.type_field(name, field).is_ok()));
    }
    types
}

/// Each `Type.field` and `Type.field(argument:)` that none of the texts uses.
fn unused(schema: &Schema, texts: &[String]) -> Vec<String> {
    let words: BTreeSet<_> = texts.iter().flat_map(|text| tokens(text)).collect();
    let mut selected = BTreeSet::new();
    for selection in texts.iter().flat_map(|text| selections(text)) {
        for name in types_of(&selection, schema) {
            selected.extend(selection.names.iter().map(|field| format!("{name}.{field}")));
        }
    }
    let mut unused = Vec::new();
    for (name, definition) in schema.types.iter().filter(|(_, definition)| !definition.is_built_in()) {
        let inputs = definition.as_input_object().into_iter().flat_map(|input| input.fields.keys());
        unused.extend(inputs.filter(|field| !words.contains(field.as_str())).map(|field| format!("{name}.{field}")));
        // A root field's name is its own, and one macro makes the fields of every connection and edge.
        let name_is_enough =
            ["Query", "Mutation", "Subscription", "Connection", "Edge"].iter().any(|end| name.ends_with(end));
        for field in definition.as_object().into_iter().flat_map(|object| object.fields.values()) {
            let path = format!("{name}.{}", field.name);
            let missing = field.arguments.iter().filter(|argument| !words.contains(argument.name.as_str()));
            unused.extend(missing.map(|argument| format!("{path}({}:)", argument.name)));
            if !(selected.contains(&path) || (name_is_enough && words.contains(field.name.as_str()))) {
                unused.push(path);
            }
        }
    }
    unused
}

#[test]
fn every_field_and_argument_is_used_by_some_test() {
    let schema = Schema::parse(include_str!("../../schema.graphql"), "schema.graphql").unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut texts = ["tests/api", "examples/screens"].map(|folder| texts_in(&root.join(folder))).concat();
    // Its answers are compared with those that the first release gave.
    texts.push(include_str!("../releases/1/query.graphql").to_owned());
    let unused = unused(&schema, &texts);
    assert!(unused.is_empty(), "write a test that checks these: {}", unused.join(" "));
}

#[test]
fn a_field_does_not_count_for_another_type_that_has_one_of_that_name() {
    let schema = "type Query { cat(older: Int): Cat, dog(filter: Filter): Dog }
        type Cat { name: String, lives: Int } type Dog { name: String, bark: String } input Filter { breed: String }";
    let schema = Schema::parse(schema, "pets.graphql").unwrap();
    let source = r#"// "breed"
        ask(&format!("{{ cat {{ name {more} }} dog(filter: {filter}) {{ name: bark }} }}"))["lives"]"#;
    assert_eq!(
        unused(&schema, &string_literals(source)),
        ["Query.cat(older:)", "Cat.lives", "Dog.name", "Filter.breed"]
    );
}
