//! Prints the queries of TPC-H as a JSON list, for `benches/compare/tpch_duckdb.py`.

#[path = "../../datafusion/benches/tpch/queries.rs"]
mod queries;

fn main() {
    let texts = Vec::from_iter((1..).map_while(queries::text));
    println!("{}", serde_json::Value::from(texts));
}
