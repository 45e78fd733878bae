//! Runs the `bifolio` command as a user would.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may fail as tests do")]

mod arrays;
mod convert;
mod csv_layout;
mod datasets;
mod edits;
mod encodings;
mod every_type;
mod fuzzing;
mod given_types;
mod hive;
mod int96;
mod joining;
mod json;
mod large;
#[cfg(target_os = "linux")]
mod overwriting;
mod parquet_types;
mod partitions;
mod printing;
mod recover;
mod released;
#[cfg(feature = "cloud")]
mod remote;
#[cfg(feature = "sql")]
mod sql;
mod store;
mod values;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use bifolio::{FileReader, ReaderOptions};
use tempfile::TempDir;

const CSV: &str = "id,city,zip,price\n1,Oslo,0150,2.5\n2,\"Lima, Peru\",15001,\n3,Ærø,5970,-1.25\n";

const USAGE: i32 = 2;
const BAD_INPUT: i32 = 3;
const DAMAGED: i32 = 4;
const STORAGE: i32 = 5;
const EXISTS: i32 = 6;
const UNSUPPORTED: i32 = 7;

struct Folder(TempDir);

impl Folder {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::empty();
        folder.write(name, content);
        folder
    }

    /// With `csv` as a.csv and a.bfo.
    fn new(csv: &str) -> Self {
        let folder = Self::with("a.csv", csv);
        folder.prints(&["convert", "a.csv", "a.bfo"]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bifolio"));
        command.args(arguments).current_dir(&self.0);
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// With `input` through a pipe.
    fn feed(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut child = self.spawn(arguments);
        let input = input.as_ref();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    #[track_caller]
    fn prints(&self, arguments: &[&str]) -> String {
        succeeded(self.run(arguments)).0
    }

    #[track_caller]
    fn fails(&self, arguments: &[&str], status: i32, cause: &str) {
        failed(self.run(arguments), status, cause);
    }

    /// What converting `arguments` gives.
    #[track_caller]
    fn table(&self, arguments: &[&str]) -> Table {
        let (_, told) =
            succeeded(self.run(&[&["convert"], arguments, &["out.bfo", "-f"]].concat()));
        let file = FileReader::open(self.path("out.bfo"), ReaderOptions::default()).unwrap();
        let schema = file.schema().unwrap();
        let types: Vec<_> = schema.fields().iter().map(|f| f.data_type().to_string()).collect();
        let notes = told.lines().filter(|line| line.starts_with("note: ")).collect();
        let csv = self.prints(&["cat", "out.bfo", "--format", "csv"]);
        Table { types: types.join(" "), csv, notes }
    }
}

struct Table {
    /// With spaces between.
    types: String,
    csv: String,
    notes: String,
}

impl Table {
    #[track_caller]
    fn is(self, types: &str, csv: &str) -> Self {
        assert_eq!((self.types.as_str(), self.csv.as_str()), (types, csv));
        self
    }

    #[track_caller]
    fn notes(self, note: &str) -> Self {
        assert!(self.notes.contains(note), "{}", self.notes);
        self
    }
}

/// The table in a file called `name`.
#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Table {
    Folder::with(name, content).table(&[flags, &[name]].concat())
}

#[track_caller]
fn refuses(name: &str, content: impl AsRef<[u8]>, cause: &str) {
    let folder = Folder::with(name, content);
    folder.fails(&["convert", name, "out.bfo"], BAD_INPUT, cause);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

/// Standard output and standard error.
#[track_caller]
fn succeeded(output: Output) -> (String, String) {
    let told = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{told}");
    (String::from_utf8(output.stdout).unwrap(), told)
}

#[track_caller]
fn failed(output: Output, status: i32, cause: &str) {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(status) && message.contains(cause),
        "{}: {message}",
        output.status
    );
}
