//! Whether a path is spoken for, and by which item.

use std::collections::HashMap;

use diesel::prelude::*;

use super::{
    MediaItem,
    operations::paths_in_operation,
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
    /// This item was acquired there, and has left.
    Former(String),
    /// A file is on its way there, or away.
    Operation,
}

/// The owner of each of these paths that has one.
pub(in crate::domain) fn owners(read: &mut Read, paths: &[RootPath]) -> Result<HashMap<RootPath, Owner>> {
    let at = media_items::table.filter(among(media_items::current_path, paths));
    let current: Vec<(RootPath, String)> =
        read.all(at.select((media_items::current_path.assume_not_null(), media_items::id)))?;
    let mut owners: HashMap<_, _> = current.into_iter().map(|(path, key)| (path, Owner::Current(key))).collect();
    for path in paths_in_operation(read)? {
        owners.entry(path).or_insert(Owner::Operation);
    }
    let rest: Vec<_> = paths.iter().filter(|path| !owners.contains_key(path)).collect();
    let acquired = media_items::table.filter(among(media_items::source_path, &rest));
    let former: Vec<(RootPath, String)> = read.all(acquired.select((media_items::source_path, media_items::id)))?;
    owners.extend(former.into_iter().map(|(path, key)| (path, Owner::Former(key))));
    Ok(owners)
}

pub(in crate::domain) fn owner(read: &mut Read, path: &RootPath) -> Result<Option<Owner>> {
    Ok(owners(read, std::slice::from_ref(path))?.remove(path))
}

/// Items by the composed form of their current path, for those that one of these paths spells another way.
pub(in crate::domain) fn respelled(
    read: &mut Read,
    paths: &[RootPath],
) -> Result<HashMap<String, Vec<(String, CurrentPath)>>> {
    let wanted = paths.iter().filter(|path| !path.as_str().is_ascii());
    let mut found: HashMap<_, Vec<_>> = wanted.map(|path| (path.composed(), Vec::new())).collect();
    if !found.is_empty() {
        let placed = media_items::table.filter(media_items::current_path.is_not_null());
        let all: Vec<(String, CurrentPath)> =
            read.all(placed.select((media_items::id, media_items::current_path.assume_not_null())))?;
        for (key, at) in all {
            found.entry(at.location().composed()).and_modify(|items| items.push((key, at)));
        }
    }
    Ok(found)
}

/// The hashed items that have one of these sizes.
pub(in crate::domain) fn items_of_size(read: &mut Read, sizes: &[u64]) -> Result<Vec<MediaItem>> {
    let sized = media_items::table.filter(among(media_items::size_bytes, sizes));
    read.all(sized.filter(media_items::sha256.is_not_null()).select(MediaItem::as_select()))
}
