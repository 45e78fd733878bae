//! What `bifolio.Store` is built on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bifolio_store::{Held, TableOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{Any, duration, entries, optional, required};
use crate::batch_function::{BatchFunction, import_batch};
use crate::errors::{OrRaise, invalid};
use crate::filter::filter;
use crate::fork::ProcessOwned;
use crate::handle::Origin;
use crate::interrupt::interruptible;
use crate::place::Place;
use crate::receipt::Receipt;
use crate::store_arguments::{TRIGGERS, names, options, replace_options, staged_files, version};
use crate::table::Table;
use crate::{partitions, pyarrow, source};

/// A version, its time, its operation and its trigger.
type Commit = (u64, SystemTime, String, Option<&'static str>);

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

#[pyclass(frozen)]
pub struct Store {
    store: ProcessOwned<Arc<bifolio_store::Store>>,
    timeout: Duration,
    origin: Arc<Origin>,
    /// The path or the URL, without secrets.
    #[pyo3(get)]
    name: String,
}

impl Store {
    fn store(&self) -> PyResult<&bifolio_store::Store> {
        let store = self.store.own();
        Ok(store.ok_or_else(|| invalid("open the store again in the child of a fork"))?)
    }

    fn run<T: Send>(
        &self,
        py: Python,
        call: impl FnOnce(&bifolio_store::Store) -> bifolio_store::Result<T> + Send,
    ) -> PyResult<T> {
        interruptible(py, || call(self.store()?).or_raise())
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(path: &Bound<PyAny>, storage_options: Any, settings: &Bound<PyAny>) -> PyResult<Self> {
        let timeout = duration("timeout", &settings.get_item("timeout")?)?;
        let options = options(settings)?.timeout(timeout);
        let place = Place::new(path, storage_options)?;
        let location = place.location()?;
        let mmap = settings.get_item("mmap")?.extract()?;
        let max_value_bytes = settings.get_item("max_value_bytes")?.extract()?;
        let name = location.to_string();
        let is_remote = location.is_remote();
        let open = || bifolio_store::Store::open(location, options).or_raise();
        let store = ProcessOwned::new(Arc::new(interruptible(path.py(), open)?));
        let origin = Arc::new(Origin { place, is_remote, mmap, max_value_bytes });
        Ok(Self { store, timeout, origin, name })
    }

    fn submit(&self, table: &Bound<PyAny>, stream: &Bound<PyAny>) -> PyResult<Receipt> {
        return_memory_soon();
        let table = required("table", table)?;
        let receipt =
            source::consume(stream, |rows| self.store()?.submit_reader(table, rows).or_raise())?;
        Ok(Receipt { receipt: ProcessOwned::new(Arc::new(receipt)), timeout: self.timeout })
    }

    fn stage(&self, table: &Bound<PyAny>, stream: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let table = required("table", table)?;
        let staged = source::consume(stream, |rows| self.store()?.stage(table, rows).or_raise())?;
        Ok(staged.to_bytes().into())
    }

    fn commit(&self, py: Python, staged: &Bound<PyAny>, token: Any) -> PyResult<u64> {
        let staged = staged_files(staged)?;
        let token = optional("token", token)?;
        self.run(py, |store| store.commit(&staged, token))
    }

    fn replace(
        &self,
        table: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
        settings: &Bound<PyAny>,
        stream: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let table = required("table", table)?;
        let chosen = partitions::chosen(chosen)?;
        let options = replace_options(settings)?;
        source::consume(stream, |rows| {
            self.store()?.replace(table, &chosen, rows, options).or_raise()
        })
    }

    fn replace_staged(
        &self,
        table: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
        settings: &Bound<PyAny>,
        staged: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let name = required("table", table)?;
        let chosen = partitions::chosen(chosen)?;
        let staged = staged_files(staged)?;
        let options = replace_options(settings)?;
        self.run(table.py(), |store| store.replace_staged(name, &chosen, &staged, options))
    }

    fn declare_valid_through(
        &self,
        table: &Bound<PyAny>,
        time: &Bound<PyAny>,
        chosen: &Bound<PyAny>,
    ) -> PyResult<()> {
        let name = required("table", table)?;
        let time = required("time", time)?;
        let chosen = partitions::chosen(chosen)?;
        self.run(table.py(), |store| store.declare_valid_through(name, &chosen, time))
    }

    fn create_table(
        &self,
        name: &Bound<PyAny>,
        partition_by: Any,
        needed: &Bound<PyAny>,
        schema: Any,
        index: &Bound<PyAny>,
    ) -> PyResult<()> {
        let table = required("name", name)?;
        let columns = partitions::columns(partition_by, needed)?;
        let mut options = TableOptions::default().index(names("index", index)?);
        if partition_by.is_some() {
            options = options.partition_by(columns);
        }
        if let Some(schema) = schema {
            options = options.schema(pyarrow::import_schema(schema)?);
        }
        self.run(name.py(), |store| store.create_table(table, options))
    }

    fn create_index(&self, table: &Bound<PyAny>, column: &Bound<PyAny>) -> PyResult<()> {
        let name = required("table", table)?;
        let column = required("column", column)?;
        self.run(table.py(), |store| store.create_index(name, column))
    }

    fn drop_table(&self, table: &Bound<PyAny>) -> PyResult<()> {
        let name = required("table", table)?;
        self.run(table.py(), |store| store.drop_table(name))
    }

    fn delete(&self, table: &Bound<PyAny>, condition: &Bound<PyAny>) -> PyResult<u64> {
        let name = required("table", table)?;
        let rows = filter(condition)?;
        self.run(table.py(), |store| store.delete(name, rows))
    }

    fn update(
        &self,
        table: &Bound<PyAny>,
        values: &Bound<PyAny>,
        condition: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let name = required("table", table)?;
        let values = import_batch(values)?;
        let rows = filter(condition)?;
        self.run(table.py(), |store| store.update(name, rows, |_| Ok(values.clone())))
    }

    fn upsert(
        &self,
        table: &Bound<PyAny>,
        on: &Bound<PyAny>,
        stream: &Bound<PyAny>,
    ) -> PyResult<u64> {
        let table = required("table", table)?;
        let on = names("on", on)?;
        source::consume(stream, |rows| self.store()?.upsert(table, rows, on).or_raise())
    }

    fn add_columns(
        &self,
        table: &Bound<PyAny>,
        reads: &Bound<PyAny>,
        function: Py<PyAny>,
    ) -> PyResult<()> {
        let name = required("table", table)?;
        let reads = names("reads", reads)?;
        let mut function = BatchFunction::new(function);
        let added = self
            .run(table.py(), |store| store.add_columns(name, reads, |rows| function.call(rows)));
        function.exception.map_or(added, Err)
    }

    fn rename_columns(&self, table: &Bound<PyAny>, names: &Bound<PyAny>) -> PyResult<()> {
        let name = required("table", table)?;
        let mut pairs = Vec::<(String, String)>::new();
        for (old, new) in entries("names", Some(names))? {
            pairs.push((required("names", &old)?, required("names", &new)?));
        }
        self.run(table.py(), |store| store.rename_columns(name, pairs))
    }

    fn drop_columns(&self, table: &Bound<PyAny>, columns: &Bound<PyAny>) -> PyResult<()> {
        let name = required("table", table)?;
        let columns = names("columns", columns)?;
        self.run(table.py(), |store| store.drop_columns(name, columns))
    }

    fn tag(&self, table: &Bound<PyAny>, tag: &Bound<PyAny>, at: Any) -> PyResult<()> {
        let name = required("table", table)?;
        let tag = required("tag", tag)?;
        let at = at.map(version).transpose()?;
        self.run(table.py(), |store| match at {
            Some(version) => store.tag_as_of(name, tag, version),
            None => store.tag(name, tag),
        })
    }

    fn tags(&self, table: &Bound<PyAny>) -> PyResult<BTreeMap<String, u64>> {
        let name = required("table", table)?;
        self.run(table.py(), |store| store.tags(name))
    }

    fn drop_tag(&self, table: &Bound<PyAny>, tag: &Bound<PyAny>) -> PyResult<()> {
        let name = required("table", table)?;
        let tag = required("tag", tag)?;
        self.run(table.py(), |store| store.drop_tag(name, tag))
    }

    fn restore(&self, table: &Bound<PyAny>, at: &Bound<PyAny>) -> PyResult<u64> {
        let name = required("table", table)?;
        let at = version(at)?;
        self.run(table.py(), |store| store.restore(name, at))
    }

    fn format(&self, py: Python) -> PyResult<u32> {
        self.run(py, |store| store.format())
    }

    fn upgrade(&self, py: Python) -> PyResult<bool> {
        self.run(py, |store| store.upgrade())
    }

    fn defaults<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>, Vec<String>)> {
        let columns = self.run(py, |store| store.defaults())?.partition_by;
        Ok((partitions::kinds(py, &columns)?, partitions::required_names(columns)))
    }

    fn set_defaults(&self, partition_by: Any, needed: &Bound<PyAny>) -> PyResult<()> {
        let columns = partitions::columns(partition_by, needed)?;
        self.run(needed.py(), |store| {
            let mut defaults = store.defaults()?;
            defaults.partition_by = columns;
            store.set_defaults(&defaults)
        })
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.run(py, |store| store.flush())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.run(py, |store| store.close())
    }

    fn tables(&self, py: Python) -> PyResult<Vec<String>> {
        self.run(py, |store| store.tables())
    }

    fn table<'py>(
        &self,
        py: Python<'py>,
        name: &Bound<PyAny>,
        at: Any,
    ) -> PyResult<Bound<'py, Table>> {
        let name = required::<String>("table name", name)?;
        let version = at.map(version).transpose()?;
        let table = self.run(py, |store| match version {
            Some(version) => store.table_as_of(&name, version),
            None => store.table(&name),
        })?;
        Table::of(py, table, self.origin.clone())
    }

    fn table_from_bytes<'py>(&self, py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, Table>> {
        let table = self.run(py, |store| store.table_from_bytes(bytes))?;
        Table::of(py, table, self.origin.clone())
    }

    fn history(&self, py: Python) -> PyResult<Vec<Commit>> {
        let name = |trigger| TRIGGERS.iter().find(|named| named.1 == trigger).map(|named| named.0);
        let commits = self.run(py, |store| store.history())?.into_iter();
        Ok(commits
            .map(|it| (it.version, it.time, it.operation, it.trigger.and_then(name)))
            .collect())
    }

    fn stats(&self, py: Python) -> ([(u64, u64); 3], Option<String>) {
        let stats = py.detach(|| self.store.own().map(|store| store.stats()).unwrap_or_default());
        let held = [stats.queued, stats.active, stats.pending];
        let held = held.map(|Held { rows, bytes, .. }| (rows, bytes));
        (held, stats.flush_error.map(|error| error.to_string()))
    }

    fn compact(&self, table: &Bound<PyAny>) -> PyResult<(usize, usize)> {
        let name: String = required("table", table)?;
        let done = self.run(table.py(), |store| store.compact(&name))?;
        Ok((done.merged, done.written))
    }

    fn vacuum(&self, py: Python, retain: &Bound<PyAny>) -> PyResult<(u64, usize, u64)> {
        let retain = duration("retain", retain)?;
        let done = self.run(py, |store| store.vacuum(retain))?;
        Ok((done.oldest_version, done.objects, done.bytes))
    }

    fn verify(&self, py: Python) -> PyResult<Vec<(Option<String>, String)>> {
        let problems = self.run(py, |store| store.verify())?;
        Ok(problems.into_iter().map(|problem| (problem.table, problem.message)).collect())
    }
}
