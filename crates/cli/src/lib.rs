//! The `bifolio` command. It is a library only so that a fuzzer can call it, and has no Rust interface.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod arguments;
mod cat;
mod convert;
mod display;
mod exit;
mod format;
mod input;
mod inspect;
mod leaves;
mod output;
mod parallel;
mod recover;
mod remote;
mod sql;
mod store;
mod stored;
mod verify;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::Storage;

const EXAMPLES: &str = "\
Examples:
  bifolio convert trips.csv trips.bfo
  bifolio cat trips.bfo --where \"km > 10\" --limit 20
  bifolio inspect trips.bfo
  bifolio convert trips.bfo trips.parquet";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(bifolio completions bash)
  bifolio completions fish > ~/.config/fish/completions/bifolio.fish";

/// Converts, shows, inspects, verifies and recovers Bifolio files. A file may be a local path or a URL, and a folder
/// or a quoted glob stands for many.
#[derive(Parser)]
#[command(name = "bifolio", version, after_help = format!("{EXAMPLES}\n\n{}", exit::HELP))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    storage: Storage,
}

#[derive(Subcommand)]
enum Command {
    Convert(convert::Convert),
    Cat(cat::Cat),
    Inspect(inspect::Inspect),
    Verify(verify::Verify),
    Recover(recover::Recover),
    Sql(sql::Sql),
    #[command(subcommand)]
    Store(Box<store::StoreCommand>),
    /// Print the script that completes commands and flags in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bifolio", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// Runs a command line, which starts with the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, storage } = Cli::parse_from(arguments);
    let result = match command {
        Command::Convert(convert) => convert.run(&storage),
        Command::Cat(cat) => cat.run(&storage),
        Command::Inspect(inspect) => inspect.run(&storage),
        Command::Verify(verify) => verify.run(&storage),
        Command::Recover(recover) => recover.run(&storage),
        Command::Sql(sql) => sql.run(&storage),
        Command::Store(store) => store.run(&storage),
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Err(error) if !exit::is_closed_pipe(&error) => {
            display::tell(&format!("error: {}", exit::message(&error)));
            exit::Status::of(&error) as u8
        }
        _ => 0,
    }
}
