//! Media items, folders, projects, and the operations that move files.

mod folder_mutations;
mod handle;
mod item_mutations;
mod operations;
mod types;

pub use folder_mutations::FolderMutation;
pub use handle::{begin_disk_work, end_disk_work, library_of, load_packs_if};
pub use item_mutations::LibraryMutation;
pub use operations::{MediaOperationConnection, MediaOperationMutation};
pub use types::{LibraryQuery, MediaItemConnection};
