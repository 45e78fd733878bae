//! Bytes to text.

use std::io::Read;

use anyhow::{Result, bail};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::BLOCK_BYTES;

pub struct Decoder {
    input: Box<dyn Read>,
    given: Option<&'static Encoding>,
    /// `None` while all has been ASCII, which UTF-8 and Windows-1252 share.
    decoder: Option<encoding_rs::Decoder>,
    bytes: Vec<u8>,
    /// How many bytes wait for those after them to tell the encoding.
    held: usize,
    is_at_start: bool,
    pub has_ended: bool,
}

impl Decoder {
    pub fn new(input: Box<dyn Read>, given: Option<&'static Encoding>) -> Self {
        let bytes = vec![0; BLOCK_BYTES];
        Self { input, given, decoder: None, bytes, held: 0, is_at_start: true, has_ended: false }
    }

    pub fn has_guessed(&self) -> bool {
        self.given.is_none() && self.decoder.as_ref().is_some_and(|d| d.encoding() == WINDOWS_1252)
    }

    /// Adds what one read gives. After an error, `text` ends where the fault is.
    pub fn read_into(&mut self, text: &mut String) -> Result<()> {
        let len = self.input.read(&mut self.bytes[self.held..])?;
        self.has_ended = len == 0;
        let len = len + std::mem::take(&mut self.held);
        let mut bytes = &self.bytes[..len];
        if self.is_at_start {
            if len < 3 && !self.has_ended {
                self.held = len;
                return Ok(());
            }
            let unmarked = match bytes {
                [1..=255, 0, ..] => Some(UTF_16LE),
                [0, 1..=255, ..] => Some(UTF_16BE),
                _ => None,
            };
            let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
            self.decoder = marked.or(self.given).or(unmarked).map(Encoding::new_decoder);
            self.is_at_start = false;
        }
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            undecided => {
                let ascii_len = Encoding::ascii_valid_up_to(bytes);
                text.push_str(simdutf8::basic::from_utf8(&bytes[..ascii_len])?);
                bytes = &bytes[ascii_len..];
                let fault = str::from_utf8(bytes).err();
                let is_cut = fault.is_some_and(|f| f.error_len().is_none()) && !self.has_ended;
                if bytes.is_empty() || (is_cut && fault.is_some_and(|f| f.valid_up_to() == 0)) {
                    self.held = bytes.len();
                    self.bytes.copy_within(ascii_len..len, 0);
                    return Ok(());
                }
                let is_western = fault.is_some() && !is_cut && looks_western(bytes);
                let encoding = if is_western { WINDOWS_1252 } else { UTF_8 };
                undecided.insert(encoding.new_decoder_without_bom_handling())
            }
        };
        text.reserve(decoder.max_utf8_buffer_length_without_replacement(len).unwrap_or(0));
        match decoder.decode_to_string_without_replacement(bytes, text, self.has_ended).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => bail!(
                "this isn't valid {}; --encoding names another encoding",
                decoder.encoding().name()
            ),
        }
    }
}

/// Any bytes are valid Windows-1252. But its accents mostly stand among ASCII letters, unlike the letters
/// of other scripts, and seldom make up characters of UTF-8, as those of a damaged file do.
fn looks_western(bytes: &[u8]) -> bool {
    let high = |bytes: &[u8]| bytes.iter().filter(|byte| !byte.is_ascii()).count();
    let is_word = |run: &&[u8]| run.len() >= 4 && run.iter().any(|byte| *byte != run[0]);
    let in_words: usize = bytes.split(u8::is_ascii).filter(is_word).map(high).sum();
    let in_utf8: usize = bytes.utf8_chunks().map(|chunk| high(chunk.valid().as_bytes())).sum();
    let has_unassigned = bytes.iter().any(|byte| matches!(byte, 0x81 | 0x8D | 0x8F | 0x90 | 0x9D));
    !has_unassigned && 3 * in_words.max(in_utf8) < high(bytes)
}
