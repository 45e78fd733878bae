//! A script that was written against the release still finds its commands, flags and arguments.

use crate::Folder;

/// Whether the parser takes it. In an empty folder the command may well fail, but for another reason.
fn parses(line: &str) -> bool {
    let arguments: Vec<&str> = line.split(' ').collect();
    let output = Folder::empty().run(&arguments);
    let told = String::from_utf8_lossy(&output.stderr);
    !told.contains("For more information, try '--help'") && !told.contains("Usage:")
}

#[test]
fn every_released_command_line_still_parses() {
    let lines = include_str!("released.txt").lines().filter(|line| !line.starts_with('#'));
    let refused: Vec<&str> = lines.filter(|line| !parses(line)).collect();
    assert!(refused.is_empty(), "the release took these: {refused:#?}");
}

#[test]
fn each_way_to_lose_a_command_line_is_noticed() {
    let lines = [
        "no-such-command",
        "store",
        "cat a.bfo --no-such-flag",
        "cat a.bfo --format no-such-value",
        "cat a.bfo --limit",
        "cat a.bfo --limit 1 --limit 2",
        "cat",
        "completions bash one-too-many",
    ];
    for line in lines {
        assert!(!parses(line), "{line}");
    }
}
