//! A block of JSON as columns, with objects as structs and arrays as lists.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow_array::{ArrayRef, ListArray, StructArray, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields};
use indexmap::IndexMap;

use super::values::{Arrays, Present, Values};
use crate::input::text::Block;
use crate::input::typing::{Mark, Misfit, Shape, Style, Tally, build, path_to};

/// What lies deeper stays JSON text. Not all formats and their readers take more.
const MOST_DEPTH: usize = 20;

pub fn survey(block: &Block) -> Result<Shape> {
    object_shape(Values::rows_of(block).fields()?, "", 0)
}

fn object_shape(fields: IndexMap<String, Values>, path: &str, depth: usize) -> Result<Shape> {
    let field = |(name, values): (String, Values)| {
        shape(&values, &path_to(path, &name), depth + 1).map(|shape| (name, shape))
    };
    Ok(Shape::Object(fields.into_iter().map(field).collect::<Result<_>>()?))
}

fn shape(values: &Values, path: &str, depth: usize) -> Result<Shape> {
    if !values.present.iter().any(|value| value.source.starts_with(['{', '['])) {
        return Ok(Shape::Scalar(Tally::of(&values.scalars()?, style(values, path))));
    }
    if depth < MOST_DEPTH && values.all_start_with('[') {
        return Ok(Shape::List(Box::new(shape(&values.arrays()?.items, path, depth + 1)?)));
    }
    if depth < MOST_DEPTH && values.all_start_with('{') {
        let fields = values.fields()?;
        if fields.len() <= Shape::MOST_FIELDS {
            return object_shape(fields, path, depth);
        }
    }
    Ok(Shape::Mixed)
}

fn style(values: &Values, path: &str) -> Style {
    Style { mark: Some(Mark::Point), ..values.block.reading.options.style(path) }
}

pub fn columns(block: &Block, fields: &Fields, shape: &Shape) -> Result<Vec<ArrayRef>> {
    children(&Values::rows_of(block), "", fields, Some(shape))
}

fn children(
    objects: &Values,
    path: &str,
    fields: &Fields,
    shape: Option<&Shape>,
) -> Result<Vec<ArrayRef>> {
    let mut found = objects.fields()?;
    let child = |field: &FieldRef| {
        let name = field.name();
        let data_type = field.data_type();
        let values = found.swap_remove(name).unwrap_or_else(|| objects.nulls());
        array(&values, &path_to(path, name), data_type, shape.and_then(|shape| shape.field(name)))
    };
    let arrays = fields.iter().map(child).collect::<Result<_>>()?;
    if let Some(name) = found.keys().next() {
        bail!(Misfit(format!("the key {:?} is in no column", path_to(path, name))));
    }
    Ok(arrays)
}

fn array(
    values: &Values,
    path: &str,
    data_type: &DataType,
    shape: Option<&Shape>,
) -> Result<ArrayRef> {
    let nulls_among = |bracket: char| {
        let mut is_valid = vec![false; values.len];
        for &Present { row, source } in &values.present {
            ensure!(
                source.starts_with(bracket),
                Misfit::of(&values.scalars()?, row, path, data_type)
            );
            is_valid[row] = true;
        }
        Ok(Some(NullBuffer::from(is_valid)).filter(|nulls| nulls.null_count() > 0))
    };
    Ok(match data_type {
        _ if values.present.is_empty() => new_null_array(data_type, values.len),
        DataType::Struct(fields) => {
            let nulls = nulls_among('{')?;
            let arrays = children(values, path, fields, shape)?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, nulls, values.len)?)
        }
        DataType::List(item) => {
            let nulls = nulls_among('[')?;
            let Arrays { lengths, items } = values.arrays()?;
            let shape = if let Some(Shape::List(item)) = shape { Some(&**item) } else { None };
            let items = array(&items, path, item.data_type(), shape)?;
            let offsets = OffsetBuffer::from_lengths(lengths);
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?)
        }
        _ => {
            let given = style(values, path);
            let style =
                if let Some(Shape::Scalar(tally)) = shape { tally.style(given) } else { given };
            build(&values.scalars()?, path, data_type, style)?
        }
    })
}
