//! What a run would freeze if it were submitted now.
//!
//! A preview needs the database, the packs and the item's sidecar. A query may ask for a thousand at once, and must
//! not touch the disk while it loads rows. So [`previews`] loads only rows, and the first preview that is then
//! awaited reads the disk once for all of them.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::OnceCell;

use super::{EffectiveConfig, Library, MediaItem, Resolver, Sidecars, items_by_key};
use crate::{
    base::{Error, Result},
    domain::{db::Read, viewer::Role},
    media::{packs::Packs, sidecar::Sidecar},
};

/// One item's configuration, as asked for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Preview {
    pub item: String,
    pub pack: Option<String>,
}

/// The previews that were asked for together.
pub struct Previews {
    items: HashMap<String, Arc<MediaItem>>,
    without_packs: Resolver,
    from_disk: OnceCell<Result<FromDisk>>,
}

struct FromDisk {
    resolver: Resolver,
    sidecars: HashMap<String, Result<Option<Sidecar>>>,
}

pub fn previews(read: &mut Read, asked: &[Preview]) -> Result<HashMap<Preview, Arc<Previews>>> {
    read.viewer().may_read(Role::Maintainer)?;
    // The answer depends on manifests and sidecars.
    read.forbid_reuse();
    let keys = Vec::from_iter(asked.iter().map(|preview| preview.item.clone()));
    let previews = Arc::new(Previews {
        items: items_by_key(read, &keys)?,
        without_packs: Resolver::new(read, Packs::built_in())?,
        from_disk: OnceCell::new(),
    });
    Ok(asked.iter().map(|preview| (preview.clone(), previews.clone())).collect())
}

impl Previews {
    /// A fault in one item's sidecar or pack spoils only its own preview.
    pub async fn resolve(&self, library: &Library, asked: &Preview) -> Result<EffectiveConfig> {
        let from_disk = self.from_disk.get_or_init(|| self.read_disk(library)).await.as_ref().map_err(Error::clone)?;
        let found = self.items.get(&asked.item).zip(from_disk.sidecars.get(&asked.item));
        let (item, sidecar) = found.ok_or_else(|| Error::internal("a preview's item was not loaded"))?;
        let sidecar = sidecar.as_ref().map_err(Error::clone)?;
        from_disk.resolver.resolve(item.media_folder_id.as_deref(), asked.pack.as_deref(), sidecar.as_ref())
    }

    async fn read_disk(&self, library: &Library) -> Result<FromDisk> {
        let resolver = self.without_packs.clone().with_packs(library.packs().await?);
        let items = self.items.clone();
        let sidecars = library.look_at_root(move |disk| {
            let mut sidecars = Sidecars::new(&disk);
            let mut items = Vec::from_iter(items);
            items.sort_by_cached_key(|(_, item)| item.current_path.as_ref().map(|at| at.location().parent()));
            Ok(items.into_iter().map(|(key, item)| (key, sidecars.of_item(&item))).collect())
        });
        Ok(FromDisk { resolver, sidecars: sidecars.await? })
    }
}
