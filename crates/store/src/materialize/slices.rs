//! Cuts the partitions of a run into slices, each of which is built, or found up to date, as one.

use crate::partition::{Layout, MOST_LISTED, Point, Region, Set};
use crate::read::Snapshot;
use crate::{Error, Result, Table};

/// A slice for each combination of the values that can be listed. Each of `parameters` has to have those.
///
/// An axis with an open end gets a slice for each point that `table` or its sources have, and one for all
/// the rest. That is only a guess at where the rows will be: the slices add up to `region` whatever it is.
pub fn slices(
    table: &Snapshot,
    region: &Region,
    parameters: &[usize],
    sources: &[Table],
) -> Result<Vec<Region>> {
    let (layout, mut parts) = (&table.layout, vec![region.clone()]);
    if let Some(axis) = layout.axis.filter(|&axis| region.set(axis).points(MOST_LISTED).is_none()) {
        let chosen = region.set(axis);
        let seen =
            sources.iter().map(|it| &*it.0).chain([table]).map(|it| seen_in(it, layout, axis));
        let seen = Set::union(&seen.collect::<Result<Vec<_>>>()?);
        let known = Set::union([&seen.within(chosen), &chosen.closed()]);
        let rest =
            Some(chosen.without(&known)).filter(|it| !it.is_empty() && !parameters.contains(&axis));
        parts = [known].into_iter().chain(rest).map(|set| region.with(axis, set)).collect();
    }
    let mut slices = Vec::new();
    for (part, is_rest) in parts.iter().zip([false, true]) {
        let is_listed = |at: &usize| match Some(*at) == layout.axis {
            true => !is_rest,
            false => part.set(*at).points(MOST_LISTED).is_some(),
        };
        let listed = Vec::from_iter((0..layout.columns.len()).filter(is_listed));
        if let Some(&at) = parameters.iter().find(|at| !listed.contains(at)) {
            let problem = Error::invalid("the query has it as a parameter, so list its values");
            return Err(layout.columns[at].blame(problem));
        }
        let keys = part.points(&listed, MOST_LISTED).ok_or_else(|| {
            Error::limit(format!("a run takes at most {MOST_LISTED} partitions: pick fewer"))
        })?;
        slices.extend(keys.iter().map(|key| {
            let sets = listed.iter().zip(key).map(|(&at, point)| (at, Set::of_points([point])));
            sets.fold(part.clone(), |slice, (at, set)| slice.with(at, set))
        }));
    }
    Ok(slices)
}

/// The points of `target`'s axis at which `source` has partitions: by its column of that name, or else by
/// its own axis if both are of periods.
fn seen_in(source: &Snapshot, target: &Layout, axis: usize) -> Result<Set> {
    let (wanted, layout) = (&target.columns[axis], &source.layout);
    let is_timed =
        |at: &usize| layout.columns[*at].scale.period().and(wanted.scale.period()).is_some();
    let Some(at) = layout.position(&wanted.declared.name).ok().or(layout.axis.filter(is_timed))
    else {
        return Ok(Set::default());
    };
    let present = source.present()?;
    let points = present.iter().filter_map(|region| region.set(at).points(MOST_LISTED)).flatten();
    let span =
        |point: Point| wanted.scale.span(&layout.columns[at].scale.time_or_value(&point)).ok();
    Ok(Set::of_ranges(points.filter_map(span)).closed())
}
