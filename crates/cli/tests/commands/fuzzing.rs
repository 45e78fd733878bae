//! Any text is refused as bad input, or becomes a sound file whose rows can be printed and read again.
//!
//! An input is a byte that picks a format, one that picks some flags, and then the text.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use bifolio::{FileReader, ReaderOptions};

const FORMATS: [&str; 4] = ["csv", "tsv", "jsonl", "json"];
const FLAGS: [&[&str]; 12] = [
    &[],
    &["--all-text"],
    &["--no-header", "--pad-rows"],
    &["--backslash-escapes"],
    &["--no-quotes", "--trim"],
    &["--decimal", "comma", "--date-order", "dmy"],
    &["--skip-lines", "1", "--skip-footer", "1"],
    &["--keep-empty-rows", "--null", "-"],
    &["--encoding", "utf-16le"],
    &["--encoding", "shift_jis"],
    &["--type", "a=timestamp", "--date-order", "mdy"],
    &["--type", "a=float", "--type", "b=integer"],
];
/// A wrong argument, a bad input, and data that a format doesn't allow.
const REFUSALS: [u8; 3] = [2, 3, 7];

/// `run` runs the command with some arguments, and returns its exit status.
pub fn check(input: &[u8], run: fn(Vec<OsString>) -> u8) {
    let convert = |input: &Path, output: &Path, flags: &[&str]| {
        let words = ["convert"].iter().chain(flags).map(OsString::from);
        run(words.chain([input.into(), output.into()]).collect())
    };
    let Some((&[format, flags], text)) = input.split_first_chunk() else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let source = path(&format!("source.{}", FORMATS[usize::from(format) % FORMATS.len()]));
    fs::write(&source, text).unwrap();
    let status = convert(&source, &path("first.bfo"), FLAGS[usize::from(flags) % FLAGS.len()]);
    if status != 0 {
        return assert!(REFUSALS.contains(&status) && !path("first.bfo").exists(), "{status}");
    }
    let open = |name| FileReader::open(path(name), ReaderOptions::default().threads(1)).unwrap();
    let first = open("first.bfo");
    assert!(first.verify().unwrap().is_empty());
    if first.num_rows() > 0 {
        assert_eq!(convert(&path("first.bfo"), &path("printed.jsonl"), &[]), 0);
        assert_eq!(convert(&path("printed.jsonl"), &path("second.bfo"), &["--all-text"]), 0);
        assert_eq!(open("second.bfo").num_rows(), first.num_rows());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let tables = [
        "a,b,c\n1,2.5,x\n-3,1e9,\"y, \"\"z\"\"\n\"\n,NaN,\n",
        "\u{feff}sep=;\r\na;b\r\n31.12.2020;1.234,5\r\n01.02.2021;-7\r\n",
        "Report\n\na|b|b|\n2020-01-02T03:04:05.678+01:00|TRUE|007|12%\n2021-03-04 05:06Z|no|1|$1,000\nTotal: 2\n",
        "a\tb\n12/31/99 1:02 PM\t\\N\n1/2/03 11:00 AM\t18446744073709551615\n",
        "a,b\n23:59:60,0.1234567890123456789012345\n00:00,(5)\n",
    ];
    let records = [
        "{\"a\":1,\"b\":[1,2.5,null],\"c\":{\"d\":\"2020-01-02\"}}\n{\"a\":\"x\",\"c\":{\"e\":[[]]}}\n",
        "[{\"a\":1e400,\"b\":\"\\ud83d\\ude00\"},\n {\"a\":-0,\"b\":[{\"k\":true},{\"k\":{}}]}]",
        "[1,2]\n[3,\"x\"]\n",
        "{\"a\":[123456789012345678901234567890,NaN],\"a\":2}",
    ];
    let mut seeds = Vec::new();
    for (formats, texts) in [(0..2, &tables[..]), (2..4, &records[..])] {
        for (format, text) in
            formats.flat_map(|format| texts.iter().map(move |text| (format, text)))
        {
            let flags = 0..FLAGS.len() as u8;
            seeds.extend(flags.map(|flags| [&[format, flags], text.as_bytes()].concat()));
        }
    }
    seeds
}

#[test]
fn some_seeds_and_all_past_findings_pass() {
    let run = |arguments| {
        let program = option_env!("CARGO_BIN_EXE_bifolio").unwrap_or("bifolio");
        let output = std::process::Command::new(program).args(arguments).output().unwrap();
        output.status.code().unwrap() as u8
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/findings/text");
    let findings = fs::read_dir(folder).into_iter().flatten();
    let findings = findings.map(|entry| fs::read(entry.unwrap().path()).unwrap());
    findings.chain(seeds().into_iter().step_by(5)).for_each(|input| check(&input, run));
}
