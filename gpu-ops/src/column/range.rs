//! Bounds on integer values, from which storage widths and arithmetic widths are chosen.

/// All the integers from `lo` to `hi`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Range {
    pub lo: i128,
    pub hi: i128,
}

impl Range {
    pub const BOOLEAN: Self = Self::new(0, 1);
    pub const FULL: Self = Self::new(i128::MIN, i128::MAX);

    pub const fn new(lo: i128, hi: i128) -> Self {
        Self { lo, hi }
    }

    pub const fn single(value: i128) -> Self {
        Self::new(value, value)
    }

    pub const fn signed(bits: u32) -> Self {
        Self::new(i128::MIN >> (128 - bits), i128::MAX >> (128 - bits))
    }

    /// For fewer than 128 bits.
    pub const fn unsigned(bits: u32) -> Self {
        Self::new(0, (1 << bits) - 1)
    }

    /// The largest offset from `lo`.
    pub fn span(self) -> u128 {
        self.hi.abs_diff(self.lo)
    }

    /// The bits that hold any offset from `lo`.
    pub fn bits(self) -> usize {
        128 - self.span().leading_zeros() as usize
    }

    /// The bytes that an offset is stored in: 1, 2, 4, 8 or 16.
    pub fn width(self) -> usize {
        self.bits().div_ceil(8).next_power_of_two()
    }

    pub fn contains(self, value: i128) -> bool {
        (self.lo..=self.hi).contains(&value)
    }

    pub fn within(self, other: Self) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// The part that lies in `bounds`; if none does, the nearest bound alone.
    pub fn clamp(self, bounds: Self) -> Self {
        let clamp = |value: i128| value.clamp(bounds.lo, bounds.hi);
        Self::new(clamp(self.lo), clamp(self.hi))
    }

    /// The results of an operation that is monotonic in each operand, unless they overflow.
    pub fn combine(self, other: Self, op: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corner = |a, b| op(a, b).map(Self::single);
        let low = corner(self.lo, other.lo)?.union(corner(self.lo, other.hi)?);
        let high = corner(self.hi, other.lo)?.union(corner(self.hi, other.hi)?);
        Some(low.union(high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_change_exactly_at_the_borders() {
        let width = |lo, hi| Range::new(lo, hi).width();
        assert_eq!([width(7, 7), width(-1, 254), width(-1, 255)], [1, 1, 2]);
        assert_eq!([width(0, 65_535), width(0, 65_536)], [2, 4]);
        assert_eq!([Range::signed(64).width(), Range::unsigned(65).width()], [8, 16]);
        assert_eq!(Range::FULL.bits(), 128);
    }

    #[test]
    fn products_take_every_sign_into_account() {
        let product = Range::new(-3, 2).combine(Range::new(-5, 4), i128::checked_mul);
        assert_eq!(product, Some(Range::new(-12, 15)));
        assert_eq!(Range::FULL.combine(Range::single(2), i128::checked_mul), None);
    }
}
