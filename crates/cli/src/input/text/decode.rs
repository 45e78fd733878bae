//! Bytes to text. `encoding_rs` decodes them, and `chardetng` tells whether what isn't UTF-8 is Western.
//!
//! That detector knows no UTF-16, and gives one guess for all of its input. So UTF-16 without a
//! byte-order mark, and a word in another encoding than the rest, are noticed here.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::block::BLOCK_BYTES;

pub struct Decoder {
    input: BufReader<Box<dyn Read>>,
    given: Option<&'static Encoding>,
    /// `None` while all has been ASCII, which UTF-8 and Windows-1252 share.
    decoder: Option<encoding_rs::Decoder>,
    /// Once Windows-1252 is a guess, which later text has to bear out.
    guess: Option<Western>,
    is_at_start: bool,
    pub has_ended: bool,
}

impl Decoder {
    pub fn new(input: Box<dyn Read>, given: Option<&'static Encoding>) -> Self {
        let input = BufReader::with_capacity(BLOCK_BYTES, input);
        Self { input, given, decoder: None, guess: None, is_at_start: true, has_ended: false }
    }

    pub fn has_guessed(&self) -> bool {
        self.guess.is_some()
    }

    /// Adds what one read gives. After an error, `text` ends where the fault is.
    pub fn read_into(&mut self, text: &mut String) -> Result<()> {
        let bytes = self.read()?;
        if std::mem::take(&mut self.is_at_start) {
            self.decoder = declared(&bytes, self.given).map(Encoding::new_decoder);
        }
        if let Some(guess) = &mut self.guess
            && let Some(fault) = guess.first_fault(&bytes)
        {
            text.push_str(&WINDOWS_1252.decode_without_bom_handling(&bytes[..fault]).0);
            bail!("the text above is Windows-1252, and this has another encoding");
        }
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None if bytes.is_ascii() => &mut UTF_8.new_decoder_without_bom_handling(),
            undecided => {
                self.guess = Western::detect(&bytes);
                let encoding = if self.guess.is_some() { WINDOWS_1252 } else { UTF_8 };
                undecided.insert(encoding.new_decoder_without_bom_handling())
            }
        };
        let start = text.len();
        text.reserve(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
        let (result, _) =
            decoder.decode_to_string_without_replacement(&bytes, text, self.has_ended);
        if self.given.is_none()
            && decoder.encoding() == UTF_16LE
            && let Some(fault) = find_narrow_line(&text[start..])
        {
            text.truncate(start + fault);
            bail!("the text above is UTF-16, and this has another encoding");
        }
        ensure!(
            result == DecoderResult::InputEmpty,
            "this isn't valid {}; --encoding names another encoding",
            decoder.encoding().name()
        );
        Ok(())
    }

    /// Reads on to the end of a word, as half of one would mislead the detector.
    fn read(&mut self) -> Result<Vec<u8>> {
        let mut bytes = self.input.fill_buf()?.to_vec();
        self.input.consume(bytes.len());
        self.has_ended = bytes.is_empty();
        let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
        let mut rest = (&mut self.input).take(BLOCK_BYTES as u64).bytes();
        // One byte can't tell UTF-16.
        while (bytes.last().is_some_and(is_letter) || (self.is_at_start && bytes.len() == 1))
            && let Some(byte) = rest.next()
        {
            bytes.push(byte?);
        }
        Ok(bytes)
    }
}

/// The encoding that a byte-order mark or the user names. UTF-16 may have a first ASCII character for a mark.
fn declared(start: &[u8], given: Option<&'static Encoding>) -> Option<&'static Encoding> {
    let unmarked = match start {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    };
    Encoding::for_bom(start).map(|(encoding, _)| encoding).or(given).or(unmarked)
}

/// Where a line of ASCII ends, in text that was decoded as UTF-16LE. `>>` after PowerShell's `>` makes one.
///
/// Each two of its bytes have become one character, and its last and the line feed a letter of Gurmukhi.
/// No real text has that directly after an ideograph.
fn find_narrow_line(text: &str) -> Option<usize> {
    let mut pairs = text.char_indices().zip(text.chars().skip(1));
    let is_line_end = |before: char, last: char| {
        let ideographs = '\u{3400}'..'\u{7F00}';
        last == '\u{A0D}' || ('\u{A20}'..'\u{A7F}').contains(&last) && ideographs.contains(&before)
    };
    pairs.find(|&((_, before), last)| is_line_end(before, last)).map(|((at, _), _)| at)
}

/// Other ASCII is often the second byte of a character in Shift JIS, GBK or Big5.
fn ends_word(byte: &u8) -> bool {
    *byte < b'@' || *byte == b'|'
}

/// Text that is taken for Windows-1252, in which any bytes are valid.
struct Western {
    detector: EncodingDetector,
    /// The detector is slow, and a word that comes again tells it nothing.
    words: HashSet<Vec<u8>>,
}

impl Western {
    const MOST_WORDS: usize = 10_000;
    /// The detector takes a web domain as its hint of what to expect.
    const DOMAIN: &[u8] = b"fr";

    fn detect(bytes: &[u8]) -> Option<Self> {
        // Only an endless word is cut within a character.
        if str::from_utf8(bytes).err()?.error_len().is_none() && bytes.len() > BLOCK_BYTES {
            return None;
        }
        let detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let mut western = Self { detector, words: HashSet::new() };
        western.first_fault(bytes).is_none().then_some(western)
    }

    /// Where the text stops being Windows-1252.
    fn first_fault(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut words = bytes.split(ends_word).filter(|word| !word.is_ascii()).peekable();
        let offset = |word: &[u8]| word.as_ptr().addr() - bytes.as_ptr().addr();
        let first = offset(words.peek()?);
        for word in words {
            if self.words.contains(word) {
                continue;
            }
            if is_other_encoding(word) {
                return Some(offset(word));
            }
            if self.words.len() < Self::MOST_WORDS {
                self.words.insert(word.to_vec());
                // It would take a row of one symbol, such as €€€, for a word.
                let is_one_symbol = word.iter().all(|byte| *byte == word[0]);
                self.detector.feed(if is_one_symbol { &word[..1] } else { word }, false);
                self.detector.feed(b" ", false);
            }
        }
        let guess = self.detector.guess(Some(Self::DOMAIN), Utf8Detection::Deny);
        (guess != WINDOWS_1252).then_some(first)
    }
}

/// Whether a word has a byte-order mark, has a byte that Windows-1252 lacks, or is UTF-8.
fn is_other_encoding(word: &[u8]) -> bool {
    let text = WINDOWS_1252.decode_without_bom_handling(word).0;
    let has_unassigned = text.contains(|c: char| c.is_control() && !c.is_ascii());
    // The ends of NESCAFÉ®, Spaß… and café » are UTF-8 by chance, for letters that follow no Latin one.
    let is_utf8_by_chance = match word.iter().position(|byte| !byte.is_ascii()) {
        Some(at @ 1..) => matches!(word[at], 0xC9 | 0xCD..=0xDF | 0xE0 | 0xE9),
        _ => false,
    };
    let is_utf8 = str::from_utf8(word).is_ok() && !is_utf8_by_chance;
    Encoding::for_bom(word).is_some() || has_unassigned || is_utf8
}
