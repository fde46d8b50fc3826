//! Whether a path is spoken for, and by which item.

use std::collections::HashMap;

use diesel::prelude::*;

use super::{
    journal::paths_in_operation,
    paths::{CurrentPath, RootPath},
};
use crate::{
    base::Result,
    domain::db::{Read, schema::media_items, sql::among},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// This item's file is there.
    Current(String),
    /// This item was acquired there, and has left. The path is free for another.
    Former(String),
    /// A file is on its way there, or away.
    Operation,
}

/// The owner of each of these paths that is not free. None of them is [`Owner::Former`].
pub(in crate::domain) fn holders(read: &mut Read, paths: &[RootPath]) -> Result<HashMap<RootPath, Owner>> {
    let at = media_items::table.filter(among(media_items::current_path, paths));
    let current: Vec<(RootPath, String)> =
        read.all(at.select((media_items::current_path.assume_not_null(), media_items::id)))?;
    let mut owners: HashMap<_, _> = current.into_iter().map(|(path, key)| (path, Owner::Current(key))).collect();
    for path in paths_in_operation(read, paths)? {
        owners.entry(path).or_insert(Owner::Operation);
    }
    Ok(owners)
}

/// The owner of each of these paths that has one.
pub(in crate::domain) fn owners(read: &mut Read, paths: &[RootPath]) -> Result<HashMap<RootPath, Owner>> {
    let mut owners = holders(read, paths)?;
    let rest: Vec<_> = paths.iter().filter(|path| !owners.contains_key(path)).collect();
    let acquired = media_items::table.filter(among(media_items::source_path, &rest));
    let former: Vec<(RootPath, String)> = read.all(acquired.select((media_items::source_path, media_items::id)))?;
    owners.extend(former.into_iter().map(|(path, key)| (path, Owner::Former(key))));
    Ok(owners)
}

pub(in crate::domain) fn owner(read: &mut Read, path: &RootPath) -> Result<Option<Owner>> {
    Ok(owners(read, std::slice::from_ref(path))?.remove(path))
}

/// The current paths that are not plain ASCII, by their composed form.
pub(in crate::domain) fn paths_by_composed_form(read: &mut Read) -> Result<HashMap<String, Vec<CurrentPath>>> {
    let placed = media_items::table.filter(media_items::current_path.is_not_null());
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    for at in read.all::<CurrentPath>(placed.select(media_items::current_path.assume_not_null()))? {
        if !at.location().as_str().is_ascii() {
            found.entry(at.location().composed()).or_default().push(at);
        }
    }
    Ok(found)
}
