//! Looks for a column whose value mostly determines another's.

use super::sample::{Found, Sampled};
use crate::format::proto::Relation;
use crate::format::proto::relation::Form;
use crate::wire::bit_width;

/// How many of the best-looking references are measured.
const FINALISTS: usize = 2;

pub fn find(column: &Sampled, others: &[&Sampled], found: &mut Vec<Found>) {
    let changes = column.keys.windows(2).filter(|pair| pair[0] != pair[1]).count();
    // A map has to do clearly better than taking each value to be the one before.
    let max_miss_rate = (0.7 * changes as f64 / column.keys.len() as f64).min(0.5);
    let code_bits = f64::from(bit_width(column.distinct as u64));
    let table_bits = |key: &Sampled| distinct_in_all_rows(key) * code_bits / key.all_rows as f64;
    let mut finalists = Vec::new();
    for &key in others.iter().filter(|key| 4 * key.distinct < 3 * key.keys.len()) {
        if let Some(misses) = misses(column, key, max_miss_rate) {
            let miss_rate =
                misses.iter().filter(|&&miss| miss != 0).count() as f64 / misses.len() as f64;
            finalists.push((miss_rate * (code_bits + 4.0) + table_bits(key), key, misses));
        }
    }
    finalists.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, key, misses) in finalists.into_iter().take(FINALISTS) {
        let relation = Relation { form: Form::Map.into(), terms: vec![key.term(0)], shift: 0 };
        column.propose(relation, &[key], |_| column.bits_of(misses) + table_bits(key), found);
    }
}

/// For each row whose key has come before: 0 if its value is the one that came first with it, and else
/// that value's number. Gives up if too many aren't 0.
fn misses(column: &Sampled, key: &Sampled, max_miss_rate: f64) -> Option<Vec<i64>> {
    let mut table = vec![0; key.distinct + 1];
    let mut misses = Vec::new();
    let mut miss_count = 0;
    for (&key, &value) in key.keys.iter().zip(&column.keys).filter(|(_, value)| **value != 0) {
        match table[key as usize] {
            0 => table[key as usize] = value,
            first if first == value => misses.push(0),
            _ => {
                misses.push(value.into());
                miss_count += 1;
                if f64::from(miss_count) > max_miss_rate * (misses.len() + 32) as f64 {
                    return None;
                }
            }
        }
    }
    (misses.len() >= 32).then_some(misses)
}

/// Goes by how the count grew over the sample's second half: it keeps doubling, or soon levels off.
fn distinct_in_all_rows(column: &Sampled) -> f64 {
    let mut rows = column.keys.len();
    let in_first_half = column.keys[..rows / 2].iter().copied().fold(1, u32::max);
    let mut distinct = column.distinct as f64;
    let mut growth = (distinct / f64::from(in_first_half) - 1.0).min(1.0);
    while rows < column.all_rows {
        growth *= growth.sqrt();
        distinct *= 1.0 + growth;
        rows *= 2;
    }
    distinct
}
