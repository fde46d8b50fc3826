//! Moving or trashing every recording under a directory. One transaction plans an ordinary operation for each, so
//! after a crash recovery finishes them all.

use std::collections::{BTreeMap, BTreeSet};

use async_graphql::SimpleObject;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    plan::{Admitted, FILE_MISSING, Request, Survey, admit, look, plan},
    running::{AT_ONCE, carry_out},
};
use crate::{
    base::{Error, Result, text::excerpt},
    domain::{
        access::Caller,
        db::{Read, Tx},
        library::{
            self, Folder, Library, MediaItem, MediaItemFilter, Membership, Sidecars,
            disk::Disk,
            journal::{Operation, State, files_by_operation},
            paths::RootPath,
        },
    },
};

/// What moving or trashing a directory did, or in a dry run would do.
#[derive(Default, SimpleObject)]
#[graphql(name = "MediaDirectoryPayload", crate = "crate::base::engine")]
pub struct DirectoryOutcome {
    /// How many recordings it concerns.
    planned_count: usize,
    /// How many of them have arrived. 0 in a dry run.
    completed_count: usize,
    /// The operations of the others, which have failed or will be tried again.
    unfinished: Vec<Operation>,
    /// Settings that change, recordings without a file, and sidecars that stayed behind.
    warnings: Vec<String>,
}

pub struct DirectorySurvey {
    directory: RootPath,
    surveys: Vec<Survey>,
    warnings: Vec<String>,
}

impl DirectorySurvey {
    pub fn into_dry_run(self) -> DirectoryOutcome {
        DirectoryOutcome { planned_count: self.surveys.len(), warnings: self.warnings, ..Default::default() }
    }
}

pub struct DirectoryPlan {
    directory: RootPath,
    operations: Vec<Operation>,
    warnings: Vec<String>,
}

/// With no `destination` it is a trashing. If any recording is refused, all are. It changes nothing.
pub async fn survey_directory(
    library: &Library,
    caller: &Caller,
    path: &str,
    destination: Option<&str>,
    rehome: bool,
) -> Result<DirectorySurvey> {
    library.admit(caller).await?;
    let directory = RootPath::unreserved("path", path)?;
    let destination = destination.map(|text| RootPath::unreserved("destination", text)).transpose()?;
    if destination.as_ref().is_some_and(|destination| directory.contains(destination)) {
        return Err(Error::invalid("destination", "lies inside the directory that is to move. Choose another place."));
    }
    let (admitted, mut warnings) =
        library.read(|read| admit_all(read, &directory, destination.as_ref(), rehome)).await?;
    let look_at_all = move |library: &Library, disk: &Disk| {
        let mut sidecars = Sidecars::new(disk);
        let mut surveys = Vec::new();
        for (admitted, request) in admitted {
            let label = admitted.item.label();
            match look(library, disk, &mut sidecars, admitted, request) {
                Ok(survey) => surveys.push(survey),
                Err(refusal) if refusal.has_reason(FILE_MISSING) => {
                    warnings.push(format!("{label:?} has no file, and is left as it is."));
                }
                Err(refusal) => return Err(naming(&label, refusal)),
            }
        }
        Ok(DirectorySurvey { directory, surveys, warnings })
    };
    library.on_disk(look_at_all).await
}

type Admissions = Vec<(Admitted, Request)>;

fn admit_all(
    read: &mut Read,
    directory: &RootPath,
    destination: Option<&RootPath>,
    rehome: bool,
) -> Result<(Admissions, Vec<String>)> {
    let filter = MediaItemFilter { directory: Some(directory.to_string()), ..Default::default() };
    let mut admissions = Vec::new();
    for item in library::items_to_act_on(read, &filter)? {
        let Some(at) = item.current_path.as_ref().filter(|at| !at.location().is_reserved()) else { continue };
        let request = destination.map_or(Request::Trash, |destination| Request::Move {
            to: at.location().moved(directory, destination).to_string(),
            rehome,
            overtakes_runs: true,
        });
        let admitted = admit(read, &item.key, &request).map_err(|refusal| naming(&item.label(), refusal))?;
        admissions.push((admitted, request));
    }
    if admissions.is_empty() {
        return Err(Error::invalid("path", "holds no recording that the library knows. Register it and scan first."));
    }
    let moves = admissions.iter().filter_map(|(admitted, _)| Some((&admitted.item, admitted.destination.as_ref()?)));
    let warnings = settings_warnings(&library::all_folders_unchecked(read)?, moves, rehome);
    Ok((admissions, warnings))
}

fn naming(recording: &str, refusal: Error) -> Error {
    Error { message: format!("{}: {refusal}", excerpt(recording)), ..refusal }
}

fn settings_warnings<'a>(
    folders: &[Folder],
    moves: impl Iterator<Item = (&'a MediaItem, &'a RootPath)>,
    rehome: bool,
) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for (item, destination) in moves.filter(|(item, _)| rehome || item.membership == Membership::Path) {
        let after = library::folder_containing(folders, destination).map(|folder| &folder.key);
        if after != item.media_folder_id.as_ref() {
            *counts.entry((item.media_folder_id.as_ref(), after)).or_default() += 1;
        }
    }
    let name = |key: Option<&String>| match folders.iter().find(|folder| Some(&folder.key) == key) {
        Some(folder) => format!("the folder {}", excerpt(folder.path.as_str())),
        None => "no folder".into(),
    };
    let warning = |((before, after), count)| {
        format!(
            "The settings of {count} of the recordings change, from those of {} to those of {}.",
            name(before),
            name(after)
        )
    };
    counts.into_iter().map(warning).collect()
}

pub fn plan_directory(tx: &mut Tx, survey: DirectorySurvey) -> Result<DirectoryPlan> {
    let DirectorySurvey { directory, surveys, warnings } = survey;
    let operations = surveys.into_iter().map(|survey| Ok(plan(tx, survey)?.0)).collect::<Result<_>>()?;
    Ok(DirectoryPlan { directory, operations, warnings })
}

/// Makes the first attempt at each operation. It goes on if the caller leaves.
pub async fn carry_out_directory(library: &Library, plan: DirectoryPlan) -> Result<DirectoryOutcome> {
    tokio::spawn(attempt_all(library.clone(), plan)).await.map_err(Error::internal)?
}

async fn attempt_all(library: Library, plan: DirectoryPlan) -> Result<DirectoryOutcome> {
    let DirectoryPlan { directory, operations, mut warnings } = plan;
    let attempts = stream::iter(operations).map(|planned| carry_out(&library, planned));
    let operations: Vec<Operation> = attempts.buffered(AT_ONCE).try_collect().await?;

    let keys = Vec::from_iter(operations.iter().map(|operation| operation.key.clone()));
    let files = library.read(|read| files_by_operation(read, &keys)).await?;
    let in_order = keys.iter().filter_map(|key| files.get(key)).flat_map(|files| files.iter());
    warnings.extend(in_order.filter_map(|file| file.warning()));
    // The recordings have arrived whether or not this works.
    remove_emptied(&library, &directory, &operations).await.ok();

    let planned_count = operations.len();
    let unfinished = Vec::from_iter(operations.into_iter().filter(|operation| operation.state != State::Completed));
    Ok(DirectoryOutcome { planned_count, completed_count: planned_count - unfinished.len(), unfinished, warnings })
}

/// A registered folder stays, and so does any directory that still holds something.
async fn remove_emptied(library: &Library, directory: &RootPath, operations: &[Operation]) -> Result<()> {
    let left = operations.iter().flat_map(|operation| operation.origin_path.ancestors());
    let mut left = BTreeSet::from_iter(left.filter(|path| directory.contains(path) && *path != RootPath::root()));
    for folder in library.read(library::all_folders_unchecked).await? {
        left.remove(&folder.path);
    }
    let remove = move |_: &Library, disk: &Disk| {
        left.iter().rev().for_each(|path| disk.remove_if_empty(path));
        Ok(())
    };
    library.on_disk(remove).await
}
