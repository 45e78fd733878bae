//! The damage within one column.

use std::ops::Range;

use crate::{Error, ErrorKind, Result};

/// Some rows, and what is wrong with them.
pub struct Fault {
    pub rows: Range<u64>,
    pub error: Error,
}

#[derive(Default)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    /// Notes damage and returns `None`. Any other failure is an error, as it says nothing of the file.
    pub fn note<T>(&mut self, result: Result<T>, rows: Range<u64>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::Corrupt => self.0.push(Fault { rows, error }),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Orders them, and joins those that touch.
    pub fn merge(&mut self) {
        self.0.sort_by_key(|fault| fault.rows.start);
        self.0.dedup_by(|next, last| {
            let touches = next.rows.start <= last.rows.end;
            last.rows.end = if touches { last.rows.end.max(next.rows.end) } else { last.rows.end };
            touches
        });
    }
}
