//! What the hive folders of a dataset's shards say of their rows, and so of a filter.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field, Schema};
use foldhash::HashMap;
use once_cell::race::OnceBox;

use super::hive::{Typed, inferred_type, key_and_value};
use super::shard::Shard;
use crate::in_memory::file_of;
use crate::{ColumnPath, Error, ErrorKind, FileReader, Filter, PathStep, Query, Result};

/// The distinct lists of folders. Each is a *partition*, and is a row of the arrays here.
pub struct Partitions {
    count: usize,
    pub keys: Vec<PartitionKey>,
}

pub struct PartitionKey {
    /// As it is where no file has the column.
    pub field: Field,
    texts: StringArray,
    has_folder: BooleanBuffer,
}

impl Partitions {
    /// Gives each shard the number of its partition.
    pub fn of(shards: &mut [Shard]) -> Self {
        let mut numbers = HashMap::default();
        let mut partitions = Vec::new();
        let mut names = Vec::new();
        for shard in shards {
            let folders =
                Vec::from_iter(shard.folders().iter().filter_map(|name| key_and_value(name)));
            shard.partition = *numbers.entry(folders).or_insert_with_key(|folders| {
                for (key, _) in folders {
                    names.extend((!names.contains(key)).then(|| key.clone()));
                }
                // Of two folders with one key, the inner counts.
                partitions.push(HashMap::from_iter(folders.iter().cloned()));
                partitions.len() - 1
            });
        }
        let key = |name: String| {
            let folders = || partitions.iter().map(|folders| folders.get(&name));
            let texts = StringArray::from_iter(folders().map(|value| value?.as_deref()));
            let has_folder = folders().map(|value| value.is_some()).collect();
            PartitionKey {
                field: Field::new(&name, inferred_type(&texts), true),
                texts,
                has_folder,
            }
        };
        Self { count: partitions.len(), keys: names.into_iter().map(key).collect() }
    }

    fn key_of(&self, path: &ColumnPath) -> Option<usize> {
        let [PathStep::Name(name)] = path.steps() else { return None };
        self.keys.iter().position(|key| key.field.name() == name)
    }
}

/// The values of the partitions, in the types that their columns have in some schema.
pub struct PartitionValues {
    partitions: Arc<Partitions>,
    /// For each key.
    typed: Vec<Typed>,
    /// The same as a file, for filters to run on.
    file: OnceBox<FileReader>,
}

/// One for each predicate of a filter that is on a partition column.
#[derive(Default)]
pub struct Verdicts(Vec<Verdict>);

struct Verdict {
    column: String,
    /// Whether the predicate is true in each partition, if that is known.
    by_partition: Vec<Option<bool>>,
}

impl PartitionValues {
    pub fn new(partitions: Arc<Partitions>, schema: &Schema) -> Self {
        let typed = partitions.keys.iter().map(|key| {
            let field = schema.field_with_name(key.field.name()).unwrap_or(&key.field);
            Typed::parse(&key.texts, field.data_type())
        });
        Self { typed: typed.collect(), partitions, file: OnceBox::new() }
    }

    /// The value of each column that a shard has a folder for, and that its file lacks.
    pub fn constants(&self, shard: &Shard, file: &Schema) -> Result<Vec<(String, ArrayRef)>> {
        let mut constants = Vec::new();
        for (key, typed) in self.partitions.keys.iter().zip(&self.typed) {
            let name = key.field.name();
            if !key.has_folder.value(shard.partition) || file.fields().find(name).is_some() {
                continue;
            }
            if !typed.is_exact.value(shard.partition) {
                let text = key.texts.value(shard.partition);
                let misfit = format!(
                    "its folder's {text:?} is no value of column {name:?}, as other files have it"
                );
                return Err(Error::invalid(misfit).within(shard.location()));
            }
            constants.push((name.clone(), typed.values.slice(shard.partition, 1)));
        }
        Ok(constants)
    }

    pub fn verdicts(&self, filter: &Filter) -> Result<Verdicts> {
        let mut predicates = Vec::new();
        if !self.partitions.keys.is_empty() {
            filter.decided(&mut |path, alone| {
                predicates.extend(self.partitions.key_of(path).map(|key| (key, alone())));
                Some(false)
            });
        }
        let verdict = |(key, predicate): (usize, Filter)| {
            let column = self.partitions.keys[key].field.name().clone();
            Ok(Verdict { column, by_partition: self.judge(key, predicate)? })
        };
        predicates.into_iter().map(verdict).collect::<Result<_>>().map(Verdicts)
    }

    fn judge(&self, key: usize, predicate: Filter) -> Result<Vec<Option<bool>>> {
        let file = self.file.get_or_try_init(|| self.make_file().map(Box::new))?;
        let query = Query::new().columns([0usize; 0]).row_numbers(true);
        let matches = match file.read(query.filter(predicate.map_columns(|_| Some(key.into())))) {
            // The files may have the column in another type, which the predicate does suit.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                return Ok(vec![None; self.partitions.count]);
            }
            matches => matches?,
        };
        let mut is_true = vec![false; self.partitions.count];
        for &partition in
            matches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values())
        {
            is_true[partition as usize] = true;
        }
        let is_known = &self.partitions.keys[key].has_folder & &self.typed[key].is_exact;
        Ok(is_true
            .into_iter()
            .zip(&is_known)
            .map(|(is_true, is_known)| is_known.then_some(is_true))
            .collect())
    }

    fn make_file(&self) -> Result<FileReader> {
        let columns =
            self.typed.iter().enumerate().map(|(at, it)| (at.to_string(), it.values.clone(), true));
        file_of(&RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::invalid)?)
    }

    /// What is left of a filter, given [`Verdicts::of`] a partition.
    pub fn remainder(&self, filter: &Filter, verdicts: &[Option<bool>]) -> Filter {
        let mut verdicts = verdicts.iter().copied();
        filter.decided(&mut |path, _| self.partitions.key_of(path).and_then(|_| verdicts.next()?))
    }

    /// The places of the shards that their folders don't rule out.
    pub fn possible_shards(
        &self,
        shards: &[Shard],
        filter: &Filter,
        verdicts: &Verdicts,
    ) -> Vec<usize> {
        let mut answers = HashMap::default();
        let mut is_possible = |shard: &Shard| {
            let answer =
                |verdicts: &Vec<_>| self.remainder(filter, verdicts).as_constant() != Some(false);
            *answers.entry(verdicts.of(shard)).or_insert_with_key(answer)
        };
        (0..shards.len()).filter(|&at| is_possible(&shards[at])).collect()
    }
}

impl Verdicts {
    pub fn of(&self, shard: &Shard) -> Vec<Option<bool>> {
        self.0.iter().map(|verdict| verdict.by_partition[shard.partition]).collect()
    }

    /// Only those on columns that its file lacks. The file's own values may not be what its folder says.
    pub fn beyond_file(&self, shard: &Shard, file: &Schema) -> Vec<Option<bool>> {
        let of_folder = |verdict: &Verdict| {
            verdict.by_partition[shard.partition]
                .filter(|_| file.fields().find(&verdict.column).is_none())
        };
        self.0.iter().map(of_folder).collect()
    }
}

/// `schema` with the partition columns that it lacks, or has no type for.
pub fn with_partition_columns(schema: Schema, partitions: &Partitions) -> Schema {
    let mut fields = schema.fields().to_vec();
    for PartitionKey { field, .. } in &partitions.keys {
        match schema.column_with_name(field.name()) {
            Some((at, own)) if *own.data_type() == DataType::Null => {
                fields[at] = field.clone().into()
            }
            Some(_) => {}
            None => fields.push(field.clone().into()),
        }
    }
    Schema::new_with_metadata(fields, schema.metadata)
}
