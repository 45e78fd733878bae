//! Picks the cheapest way to read a split, from its statistics and its first rows. Every way gives DuckDB
//! the same result.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use bifolio::{Filter, Query, StringLayout, logical_size};

use super::dictionaries::SHORT_DICTIONARY;
use super::source::Source;
use crate::error::Result;

const SAMPLE_ROWS: u64 = 4096;
/// With this many matches in the sample, nearly every chunk of small values has one.
const DENSE_MATCHES: u64 = 32;
/// From this size on, decoding a value takes longer than finding it.
const LARGE_VALUE_BYTES: u64 = 128;

/// The ways to read some columns.
pub struct Queries {
    pub filtered: Query,
    unfiltered: Query,
    with_dictionaries: Option<Query>,
}

impl Queries {
    pub fn new(schema: &Schema, columns: Vec<usize>, filter: Option<Filter>) -> Result<Self> {
        let has_plain_strings = has_plain_strings(schema.project(&columns)?.fields());
        let unfiltered = Query::new().columns(columns);
        let filtered = filter.into_iter().fold(unfiltered.clone(), Query::filter);
        let with_dictionaries =
            has_plain_strings.then(|| unfiltered.clone().strings(StringLayout::Dictionary));
        Ok(Self { filtered, unfiltered, with_dictionaries })
    }

    pub fn cheapest(&self, split: &Source) -> Result<&Query> {
        if split.requires_filter() || filter_saves_work(split, &self.filtered)? {
            return Ok(&self.filtered);
        }
        // DuckDB compares each entry of a dictionary only once.
        if let Some(query) = &self.with_dictionaries
            && split.num_rows()? > SAMPLE_ROWS
            && sample(split, query)?.is_some_and(has_short_dictionaries)
        {
            return Ok(query);
        }
        Ok(&self.unfiltered)
    }
}

/// Whether there are strings, and no column to which dictionaries might give another type in DuckDB.
fn has_plain_strings(fields: &Fields) -> bool {
    let is_plain = |field: &FieldRef| {
        let data_type = field.data_type();
        let is_flat = data_type.is_primitive() || *data_type == DataType::Boolean;
        (is_flat || data_type.is_string()) && field.extension_type_name().is_none()
    };
    fields.iter().all(is_plain) && fields.iter().any(|field| field.data_type().is_string())
}

/// DuckDB tests the rows in any case. So where the matches are scattered over all chunks, decoding every row
/// is quicker than picking them out.
fn filter_saves_work(split: &Source, query: &Query) -> Result<bool> {
    let Some(filter) = query.get_filter() else { return Ok(false) };
    if split.explain(filter)?.tested.rows <= split.num_rows()? / 2 {
        return Ok(true);
    }
    let Some(matches) = sample(split, &query.clone().limit(DENSE_MATCHES))? else {
        return Ok(true);
    };
    let rows = matches.num_rows() as u64;
    let values = rows * matches.num_columns() as u64;
    Ok(rows < DENSE_MATCHES || logical_size(&matches)? >= values * LARGE_VALUE_BYTES)
}

/// The first batch that a query gives of the split's first rows.
fn sample(split: &Source, query: &Query) -> Result<Option<RecordBatch>> {
    let rows = 0..split.num_rows()?.min(SAMPLE_ROWS);
    split.scan(query.clone().rows(rows))?.next().transpose()
}

fn has_short_dictionaries(batch: RecordBatch) -> bool {
    let mut dictionaries = batch.columns().iter().filter_map(|it| it.as_any_dictionary_opt());
    dictionaries.all(|dictionary| dictionary.values().len() <= SHORT_DICTIONARY)
}
