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
