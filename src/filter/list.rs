//! The list of an `IN`. A long one is sorted and hashed once, however many files it is bound to.

use std::fmt;
use std::sync::Arc;

use arrow_schema::DataType;
use once_cell::race::OnceBox;

use super::Literal;
use super::points::{MAX_SEARCHED_EDGES, Points};
use crate::column::LeafShape;
use crate::encoding::ValueType;
use crate::{Error, Result, check_interrupt};

pub struct List {
    pub literals: Vec<Literal>,
    pub has_null: bool,
    /// The same list for a column of UUIDs.
    pub for_uuids: OnceBox<Arc<List>>,
    /// For the first type that it was bound to.
    points: OnceBox<(DataType, Option<Arc<Points>>)>,
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.literals.fmt(f)
    }
}

impl List {
    pub fn new(literals: Vec<Literal>) -> Arc<Self> {
        let has_null = literals.contains(&Literal::NULL);
        Arc::new(Self { literals, has_null, for_uuids: OnceBox::new(), points: OnceBox::new() })
    }

    /// The values of a leaf that equal any of its constants, if it is long.
    pub fn points(
        &self,
        leaf: &LeafShape,
        mismatch: impl Fn(&Literal) -> Error,
    ) -> Result<Option<Arc<Points>>> {
        if 2 * self.literals.len() <= MAX_SEARCHED_EDGES {
            return Ok(None);
        }
        let find = || Ok::<_, Error>(self.find_points(leaf, &mismatch)?.map(Arc::new));
        let find_first = || Ok::<_, Error>(Box::new((leaf.data_type.clone(), find()?)));
        let (first_type, points) = self.points.get_or_try_init(find_first)?;
        if *first_type == leaf.data_type { Ok(points.clone()) } else { find() }
    }

    /// `None` if its strings are more than the offsets of a leaf's values can count.
    fn find_points(
        &self,
        leaf: &LeafShape,
        mismatch: impl Fn(&Literal) -> Error,
    ) -> Result<Option<Points>> {
        let constants = self.literals.iter().filter(|literal| !literal.is_null()).enumerate();
        // A check may read the clock, which takes longer than a constant does.
        let check_now_and_then =
            |at: usize| if at.is_multiple_of(64) { check_interrupt() } else { Ok(()) };
        if leaf.value_type == ValueType::Bytes {
            let strings = constants.map(|(at, literal)| {
                check_now_and_then(at)?;
                literal.as_bytes().ok_or_else(|| mismatch(literal))
            });
            let strings = strings.collect::<Result<Vec<_>>>()?;
            let bytes: usize = strings.iter().map(|string| string.len()).sum();
            return u32::try_from(bytes).ok().map(|_| Points::of_strings(&strings)).transpose();
        }
        let equal_keys = constants.map(|(at, literal)| {
            check_now_and_then(at)?;
            let place = literal.among_keys(&leaf.data_type, leaf.value_type);
            Ok(place.ok_or_else(|| mismatch(literal))?.unwrap_or_default())
        });
        Points::of_keys(equal_keys, leaf.value_type).map(Some)
    }
}
