//! What `bifolio.Store` is built on.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bifolio::{Profile, ReaderOptions};
use bifolio_store::{Held, StagedFiles, StoreOptions};
use pyo3::prelude::*;

use crate::arguments::{Any, duration, items, optional, required};
use crate::errors::OrRaise;
use crate::fork::Process;
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::receipt::Receipt;
use crate::source;
use crate::table::Table;

/// The allocator keeps freed memory for a second, which suits scans. A streaming writer frees blocks of
/// all sizes on several threads, and what it kept would come to half of a small budget.
fn return_memory_soon() {
    const MILLISECONDS: std::ffi::c_long = 10;
    if mimalloc::option_get(mimalloc::sys::mi_option_purge_delay) > MILLISECONDS {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
    }
}

fn options(settings: &Bound<PyAny>) -> PyResult<StoreOptions> {
    fn get<'py, T: FromPyObjectOwned<'py>>(
        settings: &Bound<'py, PyAny>,
        name: &str,
    ) -> PyResult<T> {
        required(name, &settings.get_item(name)?)
    }
    Ok(StoreOptions::default()
        .read_only(get(settings, "read_only")?)
        .memory_budget(get(settings, "memory_budget")?)
        .flush_after(duration("flush_after", &settings.get_item("flush_after")?)?)
        .file_bytes(get(settings, "file_bytes")?)
        .profile(get::<String>(settings, "profile")?.parse::<Profile>().or_raise()?)
        .reading(ReaderOptions::default().mmap(get(settings, "mmap")?)))
}

#[pyclass(frozen)]
pub struct Store {
    store: Arc<bifolio_store::Store>,
    timeout: Duration,
    is_remote: bool,
    /// The path or the URL, without secrets.
    #[pyo3(get)]
    name: String,
}

impl Store {
    /// For calls that change no table's rows, so that it doesn't matter if an interrupted one still ends.
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        may_be_long: bool,
        call: impl FnOnce(&bifolio_store::Store) -> bifolio_store::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let store = self.store.clone();
        interruptible(py, may_be_long, move || call(&store))?.or_raise()
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(path: &Bound<PyAny>, storage_options: Any, settings: &Bound<PyAny>) -> PyResult<Self> {
        let timeout = duration("timeout", &settings.get_item("timeout")?)?;
        let options = options(settings)?.timeout(timeout);
        let location = Place::new(path, storage_options)?.location()?;
        let (name, is_remote) = (location.to_string(), location.as_path().is_none());
        let open = || bifolio_store::Store::open(location, options);
        let store = Arc::new(interruptible(path.py(), is_remote, open)?.or_raise()?);
        Ok(Self { store, timeout, is_remote, name })
    }

    fn submit(&self, table: &Bound<PyAny>, reader: &Bound<PyAny>) -> PyResult<Receipt> {
        return_memory_soon();
        let table = required("table", table)?;
        let receipt =
            source::consume(reader, |rows| self.store.submit_reader(table, rows).or_raise())?;
        Ok(Receipt { receipt, timeout: self.timeout })
    }

    fn stage(&self, table: &Bound<PyAny>, reader: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let table = required("table", table)?;
        let staged = source::consume(reader, |rows| self.store.stage(table, rows).or_raise())?;
        Ok(staged.to_bytes().into())
    }

    fn commit(&self, py: Python, staged: &Bound<PyAny>, token: Any) -> PyResult<u64> {
        let decode = |bytes: PyResult<Bound<PyAny>>| {
            StagedFiles::from_bytes(required("staged", &bytes?)?).or_raise()
        };
        let staged = items("staged", staged)?.map(decode).collect::<PyResult<Vec<_>>>()?;
        let token = optional("token", token)?;
        py.detach(|| self.store.commit(&staged, token)).or_raise()
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.run(py, true, |store| store.flush())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.run(py, true, |store| store.close())
    }

    fn tables(&self, py: Python) -> PyResult<Vec<String>> {
        self.run(py, self.is_remote, |store| store.tables())
    }

    fn table(&self, py: Python, name: &Bound<PyAny>, version: Any) -> PyResult<Table> {
        let (name, version) = (required::<String>("name", name)?, optional("version", version)?);
        let table = self.run(py, self.is_remote, move |store| match version {
            Some(version) => store.table_at(&name, version),
            None => store.table(&name),
        })?;
        Ok(Table { table, connected: self.is_remote.then(Process::current) })
    }

    fn history(&self, py: Python) -> PyResult<Vec<(u64, SystemTime, String)>> {
        let commits = self.run(py, true, |store| store.history())?.into_iter();
        Ok(commits.map(|commit| (commit.version, commit.time, commit.operation)).collect())
    }

    fn stats(&self, py: Python) -> ([(u64, u64); 3], Option<String>) {
        let stats = py.detach(|| self.store.stats());
        let held = [stats.queued, stats.active, stats.pending];
        let held = held.map(|Held { rows, bytes, .. }| (rows, bytes));
        (held, stats.flush_error.map(|error| error.to_string()))
    }

    fn compact(&self, table: &Bound<PyAny>) -> PyResult<(usize, usize)> {
        let name: String = required("table", table)?;
        let done = self.run(table.py(), true, move |store| store.compact(&name))?;
        Ok((done.merged, done.written))
    }

    fn vacuum(&self, py: Python, retain: &Bound<PyAny>) -> PyResult<(u64, usize, u64)> {
        let retain = duration("retain", retain)?;
        let done = self.run(py, true, move |store| store.vacuum(retain))?;
        Ok((done.oldest_version, done.objects, done.bytes))
    }

    fn verify(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(self.run(py, true, |store| store.verify())?.iter().map(ToString::to_string).collect())
    }
}
