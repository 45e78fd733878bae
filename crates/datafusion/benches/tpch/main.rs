//! TPC-H in DataFusion, on Bifolio and on Parquet with zstd. It fails if their answers differ.
//!
//! `cargo bench -p bifolio-datafusion -- [SCALE [QUERY...]]`

mod workload;

use std::time::Instant;

use workload::{Result, answer, run, sessions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 7;

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let scale = arguments.next().map_or(Ok(0.5), |scale| scale.parse())?;
    let chosen = arguments.map(|number| Ok(number.parse()?)).collect::<Result<Vec<usize>>>()?;
    let folder = tempfile::tempdir()?;
    let sessions = sessions(folder.path(), scale).await?;
    let mut totals = [0.0; 2];
    println!("query     rows  Bifolio ms  Parquet ms   lead");
    for number in (1..=22).filter(|number| chosen.is_empty() || chosen.contains(number)) {
        let ours = answer(&run(&sessions[0], number).await?)?;
        if ours != answer(&run(&sessions[1], number).await?)? {
            return Err(format!("the answers to query {number} differ").into());
        }
        let mut times = [const { Vec::new() }; 2];
        for _ in 0..ROUNDS {
            for (session, times) in sessions.iter().zip(&mut times) {
                let start = Instant::now();
                run(session, number).await?;
                times.push(start.elapsed());
            }
        }
        let medians =
            times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e3);
        report(&format!("{number:5} {:8}", ours.len()), medians);
        totals = [totals[0] + medians[0], totals[1] + medians[1]];
    }
    report("total", totals);
    Ok(())
}

fn report(label: &str, [ours, theirs]: [f64; 2]) {
    println!("{label:14} {ours:11.1} {theirs:11.1} {:6.2}", theirs / ours);
}
