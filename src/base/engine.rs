//! async-graphql, with a quicker way to resolve an object's fields.
//!
//! The library boxes a future for every field, gathers the values in a map, and serialises the maps at
//! the end. A type that is derived with `#[graphql(crate = "crate::base::engine")]` calls the
//! [`resolver_utils::resolve_container`] below instead, which writes JSON as it goes. Its resolvers are
//! the same, and so is the response. Use it for types that come in long lists.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::Poll,
};

pub use async_graphql::*;
use futures_util::future::try_join_all;
use parser::types::{Field, Selection};
use tokio_util::sync::ReusableBoxFuture;

/// What an object costs besides its fields, which cost one each.
pub const OBJECT_COST: u64 = 5;
/// Text costs a point for each this many bytes.
pub const BYTES_FOR_A_POINT: u64 = 32;

/// In a request's data, this turns the quick way on and bounds the request's real cost. The request's
/// selections must be merged already, and its response written by [`write_json`].
pub struct Meter {
    left: AtomicU64,
    exhausted: Arc<super::Error>,
}

impl Meter {
    pub fn new(budget: u64, exhausted: Arc<super::Error>) -> Self {
        Self { left: budget.into(), exhausted }
    }

    /// Starts again, for a subscription's next event.
    pub fn refill(&self, budget: u64) {
        self.left.store(budget, Ordering::Relaxed);
    }

    fn spend(&self, cost: u64) -> super::Result<()> {
        // One task runs a request, so this needs no read-modify-write.
        let left = self.left.load(Ordering::Relaxed).checked_sub(cost);
        self.left.store(left.unwrap_or(0), Ordering::Relaxed);
        left.map(drop).ok_or_else(|| super::Error::clone(&self.exhausted))
    }
}

pub mod resolver_utils {
    pub use async_graphql::resolver_utils::*;

    use super::{ContextSelectionSet, Meter, ReusableBoxFuture, Selection, ServerResult, Value};

    pub async fn resolve_container<'a, T: ContainerType + ?Sized>(
        ctx: &'a ContextSelectionSet<'a>,
        object: &'a T,
    ) -> ServerResult<Value> {
        let is_flat = ctx.item.node.items.iter().all(|selection| matches!(selection.node, Selection::Field(_)));
        let Some(meter) = ctx.data_opt::<Meter>().filter(|_| is_flat) else {
            return Box::pin(async_graphql::resolver_utils::resolve_container(ctx, object)).await;
        };
        super::write_object(ctx, meter, &|field, spare| {
            let value = async move {
                if field.node.name.node == "__typename" {
                    return Ok(Some(object.introspection_type_name().into_owned().into()));
                }
                object.resolve_field(&ctx.with_field(field)).await
            };
            let Some(mut spare) = spare else { return ReusableBoxFuture::new(value) };
            spare.set(value);
            spare
        })
        .await
    }
}

type Resolving<'a> = ReusableBoxFuture<'a, ServerResult<Option<Value>>>;

/// Starts resolving a field, in the allocation of one that has finished if there is one.
type Start<'a, 'b> = &'b (dyn Fn(&'a Positioned<Field>, Option<Resolving<'a>>) -> Resolving<'a> + Sync);

/// Returns the object as `Value::Binary`, which no scalar of ours uses, holding its JSON.
async fn write_object<'a>(ctx: &ContextSelectionSet<'a>, meter: &Meter, start: Start<'a, '_>) -> ServerResult<Value> {
    let selections = &ctx.item.node.items;
    let refusal = |error: super::Error| ctx.set_error_path(Error::from(error).into_server_error(ctx.item.pos));
    meter.spend(OBJECT_COST + selections.len() as u64).map_err(refusal)?;

    // Most fields are ready at once. Those that wait for a loader leave a gap, and wait together.
    let (mut json, mut gaps) = (Vec::with_capacity(48 * selections.len()), Vec::new());
    poll_fn(|cx| {
        let mut spare = None;
        json.push(b'{');
        for selection in selections {
            let Selection::Field(field) = &selection.node else { continue };
            write_key(&mut json, &field.node.response_key().node);
            let mut resolving = start(field, spare.take());
            match resolving.poll(cx) {
                Poll::Ready(value) => {
                    let value = value?.unwrap_or_default();
                    if let Value::String(text) = &value {
                        meter.spend(text.len() as u64 / BYTES_FOR_A_POINT).map_err(refusal)?;
                    }
                    write_json(&mut json, &value);
                    spare = Some(resolving);
                }
                Poll::Pending => gaps.push((json.len(), resolving)),
            }
            json.push(b',');
        }
        close(&mut json, b'}');
        Poll::Ready(ServerResult::Ok(()))
    })
    .await?;
    if gaps.is_empty() {
        return Ok(Value::Binary(json.into()));
    }

    // They have just been polled. Polling again now would send a loader off before its batch has gathered.
    futures_util::pending!();
    let values = try_join_all(gaps.iter_mut().map(|(_, resolving)| resolving)).await?;
    let (mut whole, mut copied) = (Vec::with_capacity(json.len() * 2), 0);
    for ((gap, _), value) in gaps.iter().zip(values) {
        whole.extend_from_slice(&json[copied..*gap]);
        write_json(&mut whole, &value.unwrap_or_default());
        copied = *gap;
    }
    whole.extend_from_slice(&json[copied..]);
    Ok(Value::Binary(whole.into()))
}

/// Writes a resolved value, parts of which may be JSON already.
pub fn write_json(json: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Binary(written) => json.extend_from_slice(written),
        Value::List(items) => {
            json.push(b'[');
            for item in items {
                write_json(json, item);
                json.push(b',');
            }
            close(json, b']');
        }
        Value::Object(fields) => {
            json.push(b'{');
            for (key, value) in fields {
                write_key(json, key);
                write_json(json, value);
                json.push(b',');
            }
            close(json, b'}');
        }
        scalar => serde_json::to_writer(json, scalar).expect("a scalar is JSON, and a vector takes any bytes"),
    }
}

fn write_key(json: &mut Vec<u8>, key: &str) {
    serde_json::to_writer(&mut *json, key).expect("a string is JSON, and a vector takes any bytes");
    json.push(b':');
}

fn close(json: &mut Vec<u8>, bracket: u8) {
    json.pop_if(|last| *last == b',');
    json.push(bracket);
}
