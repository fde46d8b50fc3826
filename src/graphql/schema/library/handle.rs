//! How a resolver reaches the media library, and how it answers for work that commits in several steps.

use async_graphql::Context;

use crate::{
    base::{Code, Error, Result},
    domain::{
        access::Caller,
        library::{Library, PacksSeen},
    },
    graphql::runtime::{self, Outcome},
};

/// A follower has none.
pub fn library_of(ctx: &Context<'_>) -> Result<Library> {
    ctx.data_opt::<Library>().cloned().ok_or_else(Error::writer_only)
}

/// For a mutation that looks at the disk before it writes.
pub async fn begin_disk_work(ctx: &Context<'_>) -> Result<(Library, Caller)> {
    runtime::refuse_repeat(ctx).await?;
    Ok((library_of(ctx)?.for_request(), runtime::caller(ctx)?))
}

/// Ends a field whose work has committed by itself through `library`. Once it has, neither the field nor the request
/// may be answered `UNAVAILABLE`, which promises that nothing was changed.
pub fn end_disk_work<T>(ctx: &Context<'_>, library: &Library, outcome: Result<T>) -> Outcome<T> {
    let receipt = library.receipt();
    runtime::add_receipt(ctx, receipt);
    Some(if receipt.has_commit() { outcome.map_err(after_commit) } else { outcome })
}

/// Restates a refusal that came after part of the field's work was committed.
pub(super) fn after_commit(refusal: Error) -> Error {
    if refusal.code != Code::Unavailable {
        return refusal;
    }
    let message = format!(
        "This stopped part of the way. What it had done may be kept, and it is safe to repeat. \
         The next step was refused: {refusal}"
    );
    Error { code: Code::NotDurable, message, ..refusal }
}

/// The packs for a mutation that follows. They are read only if it `needs_packs`.
pub async fn load_packs_if(ctx: &Context<'_>, needs_packs: bool) -> Result<PacksSeen> {
    if !needs_packs {
        return Ok(PacksSeen::unread());
    }
    let (library, caller) = begin_disk_work(ctx).await?;
    Ok(library.see_packs_as(&caller).await)
}
