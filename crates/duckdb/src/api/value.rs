//! One of DuckDB's constants.

use libduckdb_sys::v2::{self as sys, DUCKDB_V2_LOGICAL_TYPE_ID as TypeId};

use super::call::{bytes_of, call, get, text_of};
use super::owned::Owned;
use crate::error::Result;

pub struct Value(Owned<sys::duckdb_v2_value_handle>);

fn wide(number: sys::duckdb_v2_hugeint_t) -> i128 {
    (i128::from(number.upper) << 64) | i128::from(number.lower)
}

impl Value {
    pub fn new(handle: sys::duckdb_v2_value_handle) -> Self {
        Self(Owned(handle))
    }

    pub fn handle(&self) -> sys::duckdb_v2_value_handle {
        self.0.0
    }

    pub fn type_id(&self) -> Result<TypeId> {
        let logical_type = Owned(get!(duckdb_v2_value_get_logical_type(self.handle()))?);
        get!(duckdb_v2_logical_type_get_id(logical_type.0))
    }

    pub fn is_null(&self) -> Result<bool> {
        get!(duckdb_v2_value_is_null(self.handle()))
    }

    pub fn unless_null(self) -> Result<Option<Self>> {
        Ok(if self.is_null()? { None } else { Some(self) })
    }

    pub fn boolean(&self) -> Result<bool> {
        get!(duckdb_v2_value_get_bool(self.handle()))
    }

    pub fn integer(&self) -> Result<i128> {
        get!(duckdb_v2_value_get_hugeint(self.handle())).map(wide)
    }

    pub fn float(&self) -> Result<f64> {
        get!(duckdb_v2_value_get_double(self.handle()))
    }

    /// Its digits, and how many of them follow the point.
    pub fn decimal(&self) -> Result<(i128, u8)> {
        let mut digits = sys::duckdb_v2_hugeint_t { lower: 0, upper: 0 };
        let (mut width, mut scale) = (0, 0);
        call!(duckdb_v2_value_get_decimal(self.handle(), &mut digits, &mut width, &mut scale))?;
        Ok((wide(digits), scale))
    }

    pub fn text(&self) -> Result<String> {
        get!(duckdb_v2_value_get_varchar(self.handle())).map(text_of)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        get!(duckdb_v2_value_get_blob(self.handle())).map(bytes_of)
    }

    pub fn uuid(&self) -> Result<[u8; 16]> {
        let stored = wide(get!(duckdb_v2_value_get_uuid(self.handle()))?);
        // DuckDB flips the first bit, so that signed numbers sort as the bytes do.
        Ok((stored ^ i128::MIN).to_be_bytes())
    }

    pub fn days(&self) -> Result<i32> {
        get!(duckdb_v2_value_get_date(self.handle()))
    }

    /// From midnight for a time, and from 1970 for a timestamp. Other types have none, nor has
    /// infinity, which is the same count in every unit.
    pub fn nanoseconds(&self) -> Result<Option<i128>> {
        use TypeId::*;
        let value = self.handle();
        let (count, unit) = match self.type_id()? {
            DUCKDB_V2_LOGICAL_TYPE_ID_TIME => (get!(duckdb_v2_value_get_time(value)), 1_000),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIME_NS => (get!(duckdb_v2_value_get_time_ns(value)), 1),
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC => {
                (get!(duckdb_v2_value_get_timestamp_sec(value)), 1_000_000_000)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS => {
                (get!(duckdb_v2_value_get_timestamp_ms(value)), 1_000_000)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP => {
                (get!(duckdb_v2_value_get_timestamp(value)), 1_000)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS => {
                (get!(duckdb_v2_value_get_timestamp_ns(value)), 1)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ => {
                (get!(duckdb_v2_value_get_timestamp_tz(value)), 1_000)
            }
            DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS => {
                (get!(duckdb_v2_value_get_timestamp_tz_ns(value)), 1)
            }
            _ => return Ok(None),
        };
        let count = count?;
        let is_finite = count.unsigned_abs() < i64::MAX.unsigned_abs();
        Ok(is_finite.then(|| i128::from(count) * unit))
    }

    /// The items of a list or a tuple, or a map's keys and values in turn.
    pub fn children(&self) -> Result<Vec<Self>> {
        let count = get!(duckdb_v2_value_get_child_count(self.handle()))?;
        let child = |index| get!(duckdb_v2_value_get_child(self.handle(), index)).map(Self::new);
        (0..count).map(child).collect()
    }

    /// One text, or each of a list of them.
    pub fn texts(&self) -> Result<Vec<String>> {
        let children = self.children()?;
        if children.is_empty() && self.type_id()? != TypeId::DUCKDB_V2_LOGICAL_TYPE_ID_LIST {
            return Ok(vec![self.text()?]);
        }
        children.iter().map(Self::text).collect()
    }
}
