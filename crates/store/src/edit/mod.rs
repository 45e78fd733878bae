//! Changes to the rows and the columns that a table has.
//!
//! ```text
//! flush the table -> snapshot -> plan: find rows, stage files and deletion vectors -> commit
//!                       ^------------- another edit or a compaction came first --------'
//! ```

mod choice;
mod columns;
mod keys;
mod new_columns;
mod recall;
mod rows;
mod transaction;
mod upsert;
mod values;

pub use choice::RowChoice;
