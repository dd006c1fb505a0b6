//! Window functions over sorted rows.
//!
//! There are only four things to ask for: where a row stands, where a value would, a value at another row,
//! and an aggregate of a frame of rows. Ranks, lags and the rest are expressions over those.

mod concatenation;
mod execute;
mod frame;
mod search;
mod segments;

pub(crate) use segments::PROGRAM;

use std::fmt;

use arrow::datatypes::DataType;

pub use frame::Bound;
use frame::Frame;
pub use search::Edge;
use search::Search;
use segments::Segments;

use crate::error::invalid;
use crate::expr::{Structure, list};
use crate::{Aggregate, Expr, Result, SortKey};

/// Where a row stands in its partition, for [`Window::position`]. Rows with equal values of the
/// order are *peers*.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The number of rows before it.
    Row,
    /// The number of rows before its first peer.
    FirstPeer,
    /// The number of rows up to and including its last peer.
    PastPeers,
    /// The number of rows in all.
    End,
    /// The number of groups of peers before its own.
    PeerGroup,
}

/// What is wanted of each row's partition, for [`Pipeline::window`](crate::Pipeline::window).
#[derive(Debug, Clone)]
pub struct Window {
    partition_by: Vec<Expr>,
    order_by: Vec<Expr>,
    /// A row's number among all those that are worked on together.
    row: Expr,
    partition: Segments,
    peers: Segments,
    /// The number of the group of peers that begins a row's partition.
    first_peers: Expr,
    /// Each one's column, its expression over the input, and the position that it is read at.
    fetched: Vec<[Expr; 3]>,
    /// Each one's column, and its strings.
    concatenations: Vec<[Expr; 2]>,
    searches: Vec<Search>,
    frames: Vec<Frame>,
}

impl Window {
    /// A window whose partitions are runs of rows with equal values of `partition_by`.
    pub fn new(partition_by: &[Expr], order_by: &[Expr]) -> Result<Self> {
        for key in partition_by.iter().chain(order_by) {
            crate::column::types::Family::of(key.data_type())?;
        }
        Ok(Self {
            partition_by: partition_by.to_vec(),
            order_by: order_by.to_vec(),
            row: Expr::new_column("row", &DataType::Int64)?,
            partition: Segments::new("partition")?,
            peers: Segments::new("peers")?,
            first_peers: Expr::new_column("first_peers", &DataType::Int64)?,
            fetched: Vec::new(),
            concatenations: Vec::new(),
            searches: Vec::new(),
            frames: Vec::new(),
        })
    }

    /// A row's position, as an `Int64`.
    pub fn position(&self, position: Position) -> Result<Expr> {
        let (ours, first) = match position {
            Position::Row => (&self.row, &self.partition.start),
            Position::FirstPeer => (&self.peers.start, &self.partition.start),
            Position::PastPeers => (&self.peers.end, &self.partition.start),
            Position::End => (&self.partition.end, &self.partition.start),
            Position::PeerGroup => (&self.peers.number, &self.first_peers),
        };
        ours.minus(first)?.wrapped(&DataType::Int64)
    }

    /// `value` at the row of the partition that has this many before it, or NULL if there is none.
    pub fn value_at(&mut self, value: &Expr, position: &Expr) -> Result<Expr> {
        if !position.data_type().is_integer() {
            return Err(invalid!("the position {position} is not an integer"));
        }
        let is_inside =
            position.is_below(0)?.not()?.and(&position.is_below(self.position(Position::End)?)?)?;
        let position = position.only_if(&is_inside)?;
        value.map_parts(&mut |part| {
            let column = Expr::new_column(&format!("at({part})"), part.data_type())?;
            self.fetched.push([column.clone(), part.clone(), position.clone()]);
            Ok(column)
        })
    }

    /// The edge of a frame that reaches as far as the rows whose `key` is the current row's `limit`. Each
    /// partition must be in the order of `key`. A NULL equals a NULL.
    ///
    /// ```text
    /// k: [1, 2, 5]   search(k, k - 1, Start)   the frames begin at the positions [0, 0, 2]
    /// ```
    pub fn search(&mut self, key: &SortKey, limit: &Expr, edge: Edge) -> Result<Bound> {
        key.expr().check_alike(limit)?;
        let is_same = |known: &Search| (&known.key, &known.limit, known.edge) == (key, limit, edge);
        let number = self.searches.iter().position(is_same).unwrap_or(self.searches.len());
        if number == self.searches.len() {
            let position = Expr::new_column(&format!("search({limit})"), &DataType::Int64)?;
            self.searches.push(Search { key: key.clone(), limit: limit.clone(), edge, position });
        }
        Ok(Bound::Found(number))
    }

    /// In a partition's first row, all of its `strings` as one. None of them may be NULL.
    pub(crate) fn concatenation(&mut self, strings: &Expr) -> Result<Expr> {
        let column = Expr::new_column(&format!("all({strings})"), strings.data_type())?;
        self.concatenations.push([column.clone(), strings.clone()]);
        Ok(column)
    }

    /// The positions at which a frame begins and ends. It may be empty.
    pub fn frame(&self, start: Bound, end: Bound) -> Result<(Expr, Expr)> {
        frame::positions(self, start, end)
    }

    /// An aggregate of the rows from `start` to `end`. It may be none that sorts its values.
    pub fn aggregate(&mut self, aggregate: Aggregate, start: Bound, end: Bound) -> Result<Expr> {
        let frame = match self.frames.iter().position(|frame| frame.is(start, end)) {
            Some(known) => &mut self.frames[known],
            None => self.frames.push_mut(Frame::new(start, end)),
        };
        frame.aggregate(aggregate)
    }

    pub(crate) fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs(&self.partition_by);
        structure.add_exprs(&self.order_by);
        structure.add_exprs(&self.columns());
        structure.add_exprs(self.fetched.iter().flatten());
        structure.add_exprs(self.concatenations.iter().flatten());
        structure.add(self.searches.len());
        for Search { key, limit, edge, .. } in &self.searches {
            structure.add_exprs([key.expr(), limit]);
            structure.add((key.options(), edge));
        }
        structure.add(self.frames.len());
        self.frames.iter().for_each(|frame| frame.add_to(structure));
    }

    /// The columns that it brings into scope.
    pub(crate) fn columns(&self) -> Vec<Expr> {
        let places = [&self.row, &self.first_peers]
            .into_iter()
            .chain(self.partition.columns())
            .chain(self.peers.columns());
        let fetched = self.fetched.iter().map(|[column, ..]| column);
        let joined = self.concatenations.iter().map(|[column, _]| column);
        let found = self.searches.iter().map(|search| &search.position);
        places
            .chain(fetched)
            .chain(joined)
            .chain(found)
            .chain(self.frames.iter().flat_map(Frame::columns))
            .cloned()
            .collect()
    }

    /// The positions of the rows that it fetches values from.
    pub(crate) fn fetched_positions(&self) -> impl Iterator<Item = &Expr> {
        self.fetched.iter().map(|[.., position]| position)
    }

    /// All that it reads of its input: its keys, and the values that it fetches, joins, searches and aggregates.
    pub(crate) fn inputs(&self) -> Result<Vec<Expr>> {
        let mut inputs = [&self.partition_by[..], &self.order_by].concat();
        inputs.extend(self.fetched.iter().map(|[_, value, _]| value.clone()));
        inputs.extend(self.concatenations.iter().map(|[_, strings]| strings.clone()));
        for Search { key, limit, .. } in &self.searches {
            inputs.extend([key.expr().clone(), limit.clone()]);
        }
        for frame in &self.frames {
            inputs.extend(frame.inputs()?);
        }
        Ok(inputs)
    }
}

/// A window over rows that have `input_columns`.
#[derive(Debug)]
pub(crate) struct Windowing {
    pub input_columns: Vec<Expr>,
    pub window: Window,
    /// The window's [inputs](Window::inputs).
    pub inputs: Vec<Expr>,
}

impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Window { partition_by, order_by, fetched, frames, .. } = &self.window;
        let values =
            fetched.iter().map(|[column, ..]| column).chain(frames.iter().flat_map(Frame::columns));
        let parts =
            [("", list(values)), (" by", list(partition_by)), (" in order of", list(order_by))];
        f.write_str("window")?;
        parts
            .iter()
            .filter(|(_, exprs)| !exprs.is_empty())
            .try_for_each(|(word, exprs)| write!(f, "{word} {exprs}"))
    }
}
