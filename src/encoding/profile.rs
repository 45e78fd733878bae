//! The writer's trades: size against speed, and against the releases that can read a file.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// How the writer trades size against the speed of reading.
///
/// ```
/// assert_eq!("compact".parse::<bifolio::Profile>().unwrap().to_string(), "compact");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Small, and as fast to read as can be.
    #[default]
    Balanced,
    /// Smaller, and slower to write and read. A lookup still reads only the chunks of its row.
    Compact,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Balanced => "balanced",
            Self::Compact => "compact",
        })
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "balanced" => Ok(Self::Balanced),
            "compact" => Ok(Self::Compact),
            _ => Err(Error::invalid(format!("no profile {name:?}: use balanced or compact"))),
        }
    }
}

/// The releases that have to be able to read a file.
///
/// ```
/// use bifolio::{Compatibility, WriterOptions};
///
/// let options = WriterOptions::default().compatibility(Compatibility::Release1);
/// assert_eq!("1".parse::<Compatibility>().unwrap(), Compatibility::Release1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compatibility {
    /// This release and later ones. Any encoding may be used.
    #[default]
    Latest,
    /// The first release too. Files are larger.
    Release1,
}

impl fmt::Display for Compatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Latest => "latest",
            Self::Release1 => "1",
        })
    }
}

impl FromStr for Compatibility {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "latest" => Ok(Self::Latest),
            "1" => Ok(Self::Release1),
            _ => Err(Error::invalid(format!("no compatibility {name:?}: use 1 or latest"))),
        }
    }
}
