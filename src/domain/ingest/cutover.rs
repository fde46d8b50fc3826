//! Takes over the folders, items and runs of an installation that kept its folders in a list.

use async_graphql::SimpleObject;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use uuid::Uuid;

use super::preflight::{LegacyFolders, Preflight, Survey};
use crate::{
    base::{Error, Result, text},
    domain::{
        access::Caller,
        audit::Entry,
        db::{Read, Tx},
        library::{
            self, Folder, Integrity, Library, MediaItem, PacksSeen,
            disk::Disk,
            owners::owner,
            paths::{CurrentPath, RootPath},
        },
        runs::{Run, RunStatus, get_run_unchecked},
        viewer::Role,
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    media_folders: Vec<String>,
    folder_domain_packs: Option<IndexMap<String, String>>,
    #[serde(default)]
    items: Vec<LegacyItem>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LegacyItem {
    id: Option<Uuid>,
    source_path: String,
    sha256: Option<String>,
    source_url: Option<String>,
    size_bytes: Option<u64>,
    duration_seconds: Option<f64>,
    #[serde(default)]
    runs: Vec<LegacyRun>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LegacyRun {
    id: Option<Uuid>,
    status: Option<RunStatus>,
    domain_pack: Option<Box<RawValue>>,
}

/// A legacy document that has been read and held against the disk.
pub struct Legacy {
    survey: Survey,
    items: Vec<(RootPath, LegacyItem)>,
}

/// What importing a legacy list added. What was there already is not counted.
#[derive(SimpleObject)]
#[graphql(name = "FolderImportPayload", crate = "crate::base::engine")]
pub struct Imported {
    /// How many folders it registered.
    folder_count: usize,
    /// How many items it made.
    item_count: usize,
    /// How many runs it made.
    run_count: usize,
}

fn survey(packs: PacksSeen, disk: &Disk, json: &str) -> Result<Legacy> {
    let document: Document = serde_json::from_str(json.trim_start_matches('\u{FEFF}'))
        .map_err(|cause| Error::invalid("json", format!("is not a legacy list: {cause}.")))?;
    let path_of =
        |(index, item): (_, &LegacyItem)| RootPath::typed(&format!("items[{index}].source_path"), &item.source_path);
    let paths: Vec<_> = document.items.iter().enumerate().map(path_of).collect::<Result<_>>()?;
    let folders =
        LegacyFolders { paths: document.media_folders, packs: document.folder_domain_packs.unwrap_or_default() };
    let survey = Survey::of(&packs.get()?, disk, &folders, &paths)?;
    Ok(Legacy { survey, items: paths.into_iter().zip(document.items).collect() })
}

/// Proof that the viewer may have a legacy list looked at.
pub struct MayPreflight(());

pub fn may_preflight(read: &mut Read) -> Result<MayPreflight> {
    read.viewer().may_read(Role::Maintainer)?;
    read.forbid_reuse();
    Ok(MayPreflight(()))
}

pub async fn survey_for_preflight(library: &Library, _: MayPreflight, json: String) -> Result<Legacy> {
    let packs = library.see_packs().await;
    library.look_at_root(move |disk| survey(packs, &disk, &json)).await
}

pub fn preflight(read: &mut Read, legacy: Legacy) -> Result<Preflight> {
    legacy.survey.report(read)
}

pub async fn survey_legacy(library: &Library, caller: &Caller, json: String) -> Result<Legacy> {
    library.admit(caller).await?;
    let packs = library.see_packs().await;
    library.on_disk(move |_, disk| survey(packs, disk, &json)).await
}

/// An item whose path is known is left as it is, so that importing twice changes nothing.
pub fn import_legacy(tx: &mut Tx, library: &Library, legacy: Legacy) -> Result<Imported> {
    tx.viewer().may_act(Role::Maintainer)?;
    let mut imported = Imported { folder_count: legacy.survey.register(tx, library)?, item_count: 0, run_count: 0 };
    let folders = library::all_folders_unchecked(tx)?;
    let mut seen = std::collections::HashSet::new();
    for (path, item) in legacy.items {
        if !seen.insert(path.clone()) {
            return Err(Error::invalid(
                "json",
                format!("has two items at {}. Merge them.", text::excerpt(path.as_str())),
            ));
        }
        if owner(tx, &path)?.is_none() {
            imported.item_count += 1;
            imported.run_count += item.runs.len();
            import_item(tx, library, &folders, path, item)?;
        }
    }
    if imported.item_count > 0 {
        let payload = json!({ "item_count": imported.item_count, "run_count": imported.run_count });
        Entry::new("media.imported").payload(payload).append(tx)?;
    }
    Ok(imported)
}

fn import_item(tx: &mut Tx, library: &Library, folders: &[Folder], path: RootPath, legacy: LegacyItem) -> Result<()> {
    let refusal =
        |problem| Error::invalid("json", format!("gives the item {} {problem}", text::excerpt(path.as_str())));
    if !path.can_be_source() {
        return Err(refusal("a `source_path` that the library keeps for itself. Give the recording's own path."));
    }
    if legacy.duration_seconds.is_some_and(|seconds| seconds < 0.0) {
        return Err(refusal("a negative `duration_seconds`. Correct it, or leave it out."));
    }
    let sha256 = legacy.sha256.map(|hash| hash.to_ascii_lowercase());
    if sha256.as_ref().is_some_and(|hash| !hex::decode(hash).is_ok_and(|bytes| bytes.len() == 32)) {
        return Err(refusal("a `sha256` that is not 64 hex digits. Correct it, or leave it out."));
    }
    let blank = MediaItem::new(tx, &path);
    let mut item = MediaItem {
        key: legacy.id.map_or(blank.key.clone(), |id| id.to_string()),
        media_folder_id: library::folder_containing(folders, &path).map(|folder| folder.key.clone()),
        current_path: Some(CurrentPath::placed_at(path.clone())),
        integrity: if sha256.is_some() { Integrity::Ok } else { Integrity::Unhashed },
        sha256,
        source_url: legacy.source_url,
        size_bytes: legacy.size_bytes.map(Into::into),
        duration_seconds: legacy.duration_seconds,
        ..blank
    };
    if library::get_item_unchecked(tx, &item.key).is_ok() {
        return Err(refusal("an `id` that another item has. Leave it out."));
    }
    item.insert(tx, library)?;
    for legacy in legacy.runs {
        // A dump of a text column holds the snapshot as a string, and one of a JSON column holds it as it is.
        let snapshot =
            legacy.domain_pack.map(|raw| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned()));
        let mut run = Run::new(tx, &item, snapshot);
        run.key = legacy.id.map_or(run.key, |id| id.to_string());
        run.status =
            legacy.status.filter(|status| !RunStatus::UNFINISHED.contains(status)).unwrap_or(RunStatus::Queued);
        if get_run_unchecked(tx, &run.key).is_ok() {
            return Err(refusal("a run with an `id` that another run has. Leave it out."));
        }
        run.insert(tx)?;
    }
    Ok(())
}
