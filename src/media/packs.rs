//! Domain packs: directories whose `manifest.yaml` gives the vocabulary and corrections for a kind of recording.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use async_graphql::SimpleObject;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{
    corrections::{Rule, check_rules},
    text_input::{self, ExpansionLimits},
};
use crate::base::{Error, Result, text::excerpt};

const GENERIC: &str = "generic";
const MANIFEST: &str = "manifest.yaml";
const LONGEST_NAME: usize = 120;
const MOST_BYTES: usize = 1 << 20;

/// Vocabulary and corrections for one kind of recording, from a manifest on the server's disk.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, SimpleObject)]
#[graphql(name = "DomainPack", crate = "crate::base::engine")]
#[serde(deny_unknown_fields)]
pub struct Pack {
    /// What folders, sidecars and submissions call it.
    pub name: String,
    /// What it is for. Empty if the manifest does not say.
    #[serde(default)]
    pub description: String,
    /// Terms that a worker should expect to hear.
    #[serde(default)]
    pub vocabulary: Vec<String>,
    /// Names of people that a worker should expect to hear.
    #[serde(default)]
    pub name_seeds: Vec<String>,
    /// Texts by name, which are passed to workers unread.
    #[serde(default)]
    pub prompt_fragments: BTreeMap<String, String>,
    /// Replacements that are made in a worker's text.
    #[serde(default)]
    pub corrections: Vec<Rule>,
}

impl Pack {
    /// The error completes a sentence about the manifest.
    fn parse(manifest: &[u8]) -> Result<Self, String> {
        if manifest.len() > MOST_BYTES {
            return Err(format!("is larger than {MOST_BYTES} bytes. Shorten it."));
        }
        let mut keys = text_input::mapping(manifest, ExpansionLimits { nodes: 100_000, bytes: MOST_BYTES })?;
        keys.retain(|_, value| !value.is_null());
        let mut pack: Self = serde_path_to_error::deserialize(serde_json::Value::Object(keys))
            .map_err(|cause| format!("does not fit: {cause}."))?;
        pack.name = pack.name.trim().to_owned();
        text_input::check_text(&pack.name, LONGEST_NAME, &[])
            .map_err(|problem| format!("has a `name` that {problem}"))?;
        check_rules("corrections", &pack.corrections).map_err(|cause| format!("does not fit: {cause}"))?;
        Ok(pack)
    }

    /// `None` if the directory has no manifest.
    fn read(directory: &Path) -> Result<Option<Self>> {
        let path = directory.join(MANIFEST);
        let mut manifest = Vec::new();
        match open_regular(&path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut manifest)) {
            Ok(_) => Self::parse(&manifest).map(Some).map_err(|problem| broken(&path, problem)),
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            Err(cause) => Err(unreadable(&path, cause)),
        }
    }
}

/// Every pack, as the disk had them at one moment.
#[derive(Debug, Clone)]
pub struct Packs {
    default: Pack,
    by_name: BTreeMap<String, Pack>,
}

impl Packs {
    /// Only `generic`, which is empty.
    pub fn built_in() -> Self {
        let generic = Pack { name: GENERIC.to_owned(), ..Pack::default() };
        Self { default: generic.clone(), by_name: BTreeMap::from([(GENERIC.to_owned(), generic)]) }
    }

    /// Reads the built-in pack, the default pack's directory and each child of `directory`. Blocks.
    /// Any fault is a `CONFLICT` with the reason `PACK_UNREADABLE`.
    pub fn load(default_pack: Option<&Path>, directory: Option<&Path>) -> Result<Self> {
        let mut packs = Self::built_in();
        if let Some(path) = default_pack {
            packs.default = Pack::read(path)?.ok_or_else(|| broken(path, format!("has no {MANIFEST}. Add one.")))?;
            packs.add(packs.default.clone(), path)?;
        }
        for path in directory.map(children).transpose()?.unwrap_or_default() {
            if let Some(pack) = Pack::read(&path)? {
                packs.add(pack, &path)?;
            }
        }
        Ok(packs)
    }

    fn add(&mut self, pack: Pack, path: &Path) -> Result<()> {
        if *self.by_name.entry(pack.name.clone()).or_insert_with(|| pack.clone()) == pack {
            return Ok(());
        }
        Err(broken(path, format!("is named {}, and so is a pack that differs. Rename one.", excerpt(&pack.name))))
    }

    pub fn default_pack(&self) -> &Pack {
        &self.default
    }

    pub fn get(&self, name: &str) -> Option<&Pack> {
        self.by_name.get(name)
    }

    /// The pack that `field` names, or `INVALID` with the names that there are.
    pub fn named(&self, field: &str, name: &str) -> Result<&Pack> {
        self.get(name).ok_or_else(|| {
            let known: Vec<_> = self.by_name.keys().map(String::as_str).collect();
            Error::invalid(
                field,
                format!("names the unknown pack {}. Use one of: {}.", excerpt(name), known.join(", ")),
            )
        })
    }

    /// In order of name.
    pub fn iter(&self) -> impl Iterator<Item = &Pack> {
        self.by_name.values()
    }
}

/// Opening a pipe would wait for a writer, and reading a device might never end.
fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut children: Vec<_> = listed.map_err(|cause| unreadable(directory, cause))?;
    children.sort();
    Ok(children)
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    broken(path, format!("cannot be read: {cause}."))
}

fn broken(path: &Path, problem: String) -> Error {
    Error::conflict("PACK_UNREADABLE", format!("The pack at {} {problem}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HAFS: &str = "name: hafs\ndescription:\nvocabulary: [sakt, no]\nprompt_fragments: {context: Keep it.}\n\
                        corrections:\n  - {id: basmala, match: bismi llah, replace: bismillah, case_sensitive: false}\n";

    fn load(manifests: &[(&str, &str)], default: Option<&str>) -> Result<Packs> {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("README"), "").unwrap();
        fs::create_dir(root.path().join(".git")).unwrap();
        for (directory, manifest) in manifests {
            fs::create_dir(root.path().join(directory)).unwrap();
            fs::write(root.path().join(directory).join(MANIFEST), manifest).unwrap();
        }
        Packs::load(default.map(|name| root.path().join(name)).as_deref(), Some(root.path()))
    }

    #[test]
    fn a_manifest_reads_the_same_as_windows_saves_it() {
        let pack = Pack::parse(HAFS.as_bytes()).unwrap();
        assert_eq!(pack.vocabulary, ["sakt", "no"]);
        assert_eq!((pack.corrections[0].case_sensitive, pack.corrections[0].whole_word), (false, true));
        assert_eq!(Pack::parse(format!("\u{feff}{}", HAFS.replace('\n', "\r\n")).as_bytes()).unwrap(), pack);
    }

    #[test]
    fn a_manifest_of_the_wrong_shape_is_refused_by_key() {
        for (manifest, key) in [
            ("vocabulary: []", "`name`"),
            ("name: a\nvocabulary: sakt", "vocabulary: invalid type"),
            ("name: a\nvocabluary: []", "`vocabluary`"),
            ("name: a\ncorrections: [{id: a, match: b, replace: c, whole_word: 'true'}]", "corrections[0].whole_word"),
            ("name: a\ncorrections: [{id: a, match: b, replace: b}]", "matches inside"),
        ] {
            let problem = Pack::parse(manifest.as_bytes()).unwrap_err();
            assert!(problem.contains(key), "{problem}");
        }
    }

    #[test]
    fn packs_come_from_three_sources_and_one_name_means_one_pack() {
        let packs = load(&[("a", HAFS), ("b", "name: warsh"), ("copy", HAFS)], Some("b")).unwrap();
        assert_eq!(packs.iter().map(|pack| &pack.name).collect::<Vec<_>>(), ["generic", "hafs", "warsh"]);
        assert_eq!(packs.default_pack().name, "warsh");
        assert!(packs.named("pack", "qalun").unwrap_err().message.ends_with("generic, hafs, warsh."));
        assert_eq!(load(&[], None).unwrap().default_pack().name, "generic");
        assert!(load(&[("a", HAFS), ("b", "name: hafs")], None).unwrap_err().message.contains("a pack that differs"));
    }
}
