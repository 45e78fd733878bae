//! Cuts the partitions of a run into slices, each of which is built, or found up to date, as one.

use crate::partition::{Layout, MOST_LISTED, Region, Set};
use crate::read::Snapshot;
use crate::{Error, ErrorKind, Result, Table};

/// A slice for each combination of the values that can be listed. Each of `parameters` has to have those.
///
/// An axis with an open end gets a slice for each point that `table` or its sources have, and one for all
/// the rest. That is only a guess at where the rows will be: the slices add up to `region` whatever it is.
/// A parameter has no slice for the rest, so there the sources have to tell all its points.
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
    let is_unlisted = |at: &&usize| !listed.contains(at) && Some(**at) != layout.axis;
    if let Some(&at) = parameters.iter().find(is_unlisted) {
        let problem = Error::invalid("the query has it as a parameter, so list its values");
        return Err(layout.columns[at].annotate(problem));
    }
    let across = each_of(region, &listed, MOST_LISTED)?;
    let Some(axis) = layout.axis else { return Ok(across) };

    let chosen = region.set(axis);
    let mut expected = Vec::new();
    let mut slices = Vec::new();
    let is_open = chosen.points(MOST_LISTED).is_none();
    let is_parameter = parameters.contains(&axis);
    if is_open {
        let sources = sources.iter().map(|source| &*source.0);
        let tells = |source: &Snapshot| counterpart(&source.layout, layout, axis).is_some();
        if is_parameter && !sources.clone().any(tells) {
            let problem = "the query has it as a parameter and no source is partitioned by it, \
                           so list its values or give both ends";
            return Err(layout.columns[axis].annotate(Error::invalid(problem)));
        }
        for source in sources.chain([table]) {
            expected.extend(expected_from(source, layout, axis, is_parameter)?);
        }
    }
    for region in across {
        let seen =
            Set::union(expected.iter().filter(|it| it.meets(&region)).map(|it| it.set(axis)));
        let guess = || Set::union([&seen.closed().within(chosen), &chosen.closed()]);
        let known = if is_open { guess() } else { chosen.clone() };
        let rest = Some(chosen.without(&known)).filter(|it| !it.is_empty() && !is_parameter);
        let most = MOST_LISTED.saturating_sub(slices.len());
        slices.extend(each_of(&region.with(axis, known), &[axis], most)?);
        slices.extend(rest.map(|rest| region.with(axis, rest)));
    }
    Ok(slices)
}

/// A part of `region` for each combination of its points along some columns.
fn each_of(region: &Region, columns: &[usize], most: usize) -> Result<Vec<Region>> {
    let problem = || format!("a run takes at most {MOST_LISTED} partitions: pick fewer");
    let too_many = || Error::new(ErrorKind::LimitExceeded, problem());
    let parts = region.points(columns, most).ok_or_else(too_many)?.into_iter().map(|key| {
        let sets = columns.iter().zip(&key).map(|(&at, point)| (at, Set::of_points([point])));
        sets.fold(region.clone(), |part, (at, set)| part.with(at, set))
    });
    Ok(parts.collect())
}

/// The column of `source` for one of `target`. They go by name, and two axes of periods go together.
fn counterpart(source: &Layout, target: &Layout, at: usize) -> Option<usize> {
    let wanted = &target.columns[at];
    let is_timed = |own: &usize| {
        Some(at) == target.axis
            && source.columns[*own].scale.period().and(wanted.scale.period()).is_some()
    };
    source.position(&wanted.declared.name).ok().or(source.axis.filter(is_timed))
}

/// The partitions that `source` has, as those of `target`. Unless it `needs_all` along the axis, a period is
/// taken for its start alone, and a value that doesn't translate is left out.
fn expected_from(
    source: &Snapshot,
    target: &Layout,
    axis: usize,
    needs_all: bool,
) -> Result<Vec<Region>> {
    let translated = |region: &Region, at: usize| {
        let own = counterpart(&source.layout, target, at);
        let listed = own.and_then(|own| Some((own, region.set(own).points(MOST_LISTED)?)));
        let Some((own, points)) = listed else { return Ok((at != axis).then(Set::all)) };
        let from = source.layout.columns[own].scale;
        let to = target.columns[at].scale;
        let first = |point| to.span(from.values(point).start());
        let whole = |point| Ok(first(point)?.start..to.span(from.values(point).end())?.end);
        let spans: Result<Vec<_>> = match needs_all && at == axis {
            true => points.iter().map(whole).collect(),
            false => Ok(points.iter().flat_map(first).collect()),
        };
        spans.map(|spans| Some(Set::of_ranges(spans))).map_err(|it| target.columns[at].annotate(it))
    };
    let mut regions = Vec::new();
    for region in source.present()? {
        let sets = (0..target.columns.len()).map(|at| translated(&region, at));
        regions.extend(sets.collect::<Result<Option<_>>>()?.map(|sets| Region { sets }));
    }
    Ok(regions)
}
