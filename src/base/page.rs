//! Paging by sort key. A cursor holds the key of its row, never an offset, so pages do not slip.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Error, Result};

const DEFAULT_PAGE_SIZE: usize = 50;

const FOREIGN_CURSOR: &str = "is not a cursor of this list in this order. Use one that the same query returned.";

/// A connection's four arguments, checked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PageRequest {
    size: usize,
    backward: bool,
    after: Option<String>,
    before: Option<String>,
}

impl PageRequest {
    pub fn new(
        (first, after): (Option<i32>, Option<String>),
        (last, before): (Option<i32>, Option<String>),
        max_size: usize,
    ) -> Result<Self> {
        let checked = |field, size: i32| {
            usize::try_from(size).ok().filter(|size| *size <= max_size).ok_or_else(|| {
                let flag = "--max-page-size";
                Error::invalid(field, format!("must be from 0 to {max_size} ({flag}). Use cursors to get more rows."))
                    .with("limit", flag)
            })
        };
        let (size, backward) = match (first, last) {
            (Some(_), Some(_)) => return Err(Error::invalid("last", "cannot be used with `first`. Give one of them.")),
            (Some(first), None) => (checked("first", first)?, false),
            (None, Some(last)) => (checked("last", last)?, true),
            (None, None) => (DEFAULT_PAGE_SIZE.min(max_size), before.is_some() && after.is_none()),
        };
        Ok(Self { size, backward, after, before })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether rows are wanted from the end of the range, and so should be fetched in reverse.
    pub fn is_backward(&self) -> bool {
        self.backward
    }

    /// How many rows to fetch: one more than the page tells whether another follows.
    pub fn fetch_limit(&self) -> usize {
        self.size + 1
    }

    /// The keys in `after` and `before`.
    pub fn bounds<K: DeserializeOwned>(&self) -> Result<(Option<K>, Option<K>)> {
        let key = |field, cursor: &Option<String>| {
            let decode = |cursor| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
            cursor
                .as_ref()
                .map(|cursor| decode(cursor).ok_or_else(|| Error::invalid(field, FOREIGN_CURSOR)))
                .transpose()
        };
        Ok((key("after", &self.after)?, key("before", &self.before)?))
    }

    /// The page, given up to [`Self::fetch_limit`] rows in the order that they were fetched.
    pub fn page_of<T, K: Serialize>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> K) -> Result<Page<T>> {
        let more = rows.len() > self.size;
        rows.truncate(self.size);
        let (has_previous, has_next) = if self.backward {
            rows.reverse();
            (more, self.before.is_some())
        } else {
            (self.after.is_some(), more)
        };
        let keys = rows.iter().map(|row| serde_json::to_value(key(row))).collect::<Result<_, _>>()?;
        Ok(Page { rows, keys, has_previous, has_next })
    }

    /// Pages rows that are already in memory, in ascending order of a key that no two share.
    pub fn slice<T, K>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> K) -> Result<Page<T>>
    where
        K: Ord + Serialize + DeserializeOwned,
    {
        let (after, before) = self.bounds::<K>()?;
        rows.retain(|row| {
            after.as_ref().is_none_or(|after| key(row) > *after)
                && before.as_ref().is_none_or(|before| key(row) < *before)
        });
        rows.sort_by_cached_key(&key);
        if self.backward {
            rows.reverse();
        }
        self.page_of(rows, key)
    }

    /// [`Self::slice`], for a list that has several orders with keys of one type. A cursor names its order.
    pub fn slice_in_order<T, K>(&self, order: &str, rows: Vec<T>, key: impl Fn(&T) -> K) -> Result<Page<T>>
    where
        K: Ord + Serialize + DeserializeOwned,
    {
        let (after, before) = self.bounds::<(String, K)>()?;
        for (field, bound) in [("after", after), ("before", before)] {
            if bound.is_some_and(|(made_for, _)| made_for != order) {
                return Err(Error::invalid(field, FOREIGN_CURSOR));
            }
        }
        self.slice(rows, |row| (order.to_owned(), key(row)))
    }
}

#[derive(Debug, Clone)]
pub struct Page<T> {
    pub rows: Vec<T>,
    keys: Vec<Value>,
    pub has_previous: bool,
    pub has_next: bool,
}

impl<T> Page<T> {
    pub fn cursor(&self, index: usize) -> Option<String> {
        self.keys.get(index).map(|key| URL_SAFE_NO_PAD.encode(key.to_string()))
    }

    pub fn filter_map<U>(self, mut convert: impl FnMut(T) -> Option<U>) -> Page<U> {
        let Self { rows, keys, has_previous, has_next } = self;
        let (rows, keys) = rows.into_iter().zip(keys).filter_map(|(row, key)| Some((convert(row)?, key))).unzip();
        Page { rows, keys, has_previous, has_next }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        let Self { rows, keys, has_previous, has_next } = self;
        Page { rows: rows.into_iter().map(convert).collect(), keys, has_previous, has_next }
    }
}
