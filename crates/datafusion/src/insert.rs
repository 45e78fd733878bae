//! `INSERT`: all of a query's rows are stored, or none.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bifolio::schema::{Conformer, check_enums, without_range_index};
use bifolio::{FileWriter, Location, WriterOptions};
use bifolio_store::{Partitions, ReplaceOptions, Store};
use datafusion::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::datasource::sink::DataSink;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;

use crate::{EXTENSION, blocking, external};

#[derive(Clone)]
pub enum Target {
    Folder(Location),
    Append(Arc<Store>),
    Replace(Arc<Store>),
}

#[derive(Clone)]
pub struct Sink {
    pub name: String,
    pub schema: SchemaRef,
    pub target: Target,
}

impl Sink {
    fn store(&self, batches: impl RecordBatchReader) -> Result<()> {
        let schema = batches.schema();
        let mut conformer = Conformer::new(schema.clone());
        let batches = batches.map(|batch| {
            let batch = conformer.conform(&batch?)?;
            check_enums(&batch)?;
            Ok(batch)
        });
        let (store, replaces) = match &self.target {
            Target::Folder(folder) => {
                return write_file(folder, RecordBatchIterator::new(batches, schema))
                    .map_err(external);
            }
            Target::Append(store) => (store, false),
            Target::Replace(store) => (store, true),
        };
        let table = store.table(&self.name).map_err(external)?;
        let ordered = batches.map(|batch| Ok(table.in_order_of_categories(batch?)?));
        let batches = RecordBatchIterator::new(ordered, schema);
        let committed = if replaces {
            store.replace(&self.name, &Partitions::all(), batches, ReplaceOptions::default())
        } else {
            store.stage(&self.name, batches).and_then(|it| store.commit(&[it], None))
        };
        committed.map(drop).map_err(external)
    }
}

fn write_file(folder: &Location, batches: impl RecordBatchReader) -> Result<(), ArrowError> {
    let location = folder.join(&format!("{}{EXTENSION}", uuid::Uuid::new_v4().simple()));
    let mut writer = FileWriter::create(location, batches.schema(), WriterOptions::default())?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish().map(drop)?)
}

#[async_trait]
impl DataSink for Sink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        mut batches: SendableRecordBatchStream,
        _: &Arc<TaskContext>,
    ) -> Result<u64> {
        // The end is a message of its own, so a query that fails or is dropped doesn't pass for one that ended.
        let (sender, mut receiver) = tokio::sync::mpsc::channel::<Option<RecordBatch>>(2);
        let received = std::iter::from_fn(move || {
            let cut_short = || ArrowError::ComputeError("the query was cut short".into());
            receiver.blocking_recv().ok_or_else(cut_short).transpose()
        });
        let sink = self.clone();
        // A pandas range index is that of the rows that the table has already.
        let schema = Arc::new(without_range_index(&self.schema));
        let stored = blocking(move || sink.store(RecordBatchIterator::new(received, schema)));
        let sent = async move {
            let mut rows = 0;
            while let Some(batch) = batches.try_next().await? {
                rows += batch.num_rows() as u64;
                if sender.send(Some(batch)).await.is_err() {
                    break;
                }
            }
            // If the writer has gone, its error says why.
            _ = sender.send(None).await;
            Result::<u64>::Ok(rows)
        };
        let (sent, stored) = futures::future::join(sent, stored).await;
        sent.and_then(|rows| stored.map(|()| rows))
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "bifolio={}", self.name)
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
