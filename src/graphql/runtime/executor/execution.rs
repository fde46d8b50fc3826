//! Writes objects field by field, and has an edge loaded for a whole list at once.
//!
//! When a row of a list needs an edge that is not loaded, the row is dropped. The outermost list is then walked once
//! along the path to that field alone, which writes nothing and leaves every row's key with the loader. The row is
//! written again, and one statement now loads the edge for all of them.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{self, Poll},
};

use async_graphql::{Context, ServerError, Value};
use parking_lot::{Mutex, MutexGuard};

use super::{
    attempt::{Attempt, Halt},
    output::{Mark, Output},
};
use crate::{
    base::{
        Error, Result,
        engine::{AnswerPosition, Object, ObjectWriter, Resolved, Written},
    },
    domain::{
        db::{Dependencies, Read, Reading, StopCondition},
        viewer::Viewer,
    },
    graphql::runtime::{
        OperationKind,
        documents::{FieldId, Plan, PlannedField, Selection, Shape},
        errors,
        transactions::Transactions,
    },
};

/// Reading the clock for every object would be a good part of its cost.
const OBJECTS_BETWEEN_STOP_CHECKS: u32 = 8;
/// The most objects that one walk for keys visits. A list with more is loaded in parts.
const MOST_OBJECTS_WALKED: u32 = 100_000;
/// Room for a number, or for the marks around a text or an object.
const SMALL_VALUE: usize = 24;

/// One request as it runs. Resolvers find it in their context.
pub struct Execution {
    pub plan: Arc<Plan>,
    pub transactions: Transactions,
    state: Mutex<State>,
}

struct State {
    output: Output,
    attempt: Option<Arc<Attempt>>,
    /// A resolver tried to read or to write JSON while no attempt was running, so the runner must begin one.
    wants_attempt: bool,
    list: Option<OutermostList>,
    objects: u32,
}

struct OutermostList {
    field: FieldId,
    rows_written: usize,
    /// The end of the last whole row.
    mark: Mark,
    is_in_row: bool,
    loading: Loading,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Loading {
    NothingMissed,
    /// This field lacks an edge, and the row is being dropped.
    Missed(FieldId),
    /// The rows are being walked for that field's keys.
    Gathering {
        target: FieldId,
        objects_left: u32,
    },
    /// The next field that lacks an edge may load it.
    Gathered,
}

/// What an attempt read, and as whom.
pub struct AttemptReads {
    pub dependencies: Dependencies,
    pub is_reusable: bool,
    pub viewer: Viewer,
}

/// What to do with an object that a resolver has returned.
enum Visit {
    Write,
    Gather(FieldId),
    Skip,
    Suspend,
}

impl Execution {
    pub fn new(plan: Arc<Plan>, transactions: Transactions, output: Output) -> Arc<Self> {
        let state = State { output, attempt: None, wants_attempt: false, list: None, objects: 0 };
        Arc::new(Self { plan, transactions, state: Mutex::new(state) })
    }

    pub fn of<'a>(ctx: &Context<'a>) -> Result<&'a Self> {
        ctx.data_opt::<Arc<Self>>().map(Arc::as_ref).ok_or_else(|| Error::internal("the request has no execution"))
    }

    pub(super) fn output(&self) -> parking_lot::MappedMutexGuard<'_, Output> {
        MutexGuard::map(self.state.lock(), |state| &mut state.output)
    }

    pub(super) fn take_attempt_request(&self) -> bool {
        std::mem::take(&mut self.state.lock().wants_attempt)
    }

    /// Runs `work` as the attempt, within the transaction, and ends both.
    pub(super) fn attempt<T>(
        &self,
        attempt: Arc<Attempt>,
        mut reading: Reading,
        work: impl FnOnce() -> T,
    ) -> (T, Option<AttemptReads>) {
        reading.begin_answer(attempt.clone());
        self.transactions.lend(reading);
        self.state.lock().attempt = Some(attempt);
        let outcome = work();
        let mut state = self.state.lock();
        state.attempt = None;
        state.list = None;
        drop(state);
        let reads = self.transactions.take_back().map(|reading| AttemptReads {
            dependencies: reading.dependencies(),
            is_reusable: reading.answer_is_reusable(),
            viewer: reading.viewer().clone(),
        });
        (outcome, reads)
    }

    /// For a subscription's look at the log, which may be slow, and so may be halted and repeated like a payload.
    /// Its transaction begins after this call, even if an attempt is running, so it sees all that was committed before.
    pub async fn read_in_attempt<T>(&self, query: impl Fn(&mut Read) -> Result<T>) -> Result<T> {
        let mut has_asked = false;
        poll_fn(move |_| {
            if !std::mem::replace(&mut has_asked, true) {
                self.state.lock().wants_attempt = true;
                return Poll::Pending;
            }
            if !self.state.lock().may_continue() {
                return Poll::Pending;
            }
            let outcome = self.transactions.transaction.with(&query);
            if self.state.lock().may_continue() { Poll::Ready(outcome) } else { Poll::Pending }
        })
        .await
    }

    /// Asked when `field` lacks an edge. After `false`, its resolver must stay pending, and will be dropped.
    pub(super) fn may_load_edge(&self, field: FieldId) -> bool {
        let mut state = self.state.lock();
        let Some(list) = &mut state.list else { return true };
        match list.loading {
            Loading::Gathering { .. } | Loading::Missed(_) => false,
            _ if !list.is_in_row => true,
            Loading::Gathered => {
                list.loading = Loading::NothingMissed;
                true
            }
            Loading::NothingMissed => {
                list.loading = Loading::Missed(field);
                false
            }
        }
    }

    fn resolve(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        object: &dyn Object,
        field: &PlannedField,
    ) -> Poll<Resolved> {
        object.resolve(cx, position, &field.call, &|| {
            let mut state = self.state.lock();
            let attempt = state.attempt.clone().filter(|_| state.may_continue() && state.gathering_for().is_none());
            drop(state);
            attempt.is_some_and(|attempt| attempt.wait())
        })
    }

    fn write_fields(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        object: &dyn Object,
        selection: &Selection,
    ) -> Poll<Written> {
        for id in &selection.fields {
            let field = &self.plan.fields[*id];
            if field.may_be_slow && self.state.lock().must_stop() {
                return Poll::Pending;
            }
            let written = match &field.shape {
                Shape::TypeName(name) => self.write_leaf(position, field, Resolved::Value(name.as_str().into())),
                Shape::Leaf => {
                    self.write_leaf(position, field, task::ready!(self.resolve(cx, position, object, field)))
                }
                Shape::Object(_) | Shape::List(_) => self.write_objects(cx, position, object, *id),
            };
            if task::ready!(written) == Written::Null {
                return Poll::Ready(Written::Null);
            }
        }
        Poll::Ready(Written::Whole)
    }

    fn write_leaf(&self, position: &AnswerPosition, field: &PlannedField, resolved: Resolved) -> Poll<Written> {
        let length = match &resolved {
            Resolved::Value(Value::String(text)) => text.len(),
            _ => 0,
        };
        let mut state = self.state.lock();
        if !state.reserve(field.json_key.len() + length + SMALL_VALUE) {
            return Poll::Pending;
        }
        let start = state.output.begin_field(field);
        Poll::Ready(self.finish_field(&mut state.output, position, field, start, resolved))
    }

    fn write_objects(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        object: &dyn Object,
        id: FieldId,
    ) -> Poll<Written> {
        let field = &self.plan.fields[id];
        let mut state = self.state.lock();
        if !state.reserve(field.json_key.len() + SMALL_VALUE) {
            return Poll::Pending;
        }
        let start = state.output.begin_field(field);
        let is_outermost_list = matches!(field.shape, Shape::List(_)) && state.list.is_none();
        if is_outermost_list {
            let mark = state.output.mark();
            state.list = Some(OutermostList {
                field: id,
                rows_written: 0,
                mark,
                is_in_row: false,
                loading: Loading::NothingMissed,
            });
        }
        drop(state);

        let mut resolved = self.resolve(cx, position, object, field);
        while is_outermost_list && self.state.lock().begin_gathering() {
            let _nothing_is_written = self.resolve(cx, position, object, field);
            self.state.lock().end_gathering();
            resolved = self.resolve(cx, position, object, field);
        }

        let mut state = self.state.lock();
        if is_outermost_list {
            state.list = None;
        }
        match resolved {
            Poll::Ready(resolved) if state.may_continue() => {
                Poll::Ready(self.finish_field(&mut state.output, position, field, start, resolved))
            }
            _ => Poll::Pending,
        }
    }

    /// Completes the value that starts at `start`, and says whether the object that has the field survives.
    pub(super) fn finish_field(
        &self,
        output: &mut Output,
        position: &AnswerPosition,
        field: &PlannedField,
        start: usize,
        resolved: Resolved,
    ) -> Written {
        match (&field.shape, resolved) {
            (Shape::Leaf | Shape::TypeName(_), Resolved::Value(value)) => output.write_leaf(&value),
            (_, resolved) if resolved.bypassed_the_writer() => {
                let cause =
                    Error::internal(format!("the type of `{}` is not derived through the engine", field.call.name()));
                return self.finish_field(output, position, field, start, Resolved::Failed(cause));
            }
            (_, Resolved::Value(Value::Null)) => output.write_null_from(start),
            (Shape::List(_), Resolved::Value(_)) => output.close(b']'),
            (Shape::Object(_), Resolved::Value(_)) => {}
            (_, failed) => {
                if let Resolved::Failed(error) = failed {
                    self.add_error(output, position, field, error);
                }
                output.write_null_from(start);
                return if field.is_nullable { Written::Whole } else { Written::Null };
            }
        }
        Written::Whole
    }

    #[cold]
    fn add_error(&self, output: &mut Output, position: &AnswerPosition, field: &PlannedField, error: Error) {
        let code = error.code;
        let path = position.path_to(&field.call);
        // An error in a payload may null the mutation's field, which would then look refused.
        let is_in_payload = self.plan.kind == OperationKind::Mutation && path.len() > 1;
        let mut entry = ServerError { path, locations: vec![self.plan.location(field)], ..errors::entry(error) };
        if is_in_payload {
            entry.extensions.get_or_insert_default().set("applied", true);
        }
        output.add_error(code, &entry);
    }

    /// Runs only the resolvers on the way to `target`, for the keys that they leave with the loaders.
    fn gather_keys(
        &self,
        cx: &mut task::Context,
        position: &AnswerPosition,
        object: &dyn Object,
        selection: &Selection,
        target: FieldId,
    ) {
        let later = selection.fields.partition_point(|id| *id <= target);
        if let Some(field) = later.checked_sub(1).map(|index| &self.plan.fields[selection.fields[index]])
            && target < field.end
        {
            let _nothing_is_written = self.resolve(cx, position, object, field);
        }
    }
}

impl ObjectWriter for Execution {
    fn write_object(&self, cx: &mut task::Context, position: &AnswerPosition, object: &dyn Object) -> Poll<Written> {
        let Some(selection) = self.plan.selection(position.field_id(), object) else {
            return Poll::Ready(Written::Null);
        };
        let visit = self.state.lock().begin_object(position, selection);
        match visit {
            Visit::Suspend => Poll::Pending,
            Visit::Skip => Poll::Ready(Written::Whole),
            Visit::Gather(target) => {
                self.gather_keys(cx, position, object, selection, target);
                Poll::Ready(Written::Whole)
            }
            Visit::Write => {
                let written = task::ready!(self.write_fields(cx, position, object, selection));
                self.state.lock().end_object(position).map(|()| written)
            }
        }
    }
}

impl State {
    /// Whether there is an attempt, and neither it nor the present row is being dropped.
    fn may_continue(&mut self) -> bool {
        let Some(attempt) = &self.attempt else {
            self.wants_attempt = true;
            return false;
        };
        attempt.halted().is_none() && !matches!(self.loading(), Some(Loading::Missed(_)))
    }

    /// Whether time is up, the client has gone, or the transaction must give way.
    fn must_stop(&self) -> bool {
        self.attempt.as_ref().is_none_or(|attempt| attempt.is_met())
    }

    fn loading(&self) -> Option<Loading> {
        self.list.as_ref().map(|list| list.loading)
    }

    fn gathering_for(&self) -> Option<FieldId> {
        match self.loading()? {
            Loading::Gathering { target, .. } => Some(target),
            _ => None,
        }
    }

    fn passes(&self, check: Result<(), Halt>) -> bool {
        if let (Err(reason), Some(attempt)) = (check, &self.attempt) {
            attempt.halt(reason);
        }
        check.is_ok()
    }

    fn reserve(&mut self, bytes: usize) -> bool {
        if !self.may_continue() {
            return false;
        }
        if self.output.has_room_for(bytes) {
            return true;
        }
        let made = self.output.make_room(bytes);
        self.passes(made) && !self.must_stop()
    }

    fn begin_object(&mut self, position: &AnswerPosition, selection: &Selection) -> Visit {
        self.objects = self.objects.wrapping_add(1);
        if !self.may_continue() || (self.objects.is_multiple_of(OBJECTS_BETWEEN_STOP_CHECKS) && self.must_stop()) {
            return Visit::Suspend;
        }
        if let Some(list) = &mut self.list {
            let is_row = list.field == position.field_id();
            if is_row && position.index().is_some_and(|index| index < list.rows_written) {
                return Visit::Skip;
            }
            if let Loading::Gathering { target, objects_left } = &mut list.loading {
                // Suspending ends the walk, where skipping would still visit every remaining row.
                let Some(left) = objects_left.checked_sub(1) else { return Visit::Suspend };
                *objects_left = left;
                return Visit::Gather(*target);
            }
            list.is_in_row |= is_row;
        }
        let spent = self.output.spend(selection.cost);
        if !self.passes(spent) || !self.reserve(SMALL_VALUE) {
            return Visit::Suspend;
        }
        self.output.open_object();
        Visit::Write
    }

    fn end_object(&mut self, position: &AnswerPosition) -> Poll<()> {
        // A resolver may have hidden the failure of a statement that was interrupted, so this looks once more.
        if !self.reserve(SMALL_VALUE) {
            return Poll::Pending;
        }
        self.output.close(b'}');
        if let Some(list) = self.list.as_mut().filter(|list| list.field == position.field_id()) {
            list.rows_written += 1;
            list.mark = self.output.mark();
            list.is_in_row = false;
        }
        Poll::Ready(())
    }

    /// If a row has missed an edge, drops what was written of it and returns true.
    fn begin_gathering(&mut self) -> bool {
        let Some(list) = &mut self.list else { return false };
        let Loading::Missed(target) = list.loading else { return false };
        self.output.rewind(list.mark);
        list.is_in_row = false;
        list.loading = Loading::Gathering { target, objects_left: MOST_OBJECTS_WALKED };
        true
    }

    fn end_gathering(&mut self) {
        if let Some(list) = &mut self.list {
            list.loading = Loading::Gathered;
        }
    }
}
