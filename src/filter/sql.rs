//! Filters from the text of a SQL `WHERE` clause.

use std::str::FromStr;

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, InTarget, Subscript,
    UnaryOperator,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::literal::Value;
use super::{Column, Comparison, Filter, Literal, column, temporal};
use crate::{ColumnPath, Error, PathStep, Result};

/// The parser makes a chain of operators a tree as deep as the chain is long, and drops it by recursion.
const MAX_OPERATORS: usize = 2000;
/// It also tries each call in several ways, which takes exponential time in their depth.
const MAX_CALL_DEPTH: usize = 4;

/// Parses SQL such as `a > 3 AND b IN ('x', 'y')`.
///
/// It takes comparisons, `BETWEEN`, `IN`, `IS NULL`, `LIKE`, `ILIKE`, `map[key]`, the functions that [`Column`]
/// has methods for, `AND`, `OR` and `NOT`. Names are case-sensitive, and take double quotes where needed.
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
        check_call_depth(&tokens)?;
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
        let expression = parser.parse_expr().map_err(|error| invalid(&error))?;
        parser.expect_token(&Token::EOF).map_err(|error| invalid(&error))?;
        filter(&expression)
    }
}

/// Each bracket counts as a call, but for parentheses that group terms.
fn check_call_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut depths = Vec::new();
    let mut before = &Token::EOF;
    for TokenWithSpan { token, .. } in tokens {
        let starts_term = match before {
            Token::Word(word) => matches!(word.keyword, Keyword::AND | Keyword::OR | Keyword::NOT),
            _ => matches!(before, Token::EOF | Token::LParen),
        };
        let depth = depths.last().copied().unwrap_or(0);
        match token {
            Token::LParen if starts_term => depths.push(depth),
            Token::LParen | Token::LBracket | Token::LBrace => depths.push(depth + 1),
            Token::RParen | Token::RBracket | Token::RBrace => _ = depths.pop(),
            _ => {}
        }
        if depths.last() > Some(&MAX_CALL_DEPTH) {
            return Err(Error::invalid(format!(
                "the filter nests calls over {MAX_CALL_DEPTH} deep"
            )));
        }
        before = token;
    }
    Ok(())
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
        let follows_operand = matches!(before, Token::RParen | Token::RBracket)
            || matches!(before, Token::Word(word) if word.keyword == NoKeyword);
        if let Token::Word(word) = &mut tokens[at].token {
            let is_syntax = match word.keyword {
                AND | OR | NOT | IN | IS | NULL | BETWEEN | LIKE | TRUE | FALSE => !is_field,
                DATE | DATETIME | TIME | TIMESTAMP | INTERVAL => precedes_constant,
                ILIKE => precedes_constant || follows_operand,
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
            let comparison =
                comparison(op).ok_or_else(|| unsupported(expression, "a condition"))?;
            compare(left, comparison, right)?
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
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            negate(negated, like(subject(expr)?, Column::like, pattern, escape_char.as_deref())?)
        }
        Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
            negate(negated, like(subject(expr)?, Column::ilike, pattern, escape_char.as_deref())?)
        }
        Expr::Function(call) => {
            let test = match call.name.to_string().to_lowercase().as_str() {
                "starts_with" => Column::starts_with,
                "ends_with" => Column::ends_with,
                "contains" => Column::contains,
                "regexp_matches" => Column::regexp_matches,
                "array_contains" | "list_contains" => Column::array_contains,
                _ => return Err(unsupported(expression, "a condition")),
            };
            let expected = || unsupported(expression, &format!("{}(column, constant)", call.name));
            let [tested, operand] = arguments(call).ok_or_else(expected)?;
            test(subject(tested)?, literal(operand)?)
        }
        Expr::Value(value) if let ast::Value::Boolean(always) = value.value => {
            negate(&always, Filter::any([]))
        }
        _ => subject(expression).map_err(|_| unsupported(expression, "a condition"))?.eq(true),
    })
}

fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::Ne,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::Le,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::Ge,
        _ => return None,
    })
}

fn compare(left: &Expr, comparison: Comparison, right: &Expr) -> Result<Filter> {
    use Comparison::*;
    if let (Some(left), Some(right)) = (path(left), path(right)) {
        return Ok(Filter::compare(left, comparison, right));
    }
    let is_mirrored = literal(left).is_ok();
    let (tested, value) = if is_mirrored { (right, left) } else { (left, right) };
    let compare = match (comparison, is_mirrored) {
        (Eq, _) => Column::eq,
        (Ne, _) => Column::ne,
        (Lt, false) | (Gt, true) => Column::lt,
        (Le, false) | (Ge, true) => Column::le,
        (Gt, false) | (Lt, true) => Column::gt,
        (Ge, false) | (Le, true) => Column::ge,
    };
    let value = literal(value)?;
    Ok(compare(subject(tested)?, value))
}

fn like(
    tested: Column,
    test: fn(Column, &str, Option<char>) -> Filter,
    pattern: &Expr,
    escape: Option<&Expr>,
) -> Result<Filter> {
    let character = |escape: &Expr| match literal(escape)?.0 {
        Value::Text(text) if let Ok(character) = text.parse() => Ok(character),
        _ => Err(unsupported(escape, "one character")),
    };
    match literal(pattern)?.0 {
        Value::Text(text) => Ok(test(tested, &text, escape.map(character).transpose()?)),
        Value::Null => Ok(tested.contains(Literal::NULL)),
        _ => Err(unsupported(pattern, "a pattern in quotes")),
    }
}

/// `None` unless it has that many, and nothing else.
fn arguments<const N: usize>(call: &ast::Function) -> Option<[&Expr; N]> {
    let ast::FunctionArguments::List(list) = &call.args else { return None };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => Some(expression),
        _ => None,
    });
    plain.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn names(expression: &Expr) -> Option<&[ast::Ident]> {
    match expression {
        Expr::Nested(inner) => names(inner),
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(names) => Some(names),
        _ => None,
    }
}

fn path_of<'a>(names: impl IntoIterator<Item = &'a ast::Ident>) -> ColumnPath {
    ColumnPath::new(names.into_iter().map(|name| PathStep::from(name.value.as_str())))
}

fn path(expression: &Expr) -> Option<ColumnPath> {
    names(expression).map(path_of)
}

fn subject(expression: &Expr) -> Result<Column> {
    let wrong = || unsupported(expression, "a column");
    match expression {
        Expr::Nested(inner) => subject(inner),
        Expr::Function(call)
            if matches!(call.name.to_string().to_lowercase().as_str(), "length" | "len") =>
        {
            let [measured] = arguments(call).ok_or_else(wrong)?;
            Ok(subject(measured)?.length())
        }
        Expr::CompoundFieldAccess { root, access_chain }
            if let [fields @ .., AccessExpr::Subscript(Subscript::Index { index })] =
                access_chain.as_slice() =>
        {
            let mut all = Vec::from_iter(names(root).ok_or_else(wrong)?);
            for field in fields {
                let AccessExpr::Dot(field) = field else { return Err(wrong()) };
                all.extend(names(field).ok_or_else(wrong)?);
            }
            Ok(column(path_of(all)).get(literal(index)?))
        }
        _ => path(expression).map(column).ok_or_else(wrong),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_calls_are_refused_before_they_are_parsed() {
        for call in ["f(", "a.f(x, y := ", "a.f()(y := ", "f((", "m[", "{a: "] {
            let error = call.repeat(40).parse::<Filter>().unwrap_err();
            assert!(error.to_string().contains("nests calls"), "{call}: {error}");
        }
        let wide = ["length(a) > 1"; 9].join(" AND ");
        assert!(format!("NOT (NOT (NOT (NOT (NOT ({wide})))))").parse::<Filter>().is_ok());
    }
}
