// Moves columns of any width. Follows stored.cl.

// Turns the low bytes of values into offsets. A NULL's is zero.
KERNEL rebase(ROWS, global uchar* values, const uint width, global const uint* validity, const wide shift) {
    FOR_EACH_ROW(row) {
        const bool valid = !validity || GET_BIT(validity, row);
        store(values, width, row, valid ? shifted(load_stored(values, width, row), shift) : WIDE(0));
    }
}

// Copies a column to `start` in a longer one, through a lookup table or with a shift.
KERNEL append(ROWS,
              global const uchar* from, const uint from_width, global const uint* from_validity,
              global const ulong* table, const wide shift,
              global uchar* to, const uint to_width, global uint* to_validity, const uint start) {
    FOR_EACH_ROW(row) {
        const wide old = load_stored(from, from_width, row);
        store(to, to_width, start + row, table ? (wide)(table[old.x], 0) : shifted(old, shift));
        if (from_validity && !GET_BIT(from_validity, row)) CLEAR_BIT(to_validity, start + row);
    }
}

KERNEL number_rows(ROWS, global uint* numbers) {
    FOR_EACH_ROW(row) numbers[row] = row;
}

KERNEL span_lengths(ROWS, global const ulong* spans, global uint* lengths) {
    FOR_EACH_ROW(row) lengths[row] = SPAN_LENGTH(spans[row]);
}

KERNEL copy_strings(ROWS, global const uchar* heap, global const ulong* spans,
                    global const uint* starts, global uchar* new_heap, global ulong* new_spans) {
    FOR_EACH_ROW(row) {
        const uint length = SPAN_LENGTH(spans[row]);
        global const uchar* from = heap + SPAN_START(spans[row]);
        global uchar* to = new_heap + starts[row];
        // A store costs the same whatever its width, and a wide one must be aligned.
        uint i = 0;
        for (; i < length && (starts[row] + i) % 8; i++) to[i] = from[i];
        for (; i + 8 <= length; i += 8) *(global uchar8*)(to + i) = vload8(0, from + i);
        for (; i < length; i++) to[i] = from[i];
        new_spans[row] = SPAN(starts[row], length);
    }
}
