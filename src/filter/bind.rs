//! Binds a filter to the leaves of a file.

use std::borrow::Cow;

use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;

use super::literal::{Place, Value};
use super::predicate::{Expression, Predicate};
use super::uuids::for_uuids;
use super::{Filter, Literal, Selection, Set, ValueSet};
use crate::column::{ColumnPath, Kind, LeafShape, PathStep, Shape};
use crate::encoding::ValueType;
use crate::schema::is_uuid;
use crate::{Error, Result, check_interrupt};

const MAX_NESTING: usize = 256;

/// A filter without negations, over numbered tests.
#[derive(Debug)]
pub enum Condition {
    Test(usize),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    /// Makes one test of those that stand side by side and test one leaf, as in `BETWEEN`, so that
    /// it is read once. Each test comes with something that tells its leaf from others.
    pub fn join_tests(&mut self, tests: &mut [(usize, Test)]) -> Result<()> {
        let needs_all = matches!(self, Self::All(_));
        let (Self::All(terms) | Self::Any(terms)) = self else { return Ok(()) };
        let mut first_of_leaf = foldhash::HashMap::default();
        for mut term in std::mem::take(terms) {
            check_interrupt()?;
            term.join_tests(tests)?;
            if let Self::Test(number) = term
                && let Check::Values(_) = tests[number].1.check
                && let first = *first_of_leaf.entry(tests[number].0).or_insert(number)
                && let Ok([(_, kept), (_, other)]) = tests.get_disjoint_mut([first, number])
            {
                kept.join(other, needs_all);
            } else {
                terms.push(term);
            }
        }
        Ok(())
    }

    /// Those of `rows` for which it may be true, given the same of each test.
    pub fn possible_rows(&self, tests: &[Selection], rows: &Selection) -> Selection {
        match self {
            Self::Test(test) => rows.intersection(&tests[*test]),
            Self::All(terms) => {
                terms.iter().fold(rows.clone(), |rows, term| term.possible_rows(tests, &rows))
            }
            Self::Any(terms) => terms.iter().fold(Selection::default(), |any, term| {
                any.union(&term.possible_rows(tests, rows))
            }),
        }
    }

    /// Whether it is true for each of `rows` rows. It runs no more tests once the answer is certain.
    pub fn evaluate(
        &self,
        rows: usize,
        test: &mut impl FnMut(usize) -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        check_interrupt()?;
        let (terms, needs_all) = match self {
            Self::Test(number) => return test(*number),
            Self::All(terms) => (terms, true),
            Self::Any(terms) => (terms, false),
        };
        let mut mask =
            if needs_all { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) };
        for term in terms {
            mask = match needs_all {
                true if mask.has_true() => &mask & &term.evaluate(rows, test)?,
                false if mask.has_false() => &mask | &term.evaluate(rows, test)?,
                _ => break,
            };
        }
        Ok(mask)
    }
}

/// A question about each row of one leaf.
#[derive(Clone, Debug)]
pub struct Test {
    pub leaf: usize,
    /// How many levels of the leaf, all nullable ones, lie above what is tested.
    pub depth: usize,
    /// The answer for a row that is null at any of those.
    pub if_null: bool,
    /// What gives the answer for any other row.
    pub check: Check,
}

#[derive(Clone, Debug)]
pub enum Check {
    Always(bool),
    Values(ValueSet),
    /// The answer is that for the row of this dictionary tree that the key refers to.
    Entries(usize, Box<Test>),
}

impl Filter {
    /// Calls `visit` with each path that it tests.
    pub(crate) fn paths<'a>(&'a self, mut visit: impl FnMut(&'a ColumnPath)) {
        let mut pending = vec![&self.0];
        while let Some(expression) = pending.pop() {
            match expression {
                Expression::Leaf(path, _) => visit(path),
                Expression::Not(inner) => pending.push(inner),
                Expression::All(terms) | Expression::Any(terms) => pending.extend(terms),
            }
        }
    }

    /// The condition, and each test in it with its column.
    /// `find` gives a path's column, the shape of that, and the steps within it.
    pub(crate) fn bind<'s, C>(
        &self,
        find: impl Fn(&ColumnPath) -> Result<(C, &'s Shape, Vec<PathStep>)>,
    ) -> Result<(Condition, Vec<(C, Test)>)> {
        let mut tests = Vec::new();
        let condition = push_down(&self.0, false, 0, &mut |path, predicate, negated| {
            let (column, shape, steps) = find(path)?;
            let test = Test::new(shape, 0, &steps, predicate, negated);
            tests.push((column, test.map_err(|error| error.within(format!("column {path}")))?));
            Ok(tests.len() - 1)
        })?;
        Ok((condition, tests))
    }
}

/// Moves negations down to the predicates, by De Morgan's laws, which hold with nulls too.
fn push_down(
    expression: &Expression,
    negated: bool,
    nesting: usize,
    bind: &mut impl FnMut(&ColumnPath, &Predicate, bool) -> Result<usize>,
) -> Result<Condition> {
    check_interrupt()?;
    if nesting > MAX_NESTING {
        return Err(Error::limit(format!(
            "the filter nests deeper than the limit of {MAX_NESTING}"
        )));
    }
    match expression {
        Expression::Leaf(path, predicate) => bind(path, predicate, negated).map(Condition::Test),
        Expression::Not(inner) => push_down(inner, !negated, nesting + 1, bind),
        Expression::All(terms) | Expression::Any(terms) => {
            let terms = terms.iter().map(|term| push_down(term, negated, nesting + 1, bind));
            let needs_all = matches!(expression, Expression::All(_)) != negated;
            terms.collect::<Result<_>>().map(if needs_all {
                Condition::All
            } else {
                Condition::Any
            })
        }
    }
}

impl Test {
    /// Makes this test of values the intersection with another of the same leaf, or else the union.
    fn join(&mut self, other: &Self, intersect: bool) {
        if let (Check::Values(set), Check::Values(more)) = (&mut self.check, &other.check) {
            set.join(more, intersect);
        }
        self.if_null =
            if intersect { self.if_null & other.if_null } else { self.if_null | other.if_null };
    }

    fn new(
        shape: &Shape,
        tree: usize,
        mut steps: &[PathStep],
        predicate: &Predicate,
        negated: bool,
    ) -> Result<Self> {
        let is_null_test = matches!(predicate, Predicate::IsNull);
        let mut predicate = Cow::Borrowed(predicate);
        let (mut node, mut depth, if_null) = (&shape.trees[tree], 0, is_null_test && !negated);
        loop {
            depth += usize::from(node.nullable);
            let data_type = node.field.data_type();
            if steps.is_empty() && is_uuid(&node.field) {
                predicate = Cow::Owned(for_uuids(&predicate)?);
            }
            let check = match (node.kind, steps) {
                (Kind::Runs, _) => {
                    node = &node.children[0];
                    continue;
                }
                (Kind::Dictionary { tree, .. }, _) => Check::Entries(
                    tree,
                    Box::new(Self::new(shape, tree, steps, &predicate, negated)?),
                ),
                (Kind::Union, _) | (Kind::List | Kind::FixedList(_), [_, ..]) => {
                    return Err(Error::invalid(
                        "a filter can't look into a list, a map or a union",
                    ));
                }
                (_, [step, rest @ ..]) => {
                    (node, steps) = (&node.children[node.field_at(step)?], rest);
                    continue;
                }
                _ if data_type.is_null() => Check::Always(if_null),
                _ if is_null_test => Check::Always(negated),
                (Kind::Leaf(leaf), _) => values_check(&shape.leaves[leaf], &predicate, negated)?,
                _ => {
                    return Err(Error::invalid(format!(
                        "a filter can only ask whether a {data_type} is null"
                    )));
                }
            };
            let mut leaves = Vec::new();
            node.leaves(&mut leaves);
            return Ok(Self { leaf: leaves[0], depth, if_null, check });
        }
    }
}

fn values_check(leaf: &LeafShape, predicate: &Predicate, negated: bool) -> Result<Check> {
    let (data_type, value_type) = (&leaf.data_type, leaf.value_type);
    let mismatch = |literal: &Literal| {
        let hint = match (data_type, &literal.0) {
            (DataType::Timestamp(_, Some(_)), Value::Local(_) | Value::Text(_)) => {
                ": it must be a time that occurs just once in a known zone, or have an offset"
            }
            _ => "",
        };
        Error::invalid(format!("{data_type} can't be compared with {literal}{hint}"))
    };
    let (mut set, has_null) = match (value_type, predicate) {
        (ValueType::Bytes, Predicate::StartsWith(literal)) if literal.0 != Value::Null => {
            let (prefix, _) = literal.among_strings().flatten().ok_or_else(|| mismatch(literal))?;
            let last = prefix.iter().rposition(|&byte| byte < u8::MAX);
            let end = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
            (ValueSet::Strings(Set::union(vec![(Some(prefix), end)])), false)
        }
        (ValueType::Bytes, _) => {
            let place =
                |literal: &Literal| literal.among_strings().ok_or_else(|| mismatch(literal));
            let (set, has_null) = true_for(predicate, (None, None), place)?;
            (ValueSet::Strings(set), has_null)
        }
        (_, Predicate::StartsWith(literal)) => {
            return Err(Error::invalid(format!("{data_type} can't start with {literal}")));
        }
        _ => {
            let place = |literal: &Literal| {
                literal.among_keys(data_type, value_type).ok_or_else(|| mismatch(literal))
            };
            let (set, has_null) = true_for(predicate, ordered_keys(data_type, value_type), place)?;
            (ValueSet::Keys(set), has_null)
        }
    };
    if negated {
        set.complement();
    }
    // With a NULL in it, a predicate is null wherever it isn't true, so its negation is never true.
    Ok(if negated && has_null { Check::Always(false) } else { Check::Values(set) })
}

/// The bounds of the keys that are less or greater than others: all but the NaNs.
fn ordered_keys(data_type: &DataType, value_type: ValueType) -> (Option<i256>, Option<i256>) {
    let place = |float: f64| Literal::from(float).among_keys(data_type, value_type).flatten();
    match value_type {
        ValueType::Float(_) => {
            (place(f64::NEG_INFINITY).map(|at| at.0), place(f64::INFINITY).map(|at| at.1))
        }
        _ => (None, None),
    }
}

/// The values for which `predicate` is true, and whether it has a NULL in it.
fn true_for<K: Ord + Clone>(
    predicate: &Predicate,
    (least, end): (Option<K>, Option<K>),
    place: impl Fn(&Literal) -> Result<Place<K>>,
) -> Result<(Set<K>, bool)> {
    use Predicate::*;
    let literals = match predicate {
        Less(one) | LessOrEqual(one) | Greater(one) | GreaterOrEqual(one) | StartsWith(one) => {
            std::slice::from_ref(one)
        }
        In(many) => many,
        IsNull => &[],
    };
    let mut intervals = Vec::new();
    for literal in literals.iter().filter(|literal| literal.0 != Value::Null) {
        check_interrupt()?;
        intervals.extend(place(literal)?.map(|(at, after)| match predicate {
            Less(_) => (least.clone(), Some(at)),
            LessOrEqual(_) => (least.clone(), Some(after)),
            Greater(_) => (Some(after), end.clone()),
            GreaterOrEqual(_) => (Some(at), end.clone()),
            _ => (Some(at), Some(after)),
        }));
    }
    Ok((Set::union(intervals), literals.contains(&Literal::NULL)))
}
