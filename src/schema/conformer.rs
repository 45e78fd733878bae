//! Gives a stream of batches the schema that was declared for it.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::convert::Target;
use super::frames::Frames;
use super::orders::{CategoryOrders, OrderTracker};
use super::range_index::RangeIndex;
use super::{features, pandas};
use crate::Result;

/// Gives batches a declared schema where nothing is lost, and refuses them by a column's name where
/// something would be. The [module](super) has an example.
///
/// A batch needs the declared columns, in any order. Each may have another layout, other names for the
/// children of its lists and maps, another name for its time zone, or another width or unit if every
/// value stays the same. A column of nulls may have any type.
pub struct Conformer {
    /// With the metadata as it was declared.
    declared: SchemaRef,
    /// With the metadata of the batches united in, but for a range index.
    described: SchemaRef,
    /// That of the last batch. The batches of one frame share theirs.
    latest: Option<SchemaRef>,
    declared_index: Option<RangeIndex>,
    frames: Frames,
    categories: Option<OrderTracker>,
}

impl fmt::Debug for Conformer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conformer").field("declared", &self.declared).finish_non_exhaustive()
    }
}

impl Conformer {
    /// One that has had no batches.
    pub fn new(declared: SchemaRef) -> Self {
        Self {
            described: declared.clone(),
            latest: None,
            declared_index: RangeIndex::of(declared.metadata()),
            frames: Frames::default(),
            categories: None,
            declared,
        }
    }

    /// Whether to refuse a batch whose ordered dictionary doesn't go on from
    /// those before it. That matters to readers that join the dictionaries, as pandas does.
    #[must_use]
    pub fn check_category_order(self, check: bool) -> Self {
        Self { categories: check.then(OrderTracker::default), ..self }
    }

    /// The same rows in the declared schema. After a refusal, it goes on as if that batch had not come.
    pub fn conform(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let own = batch.schema_ref();
        let conformed = match Arc::ptr_eq(own, &self.declared) {
            true => batch.clone(),
            false => Target::Declared
                .batch(batch, &self.declared)
                .map_err(|error| error.within("the batch has another schema than was declared"))?,
        };
        if batch.num_rows() == 0 {
            return Ok(conformed);
        }
        let mut frames = self.frames.clone();
        let mut described = None;
        if !self.latest.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, own)) {
            if let Some(declared) = &self.declared_index {
                frames.start(RangeIndex::of(own.metadata()), declared.is_named())?;
            }
            described = self.described_with(own)?;
        }
        if let Some(categories) = &mut self.categories {
            categories.add(&conformed)?;
        }
        frames.add_rows(batch.num_rows());
        self.frames = frames;
        self.latest = Some(own.clone());
        if let Some(described) = described {
            self.described = Arc::new(described);
        }
        Ok(conformed)
    }

    /// The schema so far with the metadata of a batch united in, unless that has nothing new.
    fn described_with(&self, own: &Schema) -> Result<Option<Schema>> {
        let mut known = self.latest.iter().chain([&self.declared]);
        if own.metadata().is_empty() || known.any(|known| known.metadata() == own.metadata()) {
            return Ok(None);
        }
        let mut united = Schema::clone(&self.described);
        pandas::unite(&self.described, own, &mut united);
        features::unite(&self.described, own, &mut united)?;
        // What was declared without a library's metadata gets none.
        united.metadata.retain(|key, _| self.declared.metadata().contains_key(key));
        Ok(Some(united))
    }

    /// [`Self::schema`] for only the first of the rows so far.
    pub(crate) fn schema_of_first(&self, rows: u64) -> SchemaRef {
        let schema = self.schema();
        let Some(index) = RangeIndex::with_labels(schema.metadata()) else { return schema };
        let mut schema = Arc::unwrap_or_clone(schema);
        RangeIndex::store(index.first(rows).as_ref(), &mut schema.metadata);
        Arc::new(schema)
    }

    /// The declared schema, with metadata that is true of all the batches so far.
    pub fn schema(&self) -> SchemaRef {
        let Some(declared) = &self.declared_index else { return self.described.clone() };
        let mut schema = Schema::clone(&self.described);
        self.frames.describe(declared, &mut schema.metadata);
        Arc::new(schema)
    }

    /// The categories of those batches, if it [checks their order](Self::check_category_order).
    #[doc(hidden)]
    pub fn category_orders(&self) -> CategoryOrders {
        self.categories.as_ref().map(|tracker| tracker.orders.clone()).unwrap_or_default()
    }
}
