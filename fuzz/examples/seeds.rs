//! Writes each target's seeds to `fuzz/corpus`.

use std::fs;
use std::path::Path;

use bifolio_fuzz::{fuzzing, store, text};

fn main() -> std::io::Result<()> {
    for target in fuzzing::TARGETS {
        write(target.name, (target.seeds)())?;
    }
    write("store", store::seeds())?;
    write("text", text::seeds())
}

fn write(target: &str, seeds: Vec<Vec<u8>>) -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&folder)?;
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}
