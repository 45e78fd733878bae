//! Between them, the golden stores have every field and every value of an enum that the format has.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use protox::prost_reflect::{DescriptorPool, DynamicMessage, FieldDescriptor, Value};

use crate::fuzzing::message_of;
use crate::golden_upgraded::{SPLIT, STAGED};

/// No release writes it yet.
const UNUSED: &str = "bifolio.store.Manifest.writer_version";

fn add_message(message: &DynamicMessage, found: &mut BTreeSet<String>) {
    for (field, value) in message.fields() {
        found.insert(field.full_name().into());
        add_value(&field, value, found);
    }
}

fn add_value(field: &FieldDescriptor, value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Message(message) => add_message(message, found),
        Value::List(items) => items.iter().for_each(|item| add_value(field, item, found)),
        Value::Map(entries) => entries.values().for_each(|value| add_value(field, value, found)),
        Value::EnumNumber(number) => {
            let value = field.kind().as_enum().unwrap().get_value(*number).unwrap();
            found.insert(value.full_name().into());
        }
        _ => {}
    }
}

/// A value of 0 is never stored.
fn all_parts(pool: &DescriptorPool) -> BTreeSet<String> {
    let mut parts = BTreeSet::new();
    for message in pool.all_messages().filter(|message| !message.is_map_entry()) {
        parts.extend(message.fields().map(|field| field.full_name().to_owned()));
    }
    for values in pool.all_enums() {
        let stored = values.values().filter(|value| value.number() != 0);
        parts.extend(stored.map(|value| value.full_name().to_owned()));
    }
    parts
}

#[test]
fn every_part_of_the_format_is_in_a_golden_store() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut compiler = protox::Compiler::new([root.join("protos")]).unwrap();
    let pool = compiler.open_file("store.proto").unwrap().descriptor_pool();

    let mut records = vec![("Staged", STAGED.into()), ("Split", SPLIT.into())];
    for store in ["store", "edited-store", "upgraded-store"] {
        for (folder, kind) in [("manifest", "Manifest"), ("lists", "List"), ("log", "Entry")] {
            let objects = fs::read_dir(root.join("tests/golden").join(store).join(folder));
            records.extend(objects.unwrap().map(|object| (kind, object.unwrap().path())));
        }
    }
    let mut found = BTreeSet::from([UNUSED.to_owned()]);
    for (kind, path) in records {
        let kind = pool.get_message_by_name(&format!("bifolio.store.{kind}")).unwrap();
        let record = fs::read(path).unwrap();
        add_message(&DynamicMessage::decode(kind, message_of(&record)).unwrap(), &mut found);
    }
    let missing = &all_parts(&pool) - &found;
    assert!(missing.is_empty(), "no golden store has {missing:?}: see docs/compatibility.md");
}
