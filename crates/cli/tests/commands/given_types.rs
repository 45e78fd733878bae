//! Text for columns whose types another input gives.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema};
use bifolio::{FileWriter, WriterOptions};

use crate::{BAD_INPUT, Folder};

const BOTH: [&str; 2] = ["typed.bfo", "a.csv"];

/// With the cells in a.csv, and their column in typed.bfo.
fn folder(data_type: DataType, cells: &str) -> Folder {
    let folder = Folder::with("a.csv", format!("x\n{cells}\n"));
    let schema = Arc::new(Schema::new(vec![Field::new("x", data_type, true)]));
    let mut writer =
        FileWriter::create(folder.path("typed.bfo"), schema.clone(), WriterOptions::default())
            .unwrap();
    writer.write(&RecordBatch::new_empty(schema)).unwrap();
    writer.finish().unwrap();
    folder
}

#[test]
fn decimals_and_unsigned_integers_keep_every_digit() {
    let cells = "1234567.89\n-12345678901234567890.000000000000000001\n\"1,000\"\n2.5e-3\n0.0\nNA";
    let table = folder(DataType::Decimal128(38, 18), cells).table(&BOTH).is(
        "Decimal128(38, 18)",
        "x\n1234567.890000000000000000\n-12345678901234567890.000000000000000001\n\
         1000.000000000000000000\n0.002500000000000000\n0.000000000000000000\n\"\"\n",
    );
    assert!(!table.notes.contains("text"), "{}", table.notes);
    let most = u64::MAX.to_string();
    folder(DataType::UInt64, &most).table(&BOTH).is("UInt64", &format!("x\n{most}\n"));
}

#[test]
fn a_long_decimal_has_either_mark() {
    let folder = folder(DataType::Decimal128(38, 1), "");
    for csv in ["x;y\n12345678901234567890,5;a\n", "x\ty\n12345678901234567890.5\ta\n"] {
        folder.write("a.csv", csv);
        assert_eq!(folder.table(&BOTH).csv, "x,y\n12345678901234567890.5,a\n");
    }
    // As a fraction it has too many decimals, which doesn't make it thousands.
    folder.write("a.csv", "x;y\n12345678901234567890;a\n1,234;b\n");
    folder.fails(&["convert", BOTH[0], BOTH[1], "o.bfo"], BAD_INPUT, "line 3");
}

#[test]
fn a_cell_that_the_type_would_change_is_refused() {
    let money = DataType::Decimal128(5, 2);
    let cases = [
        (money.clone(), "1.005"),
        (money.clone(), "1000"),
        (money.clone(), "1e9999"),
        (money.clone(), "NaN"),
        (money, "-"),
        (DataType::UInt64, "-1"),
        (DataType::Binary, "00ff"),
    ];
    for (data_type, cell) in cases {
        let cause = format!("line 2, column \"x\": {cell:?} doesn't fit");
        folder(data_type, cell).fails(&["convert", BOTH[0], BOTH[1], "o.bfo"], BAD_INPUT, &cause);
    }
}
