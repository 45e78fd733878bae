use std::ops::Range;
use std::slice;

use arrow_buffer::BooleanBuffer;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::codecs::fsst;
use super::*;
use crate::kernel::on_each_path;
use crate::wire::Input;

const LEN: usize = 3000;

/// Values that each encoding is meant for.
fn samples() -> Vec<(Encoding, ValueType, Values)> {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut numbers = |make: fn(i64, i64) -> i64| {
        Values::I64((0..LEN as i64).map(|at| make(at, rng.random_range(0..500))).collect())
    };
    let (small, signed, float) = (numbers(|_, any| any), ValueType::Signed(8), ValueType::Float(8));
    let mut samples = vec![
        (Encoding::Plain, signed, small.clone()),
        (Encoding::Packed, signed, small.clone()),
        (Encoding::Packed, signed, numbers(|at, any| at * 1000 + any % 7)),
        (Encoding::Packed, signed, numbers(|at, any| (at << 33) + any)),
        (
            Encoding::Packed,
            signed,
            numbers(|at, any| if at % 97 == 0 { (any - 250) << 20 } else { any % 9 }),
        ),
        (Encoding::Packed, signed, numbers(|at, _| (at / 40).pow(3) * 7919 % 1000)),
        (Encoding::Dictionary, signed, numbers(|_, any| any.pow(5))),
        (
            Encoding::Alp,
            float,
            numbers(|at, any| {
                (any as f64 / if at % 50 == 0 { 3.0 } else { 100.0 }).to_bits() as i64
            }),
        ),
        (
            Encoding::Split,
            float,
            numbers(|at, any| (any as f64 - 250.5 + (at as f64).sin()).to_bits() as i64),
        ),
    ];
    let strings: Vec<String> =
        (0..LEN).map(|_| format!("street number {} ÿ", rng.random_range(0..300))).collect();
    let text = Values::Bytes(strings.iter().map(String::as_bytes).collect());
    let encodings = [Encoding::Plain, Encoding::Dictionary, Encoding::Fsst, Encoding::OnPair];
    samples.extend(encodings.map(|encoding| (encoding, ValueType::Bytes, text.clone())));
    samples
}

fn encode(encoding: Encoding, value_type: ValueType, values: &Values) -> (Vec<u8>, Option<Model>) {
    let settings = Settings {
        value_type,
        is_text: false,
        profile: Profile::Balanced,
        compatibility: Compatibility::Latest,
        forced: Some(encoding),
        model_memory: 0,
    };
    let analysis = Analysis::new(values, settings, Relations::default());
    let (choice, _) = analysis.decide(&mut ReusableModels::default()).into_choice();
    let mut encoder = Encoder::new(values, value_type, choice, settings.ints(false));
    let mut bytes = Vec::new();
    let used = encoder.write(0..values.len(), &mut bytes);
    let entropy = if encoding == Encoding::Tokens { Encoding::Entropy.bit() } else { 0 };
    assert_eq!(used, encoding.bit() | entropy);
    (bytes, encoder.choice.model.map(|model| read_model(model.bytes(), value_type, false).unwrap()))
}

fn decode(
    bytes: &[u8],
    model: Option<&Model>,
    value_type: ValueType,
    range: Range<usize>,
) -> crate::Result<Values> {
    let mut values = Values::new(value_type);
    let stream = Stream::read(Input(bytes), value_type, model, 1 << 20)?;
    stream.decode(slice::from_ref(&range), &mut Scratch::default(), &mut values).map(|()| values)
}

fn part(values: &Values, value_type: ValueType, range: Range<usize>) -> Values {
    let mut part = Values::new(value_type);
    part.gather(values, std::iter::once(range));
    part
}

#[test]
fn the_portable_path_writes_and_reads_the_same() {
    let mut samples = samples();
    let text = samples[samples.len() - 1].2.clone();
    samples.push((Encoding::Tokens, ValueType::Bytes, text));
    for (encoding, value_type, values) in samples {
        let mut written = Vec::new();
        on_each_path(|| {
            let (bytes, model) = encode(encoding, value_type, &values);
            for range in [0..LEN, 1..2, 255..257, 700..LEN] {
                let got = decode(&bytes, model.as_ref(), value_type, range.clone()).unwrap();
                assert_eq!(got, part(&values, value_type, range), "{encoding}");
            }
            written.push(bytes);
        });
        assert_eq!(written[0], written[1], "{encoding}");
    }
}

/// The later rows' bytes are wrecked, which a decoder that touched them would trip over or pass on.
#[test]
fn rows_50_to_300_of_a_sliceable_chunk_decode_without_the_rest() {
    for (encoding, value_type, values) in samples() {
        let (mut bytes, model) = encode(encoding, value_type, &values);
        let wrecked = bytes.len() - 24..;
        bytes[wrecked].fill(0xFF);
        let decoded = |range| decode(&bytes, model.as_ref(), value_type, range).ok();
        assert_ne!(decoded(0..LEN).as_ref(), Some(&values), "{encoding}");
        let wanted = decoded(50..300).unwrap();
        assert_eq!(wanted, part(&values, value_type, 50..300), "{encoding}");
        assert!(!wanted.is_reserved(values.size()), "{encoding} made room for all of them");
    }
}

#[test]
fn nulls_take_the_smallest_layout() {
    type IsSet = fn(usize) -> bool;
    let cases: [(IsSet, usize); 6] = [
        (|_| true, 1),
        (|_| false, 1),
        (|at| at % 500 != 0, 12),
        (|at| at % 500 == 499, 12),
        (|at| at / 1000 == 1, 8),
        (|at| at % 3 == 0, 1 + LEN / 8),
    ];
    for (is_set, most_bytes) in cases {
        let (bits, mut bytes) = (BooleanBuffer::collect_bool(LEN, is_set), Vec::new());
        bits::write(Some(&bits), &mut bytes);
        assert!(bytes.len() <= most_bytes, "{} bytes", bytes.len());
        assert_eq!(
            bits::read(&mut Input(&bytes), LEN, LEN)
                .unwrap()
                .unwrap_or(BooleanBuffer::new_set(LEN)),
            bits
        );
    }
}

#[test]
fn fsst_tells_an_escaped_0xff_from_an_escape() {
    let mut symbols = Vec::new();
    fsst::widen(&[255, 255, 7, 255, 255, 255, 9], &[0, 7], &mut symbols).unwrap();
    assert_eq!(symbols, [255, 511, 7, 255, 511, 255, 265]);
    assert!(fsst::widen(&[7, 255], &[0, 2], &mut Vec::new()).is_err());
}
