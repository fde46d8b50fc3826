//! Relay connections. Every list that can grow pages in this one way.

use std::sync::Arc;

use async_graphql::{Context, SimpleObject};

use super::{QueryLimits, transactions::read};
use crate::{
    base::{Page, PageRequest, Result},
    domain::db::Read,
};

/// Where a page lies in its list.
#[derive(SimpleObject)]
#[graphql(crate = "crate::base::engine")]
pub struct PageInfo {
    /// Whether rows follow this page.
    has_next_page: bool,
    /// Whether rows come before this page.
    has_previous_page: bool,
    /// Pass it as `before` for the page before. Null if the page is empty.
    start_cursor: Option<String>,
    /// Pass it as `after` for the next page. Null if the page is empty.
    end_cursor: Option<String>,
}

impl PageInfo {
    pub fn of<T>(page: &Page<T>) -> Self {
        Self {
            has_next_page: page.has_next,
            has_previous_page: page.has_previous,
            start_cursor: page.cursor(0),
            end_cursor: page.rows.len().checked_sub(1).and_then(|last| page.cursor(last)),
        }
    }
}

type Count = Box<dyn Fn(&mut Read) -> Result<i64> + Send + Sync>;

/// A page, and the means to count its whole list if a client asks.
pub struct Listing<T> {
    pub page: Page<T>,
    count: Count,
}

impl<T> Listing<T> {
    pub fn new(page: Page<T>, count: impl Fn(&mut Read) -> Result<i64> + Send + Sync + 'static) -> Self {
        Self { page, count: Box::new(count) }
    }

    /// For a list that was counted on the way.
    pub fn counted((page, total): (Page<T>, usize)) -> Self {
        Self::new(page, move |_| Ok(total as i64))
    }

    /// For a list that was loaded whole.
    pub fn of_all<K>(rows: Vec<T>, page: &PageRequest, key: impl Fn(&T) -> K) -> Result<Self>
    where
        K: Ord + serde::Serialize + serde::de::DeserializeOwned,
    {
        let total = rows.len();
        Ok(Self::counted((page.slice(rows, key)?, total)))
    }

    pub async fn total(&self, ctx: &Context<'_>) -> Result<i64> {
        read(ctx, &self.count).await
    }
}

/// A connection's `(first, after, last, before)`.
pub type PageArguments = (Option<i32>, Option<String>, Option<i32>, Option<String>);

pub fn page_request(ctx: &Context<'_>, (first, after, last, before): PageArguments) -> Result<PageRequest> {
    let max_size = ctx.data_opt::<QueryLimits>().map_or(0, |limits| limits.max_page_size);
    PageRequest::new((first, after), (last, before), max_size)
}

/// Resolves a connection field: checks its paging arguments, then reads the listing.
pub async fn paged<T, C: From<Listing<T>>>(
    ctx: &Context<'_>,
    arguments: PageArguments,
    list: impl FnOnce(&mut Read, &PageRequest) -> Result<Listing<T>>,
) -> Result<C> {
    let page = page_request(ctx, arguments)?;
    read(ctx, |read| list(read, &page)).await.map(C::from)
}

/// Resolves a connection on an edge whose rows a loader has fetched whole.
pub fn page_among<T: Clone, K, C: From<Listing<T>>>(
    ctx: &Context<'_>,
    arguments: PageArguments,
    rows: Option<Arc<Vec<T>>>,
    key: impl Fn(&T) -> K,
) -> Result<C>
where
    K: Ord + serde::Serialize + serde::de::DeserializeOwned,
{
    let rows = rows.unwrap_or_default();
    let page = page_request(ctx, arguments)?.slice(rows.iter().collect(), |row| key(row))?;
    Ok(Listing::counted((page.map(T::clone), rows.len())).into())
}

/// Declares the connection and edge types of a node type: `connection!(TConnection, TEdge, T)`.
macro_rules! connection {
    ($connection:ident, $edge:ident, $node:ty) => {
        pub struct $connection($crate::graphql::runtime::Listing<$node>);

        impl From<$crate::graphql::runtime::Listing<$node>> for $connection {
            fn from(listing: $crate::graphql::runtime::Listing<$node>) -> Self {
                Self(listing)
            }
        }

        /// A row with its cursor.
        #[derive(async_graphql::SimpleObject)]
        #[graphql(crate = "crate::base::engine")]
        pub struct $edge<'a> {
            /// Pass it as `after` or `before` to go on from this row.
            cursor: String,
            /// The row.
            node: &'a $node,
        }

        /// One page of a list.
        #[async_graphql::Object(crate = "crate::base::engine")]
        impl $connection {
            /// The page's rows.
            async fn nodes(&self) -> $crate::base::engine::Rows<&Vec<$node>> {
                $crate::base::engine::Rows(&self.0.page.rows)
            }

            /// The page's rows, each with its cursor.
            async fn edges(&self) -> $crate::base::engine::Rows<Box<Vec<$edge<'_>>>> {
                let page = &self.0.page;
                let edge = |(index, node)| Some($edge { cursor: page.cursor(index)?, node });
                $crate::base::engine::Rows(Box::new(page.rows.iter().enumerate().filter_map(edge).collect()))
            }

            /// Where the page lies in the list.
            async fn page_info(&self) -> $crate::graphql::runtime::PageInfo {
                $crate::graphql::runtime::PageInfo::of(&self.0.page)
            }

            /// How many rows the whole list has, after filters.
            async fn total_count(&self, ctx: &async_graphql::Context<'_>) -> $crate::base::Result<i64> {
                self.0.total(ctx).await
            }
        }
    };
}
pub(crate) use connection;
