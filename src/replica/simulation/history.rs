//! Every state that the log has ever held, worked out from the objects that the bucket stored.

use std::collections::{BTreeMap, BTreeSet};

use crate::replica::{PAGE_SIZE, image::Head, ltx};

#[derive(Default)]
pub struct History {
    /// Each state's file, by the link that the next slot must carry.
    by_link: BTreeMap<u64, Vec<u8>>,
    files: BTreeSet<Vec<u8>>,
}

impl History {
    /// Takes a slot or a snapshot. A slot that follows no known state leads to none.
    pub fn record(&mut self, object: &[u8]) {
        let mut pages = Vec::new();
        let (header, checksum) = ltx::decode(object, |number, page| {
            pages.push((number as usize - 1, page.to_vec()));
            Ok(())
        })
        .unwrap();
        let before = if header.is_snapshot() { Some(Vec::new()) } else { self.by_link.get(&header.link).cloned() };
        let Some(mut file) = before else { return };
        let size = header.page_count as usize * PAGE_SIZE;
        if file.len() != size {
            file = vec![0; size];
        }
        for (index, page) in pages {
            file[index * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(&page);
        }
        self.files.insert(file.clone());
        self.by_link.insert(Head::after(&header, checksum).link, file);
    }

    pub fn has_held(&self, file: &[u8]) -> bool {
        self.files.contains(file)
    }
}
