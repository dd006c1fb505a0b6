// Signed 128-bit arithmetic. It wraps; the *_overflows functions say when it would.

bool wide_is_negative(const wide a) { return (long)a.y < 0; }

wide wide_add(const wide a, const wide b) {
    const ulong low = a.x + b.x;
    return (wide)(low, a.y + b.y + (low < a.x));
}

wide wide_subtract(const wide a, const wide b) { return (wide)(a.x - b.x, a.y - b.y - (a.x < b.x)); }

wide wide_multiply(const wide a, const wide b) {
    return (wide)(a.x * b.x, mul_hi(a.x, b.x) + a.x * b.y + a.y * b.x);
}

wide wide_negate_if(const bool negate, const wide a) { return negate ? wide_subtract(WIDE(0), a) : a; }

// Read as unsigned, the magnitude of the lowest value is right too.
wide wide_magnitude(const wide a) { return wide_negate_if(wide_is_negative(a), a); }

int wide_compare(const wide a, const wide b) {
    if (a.y != b.y) return (long)a.y < (long)b.y ? -1 : 1;
    return (a.x > b.x) - (a.x < b.x);
}

bool wide_add_overflows(const wide a, const wide b) {
    const wide sum = wide_add(a, b);
    return (long)((a.y ^ sum.y) & (b.y ^ sum.y)) < 0;
}

bool wide_subtract_overflows(const wide a, const wide b) {
    return (long)((a.y ^ b.y) & (a.y ^ wide_subtract(a, b).y)) < 0;
}

bool wide_multiply_overflows(const wide a, const wide b) {
    const wide p = wide_magnitude(a), q = wide_magnitude(b);
    if ((p.y && q.y) || mul_hi(p.x, q.y) || mul_hi(p.y, q.x)) return true;
    const wide product = wide_multiply(p, q);
    if (product.y < mul_hi(p.x, q.x)) return true;
    const bool is_lowest = product.x == 0 && product.y == 1UL << 63 && (long)(a.y ^ b.y) < 0;
    return wide_is_negative(product) && !is_lowest;
}

// Divides magnitudes: the quotient is in `lo` and the remainder in `hi`.
SHARED ulong4 wide_long_division(wide dividend, const wide divisor) {
    if ((dividend.y | divisor.y) == 0) {
        const ulong quotient = dividend.x / divisor.x;
        return (ulong4)(quotient, 0, dividend.x - quotient * divisor.x, 0);
    }
    // The dividend's bits shift out into the remainder as the quotient's shift in behind them.
    wide remainder = WIDE(0);
    ROLLED for (int bit = 0; bit < 128; bit++) {
        remainder = (wide)(remainder.x << 1 | dividend.y >> 63, remainder.y << 1 | remainder.x >> 63);
        dividend = (wide)(dividend.x << 1, dividend.y << 1 | dividend.x >> 63);
        if (remainder.y > divisor.y || (remainder.y == divisor.y && remainder.x >= divisor.x)) {
            remainder = wide_subtract(remainder, divisor);
            dividend.x |= 1;
        }
    }
    return (ulong4)(dividend, remainder);
}

wide wide_divide(const wide a, const wide b) {
    const wide quotient = wide_long_division(wide_magnitude(a), wide_magnitude(b)).lo;
    return wide_negate_if((long)(a.y ^ b.y) < 0, quotient);
}

wide wide_remainder(const wide a, const wide b) {
    const wide remainder = wide_long_division(wide_magnitude(a), wide_magnitude(b)).hi;
    return wide_negate_if(wide_is_negative(a), remainder);
}
