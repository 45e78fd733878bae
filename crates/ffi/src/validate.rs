//! Checks that the offsets, views and keys of imported arrays stay within their buffers.
//!
//! Arrow's code takes that for granted, and neither side of the C interface checks it. Arrow's own
//! full validation would also refuse what lies under a null, and check text that the writer checks anyway.

use arrow_array::OffsetSizeTrait;
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{DataType, Fields, UnionFields, UnionMode};

/// Checks the batches of one stream.
#[derive(Default)]
pub struct Validator {
    /// The last batch. Slices of one table share their dictionaries and items, which are checked once.
    latest: Option<ArrayData>,
}

impl Validator {
    /// Of a struct of `columns`, in which the size of each buffer has been checked.
    pub(crate) fn check(&mut self, columns: &Fields, batch: &ArrayData) -> Result<(), String> {
        for (at, (field, column)) in columns.iter().zip(batch.child_data()).enumerate() {
            let known = self.latest.as_ref().and_then(|latest| latest.child_data().get(at));
            check(column, known).map_err(|it| format!("column {:?}: {it}", field.name()))?;
        }
        // Holding on to a batch keeps all of its memory from the caller.
        let may_share = batch.child_data().iter().any(|column| !column.child_data().is_empty());
        self.latest = may_share.then(|| batch.clone());
        Ok(())
    }
}

fn check(data: &ArrayData, known: Option<&ArrayData>) -> Result<(), &'static str> {
    use DataType::*;
    if known.is_some_and(|known| known.ptr_eq(data)) {
        return Ok(());
    }
    for (at, child) in data.child_data().iter().enumerate() {
        check(child, known.and_then(|known| known.child_data().get(at)))?;
    }
    let bytes = || data.buffers()[1].len();
    let items = || data.child_data()[0].len();
    let require = |holds: bool, problem| holds.then_some(()).ok_or(problem);
    let offsets = "its offsets run backwards or past its values";
    match data.data_type() {
        _ if data.is_empty() => Ok(()),
        Utf8 | Binary => require(offsets_ascend::<i32>(data, bytes()), offsets),
        LargeUtf8 | LargeBinary => require(offsets_ascend::<i64>(data, bytes()), offsets),
        List(_) | Map(..) => require(offsets_ascend::<i32>(data, items()), offsets),
        LargeList(_) => require(offsets_ascend::<i64>(data, items()), offsets),
        ListView(_) => require(list_views_fit::<i32>(data, items()), offsets),
        LargeListView(_) => require(list_views_fit::<i64>(data, items()), offsets),
        Utf8View | BinaryView => require(views_fit(data), "a view lies outside its buffers"),
        Dictionary(..) => {
            require(data.validate_values().is_ok(), "a key lies outside its dictionary")
        }
        RunEndEncoded(..) => require(data.validate_values().is_ok(), "its run ends don't ascend"),
        Union(fields, mode) => {
            require(variants_exist(data, fields, *mode), "a value lies outside its union")
        }
        _ => Ok(()),
    }
}

fn offsets_ascend<O: OffsetSizeTrait>(data: &ArrayData, values: usize) -> bool {
    let offsets = &data.buffer::<O>(0)[..=data.len()];
    let is_within = |offset: O| offset.to_usize().is_some_and(|offset| offset <= values);
    offsets.is_sorted() && is_within(offsets[0]) && is_within(offsets[data.len()])
}

fn list_views_fit<O: OffsetSizeTrait>(data: &ArrayData, items: usize) -> bool {
    let end = |start: &O, size: &O| start.to_usize()?.checked_add(size.to_usize()?);
    let mut views = data.buffer::<O>(0).iter().zip(data.buffer::<O>(1)).take(data.len());
    views.all(|(start, size)| end(start, size).is_some_and(|end| end <= items))
}

fn views_fit(data: &ArrayData) -> bool {
    let buffers = &data.buffers()[1..];
    let fits = |view: u128| {
        let ByteView { length, buffer_index, offset, .. } = view.into();
        let end = offset as usize + length as usize;
        length <= MAX_INLINE_VIEW_LEN
            || buffers.get(buffer_index as usize).is_some_and(|buffer| end <= buffer.len())
    };
    let mut views = data.buffer::<u128>(0).iter().take(data.len()).enumerate();
    views.all(|(at, &view)| fits(view) || data.is_null(at))
}

fn variants_exist(data: &ArrayData, fields: &UnionFields, mode: UnionMode) -> bool {
    let mut ids = data.buffer::<i8>(0).iter().take(data.len()).enumerate();
    ids.all(|(at, id)| {
        let Some(variant) = fields.iter().position(|(own, _)| own == *id) else { return false };
        let is_within = |offset: usize| offset < data.child_data()[variant].len();
        mode == UnionMode::Sparse || data.buffer::<i32>(1)[at].try_into().is_ok_and(is_within)
    })
}
