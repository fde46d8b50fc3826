//! Moves, trashing, restores and purges, each written to a journal before a file is touched.

use std::collections::HashSet;

use diesel::prelude::*;

use super::paths::RootPath;
use crate::{
    base::Result,
    domain::db::{Read, schema::media_operations, sql::among},
};

const UNFINISHED: [&str; 4] = ["planned", "fs_applied", "db_applied", "awaiting_retry"];

/// Those of these items that are in an unfinished operation.
pub(in crate::domain) fn in_operation(read: &mut Read, items: &[String]) -> Result<HashSet<String>> {
    let unfinished = media_operations::table.filter(among(media_operations::state, &UNFINISHED));
    let theirs = unfinished.filter(among(media_operations::media_id, items)).select(media_operations::media_id);
    Ok(read.all::<String>(theirs)?.into_iter().collect())
}

/// The origins and destinations of unfinished operations. A file there is spoken for.
pub(in crate::domain) fn paths_in_operation(read: &mut Read) -> Result<HashSet<RootPath>> {
    let unfinished = media_operations::table.filter(among(media_operations::state, &UNFINISHED));
    let ends: Vec<(Option<RootPath>, Option<RootPath>)> =
        read.all(unfinished.select((media_operations::origin_path, media_operations::destination_path)))?;
    Ok(ends.into_iter().flat_map(|(origin, destination)| [origin, destination]).flatten().collect())
}
