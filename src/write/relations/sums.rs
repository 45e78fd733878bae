//! Looks for one or two columns whose sum, difference or product is close to another.

use super::sample::{Found, Sampled};
use crate::format::MAX_EXPONENT;
use crate::format::proto::Relation;
use crate::format::proto::relation::Form;
use crate::wire::bit_width;

/// The rows that a first look goes by.
const PROBE_ROWS: usize = 32;
/// How many of the best-looking first terms get a second one tried.
const FIRST_TERMS: usize = 3;

type Probe = [i64; PROBE_ROWS];

/// A column of numbers, and those in the rows of the probe.
#[derive(Clone, Copy)]
struct Probed<'a> {
    column: &'a Sampled,
    probe: Probe,
}

/// A multiple of one column, and what it leaves of the numbers that it was fitted to.
struct Fit<'a> {
    column: &'a Sampled,
    factor: i64,
    rest: Probe,
    /// About the bits that those take together.
    bits: u32,
}

pub fn find(column: &Sampled, others: &[&Sampled], found: &mut Vec<Found>) {
    let with_values = Vec::from_iter((0..column.keys.len()).filter(|&row| column.keys[row] != 0));
    let probe = |column| probe(column, &with_values);
    let Some(own) = probe(column) else { return };
    let others = Vec::from_iter(others.iter().copied().filter_map(probe));
    let mut propose = |form: Form, terms: &[(&Sampled, i64)], shift| {
        let references = Vec::from_iter(terms.iter().map(|term| term.0));
        let terms = terms.iter().map(|(column, factor)| column.term(*factor)).collect();
        let relation = Relation { form: form.into(), terms, shift };
        let measure = |relation: &_| residual_bits(column, relation, &references, &with_values);
        column.propose(relation, &references, measure, found);
    };

    let own_bits = spread_bits(own.probe);
    // Measuring is slow, and a term that saves less than its own price seldom proves worth it.
    let least_gain = (0.8 * column.price(PROBE_ROWS)).max(PROBE_ROWS as f64 / 2.0) as u32;
    let gains = |fit: &Fit, over: u32| fit.bits + least_gain < over;
    for first in best_fits(&own.probe, &others, FIRST_TERMS) {
        let term = (first.column, first.factor);
        if gains(&first, own_bits) {
            propose(Form::Sum, &[term], 0);
        }
        let second = best_fits(&first.rest, &others, 1).pop();
        if let Some(second) = second.filter(|second| gains(second, first.bits.min(own_bits))) {
            propose(Form::Sum, &[term, (second.column, second.factor)], 0);
        }
    }
    let pairs = (0..others.len()).flat_map(|a| (a..others.len()).map(move |b| [a, b]));
    let mut products = pairs.map(|pair| pair.map(|at| &others[at])).filter_map(|[a, b]| {
        Some(([(a.column, 0), (b.column, 0)], product_shift(&own.probe, &a.probe, &b.probe)?))
    });
    if let Some((terms, shift)) = products.next() {
        propose(Form::Product, &terms, shift);
    }
}

fn probe<'a>(column: &'a Sampled, rows: &[usize]) -> Option<Probed<'a>> {
    let integers = column.integers.as_ref().filter(|_| rows.len() >= PROBE_ROWS)?;
    Some(Probed {
        column,
        probe: std::array::from_fn(|at| integers[rows[at * rows.len() / PROBE_ROWS]]),
    })
}

fn best_fits<'a>(target: &Probe, others: &[Probed<'a>], count: usize) -> Vec<Fit<'a>> {
    let mut fits = Vec::from_iter(others.iter().filter_map(|other| fit(target, other)));
    fits.sort_by_key(|fit| fit.bits);
    fits.truncate(count);
    fits
}

/// Takes the median of the slopes between pairs of rows, which exceptions don't move.
fn fit<'a>(target: &Probe, &Probed { column, ref probe }: &Probed<'a>) -> Option<Fit<'a>> {
    const PAIRS: usize = PROBE_ROWS / 2;
    let rise = |numbers: &Probe, at: usize| numbers[at + PAIRS].wrapping_sub(numbers[at]) as f64;
    let rising = (0..PAIRS).filter(|&at| rise(probe, at) != 0.0);
    let mut slopes =
        Vec::from_iter(rising.map(|at| (rise(target, at) / rise(probe, at)).round() as i64));
    slopes.sort_unstable();
    let factor = *slopes.get(slopes.len() / 2).filter(|&&factor| factor != 0)?;
    let rest = std::array::from_fn(|at| target[at].wrapping_sub(probe[at].wrapping_mul(factor)));
    Some(Fit { column, factor, rest, bits: spread_bits(rest) })
}

/// The bits of each number's distance from their median.
fn spread_bits(mut numbers: Probe) -> u32 {
    let median = *numbers.select_nth_unstable(PROBE_ROWS / 2).1;
    numbers.iter().map(|number| bit_width(number.abs_diff(median))).sum()
}

/// The power of ten that turns the products of `a` and `b` into about `target`, if one does.
fn product_shift(target: &Probe, a: &Probe, b: &Probe) -> Option<i32> {
    let ratio = |at: usize| target[at] as f64 / (a[at] as f64 * b[at] as f64);
    let is_near = |ratio: f64, other: f64| (ratio / other - 1.0).abs() < 0.02;
    let mut ratios = (0..PROBE_ROWS).filter(|&at| target[at].unsigned_abs() > 32).map(ratio);
    let [first, second, third] = [ratios.next()?, ratios.next()?, ratios.next()?];
    let usual = [(first, second), (first, third), (second, third)]
        .into_iter()
        .find(|&(a, b)| is_near(a, b))?
        .0;
    (0..=MAX_EXPONENT).find_map(|exponent| {
        let power = 10u64.pow(exponent) as f64;
        let shift = exponent as i32;
        is_near(usual, power).then_some(shift).or(is_near(usual, 1.0 / power).then_some(-shift))
    })
}

/// For each row of the sample, of which `rows` have a value.
fn residual_bits(
    column: &Sampled,
    relation: &Relation,
    references: &[&Sampled],
    rows: &[usize],
) -> f64 {
    let mut inputs = references.iter().map(|reference| reference.integers.clone());
    let predicted = relation.predict(|_| Ok(inputs.next().flatten().unwrap_or_default()));
    let Some((integers, predicted)) = column.integers.as_ref().zip(predicted.ok()) else {
        return f64::INFINITY;
    };
    let residuals = rows.iter().map(|&row| integers[row].wrapping_sub(predicted[row]));
    column.bits_of(residuals.collect()) * rows.len() as f64 / integers.len() as f64
}
