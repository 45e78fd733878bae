//! The values of one leaf in memory, without nulls and whatever their Arrow type.

use std::hash::Hash;
use std::ops::{BitOr, BitXor, Range};

use arrow_array::ArrowNativeTypeOp;
use arrow_buffer::{ToByteSlice, i256};

use crate::error::ensure;
use crate::{kernel, memory};

/// What an encoding needs to know of a type. Widths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// No values: the null type, or a struct without fields.
    Absent,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Bytes,
}

impl ValueType {
    /// The bytes that each value takes in an Arrow array, apart from a string's own.
    pub fn width(self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Signed(width) | Self::Unsigned(width) | Self::Float(width) => width,
            Self::Bytes => size_of::<u32>(),
        }
    }

    /// What to XOR integers of this type with, for a signed comparison to order them.
    pub fn flip<T: Number>(self) -> T {
        if matches!(self, Self::Unsigned(_)) { T::MIN_TOTAL_ORDER } else { T::ZERO }
    }
}

/// Maps a value's bits to a signed *key* that orders as the value does, and a key back.
/// The NaNs lie beyond the infinities, and -0.0 just before 0.0.
#[inline(always)]
pub fn key<T: Number>(value_type: ValueType) -> impl Fn(T) -> T + Copy {
    let flip: T = value_type.flip();
    let if_negative =
        if matches!(value_type, ValueType::Float(_)) { T::MAX_TOTAL_ORDER } else { flip };
    move |value| value ^ if value < T::ZERO { if_negative } else { flip }
}

/// The bits of a fixed-width value, held as a signed integer of that width.
pub trait Number:
    ArrowNativeTypeOp + Ord + Hash + BitXor<Output = Self> + BitOr<Output = Self>
{
    /// Zero-extends or truncates.
    fn from_bits(bits: u64) -> Self;
    /// Zero-extends or truncates.
    fn low_bits(self) -> u64;
    /// Sign-extends or truncates.
    #[inline(always)]
    fn from_signed(value: i64) -> Self {
        Self::from_i256(i256::from_i128(value.into()))
    }
    /// Reads the little-endian number at the front of `input`.
    fn read(input: &mut crate::wire::Input) -> crate::Result<Self>;
    fn as_bytes(&self) -> &[u8] {
        self.to_byte_slice()
    }
    fn to_i256(self) -> i256;
    /// Truncates.
    fn from_i256(value: i256) -> Self;
}

macro_rules! number {
    ($($signed:ty: $from_bits:expr, $low_bits:expr, $to_i256:expr, $from_i256:expr;)*) => {$(
        impl Number for $signed {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                $from_bits(bits)
            }
            #[inline(always)]
            fn low_bits(self) -> u64 {
                $low_bits(self)
            }
            #[inline]
            fn read(input: &mut crate::wire::Input) -> crate::Result<Self> {
                input.array().map(Self::from_le_bytes)
            }
            #[inline(always)]
            fn to_i256(self) -> i256 {
                $to_i256(self)
            }
            #[inline(always)]
            fn from_i256(value: i256) -> Self {
                $from_i256(value)
            }
        }
    )*};
    ($($signed:ty as $unsigned:ty),*) => {
        number! {$(
            $signed: |bits| bits as Self, |value| value as $unsigned as u64,
                |value| i256::from_i128(value as i128), |value: i256| value.as_i128() as Self;
        )*}
    };
}
number!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, i128 as u128);
number! {
    i256: |bits| i256::from_i128(bits as i128), |value: i256| value.as_i128() as u64,
        |value| value, |value| value;
}

/// The floating-point reading of a [`Number`]. Only widths of 2, 4 and 8 bytes have one.
pub trait Float: Number {
    const MANTISSA_BITS: u32 = match size_of::<Self>() {
        2 => 10,
        4 => 23,
        _ => 52,
    };

    #[inline(always)]
    fn to_f64(self) -> f64 {
        match size_of::<Self>() {
            2 => half::f16::from_bits(self.low_bits() as u16).to_f64_const(),
            4 => f64::from(f32::from_bits(self.low_bits() as u32)),
            _ => f64::from_bits(self.low_bits()),
        }
    }

    /// Shifts left, in lanes no wider than need be.
    #[inline(always)]
    fn shifted(self, bits: u32) -> Self {
        Self::from_bits(match size_of::<Self>() {
            ..=4 => u64::from((self.low_bits() as u32) << bits),
            _ => self.low_bits() << bits,
        })
    }

    /// Rounds to the nearest.
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::from_bits(match size_of::<Self>() {
            2 => u64::from(half::f16::from_f64_const(value).to_bits()),
            4 => u64::from((value as f32).to_bits()),
            _ => value.to_bits(),
        })
    }
}

impl<T: Number> Float for T {}

/// The least and the greatest of some values, in the order that `flip` gives.
pub fn min_max<T: Number>(values: &[T], flip: T) -> [T; 2] {
    kernel::vectorized!(|| {
        let mut min = T::MAX_TOTAL_ORDER;
        let mut max = T::MIN_TOTAL_ORDER;
        for &value in values {
            min = min.min(value ^ flip);
            max = max.max(value ^ flip);
        }
        [min ^ flip, max ^ flip]
    })
}

/// The `len` bytes of `data` from `start` on, padded with zeros, as `N` little-endian numbers. Those are
/// at most seven, and have space for the bytes.
#[inline(always)]
pub fn leading_words<const N: usize>(data: &[u8], start: u32, len: u32) -> [u64; N] {
    // Masking by a table, since a branch on the length would often be mispredicted.
    const MASKS: &[u8] = [[0xFF; 64], [0; 64]].as_flattened();
    let mask = &MASKS[64 - len as usize % 64..][..8 * N];
    let start = start as usize;
    let word = |bytes: &[u8], at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
    let words: [u64; N] = match data.get(start..start + 8 * N) {
        Some(bytes) => std::array::from_fn(|at| word(bytes, at)),
        None => last_words(&data[start..]),
    };
    std::array::from_fn(|at| words[at] & word(mask, at))
}

#[cold]
fn last_words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut padded = [[0; 8]; N];
    padded.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    padded.map(u64::from_le_bytes)
}

/// Byte strings, end to end.
#[derive(Clone, Debug, PartialEq)]
pub struct ByteValues {
    /// Ascending from zero to the length of `data`.
    pub offsets: Vec<u32>,
    pub data: Vec<u8>,
}

impl Default for ByteValues {
    fn default() -> Self {
        Self { offsets: vec![0], data: Vec::new() }
    }
}

impl ByteValues {
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The bytes of all the values in `range`.
    #[inline]
    pub fn span(&self, range: Range<usize>) -> &[u8] {
        &self.data[self.offsets[range.start] as usize..self.offsets[range.end] as usize]
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.span(index..index + 1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.offsets.windows(2).map(|ends| &self.data[ends[0] as usize..ends[1] as usize])
    }

    /// The bytes of the longest value.
    pub fn longest(&self) -> usize {
        let spans = self.offsets.iter().zip(&self.offsets[1..]);
        kernel::vectorized!(|| spans.fold(0, |longest, (start, end)| (end - start).max(longest)))
            as usize
    }

    /// The [`leading_words`] of the value between these offsets.
    #[inline(always)]
    pub fn head<const N: usize>(&self, start: u32, end: u32) -> [u64; N] {
        leading_words(&self.data, start, (end - start).min(8 * N as u32))
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.offsets.push(self.data.len() as u32);
    }

    /// Appends the value of `source` at each index, unless together they are over `max_bytes`.
    fn append_picked(
        &mut self,
        source: &Self,
        indices: &[u32],
        max_bytes: usize,
    ) -> crate::Result<()> {
        let first = self.offsets.len();
        let offsets = source.offsets.as_slice();
        let len_of = |&index: &u32| offsets[index as usize + 1] - offsets[index as usize];
        self.offsets.extend(indices.iter().map(len_of));
        let bytes = kernel::sum(&self.offsets[first..]);
        ensure!(bytes <= max_bytes as u64, "strings longer than their chunk says");
        kernel::running_sum(&mut self.offsets[first..], self.data.len() as u32);
        memory::reserve(&mut self.data, bytes as usize)?;
        kernel::append_strings(&mut self.data, &source.data, offsets, indices);
        Ok(())
    }

    /// Appends the values that `offsets` mark out in `data`.
    #[inline]
    pub fn extend(&mut self, offsets: &[u32], data: &[u8]) {
        let first = offsets[0];
        let last = offsets[offsets.len() - 1];
        let shift = (self.data.len() as u32).wrapping_sub(first);
        kernel::append_map(&mut self.offsets, &offsets[1..], move |end| end.wrapping_add(shift));
        self.data.extend_from_slice(&data[first as usize..last as usize]);
    }
}

impl<'a> FromIterator<&'a [u8]> for ByteValues {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(values: I) -> Self {
        let mut all = Self::default();
        values.into_iter().for_each(|value| all.push(value));
        all
    }
}

/// A run of values of one [`ValueType`].
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Absent(usize),
    I8(Vec<i8>),
    I16(Vec<i16>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    I128(Vec<i128>),
    I256(Vec<i256>),
    Bytes(ByteValues),
}

/// Matches on [`Values`] with one arm for numbers of every width, and then the arms given.
macro_rules! with_numbers {
    (($left:expr, $right:expr), ($a:ident, $b:ident) => $body:expr, $($arms:tt)+) => {
        match ($left, $right) {
            (Values::I8($a), Values::I8($b)) => $body,
            (Values::I16($a), Values::I16($b)) => $body,
            (Values::I32($a), Values::I32($b)) => $body,
            (Values::I64($a), Values::I64($b)) => $body,
            (Values::I128($a), Values::I128($b)) => $body,
            (Values::I256($a), Values::I256($b)) => $body,
            $($arms)+
        }
    };
    ($values:expr, $numbers:ident => $body:expr, $($arms:tt)+) => {
        match $values {
            Values::I8($numbers) => $body,
            Values::I16($numbers) => $body,
            Values::I32($numbers) => $body,
            Values::I64($numbers) => $body,
            Values::I128($numbers) => $body,
            Values::I256($numbers) => $body,
            $($arms)+
        }
    };
}
pub(crate) use with_numbers;

impl Values {
    pub fn new(value_type: ValueType) -> Self {
        match (value_type, value_type.width()) {
            (ValueType::Bytes, _) => Self::Bytes(ByteValues::default()),
            (_, 0) => Self::Absent(0),
            (_, 1) => Self::I8(Vec::new()),
            (_, 2) => Self::I16(Vec::new()),
            (_, 4) => Self::I32(Vec::new()),
            (_, 8) => Self::I64(Vec::new()),
            (_, 16) => Self::I128(Vec::new()),
            _ => Self::I256(Vec::new()),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        with_numbers!(self, numbers => numbers.len(),
            Self::Absent(count) => *count,
            Self::Bytes(bytes) => bytes.len(),
        )
    }

    /// The bytes of a number; zero for other types.
    pub fn width(&self) -> usize {
        fn width_of<T>(_: &[T]) -> usize {
            size_of::<T>()
        }
        with_numbers!(self, numbers => width_of(numbers), _ => 0)
    }

    pub fn clear(&mut self) {
        with_numbers!(self, numbers => numbers.clear(),
            Self::Absent(count) => *count = 0,
            Self::Bytes(bytes) => {
                bytes.offsets.truncate(1);
                bytes.data.clear();
            }
        );
    }

    /// Makes room for that many more values, and that many more bytes of strings.
    pub fn reserve(&mut self, count: usize, string_bytes: usize) -> crate::Result<()> {
        with_numbers!(self, numbers => memory::reserve(numbers, count),
            Self::Absent(_) => Ok(()),
            Self::Bytes(bytes) => {
                memory::reserve(&mut bytes.offsets, count)?;
                memory::reserve(&mut bytes.data, string_bytes)
            }
        )
    }

    /// Whether there is room for about this many bytes in all.
    pub fn is_reserved(&self, bytes: usize) -> bool {
        let capacity = with_numbers!(self, numbers => numbers.capacity() * self.width(),
            Self::Absent(_) => bytes,
            Self::Bytes(strings) => strings.data.capacity() + 4 * strings.offsets.capacity(),
        );
        bytes / 2 <= capacity
    }

    /// The values in `range` as plain bytes, without the lengths of strings.
    #[inline]
    pub fn raw(&self, range: Range<usize>) -> &[u8] {
        with_numbers!(self, numbers => numbers[range].to_byte_slice(),
            Self::Absent(_) => &[],
            Self::Bytes(bytes) => bytes.span(range),
        )
    }

    /// The bytes of the strings before `index`; zero for other types.
    #[inline]
    pub fn string_bytes(&self, index: usize) -> usize {
        if let Self::Bytes(bytes) = self { bytes.offsets[index] as usize } else { 0 }
    }

    pub fn all_string_bytes(&self) -> usize {
        self.string_bytes(self.len())
    }

    /// The bytes that these values take, with the offsets of strings.
    pub fn size(&self) -> usize {
        let offsets = if let Self::Bytes(bytes) = self { 4 * bytes.len() } else { 0 };
        self.raw(0..self.len()).len() + offsets
    }

    /// Appends a number or a string given as its plain bytes.
    pub fn push_raw(&mut self, raw: &[u8]) {
        with_numbers!(self, numbers => kernel::append_bytes(numbers, raw),
            Self::Absent(count) => *count += 1,
            Self::Bytes(bytes) => bytes.push(raw),
        );
    }

    /// The bytes of the longest value.
    pub fn longest(&self) -> usize {
        if let Self::Bytes(strings) = self { strings.longest() } else { self.width() }
    }

    /// Appends the value of `source` at each index. Strings may take up to `max_bytes`.
    pub fn append_picked(
        &mut self,
        source: &Self,
        indices: &[u32],
        max_bytes: usize,
    ) -> crate::Result<()> {
        let are_known = with_numbers!((self, source),
            (out, source) => kernel::look_up(source, indices, out),
            (Self::Bytes(out), Self::Bytes(source)) => {
                let are_known = kernel::all_below(indices, source.len());
                if are_known {
                    out.append_picked(source, indices, max_bytes)?;
                }
                are_known
            }
            (Self::Absent(count), Self::Absent(_)) => {
                *count += indices.len();
                true
            }
            _ => return Err(crate::Error::corrupt("a dictionary of another type")),
        );
        ensure!(are_known, "a code outside its dictionary");
        Ok(())
    }

    /// Appends some values of `source`, which has the same type.
    pub fn gather(&mut self, source: &Self, ranges: impl Iterator<Item = Range<usize>>) {
        with_numbers!((self, source), (out, source) => {
                for range in ranges {
                    match &source[range] {
                        [one] => out.push(*one),
                        many => out.extend_from_slice(many),
                    }
                }
            },
            (Self::Bytes(out), Self::Bytes(source)) => {
                for range in ranges {
                    match range.len() {
                        1 => out.push(source.span(range)),
                        _ => out.extend(&source.offsets[range.start..=range.end], &source.data),
                    }
                }
            }
            (Self::Absent(count), _) => *count += ranges.map(|range| range.len()).sum::<usize>(),
            _ => unreachable!("values of two types"),
        );
    }
}
