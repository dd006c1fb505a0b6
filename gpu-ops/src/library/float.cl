// Doubles, behaving as they do in Arrow. Follows wide.cl.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Arrow rounds after every operation, so a multiply and an add must not be fused.
#pragma OPENCL FP_CONTRACT OFF

// An integer in IEEE 754's total order: -0.0 is below 0.0, and NaN is beyond infinity.
long float_order(const double value) {
    const long bits = as_long(value);
    return bits ^ (long)((ulong)(bits >> 63) >> 1);
}

// As float_order, but the two zeros are equal.
long float_key(const double value) { return value == 0.0 ? 0 : float_order(value); }

double wide_to_double(const wide value) {
    const wide magnitude = wide_magnitude(value);
    double result = (double)magnitude.x;
    if (magnitude.y) {
        // The top 64 bits, with the lowest set if any below it is, round as the whole would.
        const int kept = clz(magnitude.y);
        const ulong top = magnitude.y << kept | magnitude.x >> 1 >> (63 - kept);
        result = ldexp((double)(top | (magnitude.x << kept != 0)), 64 - kept);
    }
    return wide_is_negative(value) ? -result : result;
}

// False for NaN.
bool fits_wide(const double whole) { return fabs(whole) < 0x1p127; }

wide wide_from_double(const double whole) {
    const double magnitude = fabs(whole), high = trunc(magnitude * 0x1p-64);
    return wide_negate_if(whole < 0.0, (wide)((ulong)(magnitude - high * 0x1p64), (ulong)high));
}

// The product of two unevaluated sums of a double and a much smaller one.
double2 precise_product(const double2 a, const double2 b) {
    const double high = a.x * b.x, low = fma(a.x, b.x, -high) + (a.x * b.y + a.y * b.x);
    return (double2)(high + low, low - (high + low - high));
}

// A driver's pow may miss a result that a double holds exactly, such as a small number's square.
// So modest whole powers are multiplied out, at twice the precision.
double float_power(const double base, const double exponent) {
    if (exponent != trunc(exponent) || fabs(exponent) > 64.0) return pow(base, exponent);
    double2 result = (double2)(1.0, 0.0), square = (double2)(base, 0.0);
    for (uint rest = (uint)fabs(exponent); rest; rest >>= 1, square = precise_product(square, square)) {
        if (rest & 1) result = precise_product(result, square);
    }
    if (!(fabs(result.x) > 0x1p-900 && fabs(result.x) < 0x1p900)) return pow(base, exponent);
    if (exponent >= 0.0) return result.x;
    const double inverse = 1.0 / result.x;
    return inverse + inverse * (fma(-inverse, result.x, 1.0) - inverse * result.y);
}
