//! What `bifolio.Store` is built on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use bifolio::{Profile, ReaderOptions};
use bifolio_store::{Held, StagedFiles, StoreOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{OrRaise, invalid, timed_out};
use crate::table::Table;
use crate::{arguments, pyarrow};

fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    if seconds >= 0.0 {
        return Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    Err(invalid(format!("{name} must be a number of seconds from 0 up, not {seconds}")))
}

/// The allocator keeps freed memory for a second, which suits scans. A streaming writer frees blocks of
/// all sizes on several threads, and what it kept would come to half of a small budget.
fn return_memory_soon() {
    const MILLISECONDS: std::ffi::c_long = 10;
    if mimalloc::option_get(mimalloc::sys::mi_option_purge_delay) > MILLISECONDS {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    read_only: bool,
    memory_budget: usize,
    flush_after: f64,
    timeout: f64,
    file_bytes: u64,
    profile: String,
    mmap: bool,
}

#[pyclass(frozen)]
pub struct Store {
    store: bifolio_store::Store,
    timeout: Duration,
}

#[pymethods]
impl Store {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        storage_options: Option<HashMap<String, Bound<PyAny>>>,
        settings: Settings,
    ) -> PyResult<Self> {
        let timeout = duration("timeout", settings.timeout)?;
        let options = StoreOptions::default()
            .read_only(settings.read_only)
            .memory_budget(settings.memory_budget)
            .flush_after(duration("flush_after", settings.flush_after)?)
            .timeout(timeout)
            .file_bytes(settings.file_bytes)
            .profile(settings.profile.parse::<Profile>().or_raise()?)
            .reading(ReaderOptions::default().mmap(settings.mmap));
        let location = arguments::location(path, storage_options)?;
        let store = py.detach(|| bifolio_store::Store::open(location, options)).or_raise()?;
        Ok(Self { store, timeout })
    }

    fn submit(&self, table: &str, reader: &Bound<PyAny>) -> PyResult<Receipt> {
        return_memory_soon();
        let batches = pyarrow::import_stream(reader)?;
        let receipt = reader.py().detach(|| self.store.submit_reader(table, batches)).or_raise()?;
        Ok(Receipt { receipt, timeout: self.timeout })
    }

    fn stage(&self, table: &str, reader: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let batches = pyarrow::import_stream(reader)?;
        Ok(reader.py().detach(|| self.store.stage(table, batches)).or_raise()?.to_bytes().into())
    }

    fn commit(&self, py: Python, staged: Vec<PyBackedBytes>, token: Option<&str>) -> PyResult<u64> {
        let staged = staged.iter().map(|bytes| StagedFiles::from_bytes(bytes).or_raise());
        let staged = staged.collect::<PyResult<Vec<_>>>()?;
        py.detach(|| self.store.commit(&staged, token)).or_raise()
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.store.flush()).or_raise()
    }

    fn close(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.store.close()).or_raise()
    }

    fn tables(&self, py: Python) -> PyResult<Vec<String>> {
        py.detach(|| self.store.tables()).or_raise()
    }

    fn table(&self, py: Python, name: &str, version: Option<u64>) -> PyResult<Table> {
        let snapshot = || match version {
            Some(version) => self.store.table_at(name, version),
            None => self.store.table(name),
        };
        py.detach(snapshot).or_raise().map(Table)
    }

    fn history(&self, py: Python) -> PyResult<Vec<(u64, SystemTime, String)>> {
        let commits = py.detach(|| self.store.history()).or_raise()?.into_iter();
        Ok(commits.map(|commit| (commit.version, commit.time, commit.operation)).collect())
    }

    fn stats(&self, py: Python) -> ([(u64, u64); 3], Option<String>) {
        let stats = py.detach(|| self.store.stats());
        let held = [stats.queued, stats.active, stats.pending];
        let held = held.map(|Held { rows, bytes, .. }| (rows, bytes));
        (held, stats.flush_error.map(|error| error.to_string()))
    }

    fn compact(&self, py: Python, table: &str) -> PyResult<(usize, usize)> {
        py.detach(|| self.store.compact(table)).or_raise().map(|done| (done.merged, done.written))
    }

    fn vacuum(&self, py: Python, retain: f64) -> PyResult<(u64, usize, u64)> {
        let retain = duration("retain", retain)?;
        let done = py.detach(|| self.store.vacuum(retain)).or_raise()?;
        Ok((done.oldest_version, done.objects, done.bytes))
    }

    fn verify(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(py.detach(|| self.store.verify()).or_raise()?.iter().map(ToString::to_string).collect())
    }
}

/// Tells when an append is durable and visible.
#[pyclass(frozen, module = "bifolio")]
pub struct Receipt {
    receipt: bifolio_store::Receipt,
    timeout: Duration,
}

#[pymethods]
impl Receipt {
    /// Wait for up to `timeout` seconds, or the store's own, and raise if the append failed.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python, timeout: Option<f64>) -> PyResult<()> {
        let timeout = timeout.map_or(Ok(self.timeout), |seconds| duration("timeout", seconds))?;
        let start = Instant::now();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            match py.detach(|| self.receipt.wait_for(left.min(Duration::from_millis(100)))) {
                Some(outcome) => return outcome.or_raise(),
                None if left.is_zero() => {
                    let message = "the log didn't take the rows in time, but still may";
                    return Err(timed_out(message.into()));
                }
                None => py.check_signals()?,
            }
        }
    }
}
