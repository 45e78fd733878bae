//! Text in a filter on a column of UUIDs.

use std::sync::Arc;

use uuid::Uuid;

use super::Literal;
use super::list::List;
use super::literal::Value;
use super::predicate::Predicate;
use crate::{Error, Result};

/// The same predicate with the bytes of each UUID that it spells.
pub fn for_uuids(predicate: &Predicate) -> Result<Predicate> {
    use Predicate::*;
    Ok(match predicate {
        Less(literal) => Less(as_bytes(literal)?),
        LessOrEqual(literal) => LessOrEqual(as_bytes(literal)?),
        Greater(literal) => Greater(as_bytes(literal)?),
        GreaterOrEqual(literal) => GreaterOrEqual(as_bytes(literal)?),
        In(list) => {
            In(list.for_uuids.get_or_try_init(|| all_as_bytes(list).map(Box::new))?.clone())
        }
        Text(search) if let literal @ Literal(Value::Text(_)) = &search.operand => {
            return Err(Error::invalid(format!("a UUID is no text, so it can't match {literal}")));
        }
        StartsWith(literal @ Literal(Value::Text(_))) => {
            return Err(Error::invalid(format!(
                "a UUID is no text, so it can't start with {literal}"
            )));
        }
        StartsWith(_) | Text(..) | HasItem(_) | IsNull | OfLength(_) | AtKey(..) => {
            predicate.clone()
        }
    })
}

fn all_as_bytes(list: &List) -> Result<Arc<List>> {
    Ok(List::new(list.literals.iter().map(as_bytes).collect::<Result<_>>()?))
}

fn as_bytes(literal: &Literal) -> Result<Literal> {
    let Value::Text(text) = &literal.0 else { return Ok(literal.clone()) };
    let uuid =
        Uuid::try_parse(text).map_err(|_| Error::invalid(format!("{literal} is no UUID")))?;
    Ok(Literal::from(uuid.as_bytes().as_slice()))
}
