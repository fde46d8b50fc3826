//! Recordings under one media root, and the settings that apply to each. An item's identity never
//! depends on where its file is, and its settings follow stored relations, never the text of a path.

pub mod bucket;
mod config;
pub(in crate::domain) mod disk;
mod flags;
mod folders;
mod handle;
mod integrity;
mod items;
pub mod journal;
mod links;
mod lists;
mod mount;
pub(in crate::domain) mod owners;
pub(in crate::domain) mod paths;
mod preview;
mod progress;
mod projects;
mod settings;
mod sidecars;
mod turns;
pub(in crate::domain) mod walk;

pub use config::{Config, EffectiveConfig, Provenance};
pub(in crate::domain) use config::{Resolver, VERSION as CONFIG_VERSION};
pub use flags::{MediaFlags, PrepareAhead};
pub(in crate::domain) use folders::{
    Directory, MOST_FOLDERS, all_folders_unchecked, folder_containing, folder_holding, get_folder_unchecked, give_pack,
};
pub use folders::{
    Folder, FolderPatch, Joined, assign_items, find_directory, folder, folders, folders_by_key, folders_by_project,
    join_project, leave_project, register_folder, unregister_folder, update_folder,
};
pub use handle::{Library, PacksSeen, Surroundings};
pub(in crate::domain) use integrity::hash_recording;
pub use integrity::{Checked, accept_bytes, backfill_hashes, hash_item, hash_replacement, relink_item, verify};
pub use items::{
    DuplicateSet, Integrity, MediaItem, MediaItemFilter, Membership, count_items, duplicate_sets, item, items,
    items_by_hash, items_by_key,
};
pub(in crate::domain) use items::{
    active_items, get_item_unchecked, item_submitted_as, items_to_act_on, matching_items, matching_items_unchecked,
};
pub(in crate::domain) use links::check_passage;
pub use links::{DirectoryLinked, MediaCoverage, coverage_by_delivery, items_by_delivery, link_directory, link_item};
pub(in crate::domain) use lists::tidy;
pub use preview::{Preview, previews};
pub use progress::Task;
pub(in crate::domain) use progress::TaskKind;
pub use projects::{
    Project, ProjectInput, ProjectPatch, count_projects, create_project, delete_project, project, projects,
    projects_by_key, update_project,
};
pub(in crate::domain) use settings::global_settings_unchecked;
pub use settings::{LibraryPatch, LibrarySettings, adopt_root, settings, tasks_under_way, update_settings};
pub(in crate::domain) use sidecars::{Listings, SIDECAR_INVALID, Sidecars, sidecar_fault};

use crate::{
    base::{Code, Random, Result, Timestamp},
    domain::{db::Read, viewer::Role},
};

/// A version 4 UUID.
pub(in crate::domain) fn new_id(random: &Random) -> String {
    uuid::Builder::from_random_bytes(random.bytes()).into_uuid().to_string()
}

/// A version 7 UUID. Rows that are made together lie together in an index, so a scan's commits change few pages.
fn new_ordered_id(random: &Random, now: Timestamp) -> String {
    uuid::Builder::from_unix_timestamp_millis(now.millis().unsigned_abs(), &random.bytes()).into_uuid().to_string()
}

/// What `get` finds, as a `node` look-up wants it: `None` on a miss, and below maintainer.
pub(in crate::domain) fn find_if_visible<T>(
    read: &mut Read,
    key: &str,
    get: fn(&mut Read, &str) -> Result<T>,
) -> Result<Option<T>> {
    if !read.viewer().sees(Role::Maintainer) {
        return Ok(None);
    }
    match get(read, key) {
        Err(miss) if miss.code == Code::NotFound => Ok(None),
        found => found.map(Some),
    }
}
