//! Arrow arrays to leaves and back.
//!
//! A column's type is a tree. Each [`Leaf`] of it holds its own values and one [`LevelData`] for each
//! [`Level`] above them, so it can be read without its siblings. Nothing is held for what lies under
//! a null: each level has an item only for the slots that the levels above it let through.

mod assemble;
pub mod chunk;
mod cut;
mod interleave;
mod leaf;
mod measure;
mod path;
mod project;
mod reorder;
mod run_ends;
mod shape;
mod shred;
mod slots;
mod spread;

pub use assemble::{Dictionary, assemble};
pub use cut::{Bounds, Cut, Position, gallop};
pub use interleave::Interleaver;
pub use leaf::{Leaf, LevelData};
pub use measure::{decoded_size, expanded_array_size, expanded_size, logical_size};
pub use path::{ColumnPath, PathStep, ResolvedPath};
pub use project::StringLayout;
pub use shape::{Kind, LeafShape, Level, Node, Shape};
pub use shred::{dictionaries, same_rows, shred, start_alike};
pub use slots::push_range;
pub use spread::{deposit, realign, spread_over_rows};
