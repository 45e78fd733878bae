//! Whether 1,234 is a thousand and 03/04/2024 is in March: by evidence, or else by asking.

use anyhow::{Result, bail};
use arrow_schema::DataType;

use super::tally::{Example, Kind};
use super::{DateOrder, Shape, Style, Tally, time};

const POINT: usize = Style::POINT_OR_MONTH_FIRST;
const COMMA: usize = Style::COMMA_OR_DAY_FIRST;
const DAY_FIRST: usize = Style::COMMA_OR_DAY_FIRST;

/// What a file's delimiter says about its decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// Commas: where they are decimal marks, programs use another delimiter.
    Points,
    /// Semicolons, which are used with both marks.
    Either,
    /// Others. Nearly all that write 1.234 in them mean a fraction.
    MostlyPoints,
}

/// The rival styles that some column fits alone, as 2,5 and 25/03/2024 do.
#[derive(Default)]
struct Votes {
    numbers: [bool; 2],
    dates: [bool; 2],
}

impl Votes {
    fn of(shape: &mut Shape, is_text: impl Fn(&str) -> bool) -> Self {
        let mut votes = Self::default();
        for (path, tally) in shape.tallies("") {
            if let Some(rival) = sole_rival(tally).filter(|_| !is_text(&path)) {
                let topic = if is_numeric(tally) { &mut votes.numbers } else { &mut votes.dates };
                topic[rival] = true;
            }
        }
        votes
    }
}

fn only(rivals: [bool; 2]) -> Option<usize> {
    (rivals[0] != rivals[1]).then_some(usize::from(rivals[1]))
}

fn sole_rival(tally: &Tally) -> Option<usize> {
    only(tally.kinds.map(|kinds| kinds.best() != Kind::Text))
}

fn is_numeric(tally: &Tally) -> bool {
    tally.kinds.iter().any(|kinds| matches!(kinds.best(), Kind::Integer | Kind::Float))
}

/// Chooses a style for each column of one file that needs one. Other files have no say, as they may be from
/// another country. Some columns are `given` their type. Returns notes on what a user may not expect.
pub fn settle(
    shape: &mut Shape,
    habit: Habit,
    given: impl Fn(&str) -> Option<DataType>,
) -> Result<Vec<String>> {
    let is_text = |path: &str| given(path).is_some_and(|given| given.is_string());
    let votes = Votes::of(shape, is_text);
    let mut notes = Vec::new();
    for (path, tally) in shape.tallies("") {
        let given = given(&path);
        if tally.chosen.is_some() || is_text(&path) {
            continue;
        }
        let is_number = is_numeric(tally);
        let winner = only(if is_number { votes.numbers } else { votes.dates });
        match (sole_rival(tally), tally.disputed.clone()) {
            // Among numbers with points, "1,2" is a list.
            (Some(COMMA), _) if is_number && habit == Habit::Points && votes.numbers[POINT] => {
                notes.push(format!("column {path:?} is text, as others have decimal points"));
                tally.choose(POINT);
            }
            (Some(COMMA), _) if is_number && habit == Habit::Points => {
                let other = "--decimal point or --type can say otherwise";
                notes.push(format!("column {path:?} is read with decimal commas; {other}"));
                tally.choose(COMMA);
            }
            (Some(rival), _) => tally.choose(rival),
            // A decimal holds more digits than any kind of number that is tallied.
            (None, _)
                if tally.kind() == Kind::Text && given.is_some_and(|given| given.is_numeric()) =>
            {
                match habit {
                    Habit::Points => tally.choose(POINT),
                    _ => only(votes.numbers).into_iter().for_each(|rival| tally.choose(rival)),
                }
            }
            (None, _) if tally.kind() == Kind::Text => {
                notes.extend(tally.spoiler.iter().map(|cell| {
                    format!("{} makes the column text; --type can say otherwise", cell.at(&path))
                }));
            }
            (None, Some(cell)) if is_number => {
                tally.choose(decimal_mark(&cell, &path, habit, winner, &mut notes)?);
            }
            (None, Some(cell)) => match has_dots(&cell).then_some(DAY_FIRST).or(winner) {
                Some(rival) => tally.choose(rival),
                None => bail!(
                    "{} could have the day or the month first; pass --date-order dmy or mdy",
                    cell.at(&path)
                ),
            },
            (None, None) => {}
        }
        if tally.chosen.is_some()
            && let Some(cell) = tally.telling.as_ref().filter(|cell| may_start_with_year(cell))
        {
            let other = "--date-order ymd puts it first";
            notes.push(format!("{} is read with the year last; {other}", cell.at(&path)));
        }
    }
    Ok(notes)
}

/// No country writes the month first with dots.
fn has_dots(date: &Example) -> bool {
    date.text.trim().trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.')
}

/// As 24-03-25 may, with a year of two digits.
fn may_start_with_year(date: &Example) -> bool {
    let style = Style { order: Some(DateOrder::Ymd), ..Style::default() };
    let parses = |style| time::parse(date.text.trim(), style).is_some();
    parses(style.forced()) && !parses(style)
}

fn decimal_mark(
    cell: &Example,
    path: &str,
    habit: Habit,
    winner: Option<usize>,
    notes: &mut Vec<String>,
) -> Result<usize> {
    match (winner, habit) {
        (Some(POINT), _) => Ok(POINT),
        (Some(COMMA), Habit::Either | Habit::MostlyPoints) => Ok(COMMA),
        (None, Habit::Points | Habit::MostlyPoints) if cell.text.contains('.') => Ok(POINT),
        (None, Habit::Points) => {
            let other = "--decimal comma makes it a fraction";
            notes.push(format!("{} is read as thousands; {other}", cell.at(path)));
            Ok(POINT)
        }
        _ => bail!(
            "{} could be thousands or a fraction; pass --decimal point or comma",
            cell.at(path)
        ),
    }
}
