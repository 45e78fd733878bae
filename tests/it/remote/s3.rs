//! The real clients, against servers on loopback. scripts/with-s3 starts the S3 one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use bifolio::*;

use crate::support::*;

const SECRET: &str = "testsecret";

fn s3(endpoint: &str, key: &str, secret: &str) -> Location {
    let options = [
        ("aws_endpoint", endpoint),
        ("aws_allow_http", "true"),
        ("max_retries", "1"),
        ("aws_access_key_id", "test"),
        ("aws_secret_access_key", secret),
    ];
    Location::parse(
        &format!("s3://bifolio/{key}"),
        &options.map(|(key, value)| (key.into(), value.into())),
    )
    .unwrap()
}

fn endpoint() -> String {
    std::env::var("BIFOLIO_TEST_S3").unwrap()
}

fn upload(location: &Location, source: &arrow_array::RecordBatch) {
    let mut writer =
        FileWriter::create(location.clone(), source.schema(), WriterOptions::default()).unwrap();
    writer.write(source).unwrap();
    writer.finish().unwrap();
}

#[test]
#[ignore = "needs an S3 server: run it through scripts/with-s3"]
fn s3_holds_files_of_one_part_and_of_many_under_any_key() {
    for (key, rows) in [("small/a b#c?d%20é.bfo", 10), ("large.bfo", 1_500_000)] {
        let location = s3(&endpoint(), key, SECRET)
            .remote_options(RemoteOptions::default().part_bytes(5 << 20));
        let source = batch([("id", counting(rows)), ("noise", noise(0, rows))]);
        upload(&location, &source);
        let file = FileReader::open(location, ReaderOptions::default()).unwrap();
        assert_eq!(file.io_stats().requests, 1);
        assert_eq!(read(&file, Query::new().filter(column("id").eq(7))), source.slice(7, 1));
        assert_eq!(read(&file, Query::new().take([9])), source.slice(9, 1));
        assert_eq!(read(&file, Query::new()), source);
    }
}

#[test]
#[ignore = "needs an S3 server: run it through scripts/with-s3"]
fn s3_failures_are_named_and_show_no_secret() {
    let (location, options) = (s3(&endpoint(), "replaced.bfo", SECRET), ReaderOptions::default);
    upload(&location, &batch([("n", noise(0, 100_000))]));
    let file = FileReader::open(location.clone(), options()).unwrap();
    upload(&location, &batch([("n", noise(1, 100_000))]));
    assert_fails(
        file.read(Query::new()),
        ErrorKind::Io(std::io::ErrorKind::StaleNetworkFileHandle),
        &["s3://bifolio/replaced.bfo", "replaced while"],
    );

    let abandoned = s3(&endpoint(), "abandoned.bfo", SECRET)
        .remote_options(RemoteOptions::default().part_bytes(5 << 20));
    let source = batch([("n", noise(0, 1_500_000))]);
    let mut writer = FileWriter::create(
        abandoned.clone(),
        source.schema(),
        WriterOptions::default().memory_budget(1 << 20),
    )
    .unwrap();
    writer.write(&source).unwrap();
    drop(writer);
    assert_eq!(
        FileReader::open(abandoned, options()).err().unwrap().kind(),
        ErrorKind::Io(std::io::ErrorKind::NotFound)
    );

    let refused = FileReader::open(s3(&endpoint(), "replaced.bfo", "a-wrong-secret"), options())
        .err()
        .unwrap();
    assert_eq!(refused.kind(), ErrorKind::Io(std::io::ErrorKind::PermissionDenied));
    assert!(!refused.to_string().contains("a-wrong-secret"), "{refused}");
}

/// Serves ranges of `content` at `/file.bfo`, and a 500 that repeats the request anywhere else.
fn serve(content: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let range =
                request.iter().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
            let (status, body) = match range {
                Some((start, end))
                    if request[0].starts_with("GET /file.bfo?signature=opensesame ") =>
                {
                    let (len, end) = (content.len(), end.parse::<usize>().unwrap());
                    let (start, end) = start
                        .parse()
                        .map_or((len.saturating_sub(end), len - 1), |start| (start, end));
                    (
                        format!("206 Partial Content\r\ncontent-range: bytes {start}-{end}/{len}"),
                        content[start..=end].to_vec(),
                    )
                }
                _ => ("500 Broken".into(), format!("{request:?} {SECRET}").into_bytes()),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
                body.len()
            );
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[test]
fn a_signed_url_is_read_and_no_secret_gets_into_a_message() {
    let source = batch([("n", noise(0, 100_000))]);
    let address = serve(write(std::slice::from_ref(&source), WriterOptions::default()));
    let opening = |location| FileReader::open(location, ReaderOptions::default());
    let url = |name: &str| {
        let options = [("max_retries".into(), "1".into())];
        Location::parse(&format!("{address}/{name}?signature=opensesame"), &options).unwrap()
    };
    assert_eq!(read(&opening(url("file.bfo")).unwrap(), Query::new()), source);
    for (location, secret) in
        [(url("broken.bfo"), "opensesame"), (s3(&address, "broken.bfo", SECRET), SECRET)]
    {
        let message = opening(location).err().unwrap().to_string();
        assert!(
            message.contains("broken.bfo") && message.contains("500") && !message.contains(secret),
            "{message}"
        );
    }
}

#[test]
fn urls_and_their_options_are_checked() {
    let parse =
        |url: &str, key: &str, value: &str| Location::parse(url, &[(key.into(), value.into())]);
    assert_fails(
        parse("s3://bucket/key", "aws_regoin", "x"),
        ErrorKind::InvalidInput,
        &["aws_regoin"],
    );
    for url in ["s3://key:opensesame@bucket/a.bfo", "az://box/a.bfo?sv=1&sig=opensesame"] {
        let message = Location::parse(url, &[]).unwrap_err().to_string();
        assert!(message.contains("credentials") && !message.contains("opensesame"), "{message}");
    }
    assert_eq!(
        Location::parse("https://opensesame@127.0.0.1/a.bfo", &[]).unwrap().to_string(),
        "https://127.0.0.1/a.bfo"
    );
    assert_fails(
        parse("s3://bucket/key", "part_bytes", "large"),
        ErrorKind::InvalidInput,
        &["part_bytes", "number"],
    );
    assert_fails(parse("ftp://host/key", "a", "b"), ErrorKind::InvalidInput, &["ftp://"]);
    assert_fails(parse("local.bfo", "aws_region", "x"), ErrorKind::InvalidInput, &["local path"]);
    assert_eq!(
        parse("gs://bucket/a.bfo", "google_skip_signature", "true").unwrap().to_string(),
        "gs://bucket/a.bfo"
    );
    assert_eq!(
        parse("az://box/a.bfo", "azure_storage_use_emulator", "true").unwrap().to_string(),
        "az://box/a.bfo"
    );
}
