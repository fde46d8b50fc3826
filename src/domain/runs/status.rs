use crate::base::stored_enum;

stored_enum! {
    /// How far a run has come.
    pub enum RunStatus {
        /// Waiting to be prepared.
        Queued,
        /// Being downloaded or decoded.
        Preparing,
        /// Waiting for a worker.
        Ready,
        /// A worker holds it.
        Leased,
        /// It has its result.
        Completed,
        /// It stopped with an error, and can be requeued.
        Failed,
        /// Someone stopped it for good.
        Cancelled,
    }
}

impl RunStatus {
    pub const UNFINISHED: [Self; 4] = [Self::Queued, Self::Preparing, Self::Ready, Self::Leased];
}
