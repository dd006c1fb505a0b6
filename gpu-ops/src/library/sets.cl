// Follows wide.cl.

// Whether `wanted` is one of `count` ascending values.
bool wide_among(const wide wanted, global const wide* values, uint count) {
    for (; count > 1; count -= count / 2) {
        if (wide_compare(values[count / 2], wanted) <= 0) values += count / 2;
    }
    return wide_compare(*values, wanted) == 0;
}
