//! The 22 queries of TPC-H. The benchmark of the DuckDB extension uses them too.

/// The values that the TPC-H specification validates each query with.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// The statements of the query with that number, from 1.
pub fn text(number: usize) -> Option<String> {
    let template = tpchgen::q_and_a::queries::query(number as i32)?;
    let mut text = template.replace("day (3)", "day").replace(":s", "");
    for (at, value) in Vec::from_iter(PARAMETERS[number - 1].split('|')).iter().enumerate().rev() {
        text = text.replace(&format!(":{}", at + 1), value);
    }
    Some(text)
}
