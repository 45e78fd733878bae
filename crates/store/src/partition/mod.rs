//! Partitions: their columns, their values, and sets of them. Nothing here does I/O.
//!
//! Each column's [`Scale`] turns its values into ordered points, where neighbours in time differ by one.
//! A partition's *key* has a point for each column, and a [`Region`] a set of them for each.

mod bounds;
mod calendar;
mod choice;
mod column;
mod layout;
mod scale;
mod set;
mod split;
mod value;
mod whole;

pub use bounds::Bounds;
pub use choice::{Choice, Partitions};
pub use column::{PartitionColumn, PartitionKind, check_same, stored};
pub use layout::Layout;
pub use scale::Scale;
pub use set::{Key, MOST_LISTED, encode_key};
pub use value::{PartitionValue, from_micros, to_micros};

pub use crate::record::proto::{Point, Region, Set};
