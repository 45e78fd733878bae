//! Binds a filter to the leaves of a file.

use std::borrow::Cow;
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;

use super::literal::{Place, Value};
use super::predicate::{Expression, Predicate};
use super::temporal::Temporal;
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
    /// it is read once.
    pub fn join_tests(&mut self, tests: &mut [BoundTest<usize>]) -> Result<()> {
        let needs_all = matches!(self, Self::All(_));
        let (Self::All(terms) | Self::Any(terms)) = self else { return Ok(()) };
        let mut first_of_leaf = foldhash::HashMap::default();
        for mut term in std::mem::take(terms) {
            check_interrupt()?;
            term.join_tests(tests)?;
            if let Self::Test(number) = term
                && let BoundTest { target, test } = &tests[number]
                && let Check::Values(_) = test.check
                && let first = *first_of_leaf.entry((*target, test.leaf)).or_insert(number)
                && let Ok([kept, other]) = tests.get_disjoint_mut([first, number])
            {
                kept.test.join(&other.test, needs_all);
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
        let terms = match self {
            Self::Test(number) => return test(*number),
            Self::All(terms) | Self::Any(terms) => terms,
        };
        let needs_all = matches!(self, Self::All(_));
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

/// A filter whose paths have been resolved.
#[derive(Debug)]
pub struct Binding<C> {
    pub condition: Condition,
    pub tests: Vec<BoundTest<C>>,
}

/// A test, and the column or leaf that it applies to.
#[derive(Debug)]
pub struct BoundTest<T> {
    pub target: T,
    pub test: Test,
}

/// What a path leads to: a column, its shape, and the steps within it.
pub struct Target<'s, C> {
    pub column: C,
    pub shape: &'s Shape,
    pub steps: Vec<PathStep>,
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

    /// Turns each predicate into a test of the column that `find` gives for its path.
    pub(crate) fn bind<'s, C>(
        &self,
        find: impl Fn(&ColumnPath) -> Result<Target<'s, C>>,
    ) -> Result<Binding<C>> {
        let mut tests = Vec::new();
        let condition = push_down(&self.0, false, 0, &mut |path, predicate, negated| {
            let Target { column, shape, steps } = find(path)?;
            let test = Test::new(shape, 0, &steps, predicate, negated);
            let test = test.map_err(|error| error.within(format!("column {path}")))?;
            tests.push(BoundTest { target: column, test });
            Ok(tests.len() - 1)
        })?;
        Ok(Binding { condition, tests })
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
        let message = format!("the filter nests deeper than the limit of {MAX_NESTING}");
        return Err(Error::limit(message));
    }
    match expression {
        Expression::Leaf(path, predicate) => bind(path, predicate, negated).map(Condition::Test),
        Expression::Not(inner) => push_down(inner, !negated, nesting + 1, bind),
        Expression::All(terms) | Expression::Any(terms) => {
            let terms = terms.iter().map(|term| push_down(term, negated, nesting + 1, bind));
            let needs_all = matches!(expression, Expression::All(_)) != negated;
            let terms = terms.collect::<Result<_>>()?;
            Ok(if needs_all { Condition::All(terms) } else { Condition::Any(terms) })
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
        let mut node = &shape.trees[tree];
        let mut depth = 0;
        let if_null = is_null_test && !negated;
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
                    let message = "a filter can't look into a list, a map or a union";
                    return Err(Error::invalid(message));
                }
                (_, [step, rest @ ..]) => {
                    node = &node.children[node.field_at(step)?];
                    steps = rest;
                    continue;
                }
                _ if data_type.is_null() => Check::Always(if_null),
                _ if is_null_test => Check::Always(negated),
                (Kind::Leaf(leaf), _) => values_check(&shape.leaves[leaf], &predicate, negated)?,
                _ => {
                    let message = format!("a filter can only ask whether a {data_type} is null");
                    return Err(Error::invalid(message));
                }
            };
            let mut leaves = Vec::new();
            node.leaves(&mut leaves);
            return Ok(Self { leaf: leaves[0], depth, if_null, check });
        }
    }
}

fn values_check(leaf: &LeafShape, predicate: &Predicate, negated: bool) -> Result<Check> {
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
    let mut set = match (value_type, predicate) {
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
    // With a NULL in it, a predicate is null wherever it isn't true, so its negation is never true.
    let has_null = predicate.literals().contains(&Literal::NULL);
    Ok(if negated && has_null { Check::Always(false) } else { Check::Values(set) })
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
    let mut intervals = Vec::new();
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
