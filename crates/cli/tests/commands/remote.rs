//! Inputs and outputs at URLs, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::*;

/// Serves `body` at /a.csv.gz, and all but its end at /cut.csv.gz. It knows no ranges, as many don't.
/// It takes an upload to /drop.bfo or /drop.csv, and doesn't give that back.
fn serve(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            if let Some(len) = request.iter().find_map(|line| line.strip_prefix("content-length: "))
            {
                reader.read_exact(&mut vec![0; len.parse().unwrap()]).unwrap();
            }
            let request = request.concat();
            let (status, len, sent) = match request.split([' ', '?']).nth(1) {
                Some("/drop.bfo" | "/drop.csv") if request.starts_with("PUT") => (201, 0, &[][..]),
                Some("/a.csv.gz") => (200, body.len(), &body[..]),
                Some("/cut.csv.gz") => (200, body.len(), &body[..10]),
                _ => (404, 0, &[][..]),
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nContent-Length: {len}\r\nConnection: close\r\n\r\n"
            );
            _ = stream.write_all(&[head.as_bytes(), sent].concat());
        }
    });
    address
}

#[test]
fn text_is_read_from_a_plain_web_server() {
    let folder = Folder::new(CSV);
    folder.prints(&["convert", "a.bfo", "a.csv.gz"]);
    let address = serve(folder.read("a.csv.gz"));
    let convert = |name: &str| {
        let mut command =
            folder.command(&["convert", &format!("{address}/{name}"), "-", "--to", "csv"]);
        command.env("NO_PROXY", "127.0.0.1").output().unwrap()
    };
    let (printed, told) = succeeded(convert("a.csv.gz?signature=hush"));
    assert!(
        printed == CSV && told.contains("a.csv.gz") && !told.contains("hush"),
        "{printed}{told}"
    );
    failed(convert("missing.csv"), STORAGE, "missing.csv");
    failed(convert("cut.csv.gz"), STORAGE, "cut.csv.gz");
}

#[test]
fn an_upload_is_done_once_the_server_has_taken_it() {
    let folder = Folder::with("a.csv", CSV);
    let address = serve(Vec::new());
    let convert = |name: &str| {
        let mut command = folder.command(&["convert", "a.csv", &format!("{address}/{name}")]);
        command.env("NO_PROXY", "127.0.0.1").output().unwrap()
    };
    succeeded(convert("drop.bfo"));
    succeeded(convert("drop.csv"));
    failed(convert("refused.csv"), STORAGE, "refused.csv");
}

#[test]
fn an_upload_that_fails_halfway_is_a_failure_of_the_storage() {
    let rows: String = (0..100_000).map(|row| format!("{row}\n")).collect();
    let folder = Folder::with("a.csv", format!("x\n{rows}"));
    let url = format!("{}/drop.csv", serve(Vec::new()));
    // A web server takes no upload in parts.
    let arguments = ["convert", "a.csv", &url, "--force", "--storage-option", "part_bytes=1000"];
    folder.fails(&arguments, STORAGE, "drop.csv");
}

#[test]
#[ignore = "needs an S3 server: run it through scripts/with-s3"]
fn s3_takes_and_gives_every_format_in_one_part_or_many() {
    let endpoint = format!("aws_endpoint={}", std::env::var("BIFOLIO_TEST_S3").unwrap());
    let settings = [
        &endpoint,
        "aws_allow_http=true",
        "aws_access_key_id=test",
        "aws_secret_access_key=testsecret",
    ];
    let flags = settings.map(|setting| ["--storage-option", setting]).concat();
    let large = format!("n,text\n{}", format!("1,{}\n", "x".repeat(1000)).repeat(18_000));
    for (name, csv) in
        [("a.bfo", CSV), ("a.parquet", CSV), ("a.jsonl.zst", CSV), ("large.csv", &large)]
    {
        let url = format!("s3://bifolio/cli-{}/{name}", std::process::id());
        let folder = Folder::with("a.csv", csv);
        let upload = [&["convert", "a.csv", &url], &flags[..]].concat();
        folder.prints(&upload);
        folder.fails(&upload, EXISTS, "--force");
        assert!(folder.table(&[&[url.as_str()], &flags[..]].concat()).csv == csv, "{name}");
    }
}
