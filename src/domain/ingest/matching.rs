//! Which file each lost item has become. It decides from what it is given, and touches nothing.

use std::collections::{HashMap, HashSet};

use crate::domain::library::{disk::Stat, paths::RootPath, walk::Resemblance};

/// An item whose bytes are not at its path.
pub struct Lost {
    pub key: String,
    pub path: RootPath,
    pub size: u64,
    pub sha256: Option<String>,
}

/// A file that is new, or no longer has its item's bytes.
pub struct Candidate {
    pub path: RootPath,
    pub stat: Stat,
    pub sha256: String,
}

#[derive(Default)]
pub struct Matches<'a> {
    pub follows: Vec<(&'a Lost, &'a Candidate)>,
    /// Each with one of the items that it could be.
    pub held: Vec<(&'a Lost, &'a Candidate, Resemblance)>,
}

/// What a lost item and a file must share. An item that was never hashed has only its size and its name to go by.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Bytes(&'a str),
    Name(u64, String),
}

fn name_of(path: &RootPath) -> String {
    RootPath::root().join(path.name()).composed()
}

pub fn match_up<'a>(lost: &'a [Lost], candidates: &'a [Candidate]) -> Matches<'a> {
    let mut sets: HashMap<Likeness, (Vec<&Lost>, Vec<&Candidate>)> = HashMap::new();
    for item in lost {
        let likeness =
            item.sha256.as_deref().map_or_else(|| Likeness::Name(item.size, name_of(&item.path)), Likeness::Bytes);
        sets.entry(likeness).or_default().0.push(item);
    }
    for file in candidates {
        let by_bytes = Likeness::Bytes(&file.sha256);
        let likeness =
            if sets.contains_key(&by_bytes) { by_bytes } else { Likeness::Name(file.stat.size, name_of(&file.path)) };
        if let Some((_, files)) = sets.get_mut(&likeness) {
            files.push(file);
        }
    }

    let mut matches = Matches::default();
    // The paths of items that stay where they are although their bytes may be elsewhere.
    let mut undecided = HashSet::new();
    for (items, files) in sets.into_values().filter(|(_, files)| !files.is_empty()) {
        match pair_off(items.clone(), files.clone()) {
            Some(pairs) => matches.follows.extend(pairs),
            None => {
                undecided.extend(items.iter().map(|item| &item.path));
                matches
                    .held
                    .extend(files.into_iter().filter_map(|file| Some((*items.first()?, file, Resemblance::Ambiguous))));
            }
        }
    }
    // Two such names can be two files on one disk and one file on another, so with no hash a person must say.
    let is_respelled =
        |(item, file): &mut (&Lost, &Candidate)| item.sha256.is_none() && item.path.composed() == file.path.composed();
    let respelled = matches.follows.extract_if(.., is_respelled);
    matches.held.extend(respelled.map(|(item, file)| (item, file, Resemblance::Respelled)));
    // An item cannot take the path of one that is undecided, and is then undecided itself.
    while let Some(index) = matches.follows.iter().position(|(_, file)| undecided.contains(&file.path)) {
        undecided.insert(&matches.follows.swap_remove(index).0.path);
    }
    matches.follows.sort_by_key(|(_, file)| &file.path);
    matches
}

/// One item and one file are a pair. Several, as when a verse is repeated, are pairs only if each has kept its name.
fn pair_off<'a>(mut items: Vec<&'a Lost>, mut files: Vec<&'a Candidate>) -> Option<Vec<(&'a Lost, &'a Candidate)>> {
    items.sort_by_cached_key(|item| name_of(&item.path));
    files.sort_by_cached_key(|file| name_of(&file.path));
    let names = Vec::from_iter(items.iter().map(|item| name_of(&item.path)));
    let have_kept_names = names.iter().cloned().eq(files.iter().map(|file| name_of(&file.path)))
        && names.windows(2).all(|neighbours| neighbours.first() != neighbours.last());
    ((items.len(), files.len()) == (1, 1) || have_kept_names).then(|| items.into_iter().zip(files).collect())
}
