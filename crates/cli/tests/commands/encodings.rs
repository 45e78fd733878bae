//! Bytes to text.

use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use crate::*;

const TEXT: &str = "name,n\nZoë Müller – 5 €,1\n« café\u{A0}» déjà,2\n";

#[test]
fn each_usual_encoding_gives_the_same_text() {
    for mark in ["\u{FEFF}", ""] {
        let text = format!("{mark}{TEXT}");
        let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        for bytes in [text.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(read("a.csv", bytes, &[]).is("Utf8 Int64", TEXT).notes, "");
        }
    }
    read("a.csv", WINDOWS_1252.encode(TEXT).0, &[]).is("Utf8 Int64", TEXT).notes("Windows-1252");
    read("a.csv", b"name\ncaf\xE9", &[]).is("Utf8", "name\ncafé\n");
    read("a.json", b"\xEF\xBB\xBF[{\"a\":\"\xC3\xA9\"}]", &[]).is("Utf8", "a\né\n");
}

#[test]
fn another_script_is_never_taken_for_windows_1252() {
    for (encoding, text) in
        [(WINDOWS_1251, "name\nМосква\n"), (SHIFT_JIS, "name\nこんにちは\n"), (GBK, "name\n北京\n")]
    {
        let bytes = encoding.encode(text).0;
        refuses("a.csv", &bytes, "line 2: this isn't valid UTF-8; --encoding");
        read("a.csv", &bytes, &["--encoding", encoding.name()]).is("Utf8", text);
    }
}

#[test]
fn damaged_unicode_names_its_line() {
    refuses("a.csv", b"name\nZo\xC3\xAB\nM\xC3ller\n", "line 3: this isn't valid UTF-8");
    refuses("a.csv", b"\xFF\xFEa\0\n\0\0\xD8x\0", "line 2: this isn't valid UTF-16LE");
}

#[test]
fn the_first_accent_may_come_late_and_on_the_edge_of_a_block() {
    let ascii = format!("name\n{}", "x".repeat((1 << 20) - 6));
    for accent in [&b"\xE9"[..], b"\xC3\xA9"] {
        let bytes = [ascii.as_bytes(), accent, b"s\n"].concat();
        assert!(read("a.csv", bytes, &[]).csv == format!("{ascii}és\n"));
    }
}

#[test]
fn a_few_western_letters_or_signs_are_enough() {
    for cell in ["£5", "5µm", "€€€", "½", "Žižek", "¡Hola!", "ação", "Ærø", "é NESCAFÉ®", "é Spaß…"]
    {
        let text = format!("name\n{}", format!("{cell}\n").repeat(50));
        read("a.csv", WINDOWS_1252.encode(&text).0, &[]).is("Utf8", &text);
    }
}

#[test]
fn a_file_of_mixed_encodings_is_refused() {
    let western = b"caf\xE9\nd\xE9j\xE0 vu\nS\xE3o Paulo\n";
    let utf16 = b"\xFF\xFEa\0\n\0";
    let russian = WINDOWS_1251.encode("Москва\nСанкт-Петербург\nНовосибирск\nЕкатеринбург\n").0;
    let far = format!("{}\n", "x".repeat(99)).repeat(12_000);
    for between in ["", &far] {
        for (first, second) in [
            (&western[..], "Zürich\n".as_bytes()),
            (western, "東京\n".as_bytes()),
            (western, "it’s\n".as_bytes()),
            (western, utf16),
            (western, &russian),
            ("Zürich\n".as_bytes(), western),
        ] {
            refuses("a.csv", [b"town\n", first, between.as_bytes(), second].concat(), "encoding");
        }
    }
    for narrow in [&b"bob\ncarlo\n"[..], b"bob\r\nann\r\n"] {
        refuses("a.csv", [utf16, narrow].concat(), "another encoding");
    }
    let late = [b"town\ncaf\xE9\n", far.as_bytes(), "Zürich\n".as_bytes()].concat();
    refuses("a.csv", late, "line 12003");
}

#[test]
fn gurmukhi_after_a_symbol_is_still_utf16() {
    let text = "name\n☬ਵਾਹਿਗੁਰੂ\n日本語\u{3000}ਪੰਜਾਬੀ\n";
    let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    read("a.csv", bytes, &[]).is("Utf8", text);
}
