//! Predicates, and the statistics that let a reader skip what can't match them.
//!
//! A [`Filter`] is bound to a file's columns as a [`Condition`]: ANDs and ORs of [`Test`]s, each of
//! which asks whether a leaf's value lies in a set or matches a pattern. Negations are folded into those, so SQL's
//! third truth value needs no handling beyond whether a test accepts a null.

mod bind;
mod checks;
mod column;
mod comparison;
mod condition;
mod hash_table;
mod list;
mod literal;
mod matcher;
mod pattern;
mod points;
mod predicate;
mod pruner;
mod selection;
mod set;
#[cfg(feature = "sql")]
mod sql;
mod statistics;
mod temporal;
mod uuids;

pub use bind::{Binding, Target};
pub use column::{Column, column};
pub use comparison::{Comparer, Comparison};
pub use condition::{BoundTest, Check, Condition, Derived, Question, Test};
pub use literal::Literal;
pub use matcher::Matcher;
pub use predicate::Filter;
pub use pruner::{ColumnStatistics, FileStatistics, Pruner};
pub use selection::Selection;
pub use set::{Set, ValueSet};
pub use statistics::{Counts, Summaries};
