//! Turns a predicate on a value into a check of a leaf's values.

use std::ops::Range;

use arrow_buffer::i256;
use arrow_schema::DataType;

use super::condition::Check;
use super::literal::{Place, Value};
use super::pattern::Pattern;
use super::points::MAX_SEARCHED_EDGES;
use super::predicate::Predicate;
use super::temporal::Temporal;
use super::{Literal, Set, ValueSet};
use crate::column::LeafShape;
use crate::encoding::ValueType;
use crate::{Error, Result, check_interrupt};

pub fn values_check(leaf: &LeafShape, predicate: &Predicate, negated: bool) -> Result<Check> {
    let data_type = &leaf.data_type;
    let value_type = leaf.value_type;
    let mismatch = |literal: &Literal| {
        let hint = match (data_type, &literal.0) {
            (
                DataType::Timestamp(_, Some(_)),
                Value::Temporal(Temporal::Local(_)) | Value::Text(_),
            ) => ": it must be a time that occurs just once in a known zone, or have an offset",
            _ => "",
        };
        Error::invalid(format!("{data_type} can't be compared with {literal}{hint}"))
    };
    // With a NULL in it, a predicate is null wherever it isn't true, so its negation is never true.
    let is_never_true = negated && predicate.has_null();
    let points = match predicate {
        Predicate::In(list) => list.points(leaf, mismatch)?,
        _ => None,
    };
    let mut set = match (value_type, predicate) {
        _ if let Some(points) = points => match points.as_ranges(value_type, MAX_SEARCHED_EDGES) {
            Some(keys) => ValueSet::Keys(keys),
            None if is_never_true => return Ok(Check::Always(false)),
            None => return Ok(Check::Listed { points, negated }),
        },
        (ValueType::Bytes, Predicate::Text(search)) if search.operand.is_null() => {
            return Ok(Check::Always(false));
        }
        (ValueType::Bytes, Predicate::Text(search)) => {
            let compiled =
                search.pattern(leaf.is_text()).ok_or_else(|| mismatch(&search.operand))?;
            return Ok(Check::Pattern { pattern: compiled?.clone(), negated });
        }
        (ValueType::Bytes, Predicate::OfLength(inner)) => {
            let of_lengths = if leaf.is_text() { Pattern::Characters } else { Pattern::Bytes };
            return Ok(Check::Pattern {
                pattern: of_lengths(passing_lengths(inner, negated)?),
                negated: false,
            });
        }
        (_, Predicate::Text(search)) => {
            let literal = &search.operand;
            return Err(Error::invalid(format!(
                "{data_type} is no text, so it can't match {literal}"
            )));
        }
        (_, Predicate::OfLength(_) | Predicate::HasItem(_) | Predicate::AtKey(..)) => {
            return Err(unsuited(data_type, predicate));
        }
        (ValueType::Bytes, Predicate::StartsWith(literal)) if literal.0 != Value::Null => {
            let prefix = literal.among_strings().flatten().ok_or_else(|| mismatch(literal))?.start;
            let last = prefix.iter().rposition(|&byte| byte < u8::MAX);
            let end = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
            ValueSet::Strings(Set::union(vec![Some(prefix)..end]))
        }
        (ValueType::Bytes, _) => ValueSet::Strings(true_for(predicate, None..None, |literal| {
            literal.among_strings().ok_or_else(|| mismatch(literal))
        })?),
        (_, Predicate::StartsWith(literal)) => {
            return Err(Error::invalid(format!("{data_type} can't start with {literal}")));
        }
        _ => ValueSet::Keys(true_for(predicate, ordered_keys(data_type, value_type), |literal| {
            literal.among_keys(data_type, value_type).ok_or_else(|| mismatch(literal))
        })?),
    };
    if negated {
        set.complement();
    }
    Ok(if is_never_true { Check::Always(false) } else { Check::Values(set) })
}

/// The error for a predicate that a whole value of that type can't be asked.
pub fn unsuited(data_type: &DataType, predicate: &Predicate) -> Error {
    let is_list = data_type.is_list();
    let is_map = matches!(data_type, DataType::Map(..));
    let hidden =
        || format!("a filter can't look into a {data_type} that is in a dictionary or a map");
    Error::invalid(match predicate {
        Predicate::OfLength(_) if is_list || is_map => hidden(),
        Predicate::HasItem(_) if is_list => hidden(),
        Predicate::AtKey(..) if is_map => hidden(),
        Predicate::OfLength(_) => format!("{data_type} has no length"),
        Predicate::HasItem(_) => format!("{data_type} is no list"),
        Predicate::AtKey(..) => format!("{data_type} is no map"),
        _ if is_list => format!(
            "a filter can only ask whether a {data_type} is null, or use length or array_contains"
        ),
        _ => format!("a filter can only ask whether a {data_type} is null"),
    })
}

pub fn passing_lengths(predicate: &Predicate, negated: bool) -> Result<Set<i256>> {
    let length = LeafShape {
        path: String::new(),
        data_type: DataType::Int64,
        levels: Vec::new(),
        value_type: ValueType::Signed(8),
        slot_sizes: Vec::new(),
    };
    match values_check(&length, predicate, negated).map_err(|error| error.within("its length"))? {
        Check::Values(ValueSet::Keys(lengths)) => Ok(lengths),
        Check::Listed { points, negated } => {
            let listed = points.as_ranges(length.value_type, usize::MAX).unwrap_or_default();
            Ok(Set { starts_inside: negated, ..listed })
        }
        _ => Ok(Set::default()),
    }
}

/// The bounds of the keys that are less or greater than others: all but the NaNs.
fn ordered_keys(data_type: &DataType, value_type: ValueType) -> Range<Option<i256>> {
    let place = |float: f64| Literal::from(float).among_keys(data_type, value_type).flatten();
    match value_type {
        ValueType::Float(_) => {
            place(f64::NEG_INFINITY).map(|at| at.start)..place(f64::INFINITY).map(|at| at.end)
        }
        _ => None..None,
    }
}

/// The values for which `predicate` is true. Only those in `ordered` are less or greater.
fn true_for<K: Ord + Clone>(
    predicate: &Predicate,
    ordered: Range<Option<K>>,
    place: impl Fn(&Literal) -> Result<Place<K>>,
) -> Result<Set<K>> {
    use Predicate::*;
    let mut intervals = Vec::with_capacity(predicate.literals().len());
    for literal in predicate.literals().iter().filter(|literal| literal.0 != Value::Null) {
        check_interrupt()?;
        intervals.extend(place(literal)?.map(|equal| match predicate {
            Less(_) => ordered.start.clone()..Some(equal.start),
            LessOrEqual(_) => ordered.start.clone()..Some(equal.end),
            Greater(_) => Some(equal.end)..ordered.end.clone(),
            GreaterOrEqual(_) => Some(equal.start)..ordered.end.clone(),
            _ => Some(equal.start)..Some(equal.end),
        }));
    }
    Ok(Set::union(intervals))
}
