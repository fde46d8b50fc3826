//! The catalogue's own header, which programs that export the catalogue from the mirror read.

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use diesel::prelude::*;
use serde_json::json;

use super::values;
use crate::{
    base::{Result, Timestamp, text},
    domain::{
        audit::{Changes, Entry},
        capability::Capability,
        db::{Read, Tx, schema::catalog_meta, update_changed_columns},
    },
};

/// The header of a catalogue export. The server keeps it and does not act on it.
#[derive(Debug, Clone, Queryable, Selectable, SimpleObject)]
#[diesel(table_name = catalog_meta)]
#[graphql(crate = "crate::base::engine")]
pub struct CatalogMeta {
    /// The version of the export's format.
    pub schema_version: i32,
    /// When the catalogue was last generated in bulk. Null if it never was.
    pub generated_at: Option<Timestamp>,
}

/// Changes to the catalogue's header. A field that is left out is kept.
#[derive(InputObject)]
pub struct CatalogMetaPatch {
    /// 1 or more.
    schema_version: MaybeUndefined<i32>,
    /// Null clears it.
    generated_at: MaybeUndefined<Timestamp>,
}

pub fn catalog_meta(read: &mut Read) -> Result<CatalogMeta> {
    let stored = read.one(catalog_meta::table.select(CatalogMeta::as_select()))?;
    Ok(stored.unwrap_or(CatalogMeta { schema_version: 2, generated_at: None }))
}

pub fn update_catalog_meta(tx: &mut Tx, patch: CatalogMetaPatch, reason: Option<&str>) -> Result<CatalogMeta> {
    tx.viewer().require(Capability::CatalogEdit)?;
    let reason = text::optional_reason(reason)?;
    let stored = catalog_meta(tx)?;
    let mut meta = stored.clone();
    let mut changes = Changes::default();
    changes.required("schema_version", &mut meta.schema_version, patch.schema_version, |version| {
        values::at_least("schemaVersion", 1, Some(version)).map(|_| version)
    })?;
    changes.optional("generated_at", &mut meta.generated_at, patch.generated_at, Ok)?;
    if let Some(patch) = changes.into_patch() {
        update_changed_columns!(
            tx, catalog_meta.find(1), &stored => &meta,
            CatalogMeta { schema_version, generated_at } never {}
        )?;
        Entry::new("catalog.meta_edited").reason(reason).payload(json!({ "patch": patch })).append(tx)?;
    }
    Ok(meta)
}
