//! `DELETE` and `UPDATE`.

use std::sync::Arc;

use bifolio::column;
use bifolio_store::{Definition, TableQuery};
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int8Array, RecordBatch, StringArray, StructArray,
};
use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;

use crate::support::*;

const ALL: &str = "SELECT * FROM events";

async fn lake() -> Lake {
    let lake = Lake::new(["day"]);
    lake.append("day, id, note", "(1, 1, 'a'), (1, 2, NULL), (2, 3, 'c'), (2, 4, 'd')").await;
    lake
}

#[tokio::test(flavor = "multi_thread")]
async fn they_take_any_condition_and_formula() {
    let lake = lake().await;
    assert_eq!(
        lake.show("UPDATE events SET id = id * 10, note = upper(note) WHERE id % 2 = 1").await,
        "2"
    );
    assert_eq!(lake.show("UPDATE events SET day = 3 WHERE note <> 'A' AND id < 9").await, "1");
    assert_eq!(lake.show("UPDATE events SET id = id").await, "4");
    assert_eq!(lake.show("DELETE FROM events WHERE day = 1 AND length(note) + id > 0").await, "1");
    assert_eq!(lake.show("DELETE FROM events WHERE 1 = 2").await, "0");
    assert_eq!(
        lake.show("SELECT day, id, coalesce(note, '-') FROM events").await,
        "1 2 -; 2 30 C; 3 4 d"
    );
    assert_eq!(lake.show("SELECT count(*), min(id), max(id) FROM events").await, "3 2 30");
    assert_eq!(lake.show("DELETE FROM events").await, "3");
    assert_eq!(lake.show(ALL).await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn they_work_in_a_session_with_the_config_of_another() {
    let lake = lake().await;
    let session = SessionContext::new_with_config(lake.session.copied_config());
    for _ in 0..2 {
        bifolio_datafusion::register_store(&session, "public", lake.store.clone()).unwrap();
    }
    let sql = "DELETE FROM events WHERE id * id > 3 AND id * id < 10";
    assert_eq!(show(&session, sql).await, "2");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_only_explained_or_is_refused_changes_nothing() {
    let lake = lake().await;
    let before = lake.show(ALL).await;
    assert!(lake.show("EXPLAIN DELETE FROM events").await.contains("bifolio=events, delete"));
    for sql in [
        "DELETE FROM events WHERE id IN (SELECT max(id) FROM events)",
        "DELETE FROM events WHERE id = (SELECT max(id) FROM events)",
        "DELETE FROM events WHERE EXISTS (SELECT 1 FROM events WHERE id = 99)",
        "DELETE FROM events LIMIT 1",
        "UPDATE events SET id = (SELECT max(id) FROM events)",
        "UPDATE events SET id = 6 / (id - 3)",
    ] {
        assert_refused(&lake.session, sql, &[]).await;
        assert_eq!(lake.show(ALL).await, before, "{sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statistics_follow_edited_columns() {
    let lake = lake().await;
    lake.store.flush().unwrap();
    lake.store.rename_columns("events", [("id", "day"), ("day", "id")]).unwrap();
    lake.store.delete("events", column("day").eq(4)).unwrap();
    assert_eq!(
        lake.show("SELECT max(day), max(id), count(note) FROM events WHERE day > 0").await,
        "3 2 2"
    );
    assert_eq!(lake.show("SELECT day FROM events WHERE day + 0 > 2").await, "3");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_materialized_table_follows_the_edits_of_its_source() {
    let lake = lake().await;
    let query = "SELECT day, sum(id) AS total FROM events GROUP BY day";
    lake.materializer.define("totals", Definition::new(query).partition_by(["day"])).await.unwrap();
    lake.refresh(1).await;
    lake.show("UPDATE events SET id = 7 WHERE id = 1").await;
    lake.refresh(2).await;
    assert_eq!(lake.show("SELECT * FROM totals").await, "1 9; 2 7");
    lake.show("DELETE FROM events WHERE day = 2").await;
    lake.refresh(3).await;
    assert_eq!(lake.show("SELECT * FROM totals").await, "1 9");
    assert_refused(&lake.session, "DELETE FROM totals", &["materialized"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expression_may_occur_twice() {
    let lake = lake().await;
    assert_eq!(lake.show("UPDATE events SET id = (id + 1) * (id + 1) WHERE id = 4").await, "1");
    assert_eq!(lake.show("DELETE FROM events WHERE upper(note) BETWEEN 'A' AND 'B'").await, "1");
    assert_eq!(lake.show("DELETE FROM events WHERE coalesce(id % 2, 0) = 0").await, "1");
    assert_eq!(lake.show("SELECT id FROM events").await, "25; 3");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_column_that_has_been_renamed_since_the_plan_is_not_read_as_nulls() {
    let lake = lake().await;
    let update = lake.session.sql("UPDATE events SET id = length(note)").await.unwrap();
    let plan = update.create_physical_plan().await.unwrap();
    lake.store.rename_columns("events", [("note", "remark")]).unwrap();
    assert_fails(collect(plan, lake.session.task_ctx()).await, &["note"]);
    assert_eq!(lake.show("SELECT count(id) FROM events").await, "4");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_insert_keeps_the_order_of_categories() {
    let lake = lake().await;
    let names = Arc::new(StringArray::from(vec!["low", "middle", "high"]));
    let levels = DictionaryArray::new(Int8Array::from(vec![1]), names);
    let field = Field::new("level", levels.data_type().clone(), true).with_dict_is_ordered(true);
    let rows = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(levels)]);
    lake.store.append("levels", [rows.unwrap()]).unwrap();
    lake.show("INSERT INTO levels VALUES ('high'), ('low')").await;
    assert_eq!(lake.show("SELECT * FROM levels").await, "high; low; middle");

    lake.show("INSERT OVERWRITE levels VALUES ('top'), ('high'), ('low')").await;
    let stored = lake.store.table("levels").unwrap().read(TableQuery::new()).unwrap();
    let categories = stored[0].column(0).as_any_dictionary().values().as_string::<i32>();
    assert_eq!(Vec::from_iter(categories.iter().flatten()), ["low", "middle", "high", "top"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn they_read_the_fields_of_structs_and_the_values_of_maps() {
    let lake = Lake::new(["day"]);
    let row = |id| format!("(1, {id}, named_struct('x', {id}.5, 'k', {id}), MAP {{'a': {id}}})");
    lake.append("day, id, s, m", &[1, 2, 3, 4].map(row).join(", ")).await;
    assert_eq!(lake.show("DELETE FROM events WHERE s.x > 4.0").await, "1");
    assert_eq!(lake.show("DELETE FROM events WHERE m['a'] + s.k = 2").await, "1");
    assert_eq!(lake.show("UPDATE events SET id = s.k + 10 WHERE id % 2 = 1").await, "1");
    assert_eq!(lake.show("SELECT id FROM events").await, "13; 2");
}

/// One row of `a`, in a Polars enum of these values.
fn level(values: &str) -> (FieldRef, ArrayRef) {
    let entries = Arc::new(StringArray::from(vec!["a"]));
    let levels = DictionaryArray::new(Int8Array::from(vec![0]), entries);
    let field = Field::new("level", levels.data_type().clone(), true).with_dict_is_ordered(true);
    (field.with_metadata([("_PL_ENUM_VALUES2", values)]).into(), Arc::new(levels))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_polars_enum_takes_only_its_values() {
    let lake = lake().await;
    let rows = |values| StructArray::from(vec![level(values)]);
    lake.store.append("few", [rows("1;a").into()]).unwrap();
    lake.store.append("levels", [rows("1;a1;b1;c").into()]).unwrap();
    let nested = RecordBatch::try_from_iter([("s", Arc::new(rows("1;a")) as ArrayRef)]);
    lake.store.append("nested", [nested.unwrap()]).unwrap();
    for sql in [
        "INSERT INTO levels VALUES ('new')",
        "UPDATE levels SET level = 'new'",
        "INSERT INTO nested VALUES (named_struct('level', 'new'))",
        "UPDATE nested SET s = named_struct('level', 'new')",
    ] {
        assert_refused(&lake.session, sql, &["level", "new"]).await;
    }
    lake.show("UPDATE levels SET level = 'c'").await;
    lake.show("INSERT INTO levels SELECT level FROM few UNION ALL SELECT 'b'").await;
    assert_eq!(lake.show("SELECT * FROM levels").await, "a; b; c");

    lake.show("INSERT OVERWRITE levels VALUES ('c'), ('a')").await;
    let stored = lake.store.table("levels").unwrap().read(TableQuery::new()).unwrap();
    let categories = stored[0].column(0).as_any_dictionary().values().as_string::<i32>();
    assert_eq!(Vec::from_iter(categories.iter().flatten()), ["a", "b", "c"]);
}
