//! Filters from the text of a SQL `WHERE` clause.

use std::str::FromStr;

use sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, InTarget, UnaryOperator,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::literal::Value;
use super::{Column, Filter, Literal, column, temporal};
use crate::{ColumnPath, Error, PathStep, Result};

/// The parser makes a chain of operators a tree as deep as the chain is long, and drops it by recursion.
const MAX_OPERATORS: usize = 2000;

/// Parses SQL such as `a > 3 AND b IN ('x', 'y')`.
///
/// It takes comparisons of a column with a constant, `BETWEEN`, `IN`, `IS NULL`, `LIKE 'prefix%'`,
/// `starts_with`, `AND`, `OR` and `NOT`. Names are case-sensitive, and take double quotes where needed.
impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |error: &dyn std::fmt::Display| {
            Error::invalid(format!("the filter is not valid SQL: {error}"))
        };
        let mut tokenizer = Tokenizer::new(&GenericDialect, text);
        let mut tokens = tokenizer.tokenize_with_location().map_err(|error| invalid(&error))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let is_listed = |pair: &&[TokenWithSpan]| match (&pair[0].token, &pair[1].token) {
            (_, Token::Comma | Token::HexStringLiteral(_)) => true,
            (Token::Comma, Token::Minus | Token::Word(_)) => true,
            (_, token) => is_constant(token),
        };
        if tokens.len() - tokens.windows(2).filter(is_listed).count() > 3 * MAX_OPERATORS {
            let message =
                format!("the filter has over {MAX_OPERATORS} terms; use IN for a long list");
            return Err(Error::limit(message));
        }
        free_keywords(&mut tokens);
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
        let expression = parser.parse_expr().map_err(|error| invalid(&error))?;
        parser.expect_token(&Token::EOF).map_err(|error| invalid(&error))?;
        filter(&expression)
    }
}

fn is_constant(token: &Token) -> bool {
    matches!(token, Token::Number(..) | Token::SingleQuotedString(_))
}

/// Makes plain names of all the keywords that a filter has no use for, such as `user`, `day` and `from`.
fn free_keywords(tokens: &mut [TokenWithSpan]) {
    use Keyword::*;
    for at in 0..tokens.len() {
        let neighbour = |at: usize| tokens.get(at).map_or(&Token::EOF, |token| &token.token);
        let before = neighbour(at.wrapping_sub(1));
        let follows_constant = is_constant(before);
        let precedes_constant = is_constant(neighbour(at + 1));
        let is_field = *before == Token::Period;
        if let Token::Word(word) = &mut tokens[at].token {
            let is_syntax = match word.keyword {
                AND | OR | NOT | IN | IS | NULL | BETWEEN | LIKE | TRUE | FALSE => !is_field,
                DATE | DATETIME | TIME | TIMESTAMP | INTERVAL => precedes_constant,
                _ => follows_constant,
            };
            word.keyword = if is_syntax { word.keyword } else { NoKeyword };
        }
    }
}

fn unsupported(expression: &Expr, expected: &str) -> Error {
    let text: String = expression.to_string().chars().take(200).collect();
    Error::invalid(format!("a filter can't have {text:?} where {expected} belongs"))
}

fn filter(expression: &Expr) -> Result<Filter> {
    let negate = |negated: &bool, filter: Filter| if *negated { !filter } else { filter };
    Ok(match expression {
        Expr::Nested(inner) => filter(inner)?,
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => !filter(expr)?,
        Expr::BinaryOp { op: chained @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
            let mut terms = Vec::new();
            let mut rest = expression;
            while let Expr::BinaryOp { left, op, right } = rest
                && op == chained
            {
                terms.push(filter(right)?);
                rest = left;
            }
            let terms = [filter(rest)?].into_iter().chain(terms.into_iter().rev());
            if *chained == BinaryOperator::And { Filter::all(terms) } else { Filter::any(terms) }
        }
        Expr::BinaryOp { left, op, right } => {
            let is_mirrored = subject(left).is_err();
            let (tested, value) = if is_mirrored { (right, left) } else { (left, right) };
            let compare = match (op, is_mirrored) {
                (BinaryOperator::Eq, _) => Column::eq,
                (BinaryOperator::NotEq, _) => Column::ne,
                (BinaryOperator::Lt, false) | (BinaryOperator::Gt, true) => Column::lt,
                (BinaryOperator::LtEq, false) | (BinaryOperator::GtEq, true) => Column::le,
                (BinaryOperator::Gt, false) | (BinaryOperator::Lt, true) => Column::gt,
                (BinaryOperator::GtEq, false) | (BinaryOperator::LtEq, true) => Column::ge,
                _ => return Err(unsupported(expression, "a condition")),
            };
            let value = literal(value)?;
            compare(subject(tested)?, value)
        }
        Expr::IsNull(tested) => subject(tested)?.is_null(),
        Expr::IsNotNull(tested) => subject(tested)?.is_not_null(),
        Expr::Between { expr, negated, low, high } => {
            negate(negated, subject(expr)?.between(literal(low)?, literal(high)?))
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => negate(
            negated,
            subject(expr)?.is_in(list.iter().map(literal).collect::<Result<Vec<_>>>()?),
        ),
        Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
            negate(negated, like(subject(expr)?, pattern)?)
        }
        Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("starts_with") => {
            use {FunctionArg::Unnamed, FunctionArgExpr::Expr as Argument};
            match &call.args {
                ast::FunctionArguments::List(list)
                    if let [Unnamed(Argument(tested)), Unnamed(Argument(prefix))] =
                        list.args.as_slice() =>
                {
                    subject(tested)?.starts_with(literal(prefix)?)
                }
                _ => return Err(unsupported(expression, "starts_with(column, prefix)")),
            }
        }
        Expr::Value(value) if let ast::Value::Boolean(always) = value.value => {
            negate(&always, Filter::any([]))
        }
        _ => subject(expression).map_err(|_| unsupported(expression, "a condition"))?.eq(true),
    })
}

fn like(tested: Column, pattern: &Expr) -> Result<Filter> {
    match literal(pattern)?.0 {
        Value::Text(text) if !text.trim_end_matches('%').contains(['%', '_']) => {
            let prefix = text.trim_end_matches('%');
            Ok(if text.ends_with('%') { tested.starts_with(prefix) } else { tested.eq(text) })
        }
        _ => Err(unsupported(pattern, "a prefix and a final % (starts_with takes any prefix)")),
    }
}

fn subject(expression: &Expr) -> Result<Column> {
    let names = match expression {
        Expr::Nested(inner) => return subject(inner),
        Expr::Identifier(name) => std::slice::from_ref(name),
        Expr::CompoundIdentifier(names) => names,
        _ => return Err(unsupported(expression, "a column")),
    };
    Ok(column(ColumnPath::new(names.iter().map(|name| PathStep::from(name.value.as_str())))))
}

fn duration(interval: &ast::Interval) -> Option<Literal> {
    let count = match literal(&interval.value).ok()? {
        Literal(Value::Text(text)) => Literal::decimal(&text).ok()?,
        number => number,
    };
    let seconds = match interval.leading_field.as_ref().filter(|_| interval.last_field.is_none())? {
        ast::DateTimeField::Second => 1,
        ast::DateTimeField::Minute => 60,
        ast::DateTimeField::Hour => 3600,
        ast::DateTimeField::Day => 86_400,
        _ => return None,
    };
    let nanos = count.scaled(9).filter(|nanos| nanos.is_exact)?.floor;
    Some(Literal::duration(nanos.to_i128()?.checked_mul(seconds)?))
}

fn literal(expression: &Expr) -> Result<Literal> {
    let wrong = || unsupported(expression, "a constant");
    let (value, typed) = match expression {
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => {
            return literal(inner);
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            let Value::Decimal { digits, exponent, is_integer } = literal(expr)?.0 else {
                return Err(wrong());
            };
            let digits = digits.wrapping_neg();
            return Ok(Literal(Value::Decimal { digits, exponent, is_integer }));
        }
        Expr::Interval(interval) => {
            return duration(interval)
                .ok_or_else(|| unsupported(expression, "a duration such as INTERVAL '90' SECOND"));
        }
        Expr::Value(value) => (&value.value, None),
        Expr::TypedString(typed) => (&typed.value.value, Some(&typed.data_type)),
        _ => return Err(wrong()),
    };
    use ast::DataType::{Date, Datetime, Time, Timestamp};
    match (value, typed) {
        (
            ast::Value::SingleQuotedString(text),
            Some(Date | Datetime(_) | Time(..) | Timestamp(..)),
        ) => temporal::parse(text)
            .map(|value| Literal(Value::Temporal(value)))
            .ok_or_else(|| unsupported(expression, "an ISO 8601 date or time")),
        (ast::Value::SingleQuotedString(text), None) => Ok(text.as_str().into()),
        (ast::Value::Number(digits, _), None) => Literal::decimal(digits),
        (ast::Value::Boolean(value), None) => Ok((*value).into()),
        (ast::Value::Null, None) => Ok(Literal::NULL),
        (ast::Value::HexStringLiteral(hex), None) if hex.len() % 2 == 0 => {
            let digit = |byte: u8| char::from(byte).to_digit(16);
            let byte = |pair: &[u8]| Some((digit(pair[0])? * 16 + digit(pair[1])?) as u8);
            let bytes = hex.as_bytes().chunks(2).map(byte);
            bytes.collect::<Option<Vec<u8>>>().map(Literal::from).ok_or_else(wrong)
        }
        _ => Err(wrong()),
    }
}
