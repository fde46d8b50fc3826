//! async-graphql, with a quicker way to resolve an object's fields.
//!
//! The library boxes a future for every field, gathers the values in a map, and serialises the maps at
//! the end. A type that is derived with `#[graphql(crate = "crate::base::engine")]` calls the
//! [`resolver_utils::resolve_container`] below instead, which writes JSON as it goes. Its resolvers are
//! the same, and so is the response. Use it for types that come in long lists.

use std::{
    borrow::Cow,
    future::poll_fn,
    ops::Deref,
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

    fn spend(&self, ctx: &ContextSelectionSet<'_>, cost: u64) -> ServerResult<()> {
        // One task runs a request, so this needs no read-modify-write.
        let left = self.left.load(Ordering::Relaxed).checked_sub(cost);
        self.left.store(left.unwrap_or(0), Ordering::Relaxed);
        let refusal = || Error::from(super::Error::clone(&self.exhausted).at(ctx)).into_server_error(ctx.item.pos);
        left.map(drop).ok_or_else(|| ctx.set_error_path(refusal()))
    }
}

impl super::Error {
    pub const PATH: &str = "responsePath";

    /// Notes where in the response it arose. The library cuts its own note short as an error passes through a list.
    #[cold]
    pub fn at<T>(self, ctx: &ContextBase<'_, T>) -> Self {
        self.with(Self::PATH, serde_json::json!(ctx.path_node))
    }
}

pub mod resolver_utils {
    pub use async_graphql::resolver_utils::*;

    use super::{ContextSelectionSet, Meter, Selection, ServerResult, Value, in_place_of, write_parts};

    pub async fn resolve_container<'a, T: ContainerType + ?Sized>(
        ctx: &'a ContextSelectionSet<'a>,
        object: &'a T,
    ) -> ServerResult<Value> {
        let selections = &ctx.item.node.items;
        let is_flat = selections.iter().all(|selection| matches!(selection.node, Selection::Field(_)));
        let Some(meter) = ctx.data_opt::<Meter>().filter(|_| is_flat) else {
            return Box::pin(async_graphql::resolver_utils::resolve_container(ctx, object)).await;
        };
        meter.spend(ctx, super::OBJECT_COST + selections.len() as u64)?;
        write_parts(ctx, meter, *b"{}", selections.len(), &|index, json, spare| {
            let Selection::Field(field) = &selections[index].node else { unreachable!("the selection is flat") };
            super::write_key(json, &field.node.response_key().node);
            in_place_of(spare, async move {
                if field.node.name.node == "__typename" {
                    return Ok(object.introspection_type_name().into_owned().into());
                }
                Ok(object.resolve_field(&ctx.with_field(field)).await?.unwrap_or_default())
            })
        })
        .await
    }
}

/// A list that is written row by row, where the library would first set up a future for every row.
pub struct Rows<R>(pub R);

impl<T: OutputType, R: Deref<Target = Vec<T>> + Send + Sync> OutputType for Rows<R> {
    fn type_name() -> Cow<'static, str> {
        <&[T]>::type_name()
    }

    fn qualified_type_name() -> String {
        <&[T]>::qualified_type_name()
    }

    fn create_type_info(registry: &mut registry::Registry) -> String {
        <&[T]>::create_type_info(registry)
    }

    async fn resolve(&self, ctx: &ContextSelectionSet<'_>, field: &Positioned<Field>) -> ServerResult<Value> {
        let Some(meter) = ctx.data_opt::<Meter>() else { return Box::pin(Vec::resolve(&self.0, ctx, field)).await };
        write_parts(ctx, meter, *b"[]", self.0.len(), &|index, _, spare| {
            in_place_of(spare, async move { self.0[index].resolve(&ctx.with_index(index), field).await })
        })
        .await
    }
}

type Resolving<'a> = ReusableBoxFuture<'a, ServerResult<Value>>;

/// Boxes `part`, in the allocation of one that has finished if there is one.
fn in_place_of<'a>(
    spare: Option<Resolving<'a>>,
    part: impl Future<Output = ServerResult<Value>> + Send + 'a,
) -> Resolving<'a> {
    let Some(mut spare) = spare else { return ReusableBoxFuture::new(part) };
    spare.set(part);
    spare
}

/// Writes what comes before the part with this index, and starts resolving it.
type Start<'a, 'b> = &'b (dyn Fn(usize, &mut Vec<u8>, Option<Resolving<'a>>) -> Resolving<'a> + Sync);

/// Returns an object or a list as `Value::Binary`, which no scalar of ours uses, holding its JSON.
async fn write_parts<'a>(
    ctx: &ContextSelectionSet<'_>,
    meter: &Meter,
    [open, closing]: [u8; 2],
    count: usize,
    start: Start<'a, '_>,
) -> ServerResult<Value> {
    // Most parts are ready at once. Those that wait for a loader leave a gap, and wait together.
    let (mut json, mut gaps) = (Vec::with_capacity(48 * count), Vec::new());
    poll_fn(|cx| {
        let mut spare = None;
        json.push(open);
        for index in 0..count {
            let mut resolving = start(index, &mut json, spare.take());
            match resolving.poll(cx)? {
                Poll::Ready(value) => {
                    if let Value::String(text) = &value {
                        meter.spend(ctx, text.len() as u64 / BYTES_FOR_A_POINT)?;
                    }
                    write_json(&mut json, &value);
                    spare = Some(resolving);
                }
                Poll::Pending => gaps.push((json.len(), resolving)),
            }
            json.push(b',');
        }
        close(&mut json, closing);
        Poll::Ready(ServerResult::Ok(()))
    })
    .await?;
    if gaps.is_empty() {
        return Ok(Value::Binary(json.into()));
    }
    Box::pin(fill_gaps(json, gaps)).await
}

async fn fill_gaps(json: Vec<u8>, mut gaps: Vec<(usize, Resolving<'_>)>) -> ServerResult<Value> {
    // They have just been polled. Polling again now would send a loader off before its batch has gathered.
    futures_util::pending!();
    let values = try_join_all(gaps.iter_mut().map(|(_, resolving)| resolving)).await?;
    let (mut whole, mut copied) = (Vec::with_capacity(json.len() * 2), 0);
    for ((gap, _), value) in gaps.iter().zip(values) {
        whole.extend_from_slice(&json[copied..*gap]);
        write_json(&mut whole, &value);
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
                // Within a JSON scalar, a key can be any text.
                write_json(json, &key.as_str().into());
                json.push(b':');
                write_json(json, value);
                json.push(b',');
            }
            close(json, b'}');
        }
        scalar => serde_json::to_writer(json, scalar).expect("a scalar is JSON, and a vector takes any bytes"),
    }
}

/// A response key is a GraphQL name, which needs no escaping.
fn write_key(json: &mut Vec<u8>, key: &str) {
    json.push(b'"');
    json.extend_from_slice(key.as_bytes());
    json.extend_from_slice(b"\":");
}

fn close(json: &mut Vec<u8>, bracket: u8) {
    json.pop_if(|last| *last == b',');
    json.push(bracket);
}
