//! JSON Lines and JSON arrays.

use crate::*;

#[track_caller]
fn through_bifolio(json: &str) -> String {
    let folder = Folder::with("a.json", json);
    folder.prints(&["convert", "a.json", "a.bfo"]);
    folder.prints(&["cat", "a.bfo", "--format", "jsonl"])
}

#[test]
fn each_layout_gives_the_same_table() {
    for saved in [
        "{\"a\":1,\"b\":\"é\"}\n{\"a\":2}\n",
        "\r\n{\"a\":1,\"b\":\"\\u00e9\"}\r\n  \r\n{\"b\":null,\"a\":2}",
        "[{\"a\":1,\"b\":\"é\"},{\"a\":2}]",
        "[\n  {\n    \"a\": 1,\n    \"b\": \"é\"\n  },\n  {\"a\": 2},\n]\n",
    ] {
        for name in ["a.json", "a.jsonl", "a.txt"] {
            read(name, saved, &[]).is("Int64 Utf8", "a,b\n1,é\n2,\n");
        }
    }
}

#[test]
fn objects_and_arrays_come_back() {
    let rows = "{\"user\":{\"tags\":[\"a\",null],\"n\":1},\"grid\":[[1.5],[],null]}\n\
                {\"user\":{\"tags\":[],\"n\":null},\"grid\":null}\n\
                {\"user\":null,\"grid\":[]}\n";
    assert_eq!(through_bifolio(rows), rows);
    let csv = "user,n\n\"{\"\"tags\"\":[1]}\",2\n";
    assert_eq!(read("a.json", "{\"user\":{\"tags\":[1]},\"n\":2}", &[]).csv, csv);
}

#[test]
fn strings_stay_strings_and_numbers_keep_their_digits() {
    let row =
        r#"{"zip":"15001","ok":"true","id":12345678901234567890,"x":1.234,"day":"25/03/2024"}"#;
    let table = read("a.jsonl", row, &[]);
    table.is(
        "Utf8 Utf8 Utf8 Float64 Date32",
        "zip,ok,id,x,day\n15001,true,12345678901234567890,1.234,2024-03-25\n",
    );
    read("a.jsonl", r#"{"n":"12"}"#, &["--type", "n=integer"]).is("Int64", "n\n12\n");
    read("a.jsonl", r#"{"n":"12"}"#, &[])
        .notes("line 1, column \"n\": \"12\" makes the column text");
    assert!(read("a.jsonl", r#"{"a":{"n":[1]}}"#, &["--type", "a.n=float"]).csv.contains("[1.0]"));
}

#[test]
fn nan_and_infinity_survive() {
    let written = "{\"x\":\"NaN\"}\n{\"x\":\"-Infinity\"}\n{\"x\":1.5}\n";
    assert_eq!(through_bifolio(&written.replace("\"NaN\"", "NaN")), written);
    read("a.jsonl", written, &[]).is("Float64", "x\nNaN\n-inf\n1.5\n");
}

#[test]
fn values_that_share_no_type_are_kept_as_their_text() {
    let mixed = through_bifolio(r#"[{"x":1.50},{"x":"a"},{"x":{"b": [1]}}]"#);
    assert_eq!(mixed, "{\"x\":\"1.50\"}\n{\"x\":\"a\"}\n{\"x\":\"{\\\"b\\\": [1]}\"}\n");
    let keyed: String = (0..1001).map(|n| format!("{{\"by_id\":{{\"{n}\":1}}}}\n")).collect();
    assert_eq!(read("a.jsonl", keyed, &[]).types, "Utf8");
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    assert_eq!(
        through_bifolio(&format!("{{\"x\":{deep}}}")).replace('"', ""),
        format!("{{x:{deep}}}\n")
    );
}

#[test]
fn faults_name_their_line() {
    refuses("a.jsonl", "{\"a\":1}\n{\"a\":1,}\n", "line 2: bad JSON: trailing comma");
    refuses("a.jsonl", "{\"a\":1}\n{\"a\":", "line 2: the JSON is cut short");
    refuses("a.json", "[{\"a\":1},\n{\"a\":2}", "line 2: the array isn't closed");
    refuses("a.json", "[1, 2]", "line 1: a row of JSON must be an object");
    refuses("a.jsonl", "{\"a\":1}\n{\"a\":1,\"a\":2}", "line 2: an object has the key \"a\" twice");
    refuses("a.jsonl", "{\"a\":1,\"a\":null}", "line 1: an object has the key \"a\" twice");
    refuses("a.jsonl", "{\"d\":\"3/4/2024\"}", "line 1, column \"d\": \"3/4/2024\" could have");
}
