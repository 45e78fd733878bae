//! The same few rows of each column, in the forms that relations are looked for in.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::column::{Leaf, LevelData, spread_over_rows};
use crate::encoding::{
    Distinct, Settings, ValueType, Values, decimal_exponent, packed_bytes, to_integers,
};
use crate::format::proto::relation::Form;
use crate::format::proto::{Relation, Term};

const MAX_ROWS: usize = 4096;
/// The sample is this many runs of neighbouring rows.
const RUNS: usize = 4;

/// The queue of a column with at most one value in each row, at the top level.
pub struct Candidate<'a> {
    pub column: usize,
    pub leaf: usize,
    pub values: &'a Leaf,
    pub settings: Settings,
}

/// A relation that holds in the sample.
#[derive(Clone)]
pub struct Found {
    pub leaf: usize,
    pub relation: Relation,
    pub references: Vec<usize>,
    pub exponent: u8,
    /// For each row.
    pub saved_bits: f64,
}

pub struct Sampled {
    pub leaf: usize,
    column: usize,
    settings: Settings,
    /// The rows that the sample was taken from.
    pub all_rows: usize,
    /// For each row: one more than the number of its value, by first use, or 0 for a null.
    pub keys: Vec<u32>,
    pub distinct: usize,
    /// For each row, if the values are integers or short decimals.
    pub integers: Option<Vec<i64>>,
    exponent: u8,
    /// See [`Self::bits`]. Most columns are never a candidate for a relation, and don't need it.
    bits: OnceLock<f64>,
}

impl Sampled {
    /// `None` if it has only one value, which tells nothing and costs nothing.
    pub fn new(&Candidate { column, leaf, values: queue, settings }: &Candidate) -> Option<Self> {
        let all_rows = queue.rows();
        // A key has to come back within the sample, so that grows more slowly than the rows.
        let sample_rows = (all_rows / 16).min(1024 + all_rows / 64);
        let run = sample_rows.clamp(256, MAX_ROWS) / RUNS;
        let mut values = Values::new(settings.value_type);
        let mut validity = LevelData::new(crate::column::Level::Nullable);
        for rows in (0..RUNS).map(|index| index * (all_rows / RUNS)).map(|start| start..start + run)
        {
            values.gather(&queue.values, std::iter::once(queue.values_of_rows(rows.clone())));
            validity.push_slots(0..run, queue.validity(rows).as_ref());
        }
        let validity = validity.take_bits();
        let found = Distinct::find(&values, usize::MAX).filter(|found| found.firsts.len() > 1)?;
        let distinct = found.firsts.len();
        let keys =
            spread_over_rows(found.codes.iter().map(|code| code + 1).collect(), validity.as_ref());
        let exponent = match settings.value_type {
            ValueType::Float(4 | 8) => decimal_exponent(&values),
            ValueType::Signed(_) | ValueType::Unsigned(_) => Some(0),
            _ => None,
        };
        let integers = exponent.map(|exponent| {
            let integers = to_integers(Cow::Borrowed(&values), settings.value_type, exponent);
            spread_over_rows(integers, validity.as_ref())
        });
        let bits = OnceLock::new();
        let exponent = exponent.unwrap_or(0);
        Some(Self { leaf, column, settings, all_rows, keys, distinct, integers, exponent, bits })
    }

    /// What each row takes without a relation.
    fn bits(&self) -> f64 {
        *self.bits.get_or_init(|| {
            let rows = Vec::from_iter((0..self.keys.len()).filter(|&row| self.keys[row] != 0));
            let mut bytes = f64::INFINITY;
            if let Some(integers) = &self.integers {
                bytes =
                    packed_bytes(rows.iter().map(|&row| integers[row]).collect(), &self.settings);
            }
            if self.integers.is_none() || 2 * self.distinct < rows.len() {
                let codes = rows.iter().map(|&row| i64::from(self.keys[row] - 1)).collect();
                bytes = bytes.min(packed_bytes(codes, &self.settings));
            }
            8.0 * bytes / self.keys.len() as f64
        })
    }

    pub fn is_forced(&self) -> bool {
        self.settings.forced.is_some()
    }

    /// In bits for each row, of reading that many other columns.
    pub fn price(&self, references: usize) -> f64 {
        8.0 * self.settings.reference_bytes(references)
    }

    /// The bits of each of these, as they would be stored.
    pub fn bits_of(&self, integers: Vec<i64>) -> f64 {
        let count = integers.len().max(1) as f64;
        8.0 * packed_bytes(integers, &self.settings) / count
    }

    pub fn term(&self, factor: i64) -> Term {
        Term { column: self.column as u32, exponent: self.exponent.into(), factor }
    }

    /// Notes a relation under which each row takes what `measure` says, if that saves enough.
    pub fn propose(
        &self,
        relation: Relation,
        references: &[&Self],
        measure: impl FnOnce(&Relation) -> f64,
        found: &mut Vec<Found>,
    ) {
        let own_bits = self.bits();
        if own_bits <= self.price(2) {
            return;
        }
        let saved_bits = own_bits - measure(&relation) - self.price(references.len());
        let references = references.iter().map(|reference| reference.leaf).collect();
        let least = if relation.form() == Form::Map { 0.2 } else { 0.05 } * own_bits;
        if saved_bits > least {
            found.push(Found {
                leaf: self.leaf,
                relation,
                references,
                exponent: self.exponent,
                saved_bits,
            });
        }
    }
}
