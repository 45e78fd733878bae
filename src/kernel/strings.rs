//! Copies strings, and builds Arrow's arrays of them after checks that are faster than its own.

use arrow_array::types::ByteArrayType;
use arrow_array::{GenericByteArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::vectorized;
use crate::Result;
use crate::error::ensure;

/// Appends the string at each index, among those that `offsets` mark out in `data`.
pub fn append_strings(out: &mut Vec<u8>, data: &[u8], offsets: &[u32], indices: &[u32]) {
    /// Copying a fixed number of bytes needs no call, and no branch on the length.
    const WIDE: usize = 64;
    vectorized!(|| {
        for &index in indices {
            let start = offsets[index as usize] as usize;
            let end = offsets[index as usize + 1] as usize;
            let len = out.len() + (end - start);
            match data[start..].first_chunk::<WIDE>() {
                Some(wide) if end - start <= WIDE && out.capacity() - out.len() >= WIDE => {
                    out.extend_from_slice(wide);
                    out.truncate(len);
                }
                _ => out.extend_from_slice(&data[start..end]),
            }
        }
    });
}

/// The array of these parts, if they make a valid one.
pub fn byte_array<T: ByteArrayType>(
    offsets: ScalarBuffer<T::Offset>,
    data: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>> {
    ensure!(spans_exactly(&offsets, data.len()), "the values' lengths don't match their bytes");
    let count = offsets.len() - 1;
    ensure!(nulls.as_ref().is_none_or(|nulls| nulls.len() == count), "nulls and values differ");
    let is_text = matches!(T::DATA_TYPE, DataType::Utf8 | DataType::LargeUtf8);
    ensure!(!is_text || is_utf8(&offsets, &data), "a string is not valid UTF-8");
    // SAFETY: the offsets ascend from zero to the end of the data, there is one null bit for each
    // value, and each value of a text type is UTF-8.
    Ok(unsafe {
        GenericByteArray::new_unchecked(OffsetBuffer::new_unchecked(offsets), data.into(), nulls)
    })
}

fn spans_exactly<O: OffsetSizeTrait>(offsets: &[O], len: usize) -> bool {
    let ends = |offset: Option<&O>| offset.and_then(|offset| offset.to_usize());
    let ascend = || {
        vectorized!(|| {
            let pairs = offsets.iter().zip(&offsets[1..]);
            pairs.fold(true, |sorted, (a, b)| sorted & (a <= b))
        })
    };
    ends(offsets.first()) == Some(0) && ends(offsets.last()) == Some(len) && ascend()
}

/// Whether each value between `offsets` is UTF-8.
pub fn is_utf8<O: ArrowNativeType>(offsets: &[O], data: &[u8]) -> bool {
    let is_ascii =
        |block: &[u8]| vectorized!(|| block.iter().fold(0, |all, byte| all | byte) < 0x80);
    if data.chunks(1024).all(is_ascii) {
        return true;
    }
    let starts_a_character = |at: &O| data.get(at.as_usize()).is_none_or(|&byte| byte as i8 >= -64);
    simdutf8::basic::from_utf8(data).is_ok()
        && offsets.iter().fold(true, |all, at| all & starts_a_character(at))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::{BinaryType, Utf8Type};

    use super::*;
    use crate::kernel::on_each_path;

    #[test]
    fn appends_strings_of_any_length_from_anywhere() {
        let data = Vec::from_iter(0..=255);
        let offsets = [0, 0, 1, 65, 130, 250, 256];
        let indices = [5, 2, 0, 3, 1, 4, 2, 1];
        let string = |index: u32| {
            &data[offsets[index as usize] as usize..offsets[index as usize + 1] as usize]
        };
        on_each_path(|| {
            for capacity in [0, 1000] {
                let mut got = Vec::with_capacity(capacity);
                append_strings(&mut got, &data, &offsets, &indices);
                assert_eq!(got, indices.map(string).concat());
            }
        });
    }

    #[test]
    fn accepts_only_valid_arrays() {
        let text = |offsets: &[i32], data: &[u8]| {
            byte_array::<Utf8Type>(offsets.to_vec().into(), data.to_vec(), None)
        };
        on_each_path(|| {
            assert_eq!(text(&[0, 1, 3], "aé".as_bytes()).unwrap().value(1), "é");
            assert!(text(&[0, 2, 3], "aé".as_bytes()).is_err());
            assert!(text(&[0, 1], b"\xff").is_err());
            for offsets in [&[][..], &[0, 2, 1, 3], &[0, -1, 3], &[1, 3], &[0, 4]] {
                assert!(text(offsets, b"abc").is_err(), "{offsets:?}");
            }
            assert!(byte_array::<BinaryType>(vec![0, 1].into(), vec![0xFF], None).is_ok());
        });
    }
}
