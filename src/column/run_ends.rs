//! Refuses rows that no array could hold when they are read: 16-bit run ends count few values, and a
//! reader lays end to end what list views, runs and dense unions may have shared.

use std::ops::Range;
use std::slice;

use arrow_data::ArrayData;
use arrow_schema::{DataType, UnionMode};

use super::shape::has_short_ends;
use super::slots::{self, Slots};
use super::{Kind, Node};
use crate::{Error, Result};

const MOST_VALUES: usize = i16::MAX as usize;

/// Checks each of `rows`. A dictionary is read as one array, so it is checked whole, with its first row.
pub fn check(node: &Node, data: &ArrayData, rows: Range<usize>) -> Result<()> {
    let fit = |rows: Range<usize>| fits(node, data, slice::from_ref(&rows), rows.len());
    let what = match node.is_entries {
        true if rows.start == 0 && !fit(0..data.len()) => "a dictionary",
        false if !fit(rows.clone()) && !rows.into_iter().all(|row| fit(row..row + 1)) => "a row",
        _ => return Ok(()),
    };
    Err(Error::limit(format!(
        "{what} has more values under 16-bit run ends than the limit of {MOST_VALUES}"
    )))
}

/// `len` counts the slots that a reader makes up under nulls too.
fn fits(node: &Node, data: &ArrayData, slots: &Slots, len: usize) -> bool {
    if !node.has_short_ends {
        return true;
    }
    let slots = slots::valid(data, slots);
    let data_type = node.field.data_type();
    let mut children = slots::children(node, data);
    let mut all_fit =
        |slots: &Slots, len| children.all(|(node, data)| fits(node, data, slots, len));
    match node.kind {
        Kind::Leaf(_) | Kind::Dictionary { .. } => true,
        Kind::Struct => all_fit(&slots::scaled(data, &slots, 1), len),
        Kind::FixedList(size) => all_fit(&slots::scaled(data, &slots, size), len * size),
        Kind::List => {
            let items = slots::list_items(data, &slots, None);
            all_fit(&items, slots::count(&items))
        }
        Kind::Union => {
            let mut variants = children.zip(slots::variants(data, &slots).slots).enumerate();
            variants.all(|(index, ((child, data), own))| {
                let len = match (data_type, index) {
                    (DataType::Union(_, UnionMode::Sparse), _) => len,
                    (_, 0) => slots::count(&own) + len - slots::count(&slots),
                    _ => slots::count(&own),
                };
                fits(child, data, &own, len)
            })
        }
        Kind::Runs => {
            let ends_fit = len <= MOST_VALUES || !has_short_ends(data_type);
            ends_fit && all_fit(&slots::run_values(data, &slots), len)
        }
    }
}
