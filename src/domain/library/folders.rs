//! Registered folders, and which of them each item takes its settings from.

use std::{collections::HashMap, sync::Arc};

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::prelude::*;
use serde_json::json;

use super::{
    Library, MediaItem, Membership, PacksSeen, Project, get_item_unchecked, paths::RootPath, projects::get_project,
    settings,
};
use crate::{
    base::{Entity, Error, Id, Result, text},
    domain::{
        access::Caller,
        audit::{Changes, Entry},
        db::{
            Read, Tx,
            schema::{media_folders, media_items},
            sql::{among, grouped},
            update_changed_columns,
        },
        viewer::Role,
    },
};

pub const MOST_FOLDERS: usize = 10_000;
const MOST_ASSIGNED: usize = 1000;

/// A directory that scans look in, and a scope for settings. No folder lies inside another.
#[derive(Debug, Clone, Queryable, Selectable, Insertable, SimpleObject)]
#[diesel(table_name = media_folders, treat_none_as_default_value = false)]
#[graphql(complex, crate = "crate::base::engine")]
pub struct Folder {
    #[graphql(skip)]
    #[diesel(column_name = id)]
    pub key: String,
    /// Relative to the media root, which itself is `.`.
    pub path: RootPath,
    #[graphql(skip)]
    pub project_id: Option<String>,
    /// The name of its domain pack, or null. A folder with a pack does not inherit the global lists.
    pub domain_pack: Option<String>,
    /// Whether it is scanned by the timer, while the library's own `watch` is on.
    pub watch: bool,
    /// Whether a scan gives each new item a run. If not, it catalogues and hashes the file, and nothing decodes it.
    pub auto_run: bool,
}

impl Entity for Folder {
    const TYPE: &str = "Folder";
    const NOUN: &str = "folder";
    type Key = String;
}

/// In the order of a walk.
pub(in crate::domain) fn all_folders_unchecked(read: &mut Read) -> Result<Vec<Folder>> {
    let mut folders: Vec<Folder> = read.all(media_folders::table.select(Folder::as_select()))?;
    folders.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(folders)
}

/// The one of `folders`, which are in the order of a walk, that holds `path`. What lies in a reserved tree is in none.
pub(in crate::domain) fn folder_containing<'a>(folders: &'a [Folder], path: &RootPath) -> Option<&'a Folder> {
    let before = &folders[..folders.partition_point(|folder| folder.path <= *path)];
    before.last().filter(|folder| folder.path.contains(path) && !path.is_reserved())
}

/// [`folder_containing`] for one path, without loading every folder.
pub(in crate::domain) fn folder_holding(read: &mut Read, path: &RootPath) -> Result<Option<Folder>> {
    let above = media_folders::table.filter(among(media_folders::path, &Vec::from_iter(path.ancestors())));
    Ok(read.one(above.select(Folder::as_select()))?.filter(|_| !path.is_reserved()))
}

/// A registered folder that is `path`, or lies above or beneath it.
fn folder_overlapping(read: &mut Read, path: &RootPath) -> Result<Option<Folder>> {
    let around: Vec<_> = path.ancestors().chain([path.clone()]).collect();
    let above = media_folders::table.filter(among(media_folders::path, &around));
    if let Some(folder) = read.one(above.select(Folder::as_select()))? {
        return Ok(Some(folder));
    }
    let mut beneath = media_folders::table.into_boxed();
    if let Some((first, end)) = path.bounds_of_contents() {
        beneath = beneath.filter(media_folders::path.gt(first)).filter(media_folders::path.lt(end));
    }
    read.one(beneath.order(media_folders::path).select(Folder::as_select()))
}

pub fn folders(read: &mut Read) -> Result<Vec<Folder>> {
    read.viewer().may_read(Role::Maintainer)?;
    all_folders_unchecked(read)
}

/// Null below maintainer.
pub fn folder(read: &mut Read, key: &str) -> Result<Option<Folder>> {
    super::find_if_visible(read, key, get_folder_unchecked)
}

pub(in crate::domain) fn get_folder_unchecked(read: &mut Read, key: &str) -> Result<Folder> {
    let found = read.one(media_folders::table.find(key).select(Folder::as_select()))?;
    found.ok_or_else(|| Error::not_found(Folder::NOUN, &*Folder::id_of(&key.into())))
}

pub fn folders_by_key(read: &mut Read, _: &[String]) -> Result<HashMap<String, Arc<Folder>>> {
    Ok(folders(read)?.into_iter().map(|folder| (folder.key.clone(), Arc::new(folder))).collect())
}

pub fn folders_by_project(read: &mut Read, _: &[String]) -> Result<HashMap<String, Arc<Vec<Folder>>>> {
    Ok(grouped(folders(read)?, |folder| folder.project_id.clone().unwrap_or_default()))
}

/// A directory that was seen under the root, outside the reserved trees.
pub struct Directory(pub(in crate::domain) RootPath);

pub async fn find_directory(library: &Library, caller: &Caller, path: &str) -> Result<Directory> {
    library.admit(caller).await?;
    let path = RootPath::unreserved("path", path)?;
    let problem = "is not a directory under the media root. Create it first; links are not followed.";
    let find = move |_: &_, disk: &super::disk::Disk| {
        disk.is_directory(&path).then_some(path).ok_or_else(|| Error::invalid("path", problem))
    };
    library.on_disk(find).await.map(Directory)
}

/// The items that already lie in the directory keep the folder that they have.
pub fn register_folder(tx: &mut Tx, library: &Library, Directory(path): Directory) -> Result<Folder> {
    tx.viewer().may_act(Role::Maintainer)?;
    if let Some(other) = folder_overlapping(tx, &path)? {
        return if other.path == path { Ok(other) } else { Err(overlap(&path, &other.path)) };
    }
    if tx.value::<i64>(media_folders::table.count())? >= MOST_FOLDERS as i64 {
        let message =
            format!("{MOST_FOLDERS} folders are registered, which is the most. Replace some by their parent.");
        return Err(Error::conflict("TOO_MANY_FOLDERS", message));
    }
    let folder = Folder {
        key: super::new_id(tx.random()),
        path,
        project_id: None,
        domain_pack: None,
        watch: true,
        auto_run: true,
    };
    settings::keep_library_id(tx, library)?;
    diesel::insert_into(media_folders::table).values(&folder).execute(tx.conn())?;
    Entry::new("media.folder_registered")
        .payload(json!({ "folder_id": folder.key, "path": folder.path }))
        .append(tx)?;
    Ok(folder)
}

fn overlap(new: &RootPath, registered: &RootPath) -> Error {
    let (relation, kept, wanted) =
        if registered.contains(new) { ("lies inside", "parent", "child") } else { ("contains", "child", "parent") };
    let (new, registered) = (text::excerpt(new.as_str()), text::excerpt(registered.as_str()));
    let message = format!(
        "{new} {relation} the registered folder {registered}, and a file can be in only one. \
         Keep the {kept}, or unregister {registered} and then register the {wanted}."
    );
    Error::conflict("FOLDER_OVERLAP", message)
}

/// Returns how many items lost their settings folder: none if the folder has gone already.
pub fn unregister_folder(tx: &mut Tx, id: &Id<Folder>) -> Result<i64> {
    tx.viewer().may_act(Role::Maintainer)?;
    let Some(folder) = folder(tx, &id.key()?)? else { return Ok(0) };
    let count = tx.value(media_items::table.filter(media_items::media_folder_id.eq(&folder.key)).count())?;
    diesel::delete(media_folders::table.find(&folder.key)).execute(tx.conn())?;
    let payload = json!({ "folder_id": folder.key, "path": folder.path, "reverted_count": count });
    Entry::new("media.folder_unregistered").payload(payload).append(tx)?;
    Ok(count)
}

/// Changes to a folder. A field that is left out is kept.
#[derive(Default, InputObject)]
pub struct FolderPatch {
    /// The name of a domain pack. Null takes the pack away, so that the global lists apply again.
    pub domain_pack: MaybeUndefined<String>,
    /// Whether the timer scans it. It cannot be null.
    pub watch: MaybeUndefined<bool>,
    /// Whether a scan gives each new item a run. True for a new folder. It cannot be null.
    pub auto_run: MaybeUndefined<bool>,
}

/// What joining a project returns.
#[derive(SimpleObject)]
#[graphql(name = "FolderJoinProjectPayload", crate = "crate::base::engine")]
pub struct Joined {
    /// The folder afterwards.
    pub folder: Folder,
    /// One warning if the folder has a pack. It names the pack's lists that the project masks.
    pub warnings: Vec<String>,
}

pub fn update_folder(tx: &mut Tx, packs: PacksSeen, id: &Id<Folder>, patch: FolderPatch) -> Result<Folder> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut folder = get_folder_unchecked(tx, &id.key()?)?;
    let mut changes = Changes::default();
    let known = |name: String| packs.get()?.named("domainPack", &name).map(|_| name);
    changes.optional("domain_pack", &mut folder.domain_pack, patch.domain_pack, |name| name.map(known).transpose())?;
    changes.required("watch", &mut folder.watch, patch.watch, Ok)?;
    changes.required("auto_run", &mut folder.auto_run, patch.auto_run, Ok)?;
    save(tx, &folder, changes)?;
    Ok(folder)
}

/// For an import, whose packs may be installed later.
pub(in crate::domain) fn give_pack(tx: &mut Tx, mut folder: Folder, pack: Option<String>) -> Result<()> {
    let mut changes = Changes::default();
    changes.set("domain_pack", &mut folder.domain_pack, pack);
    save(tx, &folder, changes)
}

/// Leaves any project that the folder was in.
pub fn join_project(tx: &mut Tx, id: &Id<Folder>, project: &Id<Project>) -> Result<Joined> {
    tx.viewer().may_act(Role::Maintainer)?;
    let project = get_project(tx, &project.key()?)?;
    let folder = set_project(tx, id, Some(project.key.clone()))?;
    let warnings = folder.domain_pack.iter().map(|pack| precedence_warning(pack, &project)).collect();
    Ok(Joined { folder, warnings })
}

pub fn leave_project(tx: &mut Tx, id: &Id<Folder>) -> Result<Folder> {
    tx.viewer().may_act(Role::Maintainer)?;
    set_project(tx, id, None)
}

fn set_project(tx: &mut Tx, id: &Id<Folder>, project: Option<String>) -> Result<Folder> {
    let mut folder = get_folder_unchecked(tx, &id.key()?)?;
    let mut changes = Changes::default();
    changes.set("project_id", &mut folder.project_id, project);
    save(tx, &folder, changes)?;
    Ok(folder)
}

fn precedence_warning(pack: &str, project: &Project) -> String {
    let masked = match (project.vocabulary.is_some(), project.corrections.is_some()) {
        (true, true) => "It masks the pack's vocabulary and corrections.",
        (true, false) => "It masks the pack's vocabulary.",
        (false, true) => "It masks the pack's corrections.",
        (false, false) => "It sets none at present, so nothing is masked yet.",
    };
    let (pack, project) = (text::excerpt(pack), text::excerpt(&project.name));
    format!("The lists of the project {project} take precedence over those of this folder's pack {pack}. {masked}")
}

fn save(tx: &mut Tx, folder: &Folder, changes: Changes) -> Result<()> {
    if let Some(patch) = changes.into_patch() {
        let stored = get_folder_unchecked(tx, &folder.key)?;
        update_changed_columns!(
            tx, media_folders.find(&folder.key), &stored => folder,
            Folder { project_id, domain_pack, watch, auto_run } never { key, path }
        )?;
        Entry::new("media.folder_edited").payload(json!({ "folder_id": folder.key, "patch": patch })).append(tx)?;
    }
    Ok(())
}

/// Chooses the items' settings folder, or none. No file moves.
pub fn assign_items(tx: &mut Tx, ids: &[Id<MediaItem>], folder: Option<&Id<Folder>>) -> Result<Vec<MediaItem>> {
    tx.viewer().may_act(Role::Maintainer)?;
    if ids.len() > MOST_ASSIGNED {
        return Err(Error::invalid("ids", "holds more than 1,000 ids. Assign them in several calls."));
    }
    let folder = folder.map(|folder| get_folder_unchecked(tx, &folder.key()?)).transpose()?.map(|folder| folder.key);
    let (mut items, mut changed) = (Vec::new(), Vec::new());
    for id in ids {
        let mut item = get_item_unchecked(tx, &id.key()?)?;
        if (&item.media_folder_id, item.membership) != (&folder, Membership::Explicit) {
            (item.media_folder_id, item.membership) = (folder.clone(), Membership::Explicit);
            item.save(tx)?;
            changed.push(item.key.clone());
        }
        items.push(item);
    }
    if !changed.is_empty() {
        Entry::new("media.assigned").payload(json!({ "folder_id": folder, "media_ids": changed })).append(tx)?;
    }
    Ok(items)
}
