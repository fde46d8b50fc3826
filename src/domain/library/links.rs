//! Which delivery, chapter and verse each recording holds, and what a delivery then lacks.

use std::{collections::HashMap, sync::Arc};

use async_graphql::SimpleObject;
use diesel::prelude::*;
use serde_json::json;

use super::{
    MediaItem, MediaItemFilter, active_items, get_item_unchecked, matching_items,
    paths::{CurrentPath, RootPath},
};
use crate::{
    base::{Entity, Error, Id, Result, quran},
    domain::{
        audit::Entry,
        catalog::{self, AudioCategory, Delivery},
        db::{
            Read, Tx,
            schema::media_items,
            sql::{among, grouped},
        },
        viewer::Role,
    },
    media::file_names::{self, Passage},
};

/// A delivery's slug, a chapter and a verse.
type Link = (Option<String>, Option<i32>, Option<i32>);

fn find_delivery(read: &mut Read, id: &Id<Delivery>) -> Result<Delivery> {
    let slug = id.key()?;
    catalog::delivery(read, &slug)?.ok_or_else(|| Error::not_found(Delivery::NOUN, &slug))
}

pub(in crate::domain) fn check_passage(
    delivery: Option<&Delivery>,
    chapter: Option<i32>,
    verse: Option<i32>,
) -> Result<()> {
    let last_verse = |chapter: i32| quran::last_verse(chapter.try_into().ok()?, &delivery?.riwayah_slug);
    if chapter.is_some_and(|chapter| last_verse(chapter).is_none()) {
        return Err(Error::invalid("chapter", "must be from 1 to 114, and needs a delivery."));
    }
    match (verse, chapter.and_then(last_verse)) {
        (Some(_), None) => Err(Error::invalid("verse", "needs a chapter.")),
        (Some(verse), Some(last)) if !(1..=last.into()).contains(&verse) => {
            Err(Error::invalid("verse", format!("must be from 1 to {last} in that chapter.")))
        }
        _ => Ok(()),
    }
}

/// Sets the catalogue link, or clears it.
pub fn link_item(
    tx: &mut Tx,
    id: &Id<MediaItem>,
    delivery: Option<&Id<Delivery>>,
    chapter: Option<i32>,
    verse: Option<i32>,
) -> Result<MediaItem> {
    tx.viewer().may_act(Role::Maintainer)?;
    let item = get_item_unchecked(tx, &id.key()?)?;
    let delivery = delivery.map(|id| find_delivery(tx, id)).transpose()?;
    check_passage(delivery.as_ref(), chapter, verse)?;
    let delivery_slug = delivery.map(|delivery| delivery.slug);
    if (&item.delivery_slug, item.chapter, item.verse) == (&delivery_slug, chapter, verse) {
        return Ok(item);
    }
    if delivery_slug.is_some() && item.trashed_at.is_some() {
        // A purge is admitted only for an item without a link, which must then stay so.
        item.ensure_at_rest(tx)?;
    }
    if delivery_slug.is_some() && item.purged_at.or(item.retired_at).is_some() {
        item.ensure_in_service(tx)?;
    }
    let item = MediaItem { delivery_slug, chapter, verse, ..item };
    item.save(tx)?;
    let mut payload = json!({ "media_id": item.key, "delivery": item.delivery_slug, "chapter": chapter });
    if let Some(verse) = verse {
        payload["verse"] = verse.into();
    }
    Entry::new("media.linked").payload(payload).append(tx)?;
    Ok(item)
}

/// What linking a directory did, or in a dry run would do.
#[derive(Default, SimpleObject)]
#[graphql(name = "MediaDirectoryLinkPayload", crate = "crate::base::engine")]
pub struct DirectoryLinked {
    /// How many recordings are linked, those that were so already included.
    linked_count: usize,
    /// How many of them were linked to another delivery before.
    reassigned_count: usize,
    /// How each name was read.
    links: Vec<NameReading>,
    /// Paths whose names give no chapter, or one or a verse that does not exist. They are left as they were.
    unrecognised: Vec<String>,
}

/// The chapter and the verse that a file's name gives.
#[derive(SimpleObject)]
#[graphql(name = "MediaNameReading", crate = "crate::base::engine")]
pub struct NameReading {
    /// Relative to the media root.
    path: CurrentPath,
    /// From 1 to 114.
    chapter: i32,
    /// Null for a whole chapter.
    verse: Option<i32>,
}

pub fn link_directory(tx: &mut Tx, path: &str, delivery: &Id<Delivery>, dry_run: bool) -> Result<DirectoryLinked> {
    tx.viewer().may_act(Role::Maintainer)?;
    let directory = RootPath::typed("path", path)?;
    let delivery = find_delivery(tx, delivery)?;
    let filter = MediaItemFilter { directory: Some(directory.to_string()), ..Default::default() };
    let placed = active_items(matching_items(tx, &filter)?).filter(media_items::current_path.is_not_null());
    let link = (media_items::delivery_slug, media_items::chapter, media_items::verse);
    let columns = (media_items::id, media_items::current_path.assume_not_null(), link);
    let items: Vec<(String, CurrentPath, Link)> = tx.all(placed.order(media_items::current_path).select(columns))?;
    if items.is_empty() {
        return Err(Error::invalid("path", "holds no recording that the library knows. Register it and scan first."));
    }

    let mut linked = DirectoryLinked::default();
    let mut changed = 0;
    for (key, path, before) in items {
        let Some((chapter, verse)) = read_name(path.location(), &directory, &delivery) else {
            linked.unrecognised.push(path.to_string());
            continue;
        };
        linked.linked_count += 1;
        linked.reassigned_count += usize::from(before.0.as_ref().is_some_and(|slug| *slug != delivery.slug));
        linked.links.push(NameReading { path, chapter, verse });
        if !dry_run && (before.0.as_ref(), before.1, before.2) != (Some(&delivery.slug), Some(chapter), verse) {
            let after = (link.0.eq(&delivery.slug), link.1.eq(chapter), link.2.eq(verse));
            changed += diesel::update(media_items::table.find(key)).set(after).execute(tx.conn())?;
        }
    }
    if changed > 0 {
        let payload = json!({ "path": directory, "delivery": delivery.slug, "count": changed });
        Entry::new("media.directory_linked").payload(payload).append(tx)?;
    }
    Ok(linked)
}

fn read_name(path: &RootPath, directory: &RootPath, delivery: &Delivery) -> Option<(i32, Option<i32>)> {
    let stem = path.name().rsplit_once('.').map_or(path.name(), |(stem, _)| stem);
    let mut passage = file_names::passage(stem)?;
    // Some collections by verse have a directory for each chapter, as in `002/045.mp3`.
    let parent = path.parent();
    // The directory that is being linked may have another number in its name, such as a bit rate.
    let may_name_chapter = parent != *directory || parent.name().chars().all(char::is_numeric);
    if delivery.audio_category == AudioCategory::ByAyah
        && passage.verse.is_none()
        && may_name_chapter
        && let Some(above) = file_names::passage(parent.name())
    {
        passage = Passage { chapter: above.chapter, verse: Some(passage.chapter) };
    }
    let chapter = passage.chapter.into();
    let verse = passage.verse.map(Into::into);
    check_passage(Some(delivery), Some(chapter), verse).ok().map(|()| (chapter, verse))
}

fn linked_to(slugs: &[String]) -> media_items::BoxedQuery<'static, diesel::sqlite::Sqlite> {
    active_items(media_items::table.filter(among(media_items::delivery_slug, slugs)).into_boxed())
}

/// By chapter, verse and source path.
pub fn items_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Vec<MediaItem>>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let in_order = linked_to(slugs).order((media_items::chapter, media_items::verse, media_items::source_path));
    let found: Vec<MediaItem> = read.all(in_order.select(MediaItem::as_select()))?;
    Ok(grouped(found, |item| item.delivery_slug.clone().unwrap_or_default()))
}

/// Each entry is a chapter, such as `2`, or for a delivery by verse a key, such as `2:45`. Verses are counted as in
/// Hafs. Recordings that are in the trash, purged or retired do not count.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct MediaCoverage {
    /// What no recording is linked as.
    missing: Vec<String>,
    /// What several recordings are linked as.
    duplicated: Vec<String>,
}

/// How many recordings a delivery has of each chapter and verse.
#[derive(Default)]
pub struct Holdings(HashMap<(i32, Option<i32>), u32>);

pub fn coverage_by_delivery(read: &mut Read, slugs: &[String]) -> Result<HashMap<String, Arc<Holdings>>> {
    read.viewer().may_read(Role::Maintainer)?;
    let columns =
        (media_items::delivery_slug.assume_not_null(), media_items::chapter.assume_not_null(), media_items::verse);
    let links: Vec<(String, i32, Option<i32>)> =
        read.all(linked_to(slugs).filter(media_items::chapter.is_not_null()).select(columns))?;
    let mut holdings: HashMap<_, _> = slugs.iter().map(|slug| (slug.clone(), Holdings::default())).collect();
    for (slug, chapter, verse) in links {
        *holdings.entry(slug).or_default().0.entry((chapter, verse)).or_default() += 1;
    }
    Ok(holdings.into_iter().map(|(slug, held)| (slug, Arc::new(held))).collect())
}

impl Holdings {
    pub fn coverage(&self, category: AudioCategory) -> MediaCoverage {
        let whole = (1..).zip(quran::VERSES).flat_map(|(chapter, verses)| match category {
            AudioCategory::BySurah => vec![(chapter, None)],
            AudioCategory::ByAyah => (1..=verses.into()).map(|verse| (chapter, Some(verse))).collect(),
        });
        let mut doubled: Vec<_> = self.0.iter().filter(|(_, count)| **count > 1).map(|(part, _)| *part).collect();
        doubled.sort_unstable();
        let name = |(chapter, verse): (i32, Option<i32>)| match verse {
            Some(verse) => format!("{chapter}:{verse}"),
            None => chapter.to_string(),
        };
        MediaCoverage {
            missing: whole.filter(|part| !self.0.contains_key(part)).map(name).collect(),
            duplicated: doubled.into_iter().map(name).collect(),
        }
    }
}
