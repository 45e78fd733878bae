//! A value that stands alone, in the name of a folder or in an argument.

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::{Cell, Cells, Mark, Style, build};

/// An array of one row. It fails rather than change the value.
pub fn single_value(text: Option<&str>, name: &str, data_type: &DataType) -> Result<ArrayRef> {
    let style = Style { mark: Some(Mark::Point), ..Style::default() }.forced();
    build(&Single(text), name, data_type, style)
}

struct Single<'a>(Option<&'a str>);

impl Cells for Single<'_> {
    fn len(&self) -> usize {
        1
    }

    fn get(&self, _row: usize) -> Option<Cell<'_>> {
        self.0.map(|text| Cell { text, is_string: false })
    }

    fn line(&self, _row: usize) -> u64 {
        0
    }
}
