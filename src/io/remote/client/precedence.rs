//! Lets explicit options beat the environment.
//!
//! Setting them last isn't enough. Where two keys decide one matter, such as an endpoint or a way to
//! sign in, a builder prefers one of them whatever their order, and that one may be a variable.

use std::str::FromStr;

use object_store::Result;

use super::settings::{Environment, is_off};

/// The keys that decide one matter, in tiers, from those that the builder prefers to those that it uses last.
pub type Ranking<K> = &'static [&'static [K]];

/// A cloud's settings, by the keys of its builder.
pub struct Config<K> {
    pub explicit: Vec<(K, String)>,
    pub inherited: Vec<(K, String)>,
}

impl<K: Copy + PartialEq + FromStr<Err = object_store::Error>> Config<K> {
    /// An option with an unknown key is an error, and a variable with one is none of ours.
    pub fn new(
        options: &[(String, String)],
        environment: &Environment,
        prefix: &str,
    ) -> Result<Self> {
        let explicit = options.iter().map(|(key, value)| Ok((key.parse()?, value.clone())));
        let inherited = environment.with_prefix(prefix).filter_map(|(name, value)| {
            Some((name.to_ascii_lowercase().parse().ok()?, value.into()))
        });
        Ok(Self { explicit: explicit.collect::<Result<_>>()?, inherited: inherited.collect() })
    }

    /// The options, and the variables that the builder wouldn't prefer to one of them.
    pub fn resolve(mut self, rankings: &[Ranking<K>]) -> Vec<(K, String)> {
        for (key, value) in &self.explicit {
            self.inherited.retain(|(variable, _)| variable != key);
            // A flag that is off chooses nothing.
            if !is_off(value) {
                self.inherited.retain(|(variable, _)| !outranks(rankings, variable, key));
            }
        }
        self.inherited.extend(self.explicit);
        self.inherited
    }
}

fn outranks<K: PartialEq>(rankings: &[Ranking<K>], one: &K, other: &K) -> bool {
    rankings.iter().any(|ranking| {
        let tier = |key| ranking.iter().position(|tier| tier.contains(key));
        tier(one).zip(tier(other)).is_some_and(|(one, other)| one < other)
    })
}
