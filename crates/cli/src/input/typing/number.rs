//! Numbers as people and programs spell them. What would lose a digit as a number isn't one.

use std::borrow::Cow;

use arrow_buffer::i256;

use super::{Mark, Style, Value};

/// A double gives back any decimal of this many digits.
pub const SAFE_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; SAFE_DIGITS] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

#[inline]
pub fn parse(text: &str, style: Style) -> Option<Value> {
    let plain = match text.len() <= SAFE_DIGITS {
        true => short_and_plain(text.as_bytes(), style),
        false => long_and_plain(text, style),
    };
    plain.or_else(|| any_spelling(text.trim(), style))
}

fn symbol(mark: Mark) -> u8 {
    if mark == Mark::Point { b'.' } else { b',' }
}

/// Nearly every number in a file, in one loop.
#[inline]
fn short_and_plain(text: &[u8], style: Style) -> Option<Value> {
    let (is_negative, digits) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
    if matches!(digits, [] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let mut all = 0;
    let mut decimals = 0;
    for (at, &byte) in digits.iter().enumerate() {
        if byte.is_ascii_digit() {
            all = all * 10 + i64::from(byte - b'0');
        } else if decimals == 0 && at + 1 < digits.len() && Some(byte) == style.mark.map(symbol) {
            decimals = digits.len() - at - 1;
        } else {
            return None;
        }
    }
    if decimals == 0 {
        return Some(Value::Integer(if is_negative { -all } else { all }));
    }
    // Both are exact, so the quotient is the nearest double.
    let size = all as f64 / POWERS_OF_TEN[decimals];
    Some(Value::Float(if is_negative { -size } else { size }))
}

/// A double with all its digits, as programs print it.
fn long_and_plain(text: &str, style: Style) -> Option<Value> {
    let body = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let point = body.iter().position(|byte| !byte.is_ascii_digit())?;
    let leading = body.iter().take_while(|byte| b"0.".contains(byte)).count();
    // An exponent is counted as digits too, which errs on the safe side.
    let digits = body.len() - leading - usize::from(leading <= point);
    let is_plain = body[point] == b'.' && (body[0] != b'0' || point == 1);
    if !is_plain
        || style.mark != Some(Mark::Point)
        || !is_measurement(digits, body.len() - point - 1)
    {
        return None;
    }
    text.parse().ok().filter(|float: &f64| float.is_normal()).map(Value::Float)
}

/// Programs print doubles with up to 17 digits. With few decimals it may be money, whose cents count.
fn is_measurement(digits: usize, decimals: usize) -> bool {
    digits <= 17 && decimals > 4
}

/// The parts of a number, as they were written.
struct Spelled<'a> {
    is_negative: bool,
    whole: Cow<'a, str>,
    fraction: &'a str,
    /// With its `e`.
    exponent: &'a str,
}

impl<'a> Spelled<'a> {
    fn of(text: &'a str, style: Style) -> Option<Self> {
        let (is_negative, body) = split_sign(text, style);
        let (whole, rest) = split_whole(body, style.mark)?;
        let (fraction, exponent) = match rest.as_bytes() {
            [mark, b'0'..=b'9', ..] if Some(*mark) == style.mark.map(symbol) => {
                split_digits(&rest[1..])
            }
            _ => ("", rest),
        };
        let has_bare_exponent = matches!(exponent.as_bytes(), [_, b'0'..=b'9', ..]);
        // As 007, +4712345678 and 2310009E13 are.
        let is_code = (whole.len() > 1 && whole.starts_with('0'))
            || (fraction.is_empty()
                && (text.starts_with('+') || (whole.len() > 3 && has_bare_exponent)));
        let is_number = matches!(exponent.as_bytes(), [] | [b'e' | b'E', ..])
            && (style.is_forced || !is_code)
            && whole.len() + fraction.len() > 0;
        is_number.then_some(Self { is_negative, whole, fraction, exponent })
    }
}

/// The number times ten to the `scale`, if that is whole. It goes by the digits, which a float would change.
pub fn decimal(text: &str, style: Style, scale: i8) -> Option<i256> {
    let spelled = |style| Spelled::of(text.trim(), style);
    // It may have too many digits to have told its column's mark.
    let in_one_way = || style.rivals().map(spelled).into_iter().reduce(Option::xor)?;
    let Spelled { is_negative, whole, fraction, exponent } = spelled(style).or_else(in_one_way)?;
    let exponent: i16 = exponent.get(1..).map_or(Ok(0), str::parse).ok()?;
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(i256::ZERO);
    }
    let zeros =
        i64::from(scale) + i64::from(exponent) + whole.len() as i64 - significant.len() as i64;
    let unit = i256::from_i128(if is_negative { -1 } else { 1 });
    let unit = unit.checked_mul(i256::from_i128(10).checked_pow(zeros.try_into().ok()?)?)?;
    i256::from_string(significant)?.checked_mul(unit)
}

fn any_spelling(text: &str, style: Style) -> Option<Value> {
    let (is_negative, body) = split_sign(text, style);
    let signed = |size: f64| Value::Float(if is_negative { -size } else { size });
    if body.starts_with(['n', 'N', 'i', 'I']) {
        return body.parse().ok().map(signed);
    }
    let Spelled { whole, fraction, exponent, .. } = Spelled::of(text, style)?;
    if fraction.is_empty() && exponent.is_empty() {
        let size = whole.parse::<i128>().ok();
        match size.and_then(|size| i64::try_from(if is_negative { -size } else { size }).ok()) {
            Some(integer) => return Some(Value::Integer(integer)),
            None if !style.is_forced => return None,
            None => {}
        }
    }
    let size: f64 = match whole {
        Cow::Borrowed(_) if style.mark != Some(Mark::Comma) => body.parse().ok()?,
        _ => format!("{whole}.{fraction}{exponent}").parse().ok()?,
    };
    let is_kept = style.is_forced || keeps_digits(size, &whole, fraction);
    (size.is_finite() && is_kept).then(|| signed(size))
}

fn without_currency(text: &str, style: Style) -> &str {
    if style.is_forced { text.trim_matches(['$', '€', '£', '¥', '₹']).trim() } else { text }
}

fn split_sign(text: &str, style: Style) -> (bool, &str) {
    let text = without_currency(text, style);
    let as_accountants_do = || {
        let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        in_brackets.or(text.strip_suffix('-')).filter(|_| style.is_forced)
    };
    let negative = text.strip_prefix(['-', '\u{2212}']).or_else(as_accountants_do);
    let body = negative.or(text.strip_prefix('+')).unwrap_or(text);
    (negative.is_some(), without_currency(body, style))
}

#[inline]
pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The digits before the decimal mark, less what separates their thousands, and the rest.
fn split_whole(text: &str, mark: Option<Mark>) -> Option<(Cow<'_, str>, &str)> {
    let (first, mut rest) = split_digits(text);
    let separator = match (rest.chars().next(), mark) {
        (Some(','), Some(Mark::Point)) => ',',
        (Some('.'), Some(Mark::Comma)) => '.',
        (Some(other @ (' ' | '\u{A0}' | '\u{202F}' | '\'' | '\u{2019}')), _) => other,
        _ => return Some((first.into(), rest)),
    };
    let mut groups = vec![first];
    while let Some((group, after)) = rest.strip_prefix(separator).map(split_digits) {
        groups.push(group);
        rest = after;
    }
    let [_, middle @ .., last] = groups.as_slice() else { return None };
    let all_have = |len: usize| middle.iter().all(|group| group.len() == len);
    let is_indian = separator == ',' && first.len() <= 2 && all_have(2);
    let is_address = (separator, groups.len(), rest) == ('.', 4, "")
        && groups.iter().all(|group| group.parse::<u8>().is_ok());
    let is_grouped = matches!(first.len(), 1..=3) && (all_have(3) || is_indian) && last.len() == 3;
    (is_grouped && !first.starts_with('0') && !is_address).then(|| (groups.concat().into(), rest))
}

fn keeps_digits(float: f64, whole: &str, fraction: &str) -> bool {
    let count = match whole.trim_start_matches('0') {
        "" => fraction.trim_start_matches('0').len(),
        whole => whole.len() + fraction.len(),
    };
    let is_short = count <= SAFE_DIGITS || is_measurement(count, fraction.len());
    if count == 0 || (float.is_normal() && is_short) {
        return true;
    }
    let digits = |text: String| {
        let mantissa = text.split('e').next().unwrap_or_default();
        mantissa.replace('.', "").trim_matches('0').to_owned()
    };
    let written = digits(format!("{whole}{fraction}"));
    // No double has more digits than this, and formatting refuses to print very many.
    let decimals = written.len().clamp(1, 800) - 1;
    [format!("{float:e}"), format!("{float:.decimals$e}")].map(digits).contains(&written)
}
