//! The flags that say how to read an input, where its content doesn't.

use anyhow::{Context, Result, bail};
use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use encoding_rs::Encoding;

use super::typing::{DateOrder, Mark, Style};
use crate::exit::Status;
use crate::format::Format;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct TextOptions {
    /// The format of the inputs. The default goes by their names, and then by their content
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub from: Option<Format>,
    /// The encoding of text without a byte-order mark, such as windows-1251 or shift_jis
    #[arg(long, value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// The type of a column: text, integer, float, boolean, date, timestamp, instant or time
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = column_type)]
    pub types: Vec<(String, DataType)>,
    /// Keep as text every column that --type doesn't name
    #[arg(long)]
    pub all_text: bool,
    /// A cell that is null in any column, even one of text. May be repeated
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub nulls: Vec<String>,
    /// The decimal mark. The other one then separates thousands
    #[arg(long, value_enum, value_name = "MARK")]
    pub decimal: Option<Mark>,
    /// The order of day, month and year. It also allows years of two digits
    #[arg(long, value_enum, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// Make no columns of folders with names such as year=2024
    #[arg(long)]
    pub no_hive: bool,
    #[command(flatten)]
    pub csv: CsvOptions,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading CSV and TSV")]
pub struct CsvOptions {
    /// The character between cells, or "tab"
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// Take quotes as ordinary characters
    #[arg(long)]
    pub no_quotes: bool,
    /// Read backslash escapes, such as \" and \t, and \N as null, as MySQL, PostgreSQL and Spark write them
    #[arg(long)]
    pub backslash_escapes: bool,
    /// Take the first row as data, and name the columns column_1, column_2 and so on
    #[arg(long)]
    pub no_header: bool,
    /// Skip exactly this many lines at the start
    #[arg(long, value_name = "LINES")]
    pub skip_lines: Option<usize>,
    /// Skip this many lines at the end, not counting blank ones
    #[arg(long, value_name = "LINES", default_value_t = 0)]
    pub skip_footer: usize,
    /// Fill rows that have too few cells with nulls
    #[arg(long)]
    pub pad_rows: bool,
    /// Read rows of bare delimiters as nulls, and blank lines too if there is only one column
    #[arg(long)]
    pub keep_empty_rows: bool,
    /// Remove the spaces around text
    #[arg(long)]
    pub trim: bool,
}

impl TextOptions {
    pub fn named_type(&self, path: &str) -> Option<DataType> {
        self.types.iter().rfind(|(name, _)| name == path).map(|(_, named)| named.clone())
    }

    /// A misspelled name would leave its column with a type that the user didn't want.
    pub fn check_names(&self, is_column: impl Fn(&str) -> bool) -> Result<()> {
        match self.types.iter().find(|(path, _)| !is_column(path)) {
            Some((path, _)) => {
                Err(Status::Usage.because(format!("--type: there is no column {path:?}")))
            }
            None => Ok(()),
        }
    }

    /// Those of `fields` that are numbers by their cells alone, with no type named or `known`.
    pub fn inferred_numbers(&self, fields: &Fields, known: &Fields) -> Fields {
        let is_inferred = |field: &&FieldRef| {
            let known = known.find(field.name()).map(|(_, known)| known.data_type());
            field.data_type().is_numeric()
                && known != Some(field.data_type())
                && self.named_type(field.name()).is_none()
        };
        fields.iter().filter(is_inferred).cloned().collect()
    }

    pub fn style(&self, path: &str) -> Style {
        let order = self.date_order;
        let style =
            Style { mark: self.decimal, order, short_years: order.is_some(), is_forced: false };
        if self.named_type(path).is_some() { style.forced() } else { style }
    }

    #[inline]
    pub fn is_null(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == text.trim())
    }
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).context("no encoding has that name")
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => bail!("expected one ASCII character that is no quote or line end"),
    }
}

fn column_type(text: &str) -> Result<(String, DataType)> {
    let (column, name) = text.rsplit_once('=').context("expected COLUMN=TYPE, such as zip=text")?;
    let data_type = match name {
        "text" => DataType::Utf8,
        "integer" => DataType::Int64,
        "float" => DataType::Float64,
        "boolean" => DataType::Boolean,
        "date" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "instant" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        "time" => DataType::Time64(TimeUnit::Microsecond),
        _ => bail!("expected text, integer, float, boolean, date, timestamp, instant or time"),
    };
    Ok((column.into(), data_type))
}
