//! Whether a dictionary pays, and which: a new one, or that of the task before with more entries.
//!
//! A dictionary only ever grows at its end, so its last version serves all chunks of a page.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use super::coded::{Coding, Keys, Votes};
use super::distinct::compare;
use super::settings::Settings;
use crate::encoding::codecs::dictionary::{self, Coded};
use crate::encoding::encoder::Encoder;
use crate::encoding::model::{Lineage, StoredModel};
use crate::encoding::{Encoding, MAX_STREAM_LEN, ValueType, Values};
use crate::wire::{Flat, put_varint};

/// The nanoseconds to load a byte of entries, with the price of a lookup that has to load them all.
const ENTRY_TIME: f64 = 3.0;

/// Distinct values, each with its code.
pub struct Entries {
    sorted: Arc<Values>,
    codes: Vec<u32>,
    /// Streams of them in the order of their codes.
    stored: OnceLock<Vec<Vec<u8>>>,
}

/// The usual code for each key of another column's dictionary.
#[derive(Clone)]
struct Table {
    codes: Arc<Vec<u32>>,
    keys: Lineage,
}

/// A dictionary that a task has used.
#[derive(Clone)]
pub struct Dictionary {
    entries: Arc<Entries>,
    table: Option<Table>,
    /// The stored bytes for each byte of entries.
    ratio: f64,
    pub model: Arc<StoredModel>,
}

/// A way to write a task's values with a dictionary.
#[derive(Clone)]
pub struct Proposal {
    entries: Arc<Entries>,
    table: Option<Table>,
    ratio: f64,
    /// The dictionary that it is, or extends.
    previous: Option<Dictionary>,
    /// The code of each of the task's own entries.
    own_codes: Vec<u32>,
    pub encoding: Encoding,
    model_bytes: f64,
    pub code_bytes: f64,
}

impl Entries {
    fn stored(&self, settings: &Settings) -> &[Vec<u8>] {
        self.stored.get_or_init(|| {
            let mut order = vec![0; self.codes.len()];
            self.codes.iter().enumerate().for_each(|(place, &code)| order[code as usize] = place);
            let stream = |places: &[usize]| {
                let mut values = Values::new(settings.value_type);
                values.gather(&self.sorted, places.iter().map(|&place| place..place + 1));
                Encoder::standalone(&values, settings.value_type, settings.profile)
            };
            order.chunks(MAX_STREAM_LEN).map(stream).collect()
        })
    }

    /// These with the values of `own` added, which is sorted too, and the code of each of those.
    fn extended(&self, own: &Values, value_type: ValueType) -> (Self, Vec<u32>) {
        let old = &*self.sorted;
        let mut sorted = Values::new(value_type);
        let mut codes = Vec::new();
        let mut own_codes = Vec::new();
        let mut next = 0;
        let mut next_code = old.len() as u32;
        for index in 0..own.len() {
            let order = |at| (at < old.len()).then(|| compare(value_type, old, at, own, index));
            let start = next;
            while order(next) == Some(Ordering::Less) {
                next += 1;
            }
            let is_known = order(next) == Some(Ordering::Equal);
            next += usize::from(is_known);
            sorted.gather(old, std::iter::once(start..next));
            codes.extend_from_slice(&self.codes[start..next]);
            if !is_known {
                sorted.push_raw(own.raw(index..index + 1));
                codes.push(next_code);
                next_code += 1;
            }
            own_codes.extend(codes.last());
        }
        sorted.gather(old, std::iter::once(next..old.len()));
        codes.extend_from_slice(&self.codes[next..]);
        (Self { sorted: Arc::new(sorted), codes, stored: OnceLock::new() }, own_codes)
    }
}

impl Dictionary {
    pub fn memory(&self) -> usize {
        let table_len = self.table.as_ref().map_or(0, |table| table.codes.len());
        self.entries.sorted.size() + 4 * (self.entries.codes.len() + table_len)
    }
}

impl Proposal {
    /// The best of all ways. `votes` says how another column determines these values, if one does.
    pub fn best(
        coding: &Coding,
        previous: Option<&Dictionary>,
        votes: Option<&Votes>,
        settings: &Settings,
    ) -> Self {
        let mut proposals =
            Vec::from_iter(previous.and_then(|old| Self::extending(old, coding, settings)));
        proposals.push(Self::fresh(coding, previous.map(|old| old.ratio), settings));
        if let Some(votes) = votes {
            let mapped = proposals.iter().filter_map(|plain| plain.mapped(votes, coding, settings));
            proposals.extend(Vec::from_iter(mapped));
        }
        let size = coding.raw_bytes;
        let cheaper =
            |a: &Self, b: &Self| a.score(size, settings).total_cmp(&b.score(size, settings));
        let best = (1..proposals.len()).fold(0, |best, at| {
            if cheaper(&proposals[at], &proposals[best]).is_lt() { at } else { best }
        });
        proposals.swap_remove(best)
    }

    /// See [`Settings::score`].
    pub fn score(&self, raw_bytes: usize, settings: &Settings) -> f64 {
        let ratio = (self.code_bytes + self.model_bytes) / raw_bytes as f64;
        let new_entries = self.model_bytes / self.ratio / raw_bytes as f64;
        let time = (self.encoding.codec().decode_time)(ratio) + ENTRY_TIME * new_entries;
        settings.score_with_time(ratio, time)
    }

    /// The task's own entries alone. Without a `ratio` to go by, it stores them to see their size.
    fn fresh(coding: &Coding, ratio: Option<f64>, settings: &Settings) -> Self {
        let own_codes = coding.best_order.clone();
        let entries = Entries {
            sorted: coding.sorted.clone(),
            codes: own_codes.clone(),
            stored: OnceLock::new(),
        };
        let size = entries.sorted.size() as f64;
        let stored_bytes = || entries.stored(settings).iter().map(Vec::len).sum::<usize>() as f64;
        let ratio = ratio.unwrap_or_else(|| stored_bytes() / size);
        Self {
            entries: Arc::new(entries),
            table: None,
            ratio,
            previous: None,
            own_codes,
            encoding: Encoding::Dictionary,
            model_bytes: ratio * size,
            code_bytes: coding.best_bytes,
        }
    }

    fn extending(old: &Dictionary, coding: &Coding, settings: &Settings) -> Option<Self> {
        let (entries, own_codes) = old.entries.extended(&coding.sorted, settings.value_type);
        let added_bytes = entries.sorted.size() - old.entries.sorted.size();
        // One that is mostly new would only make lookups read entries that they don't need.
        if !settings.allows_dictionary(&entries.sorted)
            || 8 * added_bytes > 7 * coding.sorted.size()
        {
            return None;
        }
        Some(Self {
            entries: if added_bytes == 0 { old.entries.clone() } else { Arc::new(entries) },
            table: old.table.clone(),
            ratio: old.ratio,
            previous: Some(old.clone()),
            encoding: Encoding::Dictionary,
            model_bytes: old.ratio * added_bytes as f64,
            code_bytes: coding.code_bytes(&own_codes, settings),
            own_codes,
        })
    }

    /// The same dictionary, with its codes predicted from another column's.
    fn mapped(&self, votes: &Votes, coding: &Coding, settings: &Settings) -> Option<Self> {
        let table = self
            .table
            .clone()
            .unwrap_or(Table { codes: Arc::default(), keys: votes.lineage.clone() });
        if table.keys != votes.lineage {
            return None;
        }
        let mut codes = table.codes;
        let known = codes.len();
        if let Some(new @ [_, ..]) = votes.winners.get(known..) {
            Arc::make_mut(&mut codes).extend(new.iter().map(|&own| self.own_codes[own as usize]));
        }
        let code_bits = f64::from(crate::wire::bit_width(self.entries.codes.len() as u64));
        Some(Self {
            encoding: Encoding::Mapped,
            model_bytes: self.model_bytes + (codes.len() - known) as f64 * code_bits / 8.0,
            code_bytes: coding.mapped_bytes(&self.own_codes, &votes.keys, &codes, settings),
            table: Some(Table { codes, ..table }),
            ..self.clone()
        })
    }

    /// The dictionary as the next task will find it.
    pub fn dictionary(&self, settings: &Settings) -> Dictionary {
        let table_len = |table: &Option<Table>| table.as_ref().map(|table| table.codes.len());
        let is_same = |old: &&Dictionary| {
            Arc::ptr_eq(&old.entries, &self.entries)
                && table_len(&old.table) == table_len(&self.table)
        };
        if let Some(old) = self.previous.as_ref().filter(is_same) {
            return old.clone();
        }
        let entries = self.entries.clone();
        let table = self.table.clone();
        let settings = *settings;
        let kind = match table {
            Some(_) => Encoding::Mapped,
            None if dictionary::is_large(&entries.sorted) => Encoding::LargeDictionary,
            None => Encoding::Dictionary,
        };
        let lineage =
            self.previous.as_ref().map(|old| old.model.lineage.clone()).unwrap_or_default();
        let model = StoredModel::lazy(kind, lineage, entries.sorted.size(), move || {
            let streams = entries.stored(&settings);
            if kind == Encoding::Dictionary {
                return streams.concat();
            }
            let mut body = Vec::new();
            if let Some(Table { codes, .. }) = table {
                put_varint(&mut body, codes.len() as u64);
                Flat::write(&codes, &mut body);
            }
            for stream in streams {
                put_varint(&mut body, stream.len() as u64);
                body.extend(stream);
            }
            body
        });
        Dictionary {
            entries: self.entries.clone(),
            table: self.table.clone(),
            ratio: self.ratio,
            model,
        }
    }

    /// The method that writes the task's values.
    pub fn into_method(
        self,
        coding: Coding,
        votes: Option<Votes>,
        model: &StoredModel,
    ) -> (Arc<Coded>, Keys) {
        if self.previous.is_none() {
            // No later version may come, and now is the time that other threads don't wait for.
            model.bytes();
        }
        let is_mapped = self.encoding == Encoding::Mapped;
        let map = votes.zip(self.table).filter(|_| is_mapped);
        let predicted = map.map(|(votes, table)| {
            votes.keys.iter().map(|&key| table.codes[key as usize]).collect()
        });
        let coded = Arc::new(Coded {
            sorted: coding.sorted,
            places: coding.places,
            codes: self.own_codes,
            predicted,
        });
        let keys = Keys {
            coded: coded.clone(),
            lineage: model.lineage.clone(),
            entries: self.entries.codes.len(),
        };
        (coded, keys)
    }
}
