//! The `bifolio` command.
#![forbid(unsafe_code)]

mod cat;
mod convert;
mod csv_types;
mod display;
mod formats;
mod inspect;
mod store;
mod verify;

use std::io::ErrorKind;
use std::process::ExitCode;

use bifolio::{FileReader, Location, ReaderOptions};
use clap::{Args, Parser, Subcommand};

/// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Converts, shows, inspects and verifies Bifolio files. A .bfo file may be a local path or a URL.
#[derive(Parser)]
#[command(name = "bifolio", version)]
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
    #[command(subcommand)]
    Store(store::StoreCommand),
}

#[derive(Args)]
struct Storage {
    /// A setting for the object store, such as aws_region=eu-west-1. Keep secrets in its environment
    /// variables, where other users can't see them
    #[arg(long = "storage-option", global = true, value_name = "KEY=VALUE", value_parser = key_value)]
    options: Vec<(String, String)>,
    /// The most that one row may decode to
    #[arg(long, global = true, value_name = "BYTES", default_value_t = 1 << 30)]
    max_value_bytes: usize,
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Storage {
    fn locate(&self, file: &str) -> bifolio::Result<Location> {
        Location::parse(file, if is_url(file) { &self.options } else { &[] })
    }

    fn reading(&self) -> ReaderOptions {
        ReaderOptions::default().max_value_bytes(self.max_value_bytes)
    }

    fn open(&self, file: &str) -> bifolio::Result<FileReader> {
        FileReader::open(self.locate(file)?, self.reading())
    }
}

fn is_url(file: &str) -> bool {
    file.contains("://")
}

fn main() -> ExitCode {
    let Cli { command, storage } = Cli::parse();
    let result = match command {
        Command::Convert(convert) => convert.run(&storage),
        Command::Cat(cat) => cat.run(&storage),
        Command::Inspect(inspect) => inspect.run(&storage),
        Command::Verify(verify) => verify.run(&storage),
        Command::Store(store) => store.run(&storage),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", display::printable(&format!("{error:#}")));
    ExitCode::FAILURE
}
