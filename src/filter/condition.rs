//! A filter that is bound to leaves: ANDs and ORs of questions about their values.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, i256};

use super::comparison::Comparer;
use super::pattern::Pattern;
use super::points::{MAX_SEARCHED_EDGES, Points};
use super::{Selection, Set, ValueSet};
use crate::encoding::ValueType;
use crate::{Result, check_interrupt};

/// A filter without negations, over numbered tests.
#[derive(Debug)]
pub enum Condition {
    Test(usize),
    Derived(Derived),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// A question about a row that takes more than one value. Its tests name the leaves that it reads, and those
/// in a list are asked of each item. A null row gets false, unless the test of a map's values accepts a null.
#[derive(Debug)]
pub enum Derived {
    /// Whether any item passes, or else none.
    AnyItem {
        items: usize,
        negated: bool,
    },
    Length {
        list: usize,
        lengths: Set<i256>,
    },
    /// Whether the value of the first key that passes does too.
    MapValue {
        keys: usize,
        values: usize,
    },
    Pair {
        sides: [usize; 2],
        comparer: Comparer,
        negated: bool,
    },
}

/// What [`Condition::evaluate`] asks for.
pub enum Question<'a> {
    Test(usize),
    Derived(&'a Derived),
}

impl Question<'_> {
    pub fn tests(&self) -> Vec<usize> {
        use Derived::*;
        match self {
            Self::Test(one)
            | Self::Derived(AnyItem { items: one, .. } | Length { list: one, .. }) => vec![*one],
            Self::Derived(MapValue { keys, values }) => vec![*keys, *values],
            Self::Derived(Pair { sides, .. }) => sides.to_vec(),
        }
    }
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

    pub fn questions(&self, visit: &mut impl FnMut(Question)) {
        match self {
            Self::Test(number) => visit(Question::Test(*number)),
            Self::Derived(derived) => visit(Question::Derived(derived)),
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.questions(visit))
            }
        }
    }

    /// Those of `rows` for which it may be true, given the same of each test.
    pub fn possible_rows(&self, tests: &[Selection], rows: &Selection) -> Selection {
        match self {
            Self::Test(test) => rows.intersection(&tests[*test]),
            Self::Derived(_) => rows.clone(),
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
        test: &mut impl FnMut(Question) -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        check_interrupt()?;
        let terms = match self {
            Self::Test(number) => return test(Question::Test(*number)),
            Self::Derived(derived) => return test(Question::Derived(derived)),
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
    /// How many levels of the leaf lie above what is tested. All are nullable ones, but for a [`Derived`]'s list.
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
    /// Whether the value is one of many, or else none of them.
    Listed {
        points: Arc<Points>,
        negated: bool,
    },
    Pattern {
        pattern: Pattern,
        negated: bool,
    },
    /// The answer is that for the row of this dictionary tree that the key refers to.
    Entries(usize, Box<Test>),
}

impl Check {
    /// Turns a set of many single values, such as an OR of equalities makes, into a list of them.
    pub fn list_points(&mut self, value_type: ValueType) {
        if let Self::Values(set) = self
            && set.edge_count() > MAX_SEARCHED_EDGES
            && let Some(values) = set.points(value_type)
        {
            let points = Arc::new(Points::of_ascending(values));
            *self = Self::Listed { points, negated: set.starts_inside() };
        }
    }
}

/// A test, and the column or leaf that it applies to.
#[derive(Debug)]
pub struct BoundTest<T> {
    pub target: T,
    pub test: Test,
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
}
