//! How a leaf is predicted from the same rows of other columns.

use super::proto::relation::Form;
use super::proto::{Relation, Term};
use crate::encoding::round;
use crate::error::ensure;
use crate::{Result, encoding, kernel};

/// The greatest power of ten that a relation may scale by.
pub const MAX_EXPONENT: u32 = encoding::MAX_EXPONENT as u32;

impl Relation {
    pub fn check(&self) -> Result<()> {
        let term_counts = match Form::try_from(self.form) {
            Ok(Form::Map) => 1..=1,
            Ok(Form::Sum) => 1..=2,
            Ok(Form::Product) => 2..=2,
            Err(_) => return Err(crate::Error::corrupt("a relation of an unknown form")),
        };
        ensure!(
            term_counts.contains(&self.terms.len()),
            "a relation of {} columns",
            self.terms.len()
        );
        let mut exponents =
            self.terms.iter().map(|term| term.exponent).chain([self.shift.unsigned_abs()]);
        ensure!(
            exponents.all(|exponent| exponent <= MAX_EXPONENT),
            "a relation's exponent is too large"
        );
        Ok(())
    }

    pub fn is_map(&self) -> bool {
        self.form() == Form::Map
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.column as usize)
    }

    /// The prediction for some rows. `read` gives a term's integer or key for each, with 0 for a null.
    pub fn predict(&self, mut read: impl FnMut(&Term) -> Result<Vec<i64>>) -> Result<Vec<i64>> {
        let first = read(&self.terms[0])?;
        let factor = self.terms[0].factor;
        let mut predicted = Vec::new();
        match (self.form(), self.terms.get(1)) {
            (Form::Product, Some(term)) => {
                let power = 10u64.pow(self.shift.unsigned_abs()) as f64;
                let divides = self.shift < 0;
                kernel::append_zip(&mut predicted, &first, &read(term)?, move |a, b| {
                    let product = a as f64 * b as f64;
                    round(if divides { product / power } else { product * power })
                });
            }
            (_, Some(term)) => {
                let other_factor = term.factor;
                kernel::append_zip(&mut predicted, &first, &read(term)?, move |a, b| {
                    a.wrapping_mul(factor).wrapping_add(b.wrapping_mul(other_factor))
                });
            }
            (Form::Sum, None) if factor != 1 => {
                kernel::append_map(&mut predicted, &first, move |a| a.wrapping_mul(factor));
            }
            _ => return Ok(first),
        }
        Ok(predicted)
    }
}
