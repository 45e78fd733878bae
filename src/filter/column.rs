//! The ways to make a filter of a column.

use super::Literal;
use super::list::List;
use super::pattern::{TextSearch, TextTest};
use super::predicate::{Expression, Filter, Predicate};
use crate::ColumnPath;

/// Starts a [`Filter`] on a column or on a field of a struct.
pub fn column(path: impl Into<ColumnPath>) -> Column {
    Column { path: path.into(), lenses: Vec::new() }
}

/// What a [`Filter`] tests. Floats compare as in IEEE 754: NaN equals nothing, and -0.0 equals 0.0.
#[derive(Clone, Debug)]
pub struct Column {
    path: ColumnPath,
    /// From the column to what is tested.
    lenses: Vec<Lens>,
}

#[derive(Clone, Debug)]
enum Lens {
    Length,
    Key(Literal),
}

impl Column {
    fn test(self, predicate: Predicate) -> Filter {
        let through = |inner, lens| match lens {
            Lens::Length => Predicate::OfLength(Box::new(inner)),
            Lens::Key(key) => Predicate::AtKey(key, Box::new(inner)),
        };
        Filter(Expression::Leaf(self.path, self.lenses.into_iter().rev().fold(predicate, through)))
    }

    /// `length(column)`: the characters of a string, the bytes of a binary value, or the items of a list or a map.
    #[must_use]
    pub fn length(mut self) -> Self {
        self.lenses.push(Lens::Length);
        self
    }

    /// `column[key]`: a map's first value under that key, which is null if it has none.
    #[must_use]
    pub fn get(mut self, key: impl Into<Literal>) -> Self {
        self.lenses.push(Lens::Key(key.into()));
        self
    }

    /// `column = value`
    pub fn eq(self, value: impl Into<Literal>) -> Filter {
        self.is_in([value])
    }

    /// `column <> value`
    pub fn ne(self, value: impl Into<Literal>) -> Filter {
        !self.eq(value)
    }

    /// `column < value`
    pub fn lt(self, value: impl Into<Literal>) -> Filter {
        self.test(Predicate::Less(value.into()))
    }

    /// `column <= value`
    pub fn le(self, value: impl Into<Literal>) -> Filter {
        self.test(Predicate::LessOrEqual(value.into()))
    }

    /// `column > value`
    pub fn gt(self, value: impl Into<Literal>) -> Filter {
        self.test(Predicate::Greater(value.into()))
    }

    /// `column >= value`
    pub fn ge(self, value: impl Into<Literal>) -> Filter {
        self.test(Predicate::GreaterOrEqual(value.into()))
    }

    /// `column BETWEEN low AND high`, both included.
    pub fn between(self, low: impl Into<Literal>, high: impl Into<Literal>) -> Filter {
        self.clone().ge(low).and(self.le(high))
    }

    /// `column IN (values)`
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Filter {
        self.test(Predicate::In(List::new(values.into_iter().map(Into::into).collect())))
    }

    /// Whether a string or binary value starts with `prefix`.
    pub fn starts_with(self, prefix: impl Into<Literal>) -> Filter {
        self.test(Predicate::StartsWith(prefix.into()))
    }

    /// Whether a string or binary value ends with `suffix`.
    pub fn ends_with(self, suffix: impl Into<Literal>) -> Filter {
        self.test(Predicate::Text(TextSearch::new(TextTest::EndsWith, suffix.into())))
    }

    /// Whether a string or binary value has `part` anywhere in it.
    pub fn contains(self, part: impl Into<Literal>) -> Filter {
        self.test(Predicate::Text(TextSearch::new(TextTest::Contains, part.into())))
    }

    /// `column LIKE pattern`, in which `%` stands for any text and `_` for any character. After `escape`, a
    /// character stands for itself.
    pub fn like(self, pattern: &str, escape: Option<char>) -> Filter {
        let is_plain =
            |text: &str| !text.chars().any(|c| c == '%' || c == '_' || Some(c) == escape);
        let prefix = pattern.trim_end_matches('%');
        let part = prefix.trim_start_matches('%');
        // Statistics and a key index can answer the first two.
        match () {
            () if is_plain(pattern) => self.eq(pattern),
            () if escape != Some('%') && is_plain(prefix) => self.starts_with(prefix),
            () if escape != Some('%') && is_plain(part) && pattern.ends_with('%') => {
                self.contains(part)
            }
            () if escape != Some('%') && is_plain(part) => self.ends_with(part),
            () => {
                let start = pattern.split(|c| c == '%' || c == '_' || Some(c) == escape).next();
                let bounds = start
                    .filter(|start| !start.is_empty())
                    .map(|start| self.clone().starts_with(start));
                let like = TextTest::Like { escape, ignores_case: false };
                Filter::all(
                    bounds
                        .into_iter()
                        .chain([self.test(Predicate::Text(TextSearch::new(like, pattern.into())))]),
                )
            }
        }
    }

    /// `column ILIKE pattern`: [`like`](Self::like), but for the case of letters.
    pub fn ilike(self, pattern: &str, escape: Option<char>) -> Filter {
        self.test(Predicate::Text(TextSearch::new(
            TextTest::Like { escape, ignores_case: true },
            pattern.into(),
        )))
    }

    /// Whether a regular expression, in the syntax of the `regex` crate, matches any part of a string.
    pub fn regexp_matches(self, expression: impl Into<Literal>) -> Filter {
        self.test(Predicate::Text(TextSearch::new(TextTest::Regex, expression.into())))
    }

    /// Whether any item of a list equals `value`.
    pub fn array_contains(self, value: impl Into<Literal>) -> Filter {
        self.test(Predicate::HasItem(value.into()))
    }

    /// `column IS NULL`. A field of a null struct is null.
    pub fn is_null(self) -> Filter {
        self.test(Predicate::IsNull)
    }

    /// `column IS NOT NULL`
    pub fn is_not_null(self) -> Filter {
        !self.is_null()
    }
}
