//! Parquet's old timestamps.

use std::sync::Arc;

use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::{Folder, UNSUPPORTED, read};

/// Each is the nanoseconds of a day, in two halves, and the Julian day.
const END_OF_TIME: [u32; 3] = [1000, 0, 5_373_484];
const FIRST_NANOSECOND: [u32; 3] = [1, 0, 2_440_588];

fn parquet(fields: &str, leaves: &[&[[u32; 3]]]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for times in leaves {
        let times: Vec<_> = times.iter().map(|time| Int96::from(time.to_vec())).collect();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn a_column_gets_the_unit_that_holds_its_times() {
    let fields = "required int96 a; required group g { required int96 b; required int96 c; }";
    let file = parquet(fields, &[&[END_OF_TIME], &[FIRST_NANOSECOND], &[END_OF_TIME]]);
    let far = "9999-12-31T00:00:00.000001";
    let fine = "1970-01-01T00:00:00.000000001";
    let row = format!(r#"{far},"{{""b"":""{fine}"",""c"":""{far}""}}""#);
    assert_eq!(read("a.parquet", file, &[]).csv, format!("a,g\n{row}\n"));
}

#[test]
fn a_column_that_no_unit_holds_is_refused() {
    let file = parquet("required int96 a;", &[&[END_OF_TIME, FIRST_NANOSECOND]]);
    let cause = "column \"a\" has times outside";
    Folder::with("a.parquet", file).fails(&["convert", "a.parquet", "a.bfo"], UNSUPPORTED, cause);
}
