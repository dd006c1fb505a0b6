// Follows float.cl and conversions.cl.

// A plain number whose digits fit `bits`, with a divisor of at most `most`, or NaN. The caller picks limits
// under which both are exact, so that their quotient is rounded only once.
double parse_float(const text string, const uint bits, const long most) {
    bool is_plain = true;
    const plain_number number = read_number(string, &is_plain);
    if (!is_plain || number.digits >> bits || number.divisor > most) return NAN;
    return number.sign * (double)number.digits / number.divisor;
}
