// Functions of doubles, beyond OpenCL's own. Follows float.cl.

// The product of two unevaluated sums of a double and a much smaller one.
double2 precise_product(const double2 a, const double2 b) {
    const double high = a.x * b.x, low = fma(a.x, b.x, -high) + (a.x * b.y + a.y * b.x);
    return (double2)(high + low, low - (high + low - high));
}

// A modest whole power, multiplied out at twice the precision. NaN if it is not one, or is too near the
// ends of a double's range.
double whole_power(const double base, const double exponent) {
    if (exponent != trunc(exponent) || fabs(exponent) > 64.0) return NAN;
    double2 result = (double2)(1.0, 0.0), square = (double2)(base, 0.0);
    ROLLED for (uint rest = (uint)fabs(exponent); rest; rest >>= 1, square = precise_product(square, square)) {
        if (rest & 1) result = precise_product(result, square);
    }
    if (!(fabs(result.x) > 0x1p-900 && fabs(result.x) < 0x1p900)) return NAN;
    if (exponent >= 0.0) return result.x;
    const double inverse = 1.0 / result.x;
    return inverse + inverse * (fma(-inverse, result.x, 1.0) - inverse * result.y);
}

// A driver's pow may miss a result that a double holds exactly, such as a small number's square.
double float_power(const double base, const double exponent) {
    const double whole = whole_power(base, exponent);
    return isnan(whole) ? pow(base, exponent) : whole;
}
