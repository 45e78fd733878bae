//! The writer's trade between size and speed.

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
    /// Smaller, and slower to write and read. A lookup still reads one chunk a leaf.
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
