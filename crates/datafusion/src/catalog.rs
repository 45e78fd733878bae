//! Lets SQL name the tables of a store, and files by their paths.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bifolio::{Location, ReaderOptions};
use bifolio_store::{ErrorKind, Store, Table};
use datafusion::catalog::{DynamicFileCatalog, SchemaProvider, TableProvider, UrlTableFactory};
use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;

use crate::{BifolioTable, EXTENSION, blocking, external, subexpressions};

/// Makes the tables of a store those of a schema of the default catalog, in place of any that it had.
/// `"public"` is the one that needs no prefix. Each query reads a new snapshot.
pub fn register_store(context: &SessionContext, schema: &str, store: Arc<Store>) -> Result<()> {
    subexpressions::leave_in_edits(context);
    register(context, schema, Tables { store, pinned: None })
}

pub fn register(context: &SessionContext, schema: &str, tables: Tables) -> Result<()> {
    let name = context.copied_config().options().catalog.default_catalog.clone();
    let catalog = context
        .catalog(&name)
        .ok_or_else(|| plan_datafusion_err!("there is no catalog {name:?}"))?;
    catalog.register_schema(schema, Arc::new(tables)).map(drop)
}

/// Lets queries read `FROM 'trips.bfo'`, from `'logs/*.bfo'`, or from a folder whose name ends with `/`, local or by URL.
/// `storage` has the keys that [`Location::parse`] takes for URLs. Call it after [`register_store`].
///
/// SQL can then read any such file that this process can.
pub fn enable_files(
    context: SessionContext,
    options: ReaderOptions,
    storage: Vec<(String, String)>,
) -> SessionContext {
    let known = context.state().catalog_list().clone();
    context.register_catalog_list(Arc::new(DynamicFileCatalog::new(
        known,
        Arc::new(Paths { options, storage }),
    )));
    context
}

#[derive(Clone)]
pub struct Tables {
    pub store: Arc<Store>,
    /// For a run, whose queries all have to see the same rows.
    pub pinned: Option<Arc<Mutex<HashMap<String, Table>>>>,
}

impl Tables {
    fn snapshot(&self, name: &str) -> bifolio_store::Result<Table> {
        let Some(pinned) = &self.pinned else { return self.store.table(name) };
        let mut pinned = pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if !pinned.contains_key(name) {
            pinned.insert(name.into(), self.store.table(name)?);
        }
        Ok(pinned[name].clone())
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        self.store.tables().unwrap_or_default()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|own| own == name)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let tables = self.clone();
        let name = name.to_owned();
        blocking(move || match tables.snapshot(&name) {
            Ok(snapshot) => {
                Ok(Some(Arc::new(BifolioTable::from_table(tables.store, snapshot)) as _))
            }
            Err(error) if error.kind() == ErrorKind::InvalidInput && !tables.table_exist(&name) => {
                Ok(None)
            }
            Err(error) => Err(external(error)),
        })
        .await
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the tables of a Bifolio store")
    }
}

struct Paths {
    options: ReaderOptions,
    storage: Vec<(String, String)>,
}

#[async_trait]
impl UrlTableFactory for Paths {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !name.ends_with(EXTENSION) && !name.ends_with('/') {
            return Ok(None);
        }
        let storage = if name.contains("://") { self.storage.as_slice() } else { &[] };
        let location = Location::parse(name, storage).map_err(external)?;
        Ok(Some(Arc::new(BifolioTable::from_files(location, self.options.clone()).await?)))
    }
}

/// Shows no secrets.
impl fmt::Debug for Paths {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Bifolio files by their paths")
    }
}
