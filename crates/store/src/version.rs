//! What names a table's rows at one moment.

use std::fmt;

/// A version of the store, the [exact version](crate::Table::exact_version) of a snapshot, or a tag.
///
/// It converts from a number, and from the text that it displays as. Any other text is a tag.
///
/// ```
/// use bifolio_store::Version;
///
/// assert_eq!(Version::from("17"), Version::from(17));
/// assert_eq!(Version::from("17+250@42").to_string(), "17+250@42");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub(crate) Moment);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Moment {
    Commit(u64),
    /// With so many rows that were then in the log, in the slots before `log_end`.
    Logged {
        commit: u64,
        rows: u64,
        log_end: u64,
    },
    Tag(String),
}

fn parse(text: &str) -> Option<Moment> {
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    let Some((commit, logged)) = text.split_once('+') else {
        return number(text).map(Moment::Commit);
    };
    let (rows, log_end) = logged.split_once('@')?;
    Some(Moment::Logged { commit: number(commit)?, rows: number(rows)?, log_end: number(log_end)? })
}

impl From<u64> for Version {
    fn from(commit: u64) -> Self {
        Self(Moment::Commit(commit))
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        Self(parse(text).unwrap_or_else(|| Moment::Tag(text.into())))
    }
}

impl From<&String> for Version {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Moment::Commit(commit) => commit.fmt(f),
            Moment::Logged { commit, rows, log_end } => write!(f, "{commit}+{rows}@{log_end}"),
            Moment::Tag(tag) => tag.fmt(f),
        }
    }
}
