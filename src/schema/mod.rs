//! The gate for incoming batches, and the union of schemas. Nothing here does I/O.
//!
//! ```text
//! one declared schema:   batch ---> Conformer ---> the same values in that schema, or an error
//!
//! several schemas:       a, b ----> unite -------> a schema that holds the rows of both
//!                        batch ---> widen -------> the same values in that schema
//! ```
//!
//! Both also look after the metadata that gives values their meaning: extension types, pandas' index
//! and dtypes, Polars' enums, Hugging Face's features and the order of categories. Every writer of
//! this crate has a [`Conformer`] of its own.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Float32Array, Int32Array, RecordBatch};
//! use arrow_schema::DataType;
//! use bifolio::schema::{Conformer, unite, widen};
//!
//! let weights = |values: ArrayRef| RecordBatch::try_from_iter([("kg", values)]);
//! let whole = weights(Arc::new(Int32Array::from(vec![70])))?;
//! let round = weights(Arc::new(Float32Array::from(vec![80.0])))?;
//! let exact = weights(Arc::new(Float32Array::from(vec![80.5])))?;
//!
//! let mut conformer = Conformer::new(whole.schema());
//! assert_eq!(conformer.conform(&round)?["kg"].as_ref(), &Int32Array::from(vec![80]));
//! assert!(conformer.conform(&exact).is_err());
//!
//! let both = Arc::new(unite(&whole.schema(), &exact.schema())?);
//! assert_eq!(widen(&exact, &both)?["kg"].data_type(), &DataType::Float64);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod categories;
mod conformer;
mod convert;
mod dictionaries;
mod extension;
mod features;
mod frames;
mod json;
mod layouts;
mod orders;
mod pandas;
mod polars;
mod range_index;
mod rename;
mod scalars;
mod unite;
mod zones;

pub use conformer::Conformer;
pub use convert::widen;
#[doc(hidden)]
pub use extension::ENTRIES_PREFIX;
pub(crate) use extension::is_uuid;
#[doc(hidden)]
pub use orders::CategoryOrders;
#[doc(hidden)]
pub use polars::{check_enums, enum_values};
pub(crate) use range_index::RangeIndex;
#[doc(hidden)]
pub use range_index::without_range_index;
#[doc(hidden)]
pub use rename::{NewNames, new_name, rename};
#[doc(hidden)]
pub use scalars::nanoseconds_in;
pub use unite::unite;
#[doc(hidden)]
pub use unite::with_columns;
pub(crate) use zones::is_same_zone;
