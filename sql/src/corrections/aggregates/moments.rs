//! Sums, means and co-moments, in a form that loses no digits when sets of values are combined.

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::Float64Type;

pub const PARTS: [&str; 9] =
    ["count", "sum_y", "pivot_y", "pivot_x", "mean_y", "mean_x", "yy", "xx", "xy"];

/// What all the functions need to know of some pairs `(y, x)`. A lone argument is both.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    sum_y: f64,
    /// One of the pairs.
    pivot_y: f64,
    pivot_x: f64,
    /// The means less the pivots, which keeps the digits in which close values differ.
    mean_y: f64,
    mean_x: f64,
    /// The sums of the products of distances from the means.
    yy: f64,
    xx: f64,
    xy: f64,
}

impl Moments {
    fn of_pair(y: f64, x: f64) -> Self {
        let spread = |value: f64| if value.is_finite() { 0.0 } else { f64::NAN };
        let (yy, xx) = (spread(y), spread(x));
        Self {
            count: 1.0,
            sum_y: 0.0 + y,
            pivot_y: y,
            pivot_x: x,
            mean_y: 0.0,
            mean_x: 0.0,
            yy,
            xx,
            xy: yy + xx,
        }
    }

    /// Those of each row of a call's arguments. A row with a NULL has no pair.
    pub fn of_rows(arguments: &[ArrayRef]) -> impl Iterator<Item = Self> {
        let [ys, xs] = [0, arguments.len() - 1]
            .map(|position| arguments[position].as_primitive::<Float64Type>());
        ys.iter()
            .zip(xs)
            .map(|(y, x)| y.zip(x).map_or_else(Self::default, |(y, x)| Self::of_pair(y, x)))
    }

    pub fn result(self, formula: Formula) -> Option<f64> {
        formula(self).filter(|_| self.count > 0.0)
    }

    /// In the order of [`PARTS`].
    pub fn parts(self) -> [f64; PARTS.len()] {
        let Self { count, sum_y, pivot_y, pivot_x, mean_y, mean_x, yy, xx, xy } = self;
        [count, sum_y, pivot_y, pivot_x, mean_y, mean_x, yy, xx, xy]
    }

    pub fn of_parts(parts: [f64; PARTS.len()]) -> Self {
        let [count, sum_y, pivot_y, pivot_x, mean_y, mean_x, yy, xx, xy] = parts;
        Self { count, sum_y, pivot_y, pivot_x, mean_y, mean_x, yy, xx, xy }
    }

    /// Those of both sets together, by the formula of Chan, Golub and LeVeque.
    pub fn and(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let count = self.count + other.count;
        let dy = (other.pivot_y - self.pivot_y) + (other.mean_y - self.mean_y);
        let dx = (other.pivot_x - self.pivot_x) + (other.mean_x - self.mean_x);
        let share = other.count / count;
        Self {
            count,
            sum_y: self.sum_y + other.sum_y,
            mean_y: self.mean_y + dy * share,
            mean_x: self.mean_x + dx * share,
            yy: self.yy + other.yy + dy * dy * self.count * share,
            xx: self.xx + other.xx + dx * dx * self.count * share,
            xy: self.xy + other.xy + dx * dy * self.count * share,
            ..self
        }
    }
}

/// A function's result for at least one pair.
pub type Formula = fn(Moments) -> Option<f64>;

pub fn formula(name: &str) -> Option<Formula> {
    fn ratio(dividend: f64, divisor: f64) -> Option<f64> {
        (divisor != 0.0).then(|| dividend / divisor)
    }
    Some(match name {
        "sum" => |m| Some(m.sum_y),
        "avg" => |m| ratio(m.sum_y, m.count),
        "var" => |m| ratio(m.yy, m.count - 1.0),
        "var_pop" => |m| ratio(m.yy, m.count),
        "stddev" => |m| ratio(m.yy, m.count - 1.0).map(f64::sqrt),
        "stddev_pop" => |m| ratio(m.yy, m.count).map(f64::sqrt),
        "covar_samp" => |m| ratio(m.xy, m.count - 1.0),
        "covar_pop" => |m| ratio(m.xy, m.count),
        "corr" => |m| {
            // One root loses fewer bits than two, where the product has room.
            let product = m.xx * m.yy;
            let norm = if product.is_normal() { product.sqrt() } else { m.xx.sqrt() * m.yy.sqrt() };
            ratio(m.xy, norm).map(|share| share.clamp(-1.0, 1.0))
        },
        "regr_avgx" => |m| Some(m.pivot_x + m.mean_x),
        "regr_avgy" => |m| Some(m.pivot_y + m.mean_y),
        "regr_sxx" => |m| Some(m.xx),
        "regr_syy" => |m| Some(m.yy),
        "regr_sxy" => |m| Some(m.xy),
        "regr_slope" => |m| ratio(m.xy, m.xx),
        "regr_intercept" => {
            |m| Some(m.pivot_y + m.mean_y - ratio(m.xy, m.xx)? * (m.pivot_x + m.mean_x))
        }
        "regr_r2" => |m| ratio(m.xy, m.xx).map(|slope| ratio(slope * m.xy, m.yy).unwrap_or(1.0)),
        _ => return None,
    })
}
