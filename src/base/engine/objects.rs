//! Hands derived objects to the executor, and runs their resolvers for it one at a time.

use std::{
    borrow::Cow,
    future::poll_fn,
    ops::Deref,
    pin::{Pin, pin},
    sync::Arc,
    task::{self, Poll},
};

use async_graphql::{
    ContainerType, ContextSelectionSet, OutputType, Positioned, ServerError, ServerResult, Value, parser::types::Field,
};

use super::{AnswerPosition, FieldCall, same_type_as};
use crate::base::Error;

/// What an object resolves to, since its JSON has gone straight to the answer.
const WRITTEN: Value = Value::Boolean(true);

/// The executor's side. Each request has one.
pub trait ObjectWriter: Send + Sync {
    /// Resolves the fields that are selected at `position`, and writes them. After `Pending` it is called again, and
    /// starts again, if the caller is polled again.
    fn write_object(&self, cx: &mut task::Context, position: &AnswerPosition, object: &dyn Object) -> Poll<Written>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Whole,
    /// A field that cannot be null has failed, so the object itself is null. The error has been recorded.
    Null,
}

/// What came of one resolver.
pub enum Resolved {
    /// A leaf's value, null, or a placeholder for objects that have been written.
    Value(Value),
    Failed(Error),
    /// One of its objects was [`Written::Null`].
    NullFromBelow,
}

impl From<Written> for Resolved {
    fn from(written: Written) -> Self {
        match written {
            Written::Whole => Self::Value(WRITTEN),
            Written::Null => Self::NullFromBelow,
        }
    }
}

impl Resolved {
    pub(super) fn of_error(error: &ServerError) -> Self {
        match error.source::<Error>() {
            Some(ours) => Self::Failed(ours.clone()),
            None if error.message.is_empty() => Self::NullFromBelow,
            // The library's own errors come from reading arguments.
            None => Self::Failed(Error::new(crate::base::Code::Invalid, &error.message)),
        }
    }

    /// Whether the library itself has made an object here, rather than handing it to the [`ObjectWriter`].
    pub fn bypassed_the_writer(&self) -> bool {
        match self {
            Self::Value(Value::List(items)) => items.iter().any(|item| *item != WRITTEN),
            Self::Value(value) => *value != WRITTEN && *value != Value::Null,
            _ => false,
        }
    }
}

/// Any derived object.
pub trait Object: Send + Sync {
    fn type_name(&self) -> Cow<'static, str>;

    /// Runs one field's resolver. Each time that it is pending, `wait` says whether to poll it again or to drop it.
    fn resolve(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        call: &FieldCall,
        wait: &dyn Fn() -> bool,
    ) -> Poll<Resolved>;
}

impl<T: ContainerType> Object for T {
    fn type_name(&self) -> Cow<'static, str> {
        self.introspection_type_name()
    }

    fn resolve(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        call: &FieldCall,
        wait: &dyn Fn() -> bool,
    ) -> Poll<Resolved> {
        let ctx = position.0.with_field(&call.field);
        poll_resolver(cx, position, pin!(self.resolve_field(&ctx)), wait)
    }
}

type Resolver<'a> = Pin<&'a mut (dyn Future<Output = ServerResult<Option<Value>>> + 'a)>;

/// Apart from [`Object::resolve`], so that it is compiled once rather than for each type.
fn poll_resolver(
    cx: &mut task::Context,
    position: &AnswerPosition,
    mut resolver: Resolver,
    wait: &dyn Fn() -> bool,
) -> Poll<Resolved> {
    loop {
        match resolver.as_mut().poll(cx) {
            Poll::Ready(outcome) => return Poll::Ready(position.recover_error(outcome)),
            Poll::Pending if wait() => {}
            Poll::Pending => return Poll::Pending,
        }
    }
}

/// Derived code calls this for each object that a resolver returns.
pub fn resolve_container<'a>(
    ctx: &'a ContextSelectionSet<'a>,
    object: &'a dyn Object,
) -> impl Future<Output = ServerResult<Value>> + Send + 'a {
    poll_fn(move |cx| {
        let Some(writer) = ctx.data_opt::<Arc<dyn ObjectWriter>>() else {
            return Poll::Ready(Err(ServerError::new("The request has no executor.", None)));
        };
        writer.write_object(cx, &AnswerPosition(ctx.clone()), object).map(|written| match written {
            Written::Whole => Ok(WRITTEN),
            Written::Null => Err(ServerError::new("", None)),
        })
    })
}

/// A list of objects that may be long. The library would set up a future for every row before it began.
pub struct Rows<R>(pub R);

impl<T: OutputType, R: Deref<Target = Vec<T>> + Send + Sync> OutputType for Rows<R> {
    same_type_as!(&[T]);

    async fn resolve(&self, ctx: &ContextSelectionSet<'_>, field: &Positioned<Field>) -> ServerResult<Value> {
        for (index, row) in self.0.iter().enumerate() {
            OutputType::resolve(row, &ctx.with_index(index), field).await?;
        }
        Ok(WRITTEN)
    }
}

/// The enum of an interface's types.
pub trait Implementors: OutputType {
    fn object(&self) -> &dyn Object;
}

/// What a resolver returns for an interface.
pub struct Concrete<I>(pub I);

impl<I: Implementors> OutputType for Concrete<I> {
    same_type_as!(I);

    async fn resolve(&self, ctx: &ContextSelectionSet<'_>, _: &Positioned<Field>) -> ServerResult<Value> {
        resolve_container(ctx, self.0.object()).await
    }
}
