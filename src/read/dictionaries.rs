//! The callers' dictionaries: which version some rows use, and loading it.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::ArrayData;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};

use super::cache::Key;
use super::decode::Decoder;
use super::file::OpenColumn;
use super::planner::{BatchLimits, Planner};
use super::projection::{Output, Projection};
use super::room::Room;
use super::scheduler::Scheduler;
use crate::column::Dictionary;
use crate::filter::Selection;
use crate::format::Version;
use crate::{Error, Result};

/// The number of the version that `row` uses; zero if there are none.
fn version_at(versions: &[Version], row: u64) -> usize {
    versions.partition_point(|version| version.first_row <= row).saturating_sub(1)
}

/// The rows around `row` that have the same dictionaries as it, and so can share a batch.
pub fn rows_alike(projection: &Projection, row: u64) -> Range<u64> {
    projection.dictionaries.iter().fold(0..u64::MAX, |rows, &(output, tree)| {
        let versions = &projection.outputs[output].column.dictionaries[tree - 1];
        let first_row = |version: usize| versions.get(version).map(|version| version.first_row);
        let version = version_at(versions, row);
        rows.start.max(first_row(version).unwrap_or(0))
            ..rows.end.min(first_row(version + 1).unwrap_or(u64::MAX))
    })
}

/// The dictionaries that `row` uses, for each output, and the bytes of those that aren't `known`.
pub async fn load_all(
    scheduler: &Scheduler,
    projection: &Projection,
    row: u64,
    known: &[Vec<Dictionary>],
) -> Result<(Vec<Vec<Dictionary>>, u64)> {
    let (mut scheduler, options) = (scheduler.sibling(), &scheduler.file.options);
    let room = Arc::new(Room::new(options.max_value_bytes));
    scheduler.common_room = Some(Arc::new(options.room_for_models()));
    let mut kept = vec![Vec::new(); projection.outputs.len()];
    for (output, dictionaries) in known.iter().enumerate() {
        for dictionary @ Dictionary { tree, start, entries: array } in dictionaries {
            let versions = &projection.outputs[output].column.dictionaries[tree - 1];
            let wanted = versions.get(version_at(versions, row)).map(|version| &version.entries);
            if wanted == Some(&(*start..start + array.len() as u64)) {
                // Its buffers may have twice the room that it was first charged for.
                room.take((array.get_buffer_memory_size() as u64 / 2).min(room.left()))?;
                kept[output].push(dictionary.clone());
            }
        }
    }
    let before = room.used();
    let all = load_within(&scheduler, projection, row, room.clone(), kept).await?;
    Ok((all, room.used() - before))
}

/// Adds those that it lacks to `by_output`.
async fn load_within(
    scheduler: &Scheduler,
    projection: &Projection,
    row: u64,
    room: Arc<Room>,
    mut by_output: Vec<Vec<Dictionary>>,
) -> Result<Vec<Vec<Dictionary>>> {
    let mut missing = projection.dictionaries.clone();
    missing.retain(|&(output, tree)| by_output[output].iter().all(|known| known.tree != tree));
    let loads = missing.iter().map(|&(output, tree)| {
        let column = projection.outputs[output].column.clone();
        load(scheduler.sibling(), column, tree, row, room.clone())
    });
    for (dictionary, (output, _)) in try_join_all(loads).await?.into_iter().zip(missing) {
        by_output[output].push(dictionary);
    }
    Ok(by_output)
}

// Boxed, as a dictionary's entries may have dictionaries of their own.
fn load(
    scheduler: Scheduler,
    column: Arc<OpenColumn>,
    tree: usize,
    row: u64,
    room: Arc<Room>,
) -> BoxFuture<'static, Result<Dictionary>> {
    async move {
        let (file, versions) = (scheduler.file.clone(), &column.dictionaries[tree - 1]);
        let version = version_at(versions, row);
        let entries = versions.get(version).map_or(0..0, |version| version.entries.clone());
        let (node, start) = (column.shape.trees[tree].clone(), entries.start);
        if entries.is_empty() {
            return Ok(Dictionary {
                tree,
                start,
                entries: ArrayData::new_empty(node.field.data_type()),
            });
        }
        let key = Key::Dictionary((column.position() as u64) << 32 | tree as u64, version);
        if let [Some(cached)] = file.cache.get::<ArrayData>([key].into_iter()).as_slice() {
            return Ok(Dictionary { tree, start, entries: ArrayData::clone(cached) });
        }
        let projection = Arc::new(Projection::new(&file, vec![Output { column, node }], tree)?);
        let (limits, rows) =
            (BatchLimits { rows: u64::MAX, weight: u64::MAX }, Selection::from(entries));
        let mut planner = Planner::new(
            scheduler.sibling(),
            projection.leaves.clone(),
            rows.into(),
            limits,
            false,
        );

        let (plan, inner) = futures::try_join!(
            planner.next(0..u64::MAX),
            load_within(&scheduler, &projection, start, room.clone(), vec![Vec::new()])
        )?;
        let decoder = Decoder { projection, plan, dictionaries: Arc::new(inner) };
        let decoding =
            scheduler.crew.spawn(move || decoder.arrays(0..1, &decoder.plan.rows, &room));
        let array =
            decoding.await?.pop().ok_or_else(|| Error::corrupt("a dictionary without entries"))?;
        file.cache.insert(key, Arc::new(array.clone()), array.get_array_memory_size());
        Ok(Dictionary { tree, start, entries: array })
    }
    .boxed()
}
