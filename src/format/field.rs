//! Arrow fields as flat lists of [`proto::Field`].

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, TimeUnit, UnionFields, UnionMode};

use super::limits::MAX_DEPTH;
use super::proto::{self, Type};
use crate::error::ensure;
use crate::{Error, Result};

const UNITS: [TimeUnit; 4] =
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];

/// Defines both directions from one list of the types that have no parameters and no children.
macro_rules! simple_types {
    ($($stored:ident = $arrow:ident $(($unit:path))?),* $(,)?) => {
        fn encode_simple(data_type: &DataType) -> Option<Type> {
            match data_type {
                $(DataType::$arrow $(($unit))? => Some(Type::$stored),)*
                _ => None,
            }
        }

        fn decode_simple(stored: Type) -> Option<DataType> {
            match stored {
                $(Type::$stored => Some(DataType::$arrow $(($unit))?),)*
                _ => None,
            }
        }
    };
}
simple_types! {
    Null = Null, Boolean = Boolean, Int8 = Int8, Int16 = Int16, Int32 = Int32, Int64 = Int64,
    Uint8 = UInt8, Uint16 = UInt16, Uint32 = UInt32, Uint64 = UInt64,
    Float16 = Float16, Float32 = Float32, Float64 = Float64, Date32 = Date32, Date64 = Date64,
    Binary = Binary, LargeBinary = LargeBinary, BinaryView = BinaryView,
    Utf8 = Utf8, LargeUtf8 = LargeUtf8, Utf8View = Utf8View,
    IntervalYearMonth = Interval(IntervalUnit::YearMonth),
    IntervalDayTime = Interval(IntervalUnit::DayTime),
    IntervalMonthDayNano = Interval(IntervalUnit::MonthDayNano),
}

/// The fields directly below a type. A dictionary has two without names: its keys and its values.
pub fn child_fields(data_type: &DataType) -> Vec<FieldRef> {
    use DataType::*;
    let unnamed = |data_type: &DataType| Arc::new(Field::new("", data_type.clone(), true));
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item.clone()],
        FixedSizeList(item, _) | Map(item, _) => vec![item.clone()],
        Struct(fields) => fields.to_vec(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
        Dictionary(keys, values) => vec![unnamed(keys), unnamed(values)],
        RunEndEncoded(ends, values) => vec![ends.clone(), values.clone()],
        _ => Vec::new(),
    }
}

pub fn encode(field: &Field, out: &mut Vec<proto::Field>) {
    use DataType::*;
    let unit = |unit| vec![UNITS.iter().take_while(|&known| known != unit).count() as i32];
    let decimal = |precision: &u8, scale: &i8| vec![i32::from(*precision), i32::from(*scale)];
    let ids = |fields: &UnionFields| fields.iter().map(|(id, _)| i32::from(id)).collect();
    let mut timezone = None;
    let (stored, parameters) = match field.data_type() {
        Timestamp(of, zone) => {
            timezone = zone.as_deref().map(str::to_owned);
            (Type::Timestamp, unit(of))
        }
        Time32(of) => (Type::Time32, unit(of)),
        Time64(of) => (Type::Time64, unit(of)),
        Duration(of) => (Type::Duration, unit(of)),
        Decimal32(precision, scale) => (Type::Decimal32, decimal(precision, scale)),
        Decimal64(precision, scale) => (Type::Decimal64, decimal(precision, scale)),
        Decimal128(precision, scale) => (Type::Decimal128, decimal(precision, scale)),
        Decimal256(precision, scale) => (Type::Decimal256, decimal(precision, scale)),
        FixedSizeBinary(size) => (Type::FixedSizeBinary, vec![*size]),
        List(_) => (Type::List, vec![]),
        LargeList(_) => (Type::LargeList, vec![]),
        ListView(_) => (Type::ListView, vec![]),
        LargeListView(_) => (Type::LargeListView, vec![]),
        FixedSizeList(_, size) => (Type::FixedSizeList, vec![*size]),
        Map(_, sorted) => (Type::Map, vec![i32::from(*sorted)]),
        Struct(_) => (Type::Struct, vec![]),
        Union(fields, UnionMode::Dense) => (Type::DenseUnion, ids(fields)),
        Union(fields, UnionMode::Sparse) => (Type::SparseUnion, ids(fields)),
        Dictionary(..) => (Type::Dictionary, vec![field.dict_is_ordered().map_or(0, i32::from)]),
        RunEndEncoded(..) => (Type::RunEndEncoded, vec![]),
        simple => (encode_simple(simple).unwrap_or_default(), vec![]),
    };
    let children = child_fields(field.data_type());
    let metadata = field.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
    out.push(proto::Field {
        name: field.name().clone(),
        r#type: stored.into(),
        nullable: field.is_nullable(),
        metadata: metadata.collect(),
        children: children.len() as u32,
        parameters,
        timezone,
    });
    children.iter().for_each(|child| encode(child, out));
}

/// Refuses a field that a reader would, such as a decimal with too many digits.
pub fn check_field(field: &Field) -> Result<()> {
    let mut fields = Vec::new();
    encode(field, &mut fields);
    decode(&mut fields.into_iter(), 1).map(drop).map_err(Error::invalid)
}

/// Reads the next field with all that is below it.
pub fn decode(fields: &mut impl Iterator<Item = proto::Field>, depth: usize) -> Result<FieldRef> {
    ensure!(depth <= MAX_DEPTH, "types nest deeper than the limit of {MAX_DEPTH}");
    let field = fields.next().ok_or_else(|| Error::corrupt("a field is missing"))?;
    let children =
        (0..field.children).map(|_| decode(fields, depth + 1)).collect::<Result<Vec<_>>>()?;
    let stored = Type::try_from(field.r#type)
        .map_err(|_| Error::unsupported(format!("type {} needs a newer release", field.r#type)))?;
    let data_type = decode_type(stored, &field, children)
        .ok_or_else(|| Error::corrupt(format!("field {:?} has an impossible type", field.name)))?;
    let ordered = stored == Type::Dictionary && field.parameters == [1];
    let arrow = Field::new(field.name, data_type, field.nullable).with_dict_is_ordered(ordered);
    Ok(Arc::new(arrow.with_metadata(field.metadata)))
}

fn decode_type(stored: Type, field: &proto::Field, children: Vec<FieldRef>) -> Option<DataType> {
    use DataType::*;
    let unit = |unit: i32| UNITS.get(usize::try_from(unit).ok()?).copied();
    let decimal = |make: fn(u8, i8) -> DataType, most: i32, precision: i32, scale: i32| {
        (1..=most).contains(&precision).then_some(make(precision as u8, scale.try_into().ok()?))
    };
    Some(match (stored, field.parameters.as_slice(), children.as_slice()) {
        (Type::Timestamp, &[of], []) => {
            Timestamp(unit(of)?, field.timezone.as_deref().map(Arc::from))
        }
        (Type::Time32, &[of], []) => Time32(unit(of)?),
        (Type::Time64, &[of], []) => Time64(unit(of)?),
        (Type::Duration, &[of], []) => Duration(unit(of)?),
        (Type::Decimal32, &[precision, scale], []) => decimal(Decimal32, 9, precision, scale)?,
        (Type::Decimal64, &[precision, scale], []) => decimal(Decimal64, 18, precision, scale)?,
        (Type::Decimal128, &[precision, scale], []) => decimal(Decimal128, 38, precision, scale)?,
        (Type::Decimal256, &[precision, scale], []) => decimal(Decimal256, 76, precision, scale)?,
        (Type::FixedSizeBinary, &[size], []) => FixedSizeBinary(size),
        (Type::List, [], [item]) => List(item.clone()),
        (Type::LargeList, [], [item]) => LargeList(item.clone()),
        (Type::ListView, [], [item]) => ListView(item.clone()),
        (Type::LargeListView, [], [item]) => LargeListView(item.clone()),
        (Type::FixedSizeList, &[size], [item]) => FixedSizeList(item.clone(), size),
        (Type::Map, &[sorted], [entries]) => Map(entries.clone(), sorted == 1),
        (Type::Struct, [], _) => Struct(children.into()),
        (Type::SparseUnion | Type::DenseUnion, ids, _) => {
            let ids = ids.iter().map(|&id| i8::try_from(id).ok()).collect::<Option<Vec<_>>>()?;
            let mode =
                if stored == Type::DenseUnion { UnionMode::Dense } else { UnionMode::Sparse };
            Union(UnionFields::try_new(ids, children).ok()?, mode)
        }
        (Type::Dictionary, [_], [keys, values]) => {
            Dictionary(keys.data_type().clone().into(), values.data_type().clone().into())
        }
        (Type::RunEndEncoded, [], [ends, values]) => RunEndEncoded(ends.clone(), values.clone()),
        (simple, [], []) => decode_simple(simple)?,
        _ => return None,
    })
}
