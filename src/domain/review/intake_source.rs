//! Where an intake's audio is, and what its sender vouches for. Checking it makes no network call.

use std::collections::BTreeSet;

use async_graphql::{InputObject, SimpleObject};
use serde::{Deserialize, Serialize};
use url::Url;

use super::problems::Problems;
use crate::base::{Error, Result, Timestamp, quran::CHAPTERS, stored_enum, text};

const MOST_LINKS: usize = 500;
const PLAYLIST_HOSTS: [&str; 5] = ["youtube.com", "youtu.be", "soundcloud.com", "archive.org", "drive.google.com"];

stored_enum! {
    /// How an intake points at its audio.
    pub enum IntakeMethod {
        /// An address for each chapter.
        Links,
        /// The address of one playlist.
        Playlist,
    }
}

/// The audio of one chapter.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "ChapterLinkInput", crate = "crate::base::engine")]
pub struct ChapterLink {
    /// 1 to 114.
    chapter: i32,
    /// Up to 2,048 characters. It gets `https://` if it has no scheme, and a blank one is left out.
    url: String,
}

/// Where an intake's audio is.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "IntakeSourceInput", crate = "crate::base::engine")]
pub struct IntakeSource {
    /// Which of the other two fields counts.
    method: IntakeMethod,
    /// For LINKS. Up to 500.
    #[serde(default)]
    #[graphql(default)]
    links: Vec<ChapterLink>,
    /// For PLAYLIST. Up to 2,048 characters.
    pub(super) playlist_url: Option<String>,
}

impl IntakeSource {
    /// The source as it is stored, and the warnings about it.
    pub(super) fn checked(self, problems: &mut Problems) -> (Self, Vec<String>) {
        let (links, playlist_url, warnings) = match self.method {
            IntakeMethod::Links => {
                let links = checked_links(self.links, problems);
                let warnings = link_warnings(&links);
                (links, None, warnings)
            }
            IntakeMethod::Playlist => {
                let (typed, url) = self.playlist_url.as_deref().and_then(web_address).unzip();
                if url.is_none() {
                    problems.add("playlistUrl", "is not a web address. Give the address of the playlist.");
                }
                (Vec::new(), typed, url.iter().filter_map(host_warning).collect())
            }
        };
        (Self { method: self.method, links, playlist_url }, warnings)
    }
}

/// The address as it is stored, and parsed.
fn web_address(typed: &str) -> Option<(String, Url)> {
    let typed = typed.trim();
    let has_scheme = typed.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphanumeric));
    let address = if has_scheme { typed.to_owned() } else { format!("https://{}", typed.trim_start_matches("//")) };
    let is_plain = !address.contains(char::is_control) && text::bounded("url", &address, text::URL).is_ok();
    let url = Url::parse(&address).ok().filter(|_| is_plain)?;
    // With a scheme put before it, a lone word would pass for a host and a mail address for a login.
    let is_web = matches!(url.scheme(), "http" | "https") && url.host_str()?.contains('.') && url.username().is_empty();
    is_web.then_some((address, url))
}

fn checked_links(typed: Vec<ChapterLink>, problems: &mut Problems) -> Vec<ChapterLink> {
    if typed.len() > MOST_LINKS {
        problems.add("links", format!("has more than {MOST_LINKS} entries. Give one for each chapter."));
        return Vec::new();
    }
    let mut links = Vec::new();
    let mut unknown = BTreeSet::new();
    let mut malformed = BTreeSet::new();
    for ChapterLink { chapter, url } in typed.into_iter().filter(|link| !link.url.trim().is_empty()) {
        match web_address(&url) {
            _ if !CHAPTERS.contains(&chapter) => unknown.extend([chapter]),
            None => malformed.extend([chapter]),
            Some((url, _)) => links.push(ChapterLink { chapter, url }),
        }
    }
    if !unknown.is_empty() {
        problems.add("links", format!("names chapters that do not exist: {}. Use 1 to 114.", ranges(unknown)));
    }
    if !malformed.is_empty() {
        let chapters = ranges(malformed);
        problems.add("links", format!("has no valid http or https address for these chapters: {chapters}."));
    }
    if links.is_empty() {
        problems.add("links", "holds no valid link. Give at least one.");
    }
    links
}

fn link_warnings(links: &[ChapterLink]) -> Vec<String> {
    let mut linked = BTreeSet::new();
    let repeated: BTreeSet<_> =
        links.iter().map(|link| link.chapter).filter(|chapter| !linked.insert(*chapter)).collect();
    let missing: BTreeSet<_> = CHAPTERS.filter(|chapter| !linked.contains(chapter)).collect();
    [("have no link", missing), ("are linked more than once", repeated)]
        .into_iter()
        .filter(|(_, chapters)| !chapters.is_empty())
        .map(|(problem, chapters)| format!("These chapters {problem}: {}.", ranges(chapters)))
        .collect()
}

fn host_warning(url: &Url) -> Option<String> {
    let host = url.host_str()?;
    let is_under = |known: &&str| host.strip_suffix(known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (!PLAYLIST_HOSTS.iter().any(is_under))
        .then(|| format!("Playlists at {host} may not be readable. These hosts are: {}.", PLAYLIST_HOSTS.join(", ")))
}

/// `1–3, 7`.
fn ranges(numbers: BTreeSet<i32>) -> String {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let spell = |run: &[i32]| match run {
        [first, .., last] => format!("{first}–{last}"),
        single => single.iter().map(i32::to_string).collect(),
    };
    numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(spell).collect::<Vec<_>>().join(", ")
}

/// What the sender of an intake vouches for.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, SimpleObject, InputObject)]
#[serde(default)]
#[graphql(input_name = "AttestationsInput", crate = "crate::base::engine")]
pub struct Attestations {
    /// The audio may be distributed.
    #[graphql(default)]
    distribution_rights: bool,
    /// They have tried the links.
    #[graphql(default)]
    links_verified: bool,
    /// The audio may be stored.
    #[graphql(default)]
    storage_rights: bool,
    /// The playlist is public. Needed for PLAYLIST only.
    #[graphql(default)]
    playlist_public: bool,
}

impl Attestations {
    pub(super) fn require(self, source: &IntakeSource, problems: &mut Problems) {
        let needed = [
            ("distributionRights", self.distribution_rights),
            ("linksVerified", self.links_verified),
            ("storageRights", self.storage_rights),
            ("playlistPublic", self.playlist_public || source.method == IntakeMethod::Links),
        ];
        for (field, _) in needed.into_iter().filter(|(_, attested)| !attested) {
            problems.add(field, "is not attested. Confirm it.");
        }
    }
}

/// What a pipeline found at one address.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "ProbeResultInput", crate = "crate::base::engine")]
pub struct ProbeResult {
    /// 1 to 114. Null for a playlist.
    chapter: Option<i32>,
    /// The address that was tried. Up to 2,048 characters.
    url: String,
    /// The HTTP status. Null if nothing answered.
    status: Option<i32>,
    /// Whether the audio could be fetched.
    reachable: bool,
}

/// The latest check of an intake's addresses.
#[derive(Debug, Clone, Serialize, Deserialize, SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct Probe {
    /// When it was recorded.
    at: Timestamp,
    /// One for each address.
    results: Vec<ProbeResult>,
}

impl Probe {
    pub(super) fn new(at: Timestamp, mut results: Vec<ProbeResult>) -> Result<Self> {
        if results.len() > MOST_LINKS {
            return Err(Error::invalid("results", format!("has more than {MOST_LINKS} entries. Give one a link.")));
        }
        for result in &mut results {
            result.url = text::required("url", &result.url, text::URL)?;
            if result.chapter.is_some_and(|chapter| !CHAPTERS.contains(&chapter)) {
                return Err(Error::invalid("chapter", "is out of range. Use 1 to 114, or null."));
            }
            if result.status.is_some_and(|status| !(100..1000).contains(&status)) {
                return Err(Error::invalid("status", "is not an HTTP status. Use three digits, or null."));
            }
        }
        Ok(Self { at, results })
    }
}
