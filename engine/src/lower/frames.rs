//! The window of some calls with the same keys, and the bounds of their frames.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::{PhysicalSortExpr, window::WindowExpr};
use lanesql_gpu_ops::Arithmetic::{Add, Subtract};
use lanesql_gpu_ops::{
    Aggregate, Bound, Comparison, Edge, Expr, Position, Result, SortKey, Window,
};

use super::expr::{Physical, Scope};
use crate::error::{decline, external};
use crate::fragment::{Fragment, Node};
use crate::plans::calendar_frames;

pub struct Frames<'a> {
    /// The keys of the partitions and of the order, in DataFusion's terms and in the device's.
    keys: (&'a [Physical], &'a [PhysicalSortExpr]),
    lowered: (Vec<Expr>, Vec<Expr>),
    pub window: Window,
    /// The same window, run first, where positions are among the values that the other reads.
    numbering: Option<Window>,
    /// For each value that is told apart, the keys of its runs of equal values, and the window over those.
    runs: Vec<(Vec<SortKey>, Window)>,
}

impl<'a> Frames<'a> {
    pub fn new(call: &'a dyn WindowExpr, scope: &Scope) -> Result<Self> {
        let keys = (call.partition_by(), call.order_by());
        let lowered =
            (scope.lower_all(keys.0)?, scope.lower_all(keys.1.iter().map(|key| &key.expr))?);
        Ok(Self {
            keys,
            window: Window::new(&lowered.0, &lowered.1)?,
            lowered,
            numbering: None,
            runs: Vec::new(),
        })
    }

    /// Calls share a node if one order serves them all, but may tell peers by fewer of its keys.
    pub fn serve(&self, call: &dyn WindowExpr) -> bool {
        self.keys == (call.partition_by(), call.order_by())
    }

    /// `rows`, in the same order, with the values of its windows in scope.
    pub fn over(self, mut rows: Fragment) -> Result<Fragment> {
        let windowed =
            |rows: Fragment, window| rows.wrap(|input| Node::Window(input, Box::new(window)));
        let sorted = |rows: Fragment, keys| rows.wrap(|input| Node::Sort(input, keys, None));
        if !self.runs.is_empty() {
            let all = Window::new(&[], &[])?;
            let as_they_came = vec![SortKey::ascending(&all.position(Position::Row)?)];
            let with_runs = |rows, (keys, window)| {
                windowed(sorted(rows, [keys, as_they_came.clone()].concat()), window)
            };
            rows = sorted(self.runs.into_iter().fold(windowed(rows, all), with_runs), as_they_came);
        }
        Ok(self.numbering.into_iter().chain([self.window]).fold(rows, windowed))
    }

    /// `value` in the first row of its partition that has it, and NULL in the later ones.
    pub fn without_repeats(&mut self, value: &Expr) -> Result<Expr> {
        let keys = [&self.lowered.0[..], std::slice::from_ref(value)].concat();
        let window = Window::new(&keys, &[])?;
        let is_first = window.position(Position::Row)?.compare(Comparison::Equal, &0_i64.into())?;
        self.runs.push((keys.iter().map(SortKey::ascending).collect(), window));
        value.only_if(&is_first)
    }

    /// A position that the window can aggregate or search by.
    fn numbered(&mut self, position: Position) -> Result<Expr> {
        let new = Window::new(&self.lowered.0, &self.lowered.1)?;
        self.numbering.get_or_insert(new).position(position)
    }

    /// The position of the first or last row between two bounds in which `value` is not NULL.
    pub fn valid_position(
        &mut self,
        value: &Expr,
        edge: Edge,
        (start, end): (Bound, Bound),
    ) -> Result<Expr> {
        let position = self.numbered(Position::Row)?.only_if(&value.is_null()?.not()?)?;
        let extreme = if edge == Edge::Start { Aggregate::Min } else { Aggregate::Max };
        self.window.aggregate(extreme(position), start, end)
    }

    pub fn bounds(&mut self, frame: &WindowFrame, scope: &Scope) -> Result<(Bound, Bound)> {
        Ok((
            self.bound(&frame.start_bound, frame.units, Edge::Start, scope)?,
            self.bound(&frame.end_bound, frame.units, Edge::End, scope)?,
        ))
    }

    fn bound(
        &mut self,
        bound: &WindowFrameBound,
        units: WindowFrameUnits,
        edge: Edge,
        scope: &Scope,
    ) -> Result<Bound> {
        let (offset, is_ahead) = match bound {
            _ if bound.is_unbounded() => return Ok(Bound::Unbounded),
            WindowFrameBound::CurrentRow if units == WindowFrameUnits::Rows => {
                return Ok(Bound::Rows(0));
            }
            WindowFrameBound::CurrentRow => return Ok(Bound::Peers),
            WindowFrameBound::Preceding(offset) => (offset, false),
            WindowFrameBound::Following(offset) => (offset, true),
        };
        let (key, limit) = match (units, offset) {
            (WindowFrameUnits::Range, _) => self.range_limit(offset, is_ahead, scope)?,
            (_, ScalarValue::UInt64(Some(steps))) => {
                let steps = (*steps).min(i32::MAX as u64) as i64 * if is_ahead { 1 } else { -1 };
                if units == WindowFrameUnits::Rows {
                    return Ok(Bound::Rows(steps));
                }
                let group = self.numbered(Position::PeerGroup)?;
                (SortKey::ascending(&group), group.arithmetic(Add, &steps.into())?)
            }
            _ => return Err(decline!("a {units} frame with the offset {offset} has no kernel")),
        };
        self.window.search(&key, &limit, edge)
    }

    /// The key of a `RANGE` frame, and its value `offset` ahead of or behind the current row.
    fn range_limit(
        &self,
        offset: &ScalarValue,
        is_ahead: bool,
        scope: &Scope,
    ) -> Result<(SortKey, Expr)> {
        let ([written], [key]) = (self.keys.1, &self.lowered.1[..]) else {
            return Err(decline!("a RANGE frame with an offset has a kernel only for one key"));
        };
        let adds = is_ahead != written.options.descending;
        let (key, limit) = match key.data_type() {
            // No limit of these overflows a decimal.
            own if own.is_signed_integer() => {
                let wide = DataType::Decimal128(20, 0);
                let (key, offset) =
                    (key.cast(&wide)?, scope.lower(&lit(offset.clone()))?.cast(&wide)?);
                (key.clone(), key.arithmetic(if adds { Add } else { Subtract }, &offset)?)
            }
            own if own.is_unsigned_integer() => {
                return Err(decline!("a RANGE frame of {own} has no kernel"));
            }
            _ => {
                let limit = calendar_frames::limit(written, offset, is_ahead, scope.schema);
                (key.clone(), scope.lower(&limit.map_err(external)?)?)
            }
        };
        Ok((SortKey::new(&key.cast(limit.data_type())?, written.options), limit))
    }
}
