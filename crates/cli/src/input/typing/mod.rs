//! From cells of text to typed columns. A column gets a type only if every cell keeps its meaning in it.

mod build;
mod cell;
mod ledger;
mod notation;
mod number;
mod settle;
mod shape;
mod single;
mod tally;
mod time;
mod value;

pub use build::{Misfit, build};
pub use cell::{Cell, Cells};
pub use ledger::{Clashes, Ledger, Spelling};
pub use notation::{Notation, Notations};
pub use settle::{Habit, settle};
pub use shape::{Shape, path_to};
pub use single::single_value;
pub use tally::Tally;
pub use value::{DateOrder, Mark, Style, Value};
