//! Filters as users write them.

use std::sync::Arc;

use super::Literal;
use super::comparison::Comparison;
use super::list::List;
use super::pattern::TextSearch;
use crate::ColumnPath;

/// A condition on rows, with SQL's logic for nulls: a row is kept only if it is true.
///
/// ```
/// use bifolio::column;
///
/// let late = column("delay").gt(15).and(column("origin").is_in(["JFK", "LGA"]));
/// let unknown_city = column("user.city").is_null().or(!column("user.city").starts_with("New"));
/// ```
#[derive(Clone, Debug)]
pub struct Filter(pub(crate) Expression);

#[derive(Clone, Debug)]
pub enum Expression {
    Leaf(ColumnPath, Predicate),
    Pair([ColumnPath; 2], Comparison),
    Not(Box<Expression>),
    Hint(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

#[derive(Clone, Debug)]
pub enum Predicate {
    Less(Literal),
    LessOrEqual(Literal),
    Greater(Literal),
    GreaterOrEqual(Literal),
    In(Arc<List>),
    StartsWith(Literal),
    Text(Arc<TextSearch>),
    HasItem(Literal),
    IsNull,
    OfLength(Box<Predicate>),
    /// Of a map's value under that key.
    AtKey(Literal, Box<Predicate>),
}

impl Predicate {
    pub fn literals(&self) -> &[Literal] {
        use Predicate::*;
        match self {
            Less(one) | LessOrEqual(one) | Greater(one) | GreaterOrEqual(one) | StartsWith(one) => {
                std::slice::from_ref(one)
            }
            Text(search) => std::slice::from_ref(&search.operand),
            HasItem(one) => std::slice::from_ref(one),
            In(list) => &list.literals,
            IsNull => &[],
            OfLength(inner) | AtKey(_, inner) => inner.literals(),
        }
    }

    pub fn has_null(&self) -> bool {
        match self {
            Self::In(list) => list.has_null,
            other => other.literals().iter().any(Literal::is_null),
        }
    }

    /// Whether it is true of a null.
    pub fn is_null_test(&self) -> bool {
        match self {
            Self::OfLength(inner) | Self::AtKey(_, inner) => inner.is_null_test(),
            other => matches!(other, Self::IsNull),
        }
    }
}

impl Filter {
    /// True where all of `filters` are, so always if there are none.
    pub fn all(filters: impl IntoIterator<Item = Self>) -> Self {
        Self(Expression::All(filters.into_iter().map(|filter| filter.0).collect()))
    }

    /// True where any of `filters` is, so never if there are none.
    pub fn any(filters: impl IntoIterator<Item = Self>) -> Self {
        Self(Expression::Any(filters.into_iter().map(|filter| filter.0).collect()))
    }

    /// Compares two columns of the same row, by value: numbers with numbers, times with times of their kind, and
    /// strings with strings.
    pub fn compare(
        left: impl Into<ColumnPath>,
        comparison: Comparison,
        right: impl Into<ColumnPath>,
    ) -> Self {
        Self(Expression::Pair([left.into(), right.into()], comparison))
    }

    /// True where both are.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        // A long chain stays flat.
        let Expression::All(terms) = &mut self.0 else { return Self::all([self, other]) };
        terms.push(other.0);
        self
    }

    /// True where either is.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        let Expression::Any(terms) = &mut self.0 else { return Self::any([self, other]) };
        terms.push(other.0);
        self
    }

    /// The same filter, for a caller that tests the rows again. Where a file's columns can't answer it, it keeps
    /// every row rather than fail, and so does its negation.
    ///
    /// ```
    /// use bifolio::{Comparison, Filter};
    ///
    /// // In some files of a dataset, either of these may be a dictionary.
    /// let round_trips = Filter::compare("origin", Comparison::Eq, "destination").into_hint();
    /// ```
    #[must_use]
    pub fn into_hint(self) -> Self {
        Self(Expression::Hint(Box::new(self.0)))
    }

    /// The same filter for a file with other columns. `map` gives each path's counterpart there, or
    /// `None` for one that the file lacks, which then counts as null. Negate it before this, not after.
    pub fn map_columns(&self, mut map: impl FnMut(&ColumnPath) -> Option<ColumnPath>) -> Self {
        Self(self.0.map_columns(false, Missing::Null, &mut map))
    }

    /// The same where nothing is known of the columns that the file lacks, so it passes all that this does.
    pub(crate) fn relaxed(&self, mut map: impl FnMut(&ColumnPath) -> Option<ColumnPath>) -> Self {
        Self(self.0.map_columns(false, Missing::Unknown, &mut map))
    }

    /// The same filter for rows of which some predicates are known to be true, or known not to be.
    ///
    /// `verdict` is asked of each predicate in turn, and is given a way to make a filter of it alone.
    pub(crate) fn decided(&self, verdict: &mut Verdict) -> Self {
        self.0.decided(false, verdict)
    }

    /// Calls `visit` with each path that it tests.
    pub(crate) fn paths<'a>(&'a self, visit: impl FnMut(&'a ColumnPath)) {
        self.0.paths().into_iter().for_each(visit);
    }

    /// The columns that it has to compare with other columns.
    pub(crate) fn compared_paths(&self) -> impl Iterator<Item = &ColumnPath> {
        self.0.tests().into_iter().flat_map(|test| match test {
            Expression::Pair(paths, _) => paths.as_slice(),
            _ => &[],
        })
    }

    /// Whether it is true of all rows, if it is so of all or of none.
    pub(crate) fn as_constant(&self) -> Option<bool> {
        match &self.0 {
            Expression::All(terms) if terms.is_empty() => Some(true),
            Expression::Any(terms) if terms.is_empty() => Some(false),
            _ => None,
        }
    }

    fn constant(is_true: bool) -> Self {
        if is_true { Self::all([]) } else { Self::any([]) }
    }

    /// A filter on a table of bounds, such as one with a row for each partition, that keeps every row
    /// whose range may hold a match. `None` if it would keep them all.
    ///
    /// `bounds` gives the columns with the least and the greatest value of a path, which may be the same,
    /// or `None` if it has none. A range has only nulls or none.
    pub fn for_bounds(
        &self,
        mut bounds: impl FnMut(&ColumnPath) -> Option<[ColumnPath; 2]>,
    ) -> Option<Self> {
        self.0.for_bounds(false, &mut bounds)
    }
}

/// What a column counts as that has no counterpart.
#[derive(Clone, Copy)]
enum Missing {
    Null,
    Unknown,
}

type Verdict<'a> = dyn FnMut(&ColumnPath, &dyn Fn() -> Filter) -> Option<bool> + 'a;

impl Expression {
    /// Its predicates, its comparisons of columns and its hints.
    fn tests(&self) -> Vec<&Self> {
        let mut tests = Vec::new();
        let mut pending = vec![self];
        while let Some(expression) = pending.pop() {
            match expression {
                Self::Not(inner) => pending.push(inner),
                Self::All(terms) | Self::Any(terms) => pending.extend(terms),
                test => tests.push(test),
            }
        }
        tests
    }

    fn paths(&self) -> Vec<&ColumnPath> {
        let mut paths = Vec::new();
        for test in self.tests() {
            match test {
                Self::Leaf(path, _) => paths.push(path),
                Self::Pair(pair, _) => paths.extend(pair),
                Self::Hint(inner) => paths.extend(inner.paths()),
                _ => {}
            }
        }
        paths
    }

    fn decided(&self, negated: bool, verdict: &mut Verdict) -> Filter {
        let alone = || if negated { !Filter(self.clone()) } else { Filter(self.clone()) };
        let terms = match self {
            Self::Leaf(path, _) => {
                return verdict(path, &alone).map_or_else(alone, Filter::constant);
            }
            Self::Pair(..) => return alone(),
            Self::Hint(inner) => {
                let rest = inner.decided(negated, verdict);
                return if rest.as_constant().is_some() { rest } else { rest.into_hint() };
            }
            Self::Not(inner) => return inner.decided(!negated, verdict),
            Self::All(terms) | Self::Any(terms) => terms,
        };
        let needs_all = matches!(self, Self::All(_)) != negated;
        let mut terms = Vec::from_iter(terms.iter().map(|term| term.decided(negated, verdict)));
        terms.retain(|term| term.as_constant() != Some(needs_all));
        if terms.iter().any(|term| term.as_constant().is_some()) {
            return Filter::constant(!needs_all);
        }
        if needs_all { Filter::all(terms) } else { Filter::any(terms) }
    }

    fn for_bounds(
        &self,
        negated: bool,
        bounds: &mut impl FnMut(&ColumnPath) -> Option<[ColumnPath; 2]>,
    ) -> Option<Filter> {
        use Predicate::*;
        let (path, predicate) = match self {
            Self::Leaf(path, predicate) => (path, predicate),
            Self::Pair(..) | Self::Hint(_) => return None,
            Self::Not(inner) => return inner.for_bounds(!negated, bounds),
            Self::All(terms) | Self::Any(terms) => {
                let terms = terms.iter().map(|term| term.for_bounds(negated, bounds));
                if matches!(self, Self::All(_)) == negated {
                    return terms.collect::<Option<Vec<_>>>().map(Filter::any);
                }
                let known: Vec<_> = terms.flatten().collect();
                return (!known.is_empty()).then(|| Filter::all(known));
            }
        };
        let [least, greatest] = bounds(path)?;
        let leaf = |path: &ColumnPath, predicate| Filter(Self::Leaf(path.clone(), predicate));
        let deciding = match (predicate, negated) {
            _ if least == greatest => least,
            (IsNull, _) | (Less(_) | LessOrEqual(_), false) => least,
            (Greater(_) | GreaterOrEqual(_), true) => least,
            (Less(_) | LessOrEqual(_), true) | (Greater(_) | GreaterOrEqual(_), false) => greatest,
            (In(list), false) => {
                let holds = |value: &Literal| {
                    leaf(&least, LessOrEqual(value.clone()))
                        .and(leaf(&greatest, GreaterOrEqual(value.clone())))
                };
                return Some(Filter::any(list.literals.iter().map(holds)));
            }
            (In(_), true)
            | (StartsWith(_) | Text(..) | HasItem(_) | OfLength(_) | AtKey(..), _) => return None,
        };
        let test = leaf(&deciding, predicate.clone());
        Some(if negated { !test } else { test })
    }

    fn map_columns(
        &self,
        negated: bool,
        missing: Missing,
        map: &mut impl FnMut(&ColumnPath) -> Option<ColumnPath>,
    ) -> Self {
        let without_column = |is_null_test: bool| match missing {
            // A null keeps no row, whether it is negated or not.
            Missing::Null => Filter::constant(negated || is_null_test).0,
            Missing::Unknown => Filter::constant(!negated).0,
        };
        let mut each = |terms: &[Self]| {
            terms.iter().map(|term| term.map_columns(negated, missing, map)).collect()
        };
        match self {
            Self::All(terms) => Self::All(each(terms)),
            Self::Any(terms) => Self::Any(each(terms)),
            Self::Not(inner) => Self::Not(Box::new(inner.map_columns(!negated, missing, map))),
            // A column that the file lacks may be in its folder's name, and so not be null.
            Self::Hint(inner) if inner.paths().into_iter().any(|path| map(path).is_none()) => {
                Filter::constant(!negated).0
            }
            Self::Hint(inner) => Self::Hint(Box::new(inner.map_columns(negated, missing, map))),
            Self::Leaf(path, predicate) => match map(path) {
                Some(path) => Self::Leaf(path, predicate.clone()),
                None => without_column(predicate.is_null_test()),
            },
            Self::Pair(paths, comparison) => match paths.each_ref().map(map) {
                [Some(left), Some(right)] => Self::Pair([left, right], *comparison),
                _ => without_column(false),
            },
        }
    }
}

impl std::ops::Not for Filter {
    type Output = Self;

    /// True where this is false, which leaves out the rows where it is null.
    fn not(self) -> Self {
        Self(match self.0 {
            Expression::Not(inner) => *inner,
            other => Expression::Not(Box::new(other)),
        })
    }
}
