//! Cuts the partitions of a run into slices, each of which is built, or found up to date, as one.

use crate::partition::{Layout, MOST_LISTED, Region, Set};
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
    let layout = &table.layout;
    let is_listed =
        |at: &usize| Some(*at) != layout.axis && region.set(*at).points(MOST_LISTED).is_some();
    let listed = Vec::from_iter((0..layout.columns.len()).filter(is_listed));
    if let Some(&at) =
        parameters.iter().find(|at| !listed.contains(at) && Some(**at) != layout.axis)
    {
        let problem = Error::invalid("the query has it as a parameter, so list its values");
        return Err(layout.columns[at].blame(problem));
    }
    let across = each_of(region, &listed, MOST_LISTED)?;
    let Some(axis) = layout.axis else { return Ok(across) };

    let (chosen, mut expected, mut slices) = (region.set(axis), Vec::new(), Vec::new());
    let is_open = chosen.points(MOST_LISTED).is_none();
    if is_open {
        for source in sources.iter().map(|source| &*source.0).chain([table]) {
            expected.extend(expected_from(source, layout, axis)?);
        }
    }
    for region in across {
        let seen =
            Set::union(expected.iter().filter(|it| it.meets(&region)).map(|it| it.set(axis)));
        let guess = || Set::union([&seen.closed().within(chosen), &chosen.closed()]);
        let known = if is_open { guess() } else { chosen.clone() };
        let rest =
            Some(chosen.without(&known)).filter(|it| !it.is_empty() && !parameters.contains(&axis));
        slices.extend(each_of(
            &region.with(axis, known),
            &[axis],
            MOST_LISTED.saturating_sub(slices.len()),
        )?);
        slices.extend(rest.map(|rest| region.with(axis, rest)));
    }
    Ok(slices)
}

/// A part of `region` for each combination of its points along some columns.
fn each_of(region: &Region, columns: &[usize], most: usize) -> Result<Vec<Region>> {
    let too_many =
        || Error::limit(format!("a run takes at most {MOST_LISTED} partitions: pick fewer"));
    let parts = region.points(columns, most).ok_or_else(too_many)?.into_iter().map(|key| {
        let sets = columns.iter().zip(&key).map(|(&at, point)| (at, Set::of_points([point])));
        sets.fold(region.clone(), |part, (at, set)| part.with(at, set))
    });
    Ok(parts.collect())
}

/// The partitions that `source` has, as those of `target`. Columns go by name, and two axes of periods
/// go together.
fn expected_from(source: &Snapshot, target: &Layout, axis: usize) -> Result<Vec<Region>> {
    let layout = &source.layout;
    let counterpart = |at: usize| {
        let (wanted, own) = (&target.columns[at], |own: &usize| layout.columns[*own].scale);
        let is_timed =
            |it: &usize| at == axis && own(it).period().and(wanted.scale.period()).is_some();
        layout.position(&wanted.declared.name).ok().or(layout.axis.filter(is_timed))
    };
    let translated = |region: &Region, at: usize| {
        let own = counterpart(at)?;
        let values = region.set(own).points(MOST_LISTED)?.into_iter();
        let values = values.map(|point| layout.columns[own].scale.time_or_value(&point));
        Some(Set::of_ranges(values.filter_map(|value| target.columns[at].scale.span(&value).ok())))
    };
    let regions = source.present()?.into_iter().filter_map(|region| {
        let set = |at| translated(&region, at).or_else(|| (at != axis).then(Set::all));
        Some(Region { sets: (0..target.columns.len()).map(set).collect::<Option<_>>()? })
    });
    Ok(regions.collect())
}
