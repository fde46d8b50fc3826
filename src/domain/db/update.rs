//! Saving a row that was loaded and changed.
//!
//! Loading loses things: a retired spelling, a time's offset, JSON that does not fit. Writing the whole struct back
//! would store those losses in columns that nobody touched. So only the columns that differ are written.

/// Writes the fields in which `after` differs from `before`, and nothing if none does.
///
/// Every field of the struct must be listed, as a column or under `never`, so that a new one cannot be forgotten.
/// `field: column` gives the column where the names differ.
///
/// `update_changed_columns!(tx, table.find(key), &before => &after, Row { field, field: column } never { key })`
macro_rules! update_changed_columns {
    (
        $tx:expr, $table:ident.find($key:expr), $before:expr => $after:expr,
        $row:ident { $($field:ident $(: $column:ident)?),+ $(,)? } never { $($fixed:ident),* $(,)? }
    ) => {{
        let before: &$row = $before;
        let $row { $($field,)+ $($fixed: _,)* } = $after;
        if $(*$field == before.$field)&&+ {
            $crate::base::Result::<()>::Ok(())
        } else {
            let changed = ($(
                (*$field != before.$field).then(|| update_changed_columns!(@column $table $field $($column)?).eq($field)),
            )+);
            let update = diesel::update($table::table.find($key)).set(changed);
            update.execute($tx.conn()).map(drop).map_err($crate::base::Error::from)
        }
    }};
    (@column $table:ident $field:ident) => { $table::$field };
    (@column $table:ident $field:ident $column:ident) => { $table::$column };
}
pub(in crate::domain) use update_changed_columns;
