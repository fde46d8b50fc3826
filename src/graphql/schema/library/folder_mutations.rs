//! Changing folders and projects. Each of these is for maintainers and owners.

use async_graphql::{Context, Object, SimpleObject};

use super::{begin_disk_work, load_packs_if};
use crate::{
    base::Id,
    domain::{
        ingest::{self, Imported},
        library::{self, Folder, FolderPatch, Joined, Project, ProjectInput, ProjectPatch},
    },
    graphql::runtime::{Outcome, or_refuse, write},
};

/// What a change to a folder returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct FolderPayload {
    /// The folder afterwards.
    folder: Folder,
}

/// What unregistering a folder returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct FolderUnregisterPayload {
    /// How many items are left without a settings folder. 0 if the folder had gone already.
    reverted_count: i64,
}

/// What a change to a project returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ProjectPayload {
    /// The project afterwards.
    project: Project,
}

/// What deleting a project returns.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct ProjectDeletePayload {
    /// How many folders are now in no project.
    freed_count: i64,
}

#[derive(Default)]
pub struct FolderMutation;

#[Object]
impl FolderMutation {
    /// Makes a directory one that scans look in. Items that lie there already keep the settings folder that they have,
    /// and registering it twice changes nothing. Maintainers and owners. CONFLICT with FOLDER_OVERLAP or
    /// TOO_MANY_FOLDERS.
    async fn folder_register(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Relative to the media root, which itself is `.`.")] path: String,
    ) -> Outcome<FolderPayload> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let directory = or_refuse!(library::find_directory(&library, &caller, &path).await);
        write(ctx, move |tx| Ok(FolderPayload { folder: library::register_folder(tx, &library, directory)? })).await
    }

    /// Sets a folder's pack, whether it is watched, and whether its new items get runs. Maintainers and owners.
    async fn folder_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The folder.")] id: Id<Folder>,
        #[graphql(desc = "What to change.")] patch: FolderPatch,
    ) -> Outcome<FolderPayload> {
        let packs = or_refuse!(load_packs_if(ctx, patch.domain_pack.is_value()).await);
        write(ctx, move |tx| Ok(FolderPayload { folder: library::update_folder(tx, packs, &id, patch)? })).await
    }

    /// Forgets a folder. Its items stay, with no settings folder, and no file or run is touched. Maintainers and owners.
    async fn folder_unregister(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The folder.")] id: Id<Folder>,
    ) -> Outcome<FolderUnregisterPayload> {
        write(ctx, move |tx| Ok(FolderUnregisterPayload { reverted_count: library::unregister_folder(tx, &id)? })).await
    }

    /// Puts a folder in a project, and out of any other. Maintainers and owners.
    async fn folder_join_project(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The folder.")] id: Id<Folder>,
        #[graphql(desc = "The project.")] project_id: Id<Project>,
    ) -> Outcome<Joined> {
        write(ctx, move |tx| library::join_project(tx, &id, &project_id)).await
    }

    /// Takes a folder out of its project, if it is in one. Maintainers and owners.
    async fn folder_leave_project(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The folder.")] id: Id<Folder>,
    ) -> Outcome<FolderPayload> {
        write(ctx, move |tx| Ok(FolderPayload { folder: library::leave_project(tx, &id)? })).await
    }

    /// Takes over a legacy list of folders, with its items and runs, all or nothing. What is there already is left
    /// alone. Maintainers and owners. CONFLICT with PREFLIGHT_BLOCKED while `folderPreflight` blocks.
    async fn folder_import(
        &self,
        ctx: &Context<'_>,
        #[graphql(
            desc = "The text of a JSON object with `media_folders`, and optionally `folder_domain_packs` and `items`."
        )]
        json: String,
    ) -> Outcome<Imported> {
        let (library, caller) = or_refuse!(begin_disk_work(ctx).await);
        let legacy = or_refuse!(ingest::survey_legacy(&library, &caller, json).await);
        write(ctx, move |tx| ingest::import_legacy(tx, &library, legacy)).await
    }

    /// Creates a project. Maintainers and owners. CONFLICT with NAME_TAKEN.
    async fn project_create(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The project.")] input: ProjectInput,
    ) -> Outcome<ProjectPayload> {
        write(ctx, move |tx| Ok(ProjectPayload { project: library::create_project(tx, input)? })).await
    }

    /// Changes a project, for runs that are submitted from now on. Maintainers and owners. CONFLICT with NAME_TAKEN.
    async fn project_update(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The project.")] id: Id<Project>,
        #[graphql(desc = "What to change.")] patch: ProjectPatch,
    ) -> Outcome<ProjectPayload> {
        write(ctx, move |tx| Ok(ProjectPayload { project: library::update_project(tx, &id, patch)? })).await
    }

    /// Deletes a project. Its folders stay registered. Maintainers and owners.
    async fn project_delete(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The project.")] id: Id<Project>,
    ) -> Outcome<ProjectDeletePayload> {
        write(ctx, move |tx| Ok(ProjectDeletePayload { freed_count: library::delete_project(tx, &id)? })).await
    }
}
