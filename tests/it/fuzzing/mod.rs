//! What each fuzz target checks, and its seeds. `fuzz/` runs these under libFuzzer.

pub mod chunk;
#[cfg(feature = "sql")]
pub mod filter;
pub mod reader;
pub mod recovery;
pub mod relations;
pub mod round_trip;

pub struct Target {
    pub name: &'static str,
    /// Panics on a finding.
    pub check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "reader", check: reader::check, seeds: reader::seeds },
    Target { name: "recovery", check: recovery::check, seeds: recovery::seeds },
    Target { name: "chunk", check: chunk::check, seeds: chunk::seeds },
    Target { name: "round_trip", check: round_trip::check, seeds: round_trip::seeds },
    Target { name: "relations", check: relations::check, seeds: relations::seeds },
    #[cfg(feature = "sql")]
    Target { name: "filter", check: filter::check, seeds: filter::seeds },
];
