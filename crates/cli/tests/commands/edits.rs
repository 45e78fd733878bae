//! The commands of `bifolio store` that edit, tag and repair.

use crate::*;

struct Shop(Folder);

impl Shop {
    fn new() -> Self {
        let shop = Self(Folder::new("id,item,price\n1,tea,5\n2,jam,6\n3,ham,7\n"));
        shop.store(&["create", "s", "t", "--index", "id"]);
        shop.store(&["ingest", "s", "t", "a.csv"]);
        shop
    }

    fn store(&self, arguments: &[&str]) -> String {
        self.0.prints(&[&["store"], arguments].concat())
    }

    fn rows(&self, flags: &[&str]) -> String {
        self.store(&[&["cat", "s", "t", "--format", "csv"], flags].concat()).replace('\n', " ")
    }
}

#[test]
fn rows_and_columns_are_edited_tagged_and_restored() {
    let shop = Shop::new();
    let original = shop.rows(&[]);
    shop.store(&["tag", "s", "t", "v1"]);
    shop.store(&["delete", "s", "t", "--where", "item = 'tea'"]);
    shop.store(&[
        "update",
        "s",
        "t",
        "--set",
        "item=a=b",
        "--set-null",
        "price",
        "--where",
        "id = 2",
    ]);
    shop.0.write("new.csv", "id,price\n3,70\n4,80\n");
    shop.store(&["upsert", "s", "t", "new.csv", "--on", "id"]);
    assert_eq!(shop.rows(&[]), "id,item,price 2,a=b, 3,ham,70 4,,80 ");
    shop.store(&["rename-columns", "s", "t", "price=cost"]);
    shop.store(&["drop-columns", "s", "t", "item"]);
    shop.store(&["create-index", "s", "t", "cost"]);
    assert_eq!(shop.rows(&["--where", "cost = 70"]), "id,cost 3,70 ");

    shop.store(&["vacuum", "s", "--retain", "0s"]);
    assert_eq!(shop.rows(&["--at", "v1"]), original);
    shop.store(&["restore", "s", "t", "v1"]);
    assert_eq!(shop.rows(&[]), original);
    assert!(shop.store(&["tag", "s", "t"]).starts_with("v1: version "));
    shop.store(&["tag", "s", "t", "v1", "--drop"]);
    assert_eq!(shop.store(&["tag", "s", "t"]), "");
    shop.store(&["drop-table", "s", "t"]);
    failed(shop.0.run(&["store", "cat", "s", "t"]), USAGE, "no table");
}

#[test]
fn an_edit_that_is_wrong_is_refused() {
    let shop = Shop::new();
    let update =
        |set| shop.0.run(&["store", "update", "s", "t", "--set", set, "--where", "id = 1"]);
    failed(update("price=much"), USAGE, "\"price\"");
    failed(update("typo=1"), USAGE, "no column \"typo\"");
    failed(shop.0.run(&["store", "delete", "s", "t"]), USAGE, "--where");
}

#[test]
fn a_repair_is_tried_and_then_made() {
    let shop = Shop::new();
    let original = shop.rows(&[]);
    shop.0.write("s/manifest/00000000000000000003", "damage");
    let tried = shop.0.run(&["store", "repair", "s", "--dry-run"]);
    assert_eq!(tried.status.code(), Some(DAMAGED));
    let report = String::from_utf8(tried.stdout).unwrap();
    assert!(
        report.contains("00003 is damaged") && shop.store(&["repair", "s"]).starts_with(&report)
    );
    assert_eq!(shop.rows(&[]), original);
    assert_eq!(shop.store(&["upgrade", "s"]), "it has format 2 already\n");
}

#[test]
fn an_update_changes_no_value_to_make_it_fit() {
    let folder = Folder::new("id,day,at\n1,2024-03-01,2024-03-01T12:00:00\n");
    folder.prints(&["store", "ingest", "s", "t", "a.csv"]);
    let update =
        |set| folder.run(&["store", "update", "s", "t", "--set", set, "--where", "id = 1"]);
    for set in ["day=2024-03-02T23:30:00", "at=2024-01-01T12:00:00+02:00", "id=1.5", "id=NA"] {
        failed(update(set), USAGE, "doesn't fit column");
    }
    assert!(update("day=2024-03-02").status.success());
    let rows = folder.prints(&["store", "cat", "s", "t", "--format", "csv"]);
    assert_eq!(rows, "id,day,at\n1,2024-03-02,2024-03-01T12:00:00\n");
}

#[test]
fn the_files_of_an_upsert_do_not_blank_each_others_columns() {
    let shop = Shop::new();
    let original = shop.rows(&[]);
    shop.0.write("items.csv", "id,item\n1,oil\n");
    shop.0.write("prices.csv", "id,price\n2,9\n");
    let upsert = ["store", "upsert", "s", "t", "items.csv", "prices.csv", "--on", "id"];
    shop.0.fails(&upsert, BAD_INPUT, "prices.csv lacks it");
    assert_eq!(shop.rows(&[]), original);
}
