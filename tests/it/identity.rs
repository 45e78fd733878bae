//! Where a file is, what it is called, and what tells it from another.

use bifolio::*;

use crate::support::*;

#[test]
fn the_checksum_differs_if_one_value_does() {
    let checksum = |middle: i64| {
        let values = array(arrow_array::Int64Array::from(vec![0, middle, 9]));
        let file = stored(&batch([("n", values)]), WriterOptions::default());
        (file.size(), file.checksum())
    };
    assert_eq!(checksum(4), checksum(4));
    assert!(checksum(4).0 == checksum(5).0 && checksum(4).1 != checksum(5).1);
}

#[test]
fn errors_call_a_file_by_the_name_that_it_was_given() {
    let (named, folder) = (|| ReaderOptions::default().name("stdin"), tempfile::tempdir().unwrap());
    let bytes = write(&[batch([("n", counting(3))])], WriterOptions::default());
    let errors = [
        FileReader::from_bytes(vec![0; 50], named()).unwrap_err(),
        FileReader::from_bytes(bytes, named()).unwrap().read(Query::new().take([3])).unwrap_err(),
        FileReader::open(folder.path().join("missing.bfo"), named()).unwrap_err(),
    ];
    errors.iter().for_each(|error| assert!(error.to_string().starts_with("stdin: "), "{error}"));
}

#[test]
fn a_joined_name_lies_under_its_folder() {
    for (name, path) in [("a b/%41#?", "top/a b/%41#?"), ("/a//b/", "top/a/b"), ("", "top")] {
        assert_eq!(Location::from("top").join(name).as_path(), Some(path.as_ref()));
    }
}

#[cfg(feature = "object-store")]
#[tokio::test]
async fn a_joined_name_is_the_key_itself_unless_no_key_can_have_it() {
    let top = Location::in_store(
        std::sync::Arc::new(object_store::memory::InMemory::new()),
        "top".into(),
    );
    for (name, key) in [
        ("a b/%41#?é", "top/a b/%41#?é"),
        ("/a//b/", "top/a/b"),
        ("", "top"),
        ("../a\n", "top/%2E%2E/a%0A"),
    ] {
        let found = top.join(name).request(|_, path| async { Ok(path) }).await.unwrap();
        assert_eq!(found.as_ref(), key);
    }
}
