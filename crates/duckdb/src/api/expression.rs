//! A part of a filter that DuckDB's optimizer offers.

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_EXPRESSION_TYPE as Kind};

use super::call::{get, text_of};
use super::value::Value;
use crate::error::Result;

/// DuckDB walks all the operands to find each, so a longer `IN` list would take seconds to read.
const MOST_OPERANDS: u64 = 4096;

/// A copy of DuckDB's tree, as far as Bifolio has a use for it.
pub enum Expression {
    /// Its position in the schema.
    Column(usize),
    Constant(Value),
    Function(String, Vec<Expression>),
    Operator(Kind, Vec<Expression>),
    TooLarge,
}

impl Expression {
    /// The filters that a pushdown callback is offered.
    pub fn offered(
        info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    ) -> Result<Vec<Self>> {
        let count = get!(duckdb_v2_table_function_filter_pushdown_get_filter_count(info))?;
        let filter = |index| get!(duckdb_v2_table_function_filter_pushdown_get_filter(info, index));
        (0..count).map(|index| Self::read(filter(index)?, info)).collect()
    }

    fn read(
        node: sys::duckdb_v2_expression_handle,
        info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    ) -> Result<Self> {
        let count = get!(duckdb_v2_expression_get_child_count(node))?;
        if count > MOST_OPERANDS {
            return Ok(Self::TooLarge);
        }
        let child = |index| Self::read(get!(duckdb_v2_expression_get_child(node, index))?, info);
        let children = (0..count).map(child).collect::<Result<_>>()?;
        Ok(match get!(duckdb_v2_expression_get_type(node))? {
            Kind::DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF => {
                let index = get!(duckdb_v2_expression_column_ref_get_index(node))?;
                let position =
                    get!(duckdb_v2_table_function_filter_pushdown_get_column_index(info, index))?;
                Self::Column(position as usize)
            }
            Kind::DUCKDB_V2_EXPRESSION_TYPE_VALUE_CONSTANT => {
                Self::Constant(Value::new(get!(duckdb_v2_expression_constant_get_value(node))?))
            }
            Kind::DUCKDB_V2_EXPRESSION_TYPE_BOUND_FUNCTION => {
                let name = get!(duckdb_v2_expression_function_get_name(node))?;
                Self::Function(text_of(name), children)
            }
            kind => Self::Operator(kind, children),
        })
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }
}
