// Appends a key to each row's string of bits. Follows stored.cl.

#define PLACE global ulong* words, const uint rows, const uint position, \
              global const uint* validity, const uint nulls_first, const uint descending, const uint bits

// Puts the low `count` bits of `value`, at most 64, at `position` in a row's key. A key is written
// from its start on and with no gaps, so the first bits in a word clear the rest of it.
void put_bits(global ulong* key, const uint rows, const uint position, const uint count, const ulong value) {
    if (count == 0) return;
    const ulong top = value << (64 - count);
    const uint used = position % 64;
    key += (ulong)(position / 64) * rows;
    key[0] = used ? key[0] | top >> used : top;
    if (used + count > 64) key[rows] = top << (64 - used);
}

#define IS_VALID(row) (!validity || GET_BIT(validity, row))

// Puts the bit that orders NULLs, if there can be any, and returns where the value goes.
uint put_null_bit(global ulong* key, const uint rows, const uint position, global const uint* validity,
                  const uint nulls_first, const uint row) {
    if (!validity) return position;
    put_bits(key, rows, position, 1, GET_BIT(validity, row) == nulls_first);
    return position + 1;
}

#define NUMBERS global const uchar* values, const uint width, const uint is_float

// A number whose low `bits` bits order as the row's value does. An offset from the column's minimum,
// or a dictionary code, is one already.
wide ordered_number(NUMBERS, const uint descending, const uint bits, const uint row) {
    wide value = load_stored(values, width, row);
    if (is_float) {
        const ulong sign = 1UL << (bits - 1);
        value.x ^= value.x & sign ? ~0UL : sign;
    }
    return descending ? ~value : value;
}

KERNEL pack_number(ROWS, PLACE, NUMBERS) {
    FOR_EACH_ROW(row) {
        const uint at = put_null_bit(words + row, rows, position, validity, nulls_first, row);
        const wide value = IS_VALID(row) ? ordered_number(values, width, is_float, descending, bits, row) : WIDE(0);
        const uint low_bits = min(bits, 64u);
        put_bits(words + row, rows, at, bits - low_bits, value.y);
        put_bits(words + row, rows, at + bits - low_bits, low_bits, value.x);
    }
}

// The string's bytes from `first` up to `end`, at most eight, as a number. Those that it lacks are zero.
ulong bytes_between(global const uchar* bytes, const uint length, const uint first, const uint end) {
    ulong word = 0;
    for (uint i = first; i < end; i++) word = word << 8 | (i < length ? bytes[i] : 0);
    return word;
}

// Where two strings first differ, or `end`. They are known to agree before `first`.
uint first_difference(global const uchar* a, global const uchar* b, uint first, const uint end) {
    while (first < end && a[first] == b[first]) first++;
    return first;
}

// Packs `padded` bytes after the `shared` ones that every string starts with, and then how many it has of them.
KERNEL pack_text(ROWS, PLACE, global const ulong* spans, global const uchar* heap,
                 const uint shared, const uint padded) {
    const ulong flip = descending ? ~0UL : 0;
    FOR_EACH_ROW(row) {
        const uint at = put_null_bit(words + row, rows, position, validity, nulls_first, row);
        global const uchar* bytes = heap + SPAN_START(spans[row]) + shared;
        const uint length = IS_VALID(row) ? min(SPAN_LENGTH(spans[row]) - shared, padded) : 0;
        for (uint first = 0; first < padded; first += 8) {
            const uint end = min(first + 8, padded);
            put_bits(words + row, rows, at + 8 * first, 8 * (end - first),
                     bytes_between(bytes, length, first, end) ^ flip);
        }
        put_bits(words + row, rows, at + 8 * padded, bits - 8 * padded, length ^ flip);
    }
}

// Finds the longest string's length, and some row that is not NULL.
KERNEL measure_strings(ROWS, global const ulong* spans, global const uint* validity, global uint* found) {
    uint longest = 0, last = 0;
    FOR_EACH_ROW(row) {
        if (validity && !GET_BIT(validity, row)) continue;
        longest = max(longest, SPAN_LENGTH(spans[row]));
        last = row;
    }
    if (longest == 0) return;
    atomic_max(&found[0], longest);
    atomic_max(&found[1], last);
}

// Finds how many bytes every string shares with that of the row `model`.
KERNEL measure_prefix(ROWS, global const ulong* spans, global const uint* validity, global const uchar* heap,
                      const uint model, global uint* shared) {
    const ulong theirs = spans[model];
    uint own = SPAN_LENGTH(theirs);
    FOR_EACH_ROW(row) {
        if (row == model || validity && !GET_BIT(validity, row)) continue;
        own = first_difference(heap + SPAN_START(spans[row]), heap + SPAN_START(theirs), 0,
                               min(own, SPAN_LENGTH(spans[row])));
    }
    atomic_min(shared, own);
}

KERNEL take_words(ROWS, global const ulong* words, const uint rows, const uint word_count,
                  global const uint* chosen, global ulong* taken, const uint count) {
    FOR_EACH_ROW(i) {
        for (ulong word = 0; word < word_count; word++) {
            taken[word * count + i] = words[word * rows + chosen[i]];
        }
    }
}
