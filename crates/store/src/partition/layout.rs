//! A table's partition columns, bound to the types of a schema.

use arrow_schema::{DataType, Schema, TimeUnit};

use super::{
    PartitionColumn, PartitionKind, PartitionValue, Partitions, Point, Region, Scale, Set,
};
use crate::record::proto;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Column {
    pub declared: PartitionColumn,
    pub scale: Scale,
    /// That of its values, if it is a dictionary.
    pub data_type: DataType,
}

impl Column {
    pub fn annotate(&self, error: impl Into<Error>) -> Error {
        error.into().within(format!("partition column {:?}", self.declared.name))
    }

    /// How many of its units of time there are in a day.
    pub fn units_a_day(&self) -> i64 {
        match self.data_type {
            DataType::Timestamp(TimeUnit::Second, _) => 86_400,
            DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 86_400_000,
            DataType::Timestamp(TimeUnit::Microsecond, _) => 86_400_000_000,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 86_400_000_000_000,
            _ => 1,
        }
    }
}

#[derive(Clone)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// The column that holes are found along: the first of periods, or else of integers that count up.
    pub axis: Option<usize>,
}

impl Layout {
    /// A schema without columns is that of a table that has had no rows.
    pub fn new(stored: &[proto::PartitionColumn], schema: &Schema) -> Result<Self> {
        let bind = |stored: &proto::PartitionColumn| {
            let declared = PartitionColumn::from_stored(stored)?;
            let data_type = match schema.field_with_name(&stored.name).map(|it| it.data_type()) {
                Ok(DataType::Dictionary(_, values)) => values.as_ref().clone(),
                Ok(data_type) => data_type.clone(),
                Err(_) if schema.fields().is_empty() => DataType::Null,
                Err(_) => return Err(Error::invalid("the rows have no such column")),
            };
            Ok(Column { scale: Scale::new(declared.kind, &data_type)?, declared, data_type })
        };
        let name = |column: &proto::PartitionColumn| format!("partition column {:?}", column.name);
        let columns = stored.iter().map(|it| bind(it).map_err(|error| error.within(name(it))));
        let columns = columns.collect::<Result<Vec<Column>>>()?;
        let first = |is_wanted: fn(Scale) -> bool| {
            let is_ordered = |column: &Column| column.declared.kind != PartitionKind::Categorical;
            columns.iter().position(|column| is_ordered(column) && is_wanted(column.scale))
        };
        let axis = first(|scale| scale.period().is_some());
        Ok(Self { axis: axis.or_else(|| first(|scale| scale == Scale::Integer)), columns })
    }

    /// The same for a schema that a table is to keep, where each has to have a type.
    pub fn typed(stored: &[proto::PartitionColumn], schema: &Schema) -> Result<Self> {
        let layout = Self::new(stored, schema)?;
        match layout.columns.iter().find(|column| column.scale == Scale::Unknown) {
            Some(column) => Err(column.annotate(Error::invalid("it needs a type other than null"))),
            None => Ok(layout),
        }
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(|column| &column.declared.name);
        names().position(|own| own == name).ok_or_else(|| {
            let names = Vec::from_iter(names());
            Error::invalid(format!("{name:?} is not among the partition columns, {names:?}"))
        })
    }

    pub fn region(&self, partitions: &Partitions) -> Result<Region> {
        let mut region = Region { sets: vec![Set::all(); self.columns.len()] };
        for (name, choices) in partitions.choices() {
            let at = self.position(name)?;
            let column = &self.columns[at];
            region.sets[at] = column.scale.set(choices).map_err(|error| column.annotate(error))?;
        }
        Ok(region)
    }

    /// The inverse of `region`. It names each required column.
    pub fn partitions(&self, region: &Region) -> Partitions {
        self.choose(region, false)
    }

    /// The same as a filter for a query's rows. It lets a value that fits no partition through, to be
    /// refused and not lost.
    pub fn filter(&self, region: &Region) -> Partitions {
        self.choose(region, true)
    }

    fn choose(&self, region: &Region, no_gaps: bool) -> Partitions {
        let columns = self.columns.iter().zip(&region.sets);
        let chosen =
            columns.filter(|(column, set)| column.declared.required || **set != Set::all());
        chosen.fold(Partitions::all(), |partitions, (column, set)| {
            partitions.with(&column.declared.name, column.scale.choices(set, no_gaps))
        })
    }

    pub fn values(&self, key: &[Point]) -> Vec<PartitionValue> {
        self.columns.iter().zip(key).map(|(column, point)| column.scale.value(point)).collect()
    }

    /// Fails for a required column that neither `partitions` nor, by `is_filtered`, a filter constrains.
    pub fn check_required(
        &self,
        partitions: &Partitions,
        is_filtered: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut names = self.columns.iter().map(|column| &column.declared).filter(|it| it.required);
        match names.find(|it| !partitions.0.contains_key(&it.name) && !is_filtered(&it.name)) {
            Some(PartitionColumn { name, .. }) => Err(Error::invalid(format!(
                "the partition column {name:?} is required: say which of its values are meant"
            ))),
            None => Ok(()),
        }
    }

    /// The region of what a replace or a run has chosen.
    pub fn chosen(&self, partitions: &Partitions) -> Result<Region> {
        self.check_required(partitions, |_| false).and_then(|()| self.region_to_store(partitions))
    }

    /// A value has no point until its column has a type, so a region that is kept would lose it.
    pub fn region_to_store(&self, partitions: &Partitions) -> Result<Region> {
        let is_chosen = |column: &&Column| partitions.0.contains_key(&column.declared.name);
        let untyped = "it has no type yet: give the table a schema or rows first";
        match self.columns.iter().filter(is_chosen).find(|it| it.scale == Scale::Unknown) {
            Some(column) => Err(column.annotate(Error::invalid(untyped))),
            None => self.region(partitions),
        }
    }

    /// A region with its whole axis.
    pub fn across_axis(&self, region: &Region) -> Region {
        self.axis.map_or_else(|| region.clone(), |axis| region.with(axis, Set::all()))
    }
}
