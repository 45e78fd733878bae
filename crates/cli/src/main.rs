//! The `bifolio` command.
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
mod remote;
mod sql;
mod store;
mod stored;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::Storage;

/// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

/// Converts, shows, inspects and verifies Bifolio files. A file may be a local path or a URL, and a folder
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

fn main() -> ExitCode {
    let Cli { command, storage } = Cli::parse();
    let result = match command {
        Command::Convert(convert) => convert.run(&storage),
        Command::Cat(cat) => cat.run(&storage),
        Command::Inspect(inspect) => inspect.run(&storage),
        Command::Verify(verify) => verify.run(&storage),
        Command::Sql(sql) => sql.run(&storage),
        Command::Store(store) => store.run(&storage),
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Err(error) if !exit::is_closed_pipe(&error) => {
            display::tell(&format!("error: {}", exit::message(&error)));
            ExitCode::from(exit::Status::of(&error) as u8)
        }
        _ => ExitCode::SUCCESS,
    }
}
