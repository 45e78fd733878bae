//! Evens out a stream of batches: merges small ones and splits large ones, in order.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::time::Duration;

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bifolio::logical_size;
use futures::{Stream, StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::copy::{Dictionaries, concat, detach, with_dictionaries_of};
use crate::{Error, Result};

/// The batches that [`coalesce`] and a [`Coalescer`] aim for.
#[derive(Clone, Debug)]
#[must_use]
pub struct CoalesceOptions {
    batch_size: usize,
    max_bytes: u64,
    timeout: Option<Duration>,
    /// A batch with this many rows passes as it is.
    large: usize,
}

impl Default for CoalesceOptions {
    fn default() -> Self {
        Self { batch_size: 8192, max_bytes: 16 << 20, timeout: None, large: usize::MAX }
    }
}

impl CoalesceOptions {
    /// Merges only the batches whose own cost is large beside their rows, and so copies little.
    pub(crate) fn only_tiny() -> Self {
        Self { large: 256, ..Self::default() }
    }

    /// For rows that are asked for by number, which may be few and large.
    pub(crate) fn none() -> Self {
        Self { large: 1, ..Self::default() }
    }

    /// The rows of a batch: 8,192. It has fewer if the bytes, the schema, a dictionary or the stream end it.
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: rows.max(1), ..self }
    }

    /// The most bytes of a batch of more than one row, without its dictionaries: 16 MiB, and at most 1 GiB.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: bytes.min(1 << 30) as u64, ..self }
    }

    /// The longest that a row waits for others in [`coalesce`], which then needs a tokio runtime.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// [`coalesce`] for code that pushes batches itself.
pub struct Coalescer {
    options: CoalesceOptions,
    input: VecDeque<RecordBatch>,
    /// The next batch so far, and how full its narrowest run ends are.
    parts: Vec<RecordBatch>,
    size: Size,
    load: f64,
}

#[derive(Clone, Copy, Default)]
struct Size {
    rows: usize,
    bytes: u64,
}

impl Coalescer {
    /// An empty one.
    pub fn new(options: CoalesceOptions) -> Self {
        Self {
            options,
            input: VecDeque::new(),
            parts: Vec::new(),
            size: Size::default(),
            load: 0.0,
        }
    }

    /// Adds rows. Call [`pop`](Self::pop) until it has no more, and the batch isn't kept alive.
    pub fn push(&mut self, batch: RecordBatch) {
        self.input.extend((batch.num_rows() > 0).then_some(batch));
    }

    /// The next batch that is full.
    pub fn pop(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(next) = self.input.front() {
            if next.num_rows() >= self.options.large {
                let is_next = self.parts.is_empty();
                return if is_next { Ok(self.input.pop_front()) } else { self.merge() };
            }
            let Size { rows, bytes } = self.fitting(next)?;
            let part = next.slice(0, rows);
            let rest = next.slice(rows, next.num_rows() - rows);
            let load =
                part.columns().iter().map(|array| load(&array.to_data())).fold(0.0, f64::max);
            let is_over = rows == 0 || self.load + load > 1.0;
            let part = match self.parts.first() {
                None => Some(part),
                Some(first) if is_over || first.schema_ref() != part.schema_ref() => None,
                Some(first) => with_dictionaries_of(first, &part),
            };
            let Some(part) = part else { return self.merge() };
            let is_full = rest.num_rows() > 0 || self.size.rows + rows == self.options.batch_size;
            self.parts.push(if is_full { part } else { detach(&part, Dictionaries::Shared)? });
            self.size = Size { rows: self.size.rows + rows, bytes: self.size.bytes + bytes };
            self.load += load;
            self.input.pop_front();
            if rest.num_rows() > 0 {
                self.input.push_front(rest);
            }
            if is_full {
                return self.merge();
            }
        }
        Ok(None)
    }

    /// The next batch, full or not.
    pub fn flush(&mut self) -> Result<Option<RecordBatch>> {
        self.pop()?.map_or_else(|| self.merge(), |batch| Ok(Some(batch)))
    }

    /// All of `batches`, coalesced. If not all are taken, some rows may stay in here.
    pub(crate) fn over(
        &mut self,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut next = move || {
            loop {
                if let Some(full) = self.pop()? {
                    return Ok(Some(full));
                }
                let Some(more) = batches.next() else { return self.flush() };
                self.push(more?);
            }
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// How many of the first rows of `batch` the next batch can take, and their bytes.
    fn fitting(&self, batch: &RecordBatch) -> Result<Size> {
        let free = self.options.max_bytes.saturating_sub(self.size.bytes);
        let mut rows = batch.num_rows().min(self.options.batch_size - self.size.rows);
        let mut fits = Size::default();
        let mut too_many = rows + 1;
        while fits.rows + 1 < too_many {
            let bytes = logical_size(&batch.slice(0, rows))?;
            if bytes <= free || (rows == 1 && self.size.rows == 0) {
                fits = Size { rows, bytes };
            } else {
                too_many = rows;
            }
            rows = fits.rows.midpoint(too_many);
        }
        Ok(fits)
    }

    fn merge(&mut self) -> Result<Option<RecordBatch>> {
        let merged = match self.parts.as_slice() {
            [] => None,
            [one] => Some(one.clone()),
            many => Some(concat(many)?),
        };
        self.parts.clear();
        self.size = Size::default();
        self.load = 0.0;
        Ok(merged)
    }
}

/// The largest fraction of their range that any run ends use. Arrays whose fractions add up to more than 1 may
/// not fit in one.
fn load(data: &ArrayData) -> f64 {
    let own = match data.data_type() {
        DataType::RunEndEncoded(ends, _) if *ends.data_type() == DataType::Int16 => {
            data.len() as f64 / f64::from(i16::MAX)
        }
        _ => 0.0,
    };
    data.child_data().iter().map(load).fold(own, f64::max)
}

/// Merges small batches and splits large ones, keeping the order of rows. What is left comes out at the
/// end of the stream, before an error, and when the schema changes.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int32Array, RecordBatch};
/// use bifolio_store::{CoalesceOptions, Error, coalesce};
/// use futures::{TryStreamExt, executor::block_on, stream};
///
/// let row = RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1])) as ArrayRef)])?;
/// let trickle = stream::iter(vec![Ok::<_, Error>(row); 250]);
/// let even = coalesce(trickle, CoalesceOptions::default().batch_size(100));
/// let batches: Vec<RecordBatch> = block_on(even.try_collect())?;
/// assert_eq!(batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [100, 100, 50]);
/// # Ok::<_, Error>(())
/// ```
pub fn coalesce<E: From<Error>>(
    input: impl Stream<Item = Result<RecordBatch, E>>,
    options: CoalesceOptions,
) -> impl Stream<Item = Result<RecordBatch, E>> {
    let state = Adapter {
        input: Box::pin(input.fuse()),
        coalescer: Coalescer::new(options),
        arrival: Instant::now(),
        deadline: None,
        failure: None,
    };
    stream::unfold(Some(state), async |state| {
        let mut state = state?;
        match state.next().await {
            Ok(item) => item.map(|item| (item, Some(state))),
            // The batch that caused it is still there, so there is no going on.
            Err(error) => Some((Err(error.into()), None)),
        }
    })
}

struct Adapter<S, E> {
    input: Pin<Box<S>>,
    coalescer: Coalescer,
    /// When the last batch came, and when the oldest row that waits has to go.
    arrival: Instant,
    deadline: Option<Instant>,
    /// An error of the input, which follows the rows before it.
    failure: Option<E>,
}

impl<S: Stream<Item = Result<RecordBatch, E>>, E> Adapter<S, E> {
    async fn next(&mut self) -> Result<Option<Result<RecordBatch, E>>> {
        if let Some(error) = self.failure.take() {
            return Ok(Some(Err(error)));
        }
        let batch = loop {
            if let Some(batch) = self.coalescer.pop()? {
                break Some(batch);
            }
            let timeout = self.coalescer.options.timeout.filter(|_| self.coalescer.size.rows > 0);
            self.deadline =
                self.deadline.or(timeout.and_then(|time| self.arrival.checked_add(time)));
            let next = match self.deadline {
                Some(deadline) if deadline <= Instant::now() => None,
                Some(deadline) => {
                    timeout_at(deadline, pin!(self.input.next())).await.ok().flatten()
                }
                None => self.input.next().await,
            };
            match next {
                Some(Ok(batch)) => self.coalescer.push(batch),
                other => {
                    self.failure = other.and_then(Result::err);
                    break self.coalescer.flush()?;
                }
            }
            self.arrival = Instant::now();
        };
        self.deadline = None;
        Ok(batch.map(Ok).or_else(|| self.failure.take().map(Err)))
    }
}
