//! Which vocabulary and corrections apply to an item. Previews and submissions both ask [`Resolver`].

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use async_graphql::SimpleObject;
use serde::{Deserialize, Serialize};

use super::{
    Folder, LibrarySettings, Project, all_folders_unchecked, global_settings_unchecked, projects_by_key, sidecar_fault,
    tidy,
};
use crate::{
    base::{Error, Result, stored_enum, text},
    domain::db::Read,
    media::{
        corrections::{Rule, check_rules},
        packs::{Pack, Packs},
        sidecar::Sidecar,
    },
};

/// Marks a snapshot whose vocabulary is complete, so that nothing is added to it later.
pub const VERSION: i32 = 2;

/// The settings of one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, SimpleObject)]
#[serde(default)]
#[graphql(name = "FrozenConfig", crate = "crate::base::engine")]
pub struct Config {
    /// The name of the run's pack, else of the folder's, else of the default pack.
    pub name: String,
    /// That pack's description.
    pub description: Option<String>,
    /// Terms that a worker should expect to hear.
    pub vocabulary: Vec<String>,
    /// That pack's names of people, and then the sidecar's speakers.
    pub name_seeds: Vec<String>,
    /// That pack's texts by name, which the server does not read.
    pub prompt_fragments: BTreeMap<String, String>,
    /// Replacements that the server makes in a worker's text.
    pub corrections: Vec<Rule>,
    /// 2 for every run that was submitted here. Null for an imported one, whose worker also gets the global vocabulary.
    pub config_resolution_version: Option<i32>,
}

impl From<&Pack> for Config {
    fn from(pack: &Pack) -> Self {
        Self {
            name: pack.name.clone(),
            description: Some(pack.description.clone()),
            vocabulary: tidy(&pack.vocabulary),
            name_seeds: tidy(&pack.name_seeds),
            prompt_fragments: pack.prompt_fragments.clone(),
            corrections: pack.corrections.clone(),
            config_resolution_version: None,
        }
    }
}

stored_enum! {
    /// The layer that supplied a list. The first that is present supplies all of it.
    #[derive(Default)]
    pub enum ConfigSource {
        /// The pack that was named for the run, in the request or in the sidecar.
        Explicit,
        /// The project of the item's settings folder.
        Project,
        /// The pack of the item's settings folder.
        Folder,
        /// The default pack, followed by the global list.
        #[default]
        Global,
    }
}

/// Where a run's settings came from, as things stood when they were resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, SimpleObject)]
#[graphql(name = "ConfigProvenance", crate = "crate::base::engine")]
pub struct Provenance {
    /// The layer that supplied the vocabulary.
    pub vocabulary_source: ConfigSource,
    /// The layer that supplied the corrections.
    pub corrections_source: ConfigSource,
    #[graphql(skip)]
    folder_id: Option<String>,
    /// The path of the item's settings folder. Null if it had none.
    pub folder_path: Option<String>,
    #[graphql(skip)]
    project_id: Option<String>,
    /// The name of that folder's project. Null if it had none.
    pub project_name: Option<String>,
}

/// What a run would freeze if it were submitted now. It promises nothing, since a submission resolves afresh.
#[derive(Debug, Clone, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct EffectiveConfig {
    #[graphql(flatten)]
    pub config: Config,
    #[graphql(flatten)]
    pub provenance: Provenance,
}

/// The layers as one transaction sees them.
#[derive(Clone)]
pub struct Resolver {
    packs: Packs,
    pub folders: Vec<Folder>,
    folder_indices: HashMap<String, usize>,
    projects: HashMap<String, Arc<Project>>,
    global: LibrarySettings,
    global_corrections: OnceLock<Result<Vec<Rule>>>,
}

impl Resolver {
    pub fn new(read: &mut Read, packs: Packs) -> Result<Self> {
        let folders = all_folders_unchecked(read)?;
        let projects =
            projects_by_key(read, &Vec::from_iter(folders.iter().filter_map(|folder| folder.project_id.clone())))?;
        let folder_indices = folders.iter().enumerate().map(|(index, folder)| (folder.key.clone(), index)).collect();
        Ok(Self {
            packs,
            folders,
            folder_indices,
            projects,
            global: global_settings_unchecked(read)?,
            global_corrections: OnceLock::new(),
        })
    }

    /// For a query, which reads the packs after the database.
    pub(super) fn with_packs(self, packs: Packs) -> Self {
        Self { packs, global_corrections: OnceLock::new(), ..self }
    }

    pub fn resolve(
        &self,
        folder: Option<&str>,
        pack: Option<&str>,
        sidecar: Option<&Sidecar>,
    ) -> Result<EffectiveConfig> {
        let folder = folder.and_then(|key| self.folders.get(*self.folder_indices.get(key)?));
        let project = folder.and_then(|folder| self.projects.get(folder.project_id.as_ref()?));
        let (pack, source) = self.pack_for(pack, sidecar, folder)?;
        let mut config = Config { config_resolution_version: Some(VERSION), ..Config::from(pack) };
        let mut provenance = Provenance {
            vocabulary_source: source,
            corrections_source: source,
            folder_id: folder.map(|folder| folder.key.clone()),
            folder_path: folder.map(|folder| folder.path.to_string()),
            project_id: project.map(|project| project.key.clone()),
            project_name: project.map(|project| project.name.clone()),
        };
        let project = project.filter(|_| source != ConfigSource::Explicit);
        if let Some(terms) = project.and_then(|project| project.vocabulary.as_ref()) {
            (config.vocabulary, provenance.vocabulary_source) = (tidy(&terms.0), ConfigSource::Project);
        } else if source == ConfigSource::Global {
            config.vocabulary = tidy(pack.vocabulary.iter().chain(&self.global.vocabulary.0));
        }
        if let Some(rules) = project.and_then(|project| project.corrections.as_ref()) {
            (config.corrections, provenance.corrections_source) = (rules.0.clone(), ConfigSource::Project);
        } else if source == ConfigSource::Global {
            let joined = || global_corrections(pack, &self.global.corrections.0);
            config.corrections = self.global_corrections.get_or_init(joined).clone()?;
        }
        config.name_seeds = tidy(pack.name_seeds.iter().chain(sidecar.iter().flat_map(|sidecar| &sidecar.speakers)));
        Ok(EffectiveConfig { config, provenance })
    }

    fn pack_for(
        &self,
        named: Option<&str>,
        sidecar: Option<&Sidecar>,
        folder: Option<&Folder>,
    ) -> Result<(&Pack, ConfigSource)> {
        if let Some(name) = named {
            return Ok((self.packs.named("pack", name)?, ConfigSource::Explicit));
        }
        if let Some(name) = sidecar.and_then(|sidecar| sidecar.domain_pack.as_ref()) {
            let unknown =
                || sidecar_fault("The sidecar's `domain_pack` names no known pack. Correct it, or add the pack.");
            return Ok((self.packs.get(name).ok_or_else(unknown)?, ConfigSource::Explicit));
        }
        let Some(name) = folder.and_then(|folder| folder.domain_pack.as_ref()) else {
            return Ok((self.packs.default_pack(), ConfigSource::Global));
        };
        let unknown = || {
            let problem = format!("The settings folder names the unknown pack {}.", text::excerpt(name));
            Error::conflict("UNKNOWN_PACK", format!("{problem} Put the pack back, or give the folder another."))
        };
        Ok((self.packs.get(name).ok_or_else(unknown)?, ConfigSource::Folder))
    }
}

/// The default pack's rules and then the global ones, which must hold together as one set.
pub(super) fn global_corrections(default: &Pack, global: &[Rule]) -> Result<Vec<Rule>> {
    let joined = [&default.corrections, global].concat();
    check_rules("corrections", &joined).map_err(|clash| {
        Error::conflict("RULES_CLASH", format!("The global rules clash with the default pack's. Together, {clash}"))
    })?;
    Ok(joined)
}
