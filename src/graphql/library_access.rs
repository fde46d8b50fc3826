//! A resolver's way to the media library.

use async_graphql::Context;

use super::session::{self, Outcome, write};
use crate::{
    base::{Error, Result},
    domain::{access::Caller, db::Tx, library::Library},
};

pub fn library_of(ctx: &Context<'_>) -> Result<Library> {
    ctx.data_opt::<Library>().cloned().ok_or_else(|| Error::internal("the schema has no library"))
}

/// For work on the disk, which must not hold the request's read transaction while it lasts.
pub async fn begin_disk_work(ctx: &Context<'_>) -> Result<(Library, Caller)> {
    session::refuse_repeat(ctx).await?;
    session::release(ctx).await;
    Ok((library_of(ctx)?, session::caller(ctx)?))
}

/// [`write`], for a change that needs the library.
pub async fn write_library<T: Send + 'static>(
    ctx: &Context<'_>,
    mutation: impl FnOnce(&mut Tx, &Library) -> Result<T> + Send + 'static,
) -> Outcome<T> {
    let library = library_of(ctx);
    write(ctx, move |tx| mutation(tx, &library?)).await
}
