//! Giving items runs. The disk is looked at first, and the transaction then checks that what was seen still holds.

use async_graphql::{InputObject, SimpleObject};
use serde_json::json;

use super::{Run, RunStatus, cancel_unfinished, runs_of_unchecked, status_among};
use crate::{
    base::{Code, Error, Id, Json, Result, text},
    domain::{
        access::Caller,
        audit::Entry,
        db::Tx,
        library::{self, Library, MediaItem, MediaItemFilter, Resolver, Sidecars},
        viewer::Role,
    },
    media::{packs::Packs, sidecar::Sidecar},
};

const LONGEST_NOTES: usize = 10_000;

/// What a request says about one run. Each field beats the sidecar's.
#[derive(Debug, Clone, Default, InputObject)]
pub struct RunOptions {
    /// A domain pack, whose lists replace those of the project, the folder and the global settings.
    pub pack: Option<String>,
    /// For the worker. Up to 10,000 characters.
    pub notes: Option<String>,
    /// The most people who speak in the recording, from 1 to 20.
    pub max_speakers: Option<i32>,
    /// How many people speak in the recording, from 1 to 20. It wins over `maxSpeakers`.
    pub num_speakers: Option<i32>,
}

/// What submitting a recording returns.
#[derive(SimpleObject)]
#[graphql(name = "MediaSubmitPayload", crate = "crate::base::engine")]
pub struct Submitted {
    /// The recording.
    pub media_item: MediaItem,
    /// Its run.
    pub run: Run,
    /// False if this repeated an earlier request, whose run it returns.
    pub created: bool,
}

/// What lay beside a recording.
#[derive(Clone, Default)]
pub(in crate::domain) struct Beside {
    pub sidecar: Option<Sidecar>,
    pub warnings: Vec<String>,
}

/// Resolves the item's configuration and freezes it in a run that is yet to be inserted.
pub(in crate::domain) fn freeze(
    tx: &Tx,
    resolver: &Resolver,
    item: &MediaItem,
    beside: &Beside,
    options: &RunOptions,
) -> Result<Run> {
    let sidecar = beside.sidecar.as_ref();
    for (field, count) in [("maxSpeakers", options.max_speakers), ("numSpeakers", options.num_speakers)] {
        if count.is_some_and(|count| !(1..=20).contains(&count)) {
            return Err(Error::invalid(field, "must be from 1 to 20."));
        }
    }
    let notes = text::optional("notes", options.notes.as_deref(), LONGEST_NOTES)?;
    let (most, exactly) = match (options.max_speakers, options.num_speakers, sidecar) {
        (None, None, Some(sidecar)) => (sidecar.max_speakers, sidecar.num_speakers),
        (most, exactly, _) => (most, exactly),
    };
    let resolved = resolver.resolve(item.media_folder_id.as_deref(), options.pack.as_deref(), sidecar)?;
    Ok(Run {
        provenance: Some(Json(resolved.provenance)),
        sidecar: sidecar.map(serde_json::to_value).transpose()?.map(Json),
        operator_notes: notes.or_else(|| sidecar?.notes.clone()),
        max_speakers: most.filter(|_| exactly.is_none()),
        num_speakers: exactly,
        warnings: Json(beside.warnings.clone()),
        ..Run::new(tx, item, Some(serde_json::to_string(&resolved.config)?))
    })
}

/// An item as it was, and what then lay beside its file.
pub struct ItemSeen {
    pub(in crate::domain) item: MediaItem,
    pub(in crate::domain) beside: Result<Beside>,
}

impl ItemSeen {
    pub(in crate::domain) fn of(sidecars: &mut Sidecars, item: MediaItem) -> Self {
        let beside = sidecars.of_item(&item).map(|sidecar| {
            let warnings = item.current_path.as_ref().map(|at| sidecars.warnings(at, sidecar.as_ref()));
            Beside { sidecar, warnings: warnings.unwrap_or_default() }
        });
        Self { item, beside }
    }

    /// The item as it is now, and a run for it that is yet to be inserted.
    fn freeze(self, tx: &mut Tx, resolver: &Resolver, options: &RunOptions) -> Result<(MediaItem, Run)> {
        let item = library::get_item_unchecked(tx, &self.item.key)?;
        item.ensure_in_service(tx)?;
        if self.item.current_path.is_some() && item.current_path != self.item.current_path {
            return Err(overtaken());
        }
        let run = freeze(tx, resolver, &item, &self.beside?, options)?;
        Ok((item, run))
    }

    pub(in crate::domain) fn add_run(
        self,
        tx: &mut Tx,
        resolver: &Resolver,
        options: &RunOptions,
    ) -> Result<Submitted> {
        let (media_item, run) = self.freeze(tx, resolver, options)?;
        Ok(Submitted { run: run.insert(tx)?, media_item, created: true })
    }
}

pub(in crate::domain) fn overtaken() -> Error {
    Error::conflict("ITEM_MOVED", "The recording was moved while it was being submitted. Try again.")
}

pub async fn look_at_item(library: &Library, caller: &Caller, id: &Id<MediaItem>) -> Result<(ItemSeen, Packs)> {
    library.admit(caller).await?;
    let item = library.read(|read| library::get_item_unchecked(read, &id.key()?)).await?;
    let seen = library.on_disk(|_, disk| Ok(ItemSeen::of(&mut Sidecars::new(disk), item))).await?;
    Ok((seen, library.packs().await?))
}

/// Adds a run after `latest`. Citing the same run again returns the run that was added then.
pub fn rerun(
    tx: &mut Tx,
    (seen, packs): (ItemSeen, Packs),
    latest: Option<&Id<Run>>,
    options: &RunOptions,
    replace: bool,
) -> Result<Submitted> {
    tx.viewer().may_act(Role::Maintainer)?;
    let cited = latest.map(Id::key).transpose()?;
    let runs = runs_of_unchecked(tx, std::slice::from_ref(&seen.item.key))?;
    if let Some(run) = runs.iter().find(|run| cited.is_some() && run.rerun_of == cited) {
        return Ok(Submitted { media_item: seen.item, run: run.clone(), created: false });
    }
    if runs.last().map(|run| &run.key) != cited.as_ref() {
        let message = "That is not this item's latest run. Look it up, and cite that one.";
        return Err(Error::conflict("NOT_LATEST_RUN", message));
    }
    if replace && runs.iter().any(|run| run.status == RunStatus::Leased) {
        return Err(Error::conflict(
            "RUN_LEASED",
            "A worker holds a run of this item. Revoke its lease, or cancel it.",
        ));
    }
    let resolver = Resolver::new(tx, packs)?;
    let (media_item, run) = seen.freeze(tx, &resolver, options)?;
    if replace {
        cancel_unfinished(tx, &media_item.key)?;
    }
    Ok(Submitted { run: Run { rerun_of: cited, ..run }.insert(tx)?, media_item, created: true })
}

/// What giving runs to many recordings did.
#[derive(Default, SimpleObject)]
#[graphql(name = "MediaItemsRunPayload", crate = "crate::base::engine")]
pub struct ItemsRun {
    /// How many runs were added.
    queued_count: usize,
    /// How many recordings needed none.
    skipped_count: usize,
    /// One for each recording that could not be given a run, with its path and the cause.
    problems: Vec<String>,
}

pub async fn look_at_items(
    library: &Library,
    caller: &Caller,
    filter: &MediaItemFilter,
) -> Result<(Vec<ItemSeen>, Packs)> {
    library.admit(caller).await?;
    let items = library.read(|read| library::items_to_act_on(read, filter)).await?;
    let seen = library.on_disk(|_, disk| {
        let mut sidecars = Sidecars::new(disk);
        Ok(items.into_iter().map(|item| ItemSeen::of(&mut sidecars, item)).collect())
    });
    Ok((seen.await?, library.packs().await?))
}

/// Gives a run to each item that has neither a result nor a run under way. With `again`, only a lease spares an item.
pub fn run_items(
    tx: &mut Tx,
    (items, packs): (Vec<ItemSeen>, Packs),
    options: &RunOptions,
    again: bool,
) -> Result<ItemsRun> {
    use RunStatus::{Completed, Leased, Preparing, Queued, Ready};
    tx.viewer().may_act(Role::Maintainer)?;
    let sparing: &[RunStatus] = if again { &[Leased] } else { &[Queued, Preparing, Ready, Leased, Completed] };
    let resolver = Resolver::new(tx, packs)?;
    let mut outcome = ItemsRun::default();
    for seen in items {
        if status_among(tx, &seen.item.key, sparing)?.is_some() {
            outcome.skipped_count += 1;
            continue;
        }
        let label = seen.item.label();
        match seen.freeze(tx, &resolver, options) {
            Ok((item, run)) => {
                cancel_unfinished(tx, &item.key)?;
                run.insert(tx)?;
                outcome.queued_count += 1;
            }
            Err(refusal) if refusal.code == Code::Conflict => outcome.problems.push(format!("{label:?}: {refusal}")),
            Err(refusal) => return Err(refusal),
        }
    }
    if outcome.queued_count > 0 {
        Entry::new("media.runs_queued").payload(json!({ "count": outcome.queued_count })).append(tx)?;
    }
    Ok(outcome)
}
