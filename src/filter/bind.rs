//! Binds a filter to the leaves of a file.

use std::borrow::Cow;

use arrow_schema::DataType;

use super::checks::{passing_lengths, unsuited, values_check};
use super::comparison::{Comparer, Comparison};
use super::condition::{BoundTest, Check, Condition, Derived, Test};
use super::list::List;
use super::predicate::{Expression, Predicate};
use super::uuids::for_uuids;
use super::{Filter, Literal};
use crate::column::{ColumnPath, Kind, Node, PathStep, Shape};
use crate::schema::is_uuid;
use crate::{Error, ErrorKind, Result, check_interrupt};

const MAX_NESTING: usize = 256;

/// A filter whose paths have been resolved.
#[derive(Debug)]
pub struct Binding<C> {
    pub condition: Condition,
    pub tests: Vec<BoundTest<C>>,
}

/// What a path leads to: a column, its shape, and the steps within it.
pub struct Target<'s, C> {
    pub column: C,
    pub shape: &'s Shape,
    pub steps: Vec<PathStep>,
}

impl Filter {
    /// Turns each predicate into tests of the column that `find` gives for its path.
    pub(crate) fn bind<'s, C: Clone>(
        &self,
        find: impl Fn(&ColumnPath) -> Result<Target<'s, C>>,
    ) -> Result<Binding<C>> {
        let mut binder = Binder { find: &find, tests: Vec::new() };
        let condition = binder.push_down(&self.0, false, 0)?;
        Ok(Binding { condition, tests: binder.tests })
    }
}

struct Binder<'a, 's, C> {
    find: &'a dyn Fn(&ColumnPath) -> Result<Target<'s, C>>,
    tests: Vec<BoundTest<C>>,
}

impl<C: Clone> Binder<'_, '_, C> {
    /// Moves negations down to the predicates, by De Morgan's laws, which hold with nulls too.
    fn push_down(
        &mut self,
        expression: &Expression,
        negated: bool,
        nesting: usize,
    ) -> Result<Condition> {
        check_interrupt()?;
        if nesting > MAX_NESTING {
            let message = format!("the filter nests deeper than the limit of {MAX_NESTING}");
            return Err(Error::limit(message));
        }
        match expression {
            Expression::Leaf(path, predicate) => {
                let target = (self.find)(path)?;
                self.predicate(target, predicate, negated)
                    .map_err(|error| error.within(format!("column {path}")))
            }
            Expression::Pair([left, right], comparison) => {
                let targets = [(self.find)(left)?, (self.find)(right)?];
                let pair = self.pair(targets, *comparison, negated);
                pair.map_err(|error| error.within(format!("columns {left} and {right}")))
            }
            Expression::Not(inner) => self.push_down(inner, !negated, nesting + 1),
            Expression::Hint(inner) => {
                let known = self.tests.len();
                match self.push_down(inner, negated, nesting + 1) {
                    Err(error) if error.kind() == ErrorKind::InvalidInput => {
                        self.tests.truncate(known);
                        Ok(Condition::All(Vec::new()))
                    }
                    bound => bound,
                }
            }
            Expression::All(terms) | Expression::Any(terms) => {
                let terms = terms.iter().map(|term| self.push_down(term, negated, nesting + 1));
                let needs_all = matches!(expression, Expression::All(_)) != negated;
                let terms = terms.collect::<Result<_>>()?;
                Ok(if needs_all { Condition::All(terms) } else { Condition::Any(terms) })
            }
        }
    }

    /// Returns the test's number.
    fn add(&mut self, column: &C, test: Test) -> usize {
        self.tests.push(BoundTest { target: column.clone(), test });
        self.tests.len() - 1
    }

    fn predicate(
        &mut self,
        target: Target<C>,
        predicate: &Predicate,
        negated: bool,
    ) -> Result<Condition> {
        let Target { column, shape, steps } = target;
        let mut steps = steps.as_slice();
        let field = Place::root(shape, 0).follow(&mut steps)?;
        let is_map = matches!(field.node.field.data_type(), DataType::Map(..));
        let is_list = matches!(field.node.kind, Kind::List | Kind::FixedList(_));
        let equals = |value: &Literal| Predicate::In(List::new(vec![value.clone()]));
        let derived = match predicate {
            Predicate::OfLength(inner) if is_list && !inner.is_null_test() => {
                let list = self.add(&column, field.items().whole(Check::Always(true), false));
                Derived::Length { list, lengths: passing_lengths(inner, negated)? }
            }
            // Whether a list has a NULL is null, unless it is empty.
            Predicate::HasItem(value)
                if is_list && !is_map && negated && *value == Literal::NULL =>
            {
                let list = self.add(&column, field.items().whole(Check::Always(true), false));
                Derived::Length { list, lengths: passing_lengths(&equals(&0.into()), false)? }
            }
            Predicate::HasItem(value) if is_list && !is_map => {
                let items = self.add(&column, field.items().test(&[], &equals(value), false)?);
                Derived::AnyItem { items, negated }
            }
            Predicate::AtKey(key, inner) if is_map => {
                let keys = self.add(&column, field.items().test(&[0.into()], &equals(key), false)?);
                let values = self.add(&column, field.items().test(&[1.into()], inner, negated)?);
                Derived::MapValue { keys, values }
            }
            _ => {
                return Ok(Condition::Test(
                    self.add(&column, field.check(steps, predicate, negated)?),
                ));
            }
        };
        Ok(Condition::Derived(derived))
    }

    fn pair(
        &mut self,
        targets: [Target<C>; 2],
        comparison: Comparison,
        negated: bool,
    ) -> Result<Condition> {
        let mut sides = Vec::new();
        let mut leaves = Vec::new();
        let mut has_uuids = false;
        for Target { column, shape, steps } in targets {
            let field = Place::root(shape, 0).follow(&mut steps.as_slice())?;
            let Kind::Leaf(leaf) = field.node.kind else {
                let data_type = field.node.field.data_type();
                return Err(Error::invalid(format!(
                    "a {data_type} can't be compared with another column"
                )));
            };
            sides.push(self.add(&column, field.whole(Check::Always(true), false)));
            leaves.push(&*shape.leaves[leaf]);
            has_uuids |= is_uuid(&field.node.field);
        }
        if leaves.iter().any(|leaf| leaf.data_type.is_null()) {
            return Ok(Condition::Any(Vec::new()));
        }
        if has_uuids && leaves.iter().any(|leaf| leaf.is_text()) {
            return Err(Error::invalid(
                "a UUID is no text, so it can't be compared with a column of text",
            ));
        }
        let comparer = Comparer::new(comparison, [leaves[0], leaves[1]])?;
        Ok(Condition::Derived(Derived::Pair { sides: [sides[0], sides[1]], comparer, negated }))
    }
}

/// A field of a column.
#[derive(Clone, Copy)]
struct Place<'s> {
    shape: &'s Shape,
    node: &'s Node,
    /// The levels down to it, with its own nullable one.
    depth: usize,
}

impl<'s> Place<'s> {
    fn root(shape: &'s Shape, tree: usize) -> Self {
        let node = &shape.trees[tree];
        Self { shape, node, depth: node.nullable.into() }
    }

    fn child(self, number: usize) -> Self {
        let node = &self.node.children[number];
        Self { node, depth: self.depth + usize::from(node.nullable), ..self }
    }

    /// Of a list or a map.
    fn items(self) -> Self {
        Self { depth: self.depth + 1, ..self }.child(0)
    }

    /// Takes the steps, or those up to a dictionary, and leaves the rest.
    fn follow(mut self, steps: &mut &[PathStep]) -> Result<Self> {
        loop {
            self = match (self.node.kind, *steps) {
                (Kind::Runs, _) => self.child(0),
                (Kind::Union, _) | (Kind::List | Kind::FixedList(_), [_, ..]) => {
                    return Err(Error::invalid(
                        "a filter can't look into a list, a map or a union by a path: use array_contains(list, value) or map[key]",
                    ));
                }
                (Kind::Dictionary { .. }, _) | (_, []) => return Ok(self),
                (_, [step, rest @ ..]) => {
                    *steps = rest;
                    self.child(self.node.field_at(step)?)
                }
            };
        }
    }

    fn test(self, mut steps: &[PathStep], predicate: &Predicate, negated: bool) -> Result<Test> {
        let field = self.follow(&mut steps)?;
        field.check(steps, predicate, negated)
    }

    /// The test of a field that has been followed to. Only a dictionary has steps left.
    fn check(self, steps: &[PathStep], predicate: &Predicate, negated: bool) -> Result<Test> {
        let is_null_test = predicate.is_null_test();
        let if_null = is_null_test && !negated;
        let data_type = self.node.field.data_type();
        let predicate = match steps.is_empty() && is_uuid(&self.node.field) {
            true => Cow::Owned(for_uuids(predicate)?),
            false => Cow::Borrowed(predicate),
        };
        let check = match (self.node.kind, &*predicate) {
            (Kind::Dictionary { tree, .. }, _) => Check::Entries(
                tree,
                Box::new(Self::root(self.shape, tree).test(steps, &predicate, negated)?),
            ),
            _ if data_type.is_null() => Check::Always(if_null),
            (_, Predicate::AtKey(..)) => return Err(unsuited(data_type, &predicate)),
            (kind, Predicate::OfLength(_))
                if !matches!(kind, Kind::List | Kind::FixedList(_))
                    && !data_type.is_string()
                    && !data_type.is_binary() =>
            {
                return Err(unsuited(data_type, &predicate));
            }
            _ if is_null_test => Check::Always(negated),
            (Kind::Leaf(leaf), _) => values_check(&self.shape.leaves[leaf], &predicate, negated)?,
            _ => return Err(unsuited(data_type, &predicate)),
        };
        Ok(self.whole(check, if_null))
    }

    fn whole(self, check: Check, if_null: bool) -> Test {
        let mut leaves = Vec::new();
        self.node.leaves(&mut leaves);
        Test { leaf: leaves[0], depth: self.depth, if_null, check }
    }
}
