//! Whether a dictionary pays, and which: later tasks reuse one while it holds their values.

use std::cmp::Ordering;
use std::sync::Arc;

use super::distinct::{Distinct, compare, recode};
use super::settings::Settings;
use crate::encoding::codec::MAX_STREAM_LEN;
use crate::encoding::codecs::dictionary::{Coded, MAX_BYTES};
use crate::encoding::encoder::{Encoder, StoredModel, store_model};
use crate::encoding::{Encoding, ValueType, Values};

/// Codes the values, unless the sample shows that a dictionary can't score below `to_beat`.
pub fn try_coding(
    values: &Values,
    sample: &Values,
    settings: &Settings,
    to_beat: f64,
) -> Option<Coded> {
    let most = match settings.forced {
        Some(Encoding::Dictionary) => MAX_STREAM_LEN,
        None if is_promising(values, sample, settings, to_beat) => values.len() * 3 / 4,
        _ => return None,
    };
    let mut distinct = Distinct::find(values, most.min(MAX_STREAM_LEN))?;
    let entries = Arc::new(distinct.sort(values, settings.value_type));
    (entries.size() <= MAX_BYTES).then_some(Coded { entries, codes: distinct.codes })
}

fn is_promising(values: &Values, sample: &Values, settings: &Settings, to_beat: f64) -> bool {
    let Some(sampled) = Distinct::find(sample, usize::MAX) else { return false };
    let count = values.len() as f64;
    let distinct = sampled.estimate_among(values.len());
    let value_bits = 8.0 * values.size() as f64 / count;
    // Codes have a whole number of bits, and the estimate tends to be low.
    let ratio = (distinct.log2() + 0.4) / value_bits + 0.25 * distinct / count;
    distinct < (0.75 * count).min(f64::from(1 << 17))
        && settings.score(Encoding::Dictionary, ratio) < to_beat
}

/// A dictionary, and its stored form.
#[derive(Clone)]
pub struct Dictionary {
    pub entries: Arc<Values>,
    pub model: StoredModel,
}

/// A dictionary that holds a task's values.
pub struct Proposal {
    pub dictionary: Dictionary,
    /// The code of each of the task's own entries; empty if they are the same.
    new_codes: Vec<u32>,
    /// The bytes that using it adds to the file.
    pub cost: usize,
}

impl Proposal {
    /// The previous dictionary if it has all of the entries, else it with them added, else just them.
    pub fn new(own: &Coded, previous: Option<&Dictionary>, value_type: ValueType) -> Self {
        let store = |entries: Arc<Values>, new_codes, cost_divisor| {
            let model =
                store_model(Encoding::Dictionary, &Encoder::standalone(&entries, value_type));
            let cost = model.len() / cost_divisor;
            Self { dictionary: Dictionary { entries, model }, new_codes, cost }
        };
        if let Some(old) = previous {
            let needed = own.entries.len();
            let Coded { entries: union, codes } = merge(&old.entries, &own.entries, value_type);
            let added = union.len() - old.entries.len();
            let is_tight = union.len() <= 2 * needed || old.model.len() > own.codes.len() / 16;
            if added == 0 && is_tight {
                return Self { dictionary: old.clone(), new_codes: codes, cost: 0 };
            }
            // A list that is nearly complete will soon need no more writing.
            let fits = union.size() <= MAX_BYTES && union.len() <= MAX_STREAM_LEN;
            if fits && added <= needed / 4 && union.len() <= needed * 3 / 2 {
                return store(union, codes, 2);
            }
        }
        store(own.entries.clone(), Vec::new(), 1)
    }

    /// The task's values as codes into this dictionary.
    pub fn recode(self, mut own: Coded) -> Coded {
        recode(&mut own.codes, &self.new_codes);
        Coded { entries: self.dictionary.entries, codes: own.codes }
    }
}

/// The union of two sorted lists, and the code in it of each entry of the second.
fn merge(old: &Values, new: &Values, value_type: ValueType) -> Coded {
    let mut union = Values::new(value_type);
    let mut codes = Vec::new();
    let mut next = 0;
    for index in 0..new.len() {
        let order = |at| (at < old.len()).then(|| compare(value_type, old, at, new, index));
        let start = next;
        while order(next) == Some(Ordering::Less) {
            next += 1;
        }
        union.gather(old, std::iter::once(start..next));
        next += usize::from(order(next) == Some(Ordering::Equal));
        codes.push(union.len() as u32);
        union.push_raw(new.raw(index..index + 1));
    }
    union.gather(old, std::iter::once(next..old.len()));
    Coded { entries: Arc::new(union), codes }
}
