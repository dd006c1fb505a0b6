// Finishes a sort that has gone by the leading bytes of a 64-bit key alone. The rows that tie on those are
// a run of neighbours, and each finds its place by counting those that it must pass. Follows payload.cl.

// A number that orders as the key does.
ulong ordered(const ulong key, const uint is_float, const uint descending) {
    return key ^ (!is_float ? 0 : key >> 63 ? ~0UL : 1UL << 63) ^ (descending ? ~0UL : 0);
}
#define KEY_AT(row) ordered(keys[row], is_float, descending)

#define LONGEST_RUN 32

// Sorts each run by the `low_bits` that were ignored. The rows of one that is too long stay where they
// are, and are flagged.
KERNEL rank_ties(ROWS, global const ulong* restrict keys, const uint is_float, const uint descending, const uint rows,
                 const uint low_bits, global uchar* still_tied, global uint* any_still_tied, PAYLOAD) {
    bool has_flagged = false;
    FOR_EACH_ROW(row) {
        const ulong own = KEY_AT(row);
        uint first = row, end = row + 1, target = row;
        for (; first > 0 && end - first <= LONGEST_RUN; first--) {
            const ulong other = KEY_AT(first - 1);
            if ((other ^ own) >> low_bits) break;
            target -= other > own;
        }
        for (; end < rows && end - first <= LONGEST_RUN; end++) {
            const ulong other = KEY_AT(end);
            if ((other ^ own) >> low_bits) break;
            target += other < own;
        }
        if (end - first > LONGEST_RUN) {
            still_tied[row] = has_flagged = true;
            target = row;
        }
#define SETTLE(type) { ((global type*)PICK(to, n))[target] = ((global const type*)PICK(from, n))[row]; }
        _Pragma("unroll") for (uint n = 0; n < 4; n++) if (n < columns) FOR_WIDTH(PICK(width, n), SETTLE)
    }
    if (has_flagged) atomic_xchg(any_still_tied, 1);
}

// Either list may be missing, and is then the rows in their order.
KERNEL move_rows(ROWS, const uint width, global const uchar* from, global const uint* from_rows,
                 global uchar* to, global const uint* to_rows) {
#define MOVE(type) { ((global type*)to)[to_rows ? to_rows[i] : i] = ((global const type*)from)[from_rows ? from_rows[i] : i]; }
    FOR_EACH_ROW(i) FOR_WIDTH(width, MOVE)
}
