//! The types of a CSV file's columns. A column stays text unless every cell keeps its meaning.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::Arc;

use arrow_array::StringArray;
use arrow_array::cast::AsArray;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_csv::ReaderBuilder;
use arrow_csv::reader::Format;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

/// Goes through the whole file, so that no late row can contradict a type, and rewinds it.
pub fn infer(file: &mut File) -> anyhow::Result<SchemaRef> {
    let (guessed, _) =
        Format::default().with_header(true).infer_schema(BufReader::new(&*file), None)?;
    file.rewind()?;
    let as_text = |field: &Field| field.clone().with_data_type(DataType::Utf8);
    let mut fields: Vec<Field> =
        guessed.fields().iter().map(|field| field.as_ref().clone()).collect();
    let all_text = Arc::new(Schema::new(fields.iter().map(as_text).collect::<Vec<_>>()));
    // For each column, whether it has times without an offset, and times with one.
    let mut offsets = vec![[false; 2]; fields.len()];
    for batch in ReaderBuilder::new(all_text).with_header(true).build(&*file)? {
        for ((field, cells), offsets) in fields.iter_mut().zip(batch?.columns()).zip(&mut offsets) {
            let cells = cells.as_string::<i32>();
            if let DataType::Timestamp(..) = field.data_type() {
                let has_offset = |cell: &str| {
                    cell.get(10..).is_some_and(|time| time.contains(['+', '-', 'Z', 'z']))
                };
                cells
                    .iter()
                    .flatten()
                    .for_each(|cell| offsets[usize::from(has_offset(cell))] = true);
            }
            if *offsets == [true; 2] || !keeps_meaning(cells, field.data_type()) {
                *field = as_text(field);
            }
        }
    }
    for (field, [_, has_offsets]) in fields.iter_mut().zip(offsets) {
        if let (DataType::Timestamp(unit, _), true) = (field.data_type(), has_offsets) {
            field.set_data_type(DataType::Timestamp(*unit, Some("UTC".into())));
        }
    }
    file.rewind()?;
    Ok(Arc::new(Schema::new(fields)))
}

fn keeps_meaning(cells: &StringArray, data_type: &DataType) -> bool {
    if data_type.is_temporal() {
        return cast_with_options(
            cells,
            data_type,
            &CastOptions { safe: false, ..Default::default() },
        )
        .is_ok();
    }
    let is_number = |cell: &str| {
        let is_code =
            matches!(cell.trim_start_matches('-').as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
        !is_code && (!data_type.is_floating() || float_keeps_digits(cell))
    };
    !data_type.is_numeric() || cells.iter().flatten().all(is_number)
}

/// Whether the nearest double, printed with as many digits, is the same number.
fn float_keeps_digits(cell: &str) -> bool {
    let digits = |text: &str| {
        let all: String = text
            .chars()
            .take_while(|c| !matches!(c, 'e' | 'E'))
            .filter(char::is_ascii_digit)
            .collect();
        all.trim_matches('0').to_owned()
    };
    let written = digits(cell);
    written.is_empty()
        || cell.parse::<f64>().is_ok_and(|float| {
            [format!("{float:e}"), format!("{float:.*e}", written.len() - 1)]
                .iter()
                .any(|text| digits(text) == written)
        })
}
