//! The schema of some shards together, and that of a query's result.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use foldhash::HashSet;
use once_cell::race::OnceBox;

use super::partitions::{PartitionValues, Partitions, with_partition_columns};
use super::shard::Shard;
use crate::schema::{RangeIndex, unite};
use crate::{
    Error, FileReader, FileWriter, Query, ReaderOptions, Result, StringLayout, WriterOptions,
};

pub struct Columns {
    pub schema: SchemaRef,
    pub partition_values: PartitionValues,
    pub range_index: Option<RangeIndex>,
    /// What errors call the dataset.
    name: String,
    /// A file with that schema and no rows, which checks and projects a query as any file does.
    blank: OnceBox<FileReader>,
}

/// A schema in a form that gives every type back exactly.
pub fn blank_file(schema: &SchemaRef) -> Result<Vec<u8>> {
    FileWriter::try_new(Vec::new(), schema.clone(), WriterOptions::default())?.finish()
}

impl Columns {
    pub fn new(schema: SchemaRef, partitions: &Arc<Partitions>, name: &str) -> Self {
        Self {
            partition_values: PartitionValues::new(partitions.clone(), &schema),
            range_index: RangeIndex::with_labels(schema.metadata()),
            name: name.into(),
            blank: OnceBox::new(),
            schema,
        }
    }

    /// Those of shards that have their summaries.
    pub fn of_shards(shards: &[&Shard], partitions: &Arc<Partitions>, name: &str) -> Result<Self> {
        let schema = with_partition_columns(united(shards)?, partitions);
        Ok(Self::new(Arc::new(schema), partitions, name))
    }

    /// The schema of a query's result, with the metadata of all rows. It fails as a file would.
    pub fn project(&self, query: &Query) -> Result<SchemaRef> {
        let Query { columns, filter, strings, row_numbers, batch_size, .. } = query;
        let is_plain = columns.is_none() && *strings == StringLayout::AsWritten && !row_numbers;
        if is_plain && filter.is_none() && *batch_size != Some(0) {
            return Ok(self.schema.clone());
        }
        let open = || {
            FileReader::from_bytes(
                blank_file(&self.schema)?,
                ReaderOptions::default().name(&self.name),
            )
        };
        let blank = self.blank.get_or_try_init(|| open().map(Box::new))?;
        let query =
            Query { columns: columns.clone(), filter: filter.clone(), rows: None, ..*query };
        let fields = blank.scan(query)?.schema().fields().clone();
        let projected =
            || Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()));
        Ok(if is_plain { self.schema.clone() } else { projected() })
    }
}

/// A shard, and the schema that it counts with.
struct Member<'a> {
    shard: &'a Shard,
    schema: SchemaRef,
}

fn united(shards: &[&Shard]) -> Result<Schema> {
    // Of two types that conflict, one gives way if it has only nulls: pandas makes such a column floats.
    let mut contested = HashSet::default();
    'restart: loop {
        let members = distinct_members(shards, &contested)?;
        let mut united =
            members.first().map_or_else(Schema::empty, |first| Schema::clone(&first.schema));
        for (at, member) in members.iter().enumerate().skip(1) {
            let error = match unite(&united, &member.schema) {
                Ok(wider) => {
                    united = wider;
                    continue;
                }
                Err(error) => error,
            };
            let known = contested.len();
            contested.extend(conflicting_names(&united, &member.schema));
            if contested.len() > known {
                continue 'restart;
            }
            let refusal = |at: usize| Some((at, unite(&members[at].schema, &member.schema).err()?));
            let (other, error) = (0..at).find_map(refusal).unwrap_or((0, error));
            let other = members[other].shard.location();
            return Err(Error::invalid(format!(
                "{other} and {} can't be read as one: {error}",
                member.shard.location()
            )));
        }
        return check_range_index(shards, &united).map(|()| united);
    }
}

/// A union of schemas takes a named range that ends with another for both, but here each has rows of its own.
fn check_range_index(shards: &[&Shard], united: &Schema) -> Result<()> {
    let Some(index) = RangeIndex::of(united.metadata()).filter(RangeIndex::is_named) else {
        return Ok(());
    };
    let mut rows = 0u64;
    for shard in shards {
        rows = rows.saturating_add(shard.known_summary()?.rows);
    }
    if shards.len() > 1 && !index.is_for(rows) { Err(index.would_be_lost()) } else { Ok(()) }
}

/// The first shard of each schema, where a contested column that has only nulls has the null type.
fn distinct_members<'a>(
    shards: &[&'a Shard],
    contested: &HashSet<String>,
) -> Result<Vec<Member<'a>>> {
    let mut seen = HashSet::default();
    let mut members = Vec::<Member>::new();
    for &shard in shards {
        let summary = shard.known_summary()?;
        let mut schema = summary.schema.clone();
        if !contested.is_empty() {
            let statistics = summary.statistics.columns(&schema)?;
            let fields = schema.fields().iter().zip(statistics).map(|(field, statistics)| {
                let is_blank = statistics.nulls == Some(summary.rows) || summary.rows == 0;
                let untyped = || Arc::new(Field::new(field.name(), DataType::Null, true));
                if is_blank && contested.contains(field.name()) { untyped() } else { field.clone() }
            });
            schema = Arc::new(Schema::new_with_metadata(
                Fields::from_iter(fields),
                schema.metadata().clone(),
            ));
        }
        let is_like_last = members.last().is_some_and(|last| Arc::ptr_eq(&last.schema, &schema));
        if !is_like_last && seen.insert(schema.clone()) {
            members.push(Member { shard, schema });
        }
    }
    Ok(members)
}

fn conflicting_names(first: &Schema, second: &Schema) -> Vec<String> {
    let alone = |field: &FieldRef| Schema::new([field.clone()]);
    let conflicts = |field: &&FieldRef| {
        let other = first.fields().find(field.name());
        other.is_some_and(|(_, other)| unite(&alone(other), &alone(field)).is_err())
    };
    second.fields().iter().filter(conflicts).map(|field| field.name().clone()).collect()
}
