use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::matcher::MatcherBuilder;
use super::symbol::Symbol;
use super::{Matcher, Parser, train};
use crate::encoding::ByteValues;
use crate::kernel::on_each_path;

fn symbol_of(bytes: &[u8]) -> Symbol {
    Symbol::new(bytes.iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)), bytes.len())
}

/// The symbols of each string, which must be the same on every CPU.
fn parsed(matcher: &Matcher, text: &ByteValues) -> Vec<Vec<Vec<u8>>> {
    let mut results = Vec::new();
    on_each_path(|| {
        let tokens = Parser::new(text.data.len()).parse(matcher, &text.data, &text.offsets);
        let bytes = |&code: &u16| Vec::from_iter(matcher.symbol(code.into()).iter());
        let string = |ends: &[u32]| {
            Vec::from_iter(tokens.codes[ends[0] as usize..ends[1] as usize].iter().map(bytes))
        };
        results.push(Vec::from_iter(tokens.offsets.windows(2).map(string)));
    });
    assert!(results.iter().all(|result| *result == results[0]));
    results.remove(0)
}

#[test]
fn takes_the_longest_symbol_of_any_length_that_ends_within_its_string() {
    let alphabet = b"abcdefghijklmnopqrstuvwxyz";
    for lens in [&[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15][..], &[15], &[14, 3], &[11, 7]] {
        let mut builder = MatcherBuilder::new(4096);
        assert!(lens.iter().all(|&len| builder.insert(symbol_of(&alphabet[..len]))));
        assert!(!builder.insert(symbol_of(&alphabet[..lens[0]])));
        let matcher = builder.finish();
        for end in 1..alphabet.len() {
            let text = ByteValues::from_iter([&alphabet[..end], &alphabet[end..]]);
            let longest = lens.iter().copied().filter(|&len| len <= end).max().unwrap_or(1);
            assert_eq!(parsed(&matcher, &text)[0][0], alphabet[..longest], "{lens:?}, {end}");
        }
    }
}

#[test]
fn any_text_comes_back_from_its_symbols() {
    let rng = &mut StdRng::seed_from_u64(0);
    for (strings, longest, letters) in [(1, 1, 1), (3, 70_000, 255), (9000, 30, 3), (50, 0, 9)] {
        let mut text = ByteValues::default();
        for _ in 0..strings {
            let len = rng.random_range(0..=longest);
            text.push(&Vec::from_iter((0..len).map(|_| rng.random_range(0..=letters))));
        }
        let matcher = train(&text, 1024, text.data.len() / 4, &|_| true).unwrap().matcher;
        assert!(matcher.symbol_count() <= 1024);
        let joined = Vec::from_iter(parsed(&matcher, &text).iter().map(|symbols| symbols.concat()));
        assert!(joined.iter().eq(text.iter()));
    }
}

#[test]
fn text_comes_back_from_a_table_that_leads_to_wrong_symbols() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut builder = MatcherBuilder::new(512);
    for _ in 0..256 {
        let bytes = Vec::from_iter((0..rng.random_range(2..16)).map(|_| rng.random_range(0..2)));
        builder.insert(symbol_of(&bytes));
    }
    let mut matcher = builder.finish();
    matcher.confuse(|| rng.random_range(0..1 << 20));
    let mut text = ByteValues::default();
    for _ in 0..2000 {
        text.push(&Vec::from_iter((0..rng.random_range(0..20)).map(|_| rng.random_range(0..2))));
    }
    let joined = Vec::from_iter(parsed(&matcher, &text).iter().map(|symbols| symbols.concat()));
    assert!(joined.iter().eq(text.iter()));
}

#[test]
fn learns_whole_words() {
    let rng = &mut StdRng::seed_from_u64(0);
    let words = [&b"columnar "[..], b"format ", b"with ", b"checksums ", b"everywhere "];
    let mut text = ByteValues::default();
    for _ in 0..2000 {
        text.push(&[0; 4].map(|_| words[rng.random_range(0..words.len())]).concat());
    }
    let matcher = train(&text, 512, text.data.len() / 2, &|_| true).unwrap().matcher;
    let symbols: usize = parsed(&matcher, &text).iter().map(Vec::len).sum();
    assert!(symbols <= 4 * 2000, "{symbols}");
}
