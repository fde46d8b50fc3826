//! An answer's JSON as it is written, with its size, its memory and its cost kept within bounds.
//!
//! Every value is followed by a comma, which a closing bracket replaces.

use async_graphql::{ServerError, Value};

use super::attempt::Halt;
use crate::{
    base::{Code, Share},
    graphql::runtime::{
        Answer, QueryLimits,
        answers::AnswerBody,
        documents::{PlannedField, Shape},
        scheduler::try_reserve,
    },
};

const FIRST_CAPACITY: usize = 1024;
/// Room is given this much at a time, since asking for more is when the execution looks at the clock.
const ROOM_STEP: usize = 16 << 10;

pub struct Output {
    data: Vec<u8>,
    errors: Vec<u8>,
    codes: Vec<Code>,
    cost: u64,
    /// How long `data` may get before its size and memory are looked at again.
    room: usize,
    pub memory: Share,
    largest_size: usize,
    largest_cost: u64,
}

/// A point that the output can go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    data: usize,
    errors: usize,
    codes: usize,
    cost: u64,
}

impl Output {
    pub fn new(memory: Share, limits: &QueryLimits) -> Self {
        let largest_size = limits.max_answer_bytes();
        Self {
            data: Vec::new(),
            errors: Vec::new(),
            codes: Vec::new(),
            cost: 0,
            room: 0,
            memory,
            largest_size,
            largest_cost: limits.max_cost,
        }
    }

    pub fn begin_answer(&mut self) {
        self.data.reserve(FIRST_CAPACITY);
        self.data.push(b'{');
    }

    pub fn spend(&mut self, cost: u64) -> Result<(), Halt> {
        self.cost += cost;
        if self.cost > self.largest_cost { Err(Halt::TooCostly) } else { Ok(()) }
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.data.len() + bytes <= self.room
    }

    /// Grows the buffer, and counts it and the errors written so far against the limits and the client's memory.
    #[cold]
    pub fn make_room(&mut self, bytes: usize) -> Result<(), Halt> {
        let needed = self.data.len() + bytes;
        let largest = self.largest_size.saturating_sub(self.errors.len());
        if needed > largest {
            return Err(Halt::TooLarge);
        }
        let capacity = needed.next_power_of_two().min(largest).max(self.data.capacity());
        let counted = (capacity + self.errors.capacity()).min(self.largest_size);
        try_reserve(&mut self.memory, counted).map_err(|_| Halt::NeedsMemory(counted))?;
        self.data.reserve_exact(capacity - self.data.len());
        self.room = capacity.min(largest).min(needed + ROOM_STEP);
        Ok(())
    }

    pub fn mark(&self) -> Mark {
        Mark { data: self.data.len(), errors: self.errors.len(), codes: self.codes.len(), cost: self.cost }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.data.truncate(mark.data);
        self.errors.truncate(mark.errors);
        self.codes.truncate(mark.codes);
        self.cost = mark.cost;
    }

    /// Gives back the memory that a halted attempt took, since the next may be long in coming.
    pub fn release_spare_memory(&mut self) {
        self.data.shrink_to(FIRST_CAPACITY);
        self.errors.shrink_to_fit();
        self.room = 0;
        self.memory.shrink_to(self.data.capacity() + self.errors.capacity());
    }

    /// Writes the field's key, and returns where its value starts.
    pub fn begin_field(&mut self, field: &PlannedField) -> usize {
        self.data.extend_from_slice(field.json_key.as_bytes());
        let start = self.data.len();
        if let Shape::List(_) = field.shape {
            self.data.push(b'[');
        }
        start
    }

    pub fn write_leaf(&mut self, value: &Value) {
        serde_json::to_writer(&mut self.data, value).expect("a value is JSON, and a vector takes any bytes");
        self.data.push(b',');
    }

    /// Replaces whatever has been written of the value that starts there. Its errors stay.
    pub fn write_null_from(&mut self, start: usize) {
        self.data.truncate(start);
        self.data.extend_from_slice(b"null,");
    }

    pub fn open_object(&mut self) {
        self.data.push(b'{');
    }

    pub fn close(&mut self, bracket: u8) {
        self.data.pop_if(|last| *last == b',');
        self.data.extend_from_slice(&[bracket, b',']);
    }

    pub fn add_error(&mut self, code: Code, entry: &ServerError) {
        serde_json::to_writer(&mut self.errors, entry).expect("an error is JSON, and a vector takes any bytes");
        self.errors.push(b',');
        self.codes.push(code);
        self.room = 0;
    }

    /// Hands over what has been written, and leaves this empty.
    pub fn finish_answer(&mut self) -> Answer {
        const ERRORS_KEY: &[u8] = b"\"errors\":[";
        let errors = std::mem::take(&mut self.errors);
        if !errors.is_empty() {
            self.data.reserve_exact(ERRORS_KEY.len() + errors.len() + 2);
            self.data.extend_from_slice(ERRORS_KEY);
            self.data.extend_from_slice(&errors);
            self.close(b']');
        }
        self.data.pop_if(|last| *last == b',');
        self.data.push(b'}');
        self.cost = 0;
        self.room = 0;
        let body = AnswerBody::new(std::mem::take(&mut self.data), std::mem::take(&mut self.codes));
        self.memory.shrink_to(body.size);
        Answer::new(body, self.memory.take())
    }
}
