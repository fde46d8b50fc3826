//! Recordings under one media root, and the settings that apply to each. An item's identity never
//! depends on where its file is, and its settings follow stored relations, never the text of a path.

mod artifacts;
mod config;
pub(in crate::domain) mod disk;
mod flags;
mod folders;
mod handle;
mod integrity;
mod items;
mod lists;
pub mod operations;
pub(in crate::domain) mod owners;
pub(in crate::domain) mod paths;
mod preflight;
mod progress;
mod projects;
mod run_status;
mod settings;
mod sidecars;
mod walk;

pub use artifacts::{Artifact, ArtifactKind, artifacts_by_run};
pub(in crate::domain) use artifacts::{artifact, put_artifact, stamp_reclaimed};
pub use config::{Config, EffectiveConfig, Preview, Provenance, packs, previews};
pub(in crate::domain) use config::{Resolver, VERSION as CONFIG_VERSION};
pub use flags::MediaFlags;
pub use folders::{
    Folder, FolderPatch, Joined, assign_items, find_directory, folder, folders, folders_by_key, folders_by_project,
    join_project, leave_project, register_folder, unregister_folder, update_folder,
};
pub(in crate::domain) use folders::{all_folders, folder_containing, get_folder};
pub use handle::Library;
pub use integrity::{Checked, accept_bytes, backfill_hashes, hash_item, hash_replacement, relink_item, verify};
pub use items::{
    DuplicateSet, Integrity, MediaItem, MediaItemFilter, Membership, count_items, duplicate_sets, item, items,
    items_by_hash, items_by_key, link_item,
};
pub(in crate::domain) use items::{get_item, item_submitted_as};
pub(in crate::domain) use lists::tidy;
pub use preflight::Preflight;
pub(in crate::domain) use preflight::{LegacyFolders, Survey};
pub use progress::Task;
pub use projects::{
    Project, ProjectInput, ProjectPatch, count_projects, create_project, delete_project, project, projects,
    projects_by_key, update_project,
};
pub use run_status::RunStatus;
pub(in crate::domain) use settings::global_settings;
pub use settings::{
    LibraryPatch, LibrarySettings, adopt_root, root_is_available, settings, tasks_under_way, update_settings,
};
pub(in crate::domain) use sidecars::{SIDECAR_INVALID, Sidecars, sidecar_fault};
pub(in crate::domain) use walk::{Bookmarks, Walk, walk};

use crate::{
    base::{Code, Random, Result},
    domain::{db::Read, viewer::Role},
};

/// A version 4 UUID.
pub(in crate::domain) fn new_id(random: &Random) -> String {
    uuid::Builder::from_random_bytes(random.bytes()).into_uuid().to_string()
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
