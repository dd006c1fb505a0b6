// Appends a key to each row's string of bits. Follows column.cl.

#define PLACE global ulong* words, const uint rows, const uint position, \
              global const uint* validity, const uint nulls_first, const uint descending, const uint bits

// Puts the low `count` bits of `value`, at most 64, at `position` in a row's key.
void put_bits(global ulong* key, const uint rows, const uint position, const uint count, const ulong value) {
    if (count == 0) return;
    const ulong top = value << (64 - count);
    const uint used = position % 64;
    key += (ulong)(position / 64) * rows;
    key[0] |= top >> used;
    if (used + count > 64) key[rows] |= top << (64 - used);
}

// Puts the bit that orders NULLs, if there can be any. Returns where the value goes, or NO_ROW
// for a NULL, which leaves its value's bits zero.
uint put_null_bit(global ulong* key, const uint rows, const uint position, global const uint* validity,
                  const uint nulls_first, const uint row) {
    if (!validity) return position;
    const uint valid = GET_BIT(validity, row);
    put_bits(key, rows, position, 1, valid == nulls_first);
    return valid ? position + 1 : NO_ROW;
}

// An offset from the column's minimum, or a dictionary code, already orders as its value does.
KERNEL pack_number(ROWS, PLACE, global const uchar* values, const uint width, const uint is_float) {
    FOR_EACH_ROW(row) {
        const uint at = put_null_bit(words + row, rows, position, validity, nulls_first, row);
        if (at == NO_ROW) continue;
        wide value = load_stored(values, width, row);
        if (is_float) {
            const ulong sign = 1UL << (bits - 1);
            value.x ^= value.x & sign ? ~0UL : sign;
        }
        if (descending) value = ~value;
        const uint low_bits = min(bits, 64u);
        put_bits(words + row, rows, at, bits - low_bits, value.y);
        put_bits(words + row, rows, at + bits - low_bits, low_bits, value.x);
    }
}

KERNEL pack_text(ROWS, PLACE, global const ulong* spans, global const uchar* heap) {
    const uint padded = (bits - 16) / 8;
    const ulong flip = descending ? ~0UL : 0;
    FOR_EACH_ROW(row) {
        const uint at = put_null_bit(words + row, rows, position, validity, nulls_first, row);
        if (at == NO_ROW) continue;
        global const uchar* bytes = heap + SPAN_START(spans[row]);
        const uint length = SPAN_LENGTH(spans[row]);
        for (uint first = 0; first < padded; first += 8) {
            const uint end = min(first + 8, padded);
            ulong word = 0;
            for (uint i = first; i < end; i++) word = word << 8 | (i < length ? bytes[i] : 0);
            put_bits(words + row, rows, at + 8 * first, 8 * (end - first), word ^ flip);
        }
        put_bits(words + row, rows, at + 8 * padded, 16, length ^ flip);
    }
}

KERNEL longest_string(ROWS, global const ulong* spans, global uint* longest) {
    uint own = 0;
    FOR_EACH_ROW(row) own = max(own, SPAN_LENGTH(spans[row]));
    atomic_max(longest, own);
}

KERNEL take_words(ROWS, global const ulong* words, const uint rows, const uint first_word,
                  const uint word_count, global const uint* chosen, global ulong* taken, const uint count) {
    FOR_EACH_ROW(i) {
        for (ulong word = 0; word < word_count; word++) {
            taken[word * count + i] = words[(first_word + word) * rows + chosen[i]];
        }
    }
}
