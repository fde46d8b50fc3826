//! What to do next with a move, given the journal, the item's pointer and the disk. A pure table.

use crate::domain::library::journal::{Fault, State};

/// Which of the operation's paths the item's current path is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pointer {
    Origin,
    Destination,
    Neither,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Absent,
    /// It has the digest that was taken at planning.
    Good,
    Bad,
}

#[derive(Debug, Clone, Copy)]
pub struct Seen {
    pub origin: Found,
    pub destination: Found,
    pub temporary: Found,
    /// Whether this operation put the destination there, rather than someone else an equal file.
    pub destination_is_ours: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Start,
    PublishTemporary,
    Finish,
    StartLater(Fault),
    Fail(Fault),
}

pub fn next_step(state: State, pointer: Pointer, seen: Seen) -> Step {
    use Found::*;
    let fault = |code, message: &str| Fault { code, message: message.into() };
    let fail = |code, message| Step::Fail(fault(code, message));
    let Seen { origin, destination, temporary, destination_is_ours } = seen;
    match (pointer, state, origin, destination) {
        (Pointer::Destination, _, _, Good) => Step::Finish,
        (Pointer::Destination, ..) => fail(
            "pointer_dangling",
            "The item points at a destination that is missing or damaged. The origin was kept.",
        ),
        (Pointer::Origin, State::Planned, Good, Absent) => Step::Start,
        (Pointer::Origin, State::Planned, Bad, Absent) => {
            fail("digest_mismatch", "The file changed after the move was planned. Ask for the move again.")
        }
        (Pointer::Origin, State::Planned, Absent, Absent) => {
            Step::StartLater(fault("origin_missing", "The file is at neither end of the move. Put it back."))
        }
        (Pointer::Origin, State::Planned, Absent, Good) => Step::Finish,
        (Pointer::Origin, State::Planned, Absent, Bad) => {
            fail("ambiguous_state", "The origin has gone, and the destination holds other bytes. Nothing was deleted.")
        }
        (Pointer::Origin, State::Planned, _, Good) if destination_is_ours => Step::Finish,
        (Pointer::Origin, State::Planned, ..) => {
            fail("destination_exists", "Another file has taken the destination. Both were kept; choose another place.")
        }
        (Pointer::Origin, State::FsApplied, _, Good) => Step::Finish,
        (Pointer::Origin, State::FsApplied, _, Bad) => {
            fail("digest_mismatch", "The destination differs from the file that was planned. Both were kept.")
        }
        (Pointer::Origin, State::FsApplied, _, Absent) => match (temporary, origin) {
            (Good, _) => Step::PublishTemporary,
            (Bad, _) => fail("temp_corrupt", "The copy was damaged, and has been removed. Ask for the move again."),
            (Absent, Good) => {
                Step::StartLater(fault("destination_lost", "The destination vanished. The move starts again."))
            }
            (Absent, _) => fail("both_absent", "No good copy is at either end of the move. Put the file back."),
        },
        _ => fail("superseded", "The item was pointed elsewhere while this operation was under way."),
    }
}
