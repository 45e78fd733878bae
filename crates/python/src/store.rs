//! What `bifolio.Store` is built on.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow_array::RecordBatchReader;
use bifolio::{Profile, ReaderOptions};
use bifolio_store::{Held, ReplaceOptions, StagedFiles, StoreOptions, TableOptions, Trigger};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arguments::{Any, duration, items, optional, required};
use crate::errors::{OrRaise, invalid, wrong_type};
use crate::fork::Process;
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::receipt::Receipt;
use crate::table::{Origin, Table};
use crate::{partitions, pyarrow, source};

/// A version, its time, its operation and its trigger.
type Commit = (u64, SystemTime, String, Option<&'static str>);

const TRIGGERS: [(&str, Trigger); 2] =
    [("person", Trigger::Person), ("schedule", Trigger::Schedule)];

/// The allocator keeps freed memory for a second, and returns only whole huge pages, which suits scans.
/// A streaming writer frees blocks of all sizes on several threads, and what it kept would come to half
/// of a small budget.
fn return_memory_soon() {
    use mimalloc::sys::{mi_option_arena_purge_min_size, mi_option_purge_delay};
    const MILLISECONDS: std::ffi::c_long = 10;
    const KIBIBYTES: std::ffi::c_long = 64;
    if mimalloc::option_get(mi_option_purge_delay) > MILLISECONDS {
        mimalloc::option_set(mi_option_purge_delay, MILLISECONDS);
        mimalloc::option_set(mi_option_arena_purge_min_size, KIBIBYTES);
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

fn staged_files(staged: &Bound<PyAny>) -> PyResult<Vec<StagedFiles>> {
    if staged.is_instance_of::<PyBytes>() {
        return Err(wrong_type("staged must be a list of what stage() returned".into()));
    }
    let decode =
        |bytes: Bound<PyAny>| StagedFiles::from_bytes(required("staged", &bytes)?).or_raise();
    items("staged", staged)?.map(|bytes| decode(bytes?)).collect()
}

fn replace_options(valid_through: Any, trigger: &Bound<PyAny>) -> PyResult<ReplaceOptions> {
    let trigger: &str = required("trigger", trigger)?;
    let unknown = || invalid(format!("trigger is \"person\" or \"schedule\", not {trigger:?}"));
    let (_, trigger) = TRIGGERS.iter().find(|named| named.0 == trigger).ok_or_else(unknown)?;
    let options = ReplaceOptions::default().trigger(*trigger);
    Ok(optional("valid_through", valid_through)?
        .into_iter()
        .fold(options, ReplaceOptions::valid_through))
}

#[pyclass(frozen)]
pub struct Store {
    store: Arc<bifolio_store::Store>,
    timeout: Duration,
    origin: Arc<Origin>,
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
        let place = Place::new(path, storage_options)?;
        let (location, mmap) = (place.location()?, settings.get_item("mmap")?.extract()?);
        let (name, is_remote) = (location.to_string(), location.as_path().is_none());
        let open = || bifolio_store::Store::open(location, options);
        let store = Arc::new(interruptible(path.py(), is_remote, open)?.or_raise()?);
        let origin = Arc::new(Origin { place, mmap, is_remote, process: Process::current() });
        Ok(Self { store, timeout, origin, name })
    }

    fn submit(&self, table: &Bound<PyAny>, reader: &Bound<PyAny>) -> PyResult<Receipt> {
        return_memory_soon();
        let table = required("table", table)?;
        let receipt =
            source::consume(reader, |rows| self.store.submit_reader(table, rows).or_raise())?;
        Ok(Receipt { receipt, timeout: self.timeout, process: Process::current() })
    }

    fn stage(&self, table: &Bound<PyAny>, reader: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let table = required("table", table)?;
        let staged = source::consume(reader, |rows| self.store.stage(table, rows).or_raise())?;
        Ok(staged.to_bytes().into())
    }

    fn commit(&self, py: Python, staged: &Bound<PyAny>, token: Any) -> PyResult<u64> {
        let (staged, token) = (staged_files(staged)?, optional("token", token)?);
        py.detach(|| self.store.commit(&staged, token)).or_raise()
    }

    fn replace(
        &self,
        table: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
        valid_through: Any,
        trigger: &Bound<PyAny>,
        reader: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let (table, chosen) = (required("table", table)?, partitions::chosen(chosen)?);
        let options = replace_options(valid_through, trigger)?;
        source::consume(reader, |rows| self.store.replace(table, &chosen, rows, options).or_raise())
    }

    fn replace_staged(
        &self,
        table: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
        valid_through: Any,
        trigger: &Bound<PyAny>,
        staged: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let (name, chosen) = (required("table", table)?, partitions::chosen(chosen)?);
        let (staged, options) = (staged_files(staged)?, replace_options(valid_through, trigger)?);
        table.py().detach(|| self.store.replace_staged(name, &chosen, &staged, options)).or_raise()
    }

    fn declare_valid_through(
        &self,
        table: &Bound<PyAny>,
        time: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
    ) -> PyResult<()> {
        let (name, time) = (required("table", table)?, required("time", time)?);
        let chosen = partitions::chosen(chosen)?;
        table.py().detach(|| self.store.declare_valid_through(name, &chosen, time)).or_raise()
    }

    /// Takes the schema from `empty`, a reader without batches.
    fn create_table(
        &self,
        name: &Bound<PyAny>,
        partition_by: Any,
        needed: &Bound<PyAny>,
        empty: Any,
    ) -> PyResult<()> {
        let (table, columns) =
            (required("name", name)?, partitions::columns(partition_by, needed)?);
        let mut options = TableOptions::default();
        if partition_by.is_some() {
            options = options.partition_by(columns);
        }
        if let Some(empty) = empty {
            options = options.schema(pyarrow::import_stream(empty)?.schema());
        }
        name.py().detach(|| self.store.create_table(table, options)).or_raise()
    }

    fn defaults<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>, Vec<String>)> {
        let columns = self.run(py, self.origin.is_remote, |store| store.defaults())?.partition_by;
        Ok((partitions::kinds(py, &columns)?, partitions::required_names(columns)))
    }

    fn set_defaults(&self, partition_by: Any, needed: &Bound<PyAny>) -> PyResult<()> {
        let columns = partitions::columns(partition_by, needed)?;
        let set = || {
            let mut defaults = self.store.defaults()?;
            defaults.partition_by = columns;
            self.store.set_defaults(&defaults)
        };
        needed.py().detach(set).or_raise()
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.run(py, true, |store| store.flush())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.run(py, true, |store| store.close())
    }

    fn tables(&self, py: Python) -> PyResult<Vec<String>> {
        self.run(py, self.origin.is_remote, |store| store.tables())
    }

    fn table(&self, py: Python, name: &Bound<PyAny>, version: Any) -> PyResult<Table> {
        let (name, version) =
            (required::<String>("table name", name)?, optional("version", version)?);
        let table = self.run(py, self.origin.is_remote, move |store| match version {
            Some(version) => store.table_at(&name, version),
            None => store.table(&name),
        })?;
        Ok(Table { table, origin: self.origin.clone() })
    }

    fn table_from_bytes(&self, py: Python, bytes: &[u8]) -> PyResult<Table> {
        let table = py.detach(|| self.store.table_from_bytes(bytes)).or_raise()?;
        Ok(Table { table, origin: self.origin.clone() })
    }

    fn history(&self, py: Python) -> PyResult<Vec<Commit>> {
        let name = |trigger| TRIGGERS.iter().find(|named| named.1 == trigger).map(|named| named.0);
        let commits = self.run(py, true, |store| store.history())?.into_iter();
        Ok(commits
            .map(|it| (it.version, it.time, it.operation, it.trigger.and_then(name)))
            .collect())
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

    fn verify(&self, py: Python) -> PyResult<Vec<(Option<String>, String)>> {
        let problems = self.run(py, true, |store| store.verify())?;
        Ok(problems.into_iter().map(|problem| (problem.table, problem.message)).collect())
    }
}
