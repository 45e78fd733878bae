//! The shards that may have rows for a query, and what to ask of each.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use foldhash::HashMap;

use super::columns::Columns;
use super::conform::{Conforming, Numbering};
use super::layers::Layers;
use super::partitions::Verdicts;
use super::shard::Shard;
use super::shards::Shards;
use super::translate::Translation;
use crate::read::Rows;
use crate::{ColumnPath, Error, Filter, Query, Result, check_interrupt};

/// It yields the steps in order. A list of rows has to ascend.
pub struct Plan {
    pub shards: Arc<Shards>,
    pub columns: Arc<Columns>,
    /// That of the result.
    pub schema: SchemaRef,
    /// How many rows the query lists.
    pub listed_rows: usize,
    query: Query,
    verdicts: Verdicts,
    /// The shards that are left, with the wanted rows of each.
    candidates: std::vec::IntoIter<(usize, Wanted)>,
    /// `None` if the folders rule such shards out.
    translations: HashMap<ShardKind, Option<Translation>>,
}

/// What shards have in common that take the same query. Things go by their addresses, which the shards keep alive.
#[derive(PartialEq, Eq, Hash)]
struct ShardKind {
    schema: usize,
    /// The schema and the new names of each.
    layers: Vec<[usize; 2]>,
    verdicts: Vec<Option<bool>>,
}

fn addresses(layer: &Shard) -> [usize; 2] {
    let schema = layer.summary().map_or(0, |summary| Arc::as_ptr(&summary.schema).addr());
    [schema, layer.new_names.as_ref().map_or(0, |names| Arc::as_ptr(names).addr())]
}

/// Rows of one shard, counted from its first.
enum Wanted {
    Range(Range<u64>),
    List(Vec<u64>),
}

/// The query for one shard.
pub struct Step {
    pub shard: Shard,
    pub query: Query,
    /// If the shard has any, the query is in their terms.
    pub layers: Option<Arc<Layers>>,
    pub conforming: Conforming,
}

impl Plan {
    /// `schema` is that of the result.
    pub fn new(
        shards: Arc<Shards>,
        columns: Arc<Columns>,
        schema: SchemaRef,
        mut query: Query,
        is_wanted: &dyn Fn(&Shard) -> bool,
    ) -> Result<Self> {
        if let Some(filter) = query.filter.as_mut().filter(|_| !shards.partitions.keys.is_empty()) {
            // Folders know their columns only by name.
            let named =
                |path: &ColumnPath| path.names_in(&columns.schema).ok().map(ColumnPath::new);
            *filter = filter.map_columns(|path| named(path).or_else(|| Some(path.clone())));
        }
        let values = &columns.partition_values;
        let verdicts = query
            .filter
            .as_ref()
            .map(|filter| values.verdicts(filter))
            .transpose()?
            .unwrap_or_default();
        let listed_rows = query.rows.as_ref().and_then(Rows::listed).unwrap_or(0);
        let mut candidates = match query.rows.take() {
            Some(Rows::List(rows)) => by_shard(&shards, &rows)?,
            Some(Rows::Range(rows)) => within(&shards, rows)?,
            // Only a plan makes runs, and those are for a file.
            Some(Rows::Runs(_)) | None => {
                let possible = query
                    .filter
                    .as_ref()
                    .map(|it| values.possible_shards(&shards.list, it, &verdicts));
                let mut places = possible.unwrap_or_else(|| (0..shards.list.len()).collect());
                places.retain(|&at| is_wanted(&shards.list[at]));
                shards.summarize(places.iter().copied())?;
                let whole = |at: usize| (at, Wanted::Range(0..shards.list[at].num_rows()));
                places.into_iter().map(whole).collect()
            }
        };
        candidates
            .retain(|(at, _)| is_wanted(&shards.list[*at]) && shards.list[*at].num_rows() > 0);
        let translations = HashMap::default();
        Ok(Self {
            shards,
            columns,
            schema,
            listed_rows,
            query,
            verdicts,
            candidates: candidates.into_iter(),
            translations,
        })
    }

    /// How many shards it has yet to look at the statistics of.
    pub fn candidates(&self) -> usize {
        self.candidates.len()
    }

    fn step(&mut self, place: usize, rows: Wanted) -> Result<Option<Step>> {
        check_interrupt()?;
        let shard = &self.shards.list[place];
        let summary = shard.known_summary()?;
        let in_shard = |error: Error| error.within(shard.location());
        let values = &self.columns.partition_values;
        let mut constants = values.constants(shard, &summary.schema)?;
        let compared = || self.query.filter.iter().flat_map(Filter::compared_paths);
        let is_compared =
            |name: &String| compared().any(|path| path.steps() == [name.as_str().into()]);
        if let Some((name, _)) = constants.iter().find(|(name, _)| is_compared(name)) {
            let message =
                format!("only a folder has column {name:?}, so it can't be compared with another");
            return Err(in_shard(Error::invalid(message)));
        }
        constants.retain(|(name, _)| self.schema.fields().find(name).is_some());
        let kind = ShardKind {
            schema: Arc::as_ptr(&summary.schema).addr(),
            layers: shard.layers().filter(|_| shard.is_layered()).map(addresses).collect(),
            verdicts: self.verdicts.beyond_file(shard, &summary.schema),
        };
        let translation = match self.translations.entry(kind) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let filter = self
                    .query
                    .filter
                    .as_ref()
                    .map(|filter| values.remainder(filter, &new.key().verdicts));
                let constant = filter.as_ref().and_then(Filter::as_constant);
                let filter = filter.filter(|_| constant.is_none());
                let translate = || Translation::new(&self.query, filter, &self.columns, shard);
                new.insert((constant != Some(false)).then(translate).transpose().map_err(in_shard)?)
            }
        };
        let Some(translation) = translation.as_ref().filter(|it| it.may_match(shard)) else {
            return Ok(None);
        };
        let first_row =
            if self.query.row_numbers { Some(self.shards.starts()?[place]) } else { None };
        let numbering = first_row.map(|first| Numbering {
            deleted: shard.deleted.clone(),
            shift: first as i64 - shard.first_rank() as i64,
        });
        let rows = match rows {
            Wanted::Range(rows) => shard.file_rows(rows),
            Wanted::List(rows) => {
                Rows::List(rows.into_iter().map(|row| shard.file_row(row)).collect())
            }
        };
        let by_way_of = translation.by_way_of.clone();
        Ok(Some(Step {
            shard: shard.clone(),
            query: Query { rows: Some(rows), ..translation.query.clone() },
            layers: translation.layers.clone(),
            conforming: Conforming { schema: self.schema.clone(), by_way_of, constants, numbering },
        }))
    }
}

impl Iterator for Plan {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (place, rows) = self.candidates.next()?;
            if let Some(step) = self.step(place, rows).transpose() {
                return Some(step);
            }
        }
    }
}

/// The shard that holds a row.
pub fn place_of(starts: &[u64], row: u64) -> usize {
    starts.partition_point(|&start| start <= row) - 1
}

fn by_shard(shards: &Shards, mut rows: &[u64]) -> Result<Vec<(usize, Wanted)>> {
    let starts = shards.starts()?;
    let mut candidates = Vec::new();
    while let Some(&first) = rows.first() {
        let place = place_of(starts, first);
        let own;
        (own, rows) = rows.split_at(rows.partition_point(|&row| row < starts[place + 1]));
        candidates.push((place, Wanted::List(own.iter().map(|row| row - starts[place]).collect())));
    }
    Ok(candidates)
}

fn within(shards: &Shards, rows: Range<u64>) -> Result<Vec<(usize, Wanted)>> {
    let starts = shards.starts()?;
    let places = (place_of(starts, rows.start)..shards.list.len())
        .take_while(|&at| starts[at].max(rows.start) < rows.end);
    let part = |at: usize| {
        let own = |row: u64| row.clamp(starts[at], starts[at + 1]) - starts[at];
        (at, Wanted::Range(own(rows.start)..own(rows.end)))
    };
    Ok(places.map(part).collect())
}
