// Definition levels. In a flat column they say which rows are NULL, and only the others have values.

// A page of the first version has its levels' length before them.
#define PREFIXED 0xFFFFFFFFu

typedef struct {
    Stretch rows;
    uint levels_length, first_row;
} LevelsPage;

// Sets a byte for each row, and for each page where its values start and how many they are.
KERNEL read_levels(global const LevelsPage* pages, global const uchar* bytes,
                   global uchar* is_valid, global uint* found, global uint* damage) {
    local Runs list;
    const LevelsPage page = pages[get_group_id(0)];
    Stretch levels = page.rows;
    if (page.levels_length == PREFIXED) levels = length_prefixed(bytes, levels);
    else levels.end = levels.at + page.levels_length;

    uint done = 0, valid = 0;
    for (bool goes_on = true; goes_on;) {
        const uint end = list_runs(&list, bytes, &levels, 1, done);
        for (uint row = done + get_local_id(0), run = 0; row < end; row += GROUP_SIZE) {
            valid += is_valid[page.first_row + row] = run_value(&list, &run, bytes, 1, row);
        }
        goes_on = done < end && end < levels.count;
        done = end;
    }
    found += 2 * get_group_id(0);
    if (valid) atomic_add(&found[1], valid);
    if (get_local_id(0) == 0) {
        found[0] = levels.end;
        if (done < levels.count) report(damage, BAD_LEVELS, levels.chunk);
    }
}

// Makes Arrow's bitmap of those bytes, and counts the bits of each word. Its rows are words.
KERNEL pack_validity(ROWS, global const uchar* is_valid, const uint rows,
                     global uint* validity, global uint* counts) {
    FOR_EACH_ROW(word) {
        uint bits = 0;
        for (uint bit = 0, row = 32 * word; bit < 32; bit++, row++) {
            bits |= (uint)(row >= rows || is_valid[row]) << bit;
        }
        validity[word] = bits;
        counts[word] = popcount(bits);
    }
}

// Moves values apart to their rows. `before` has the values before each word of the bitmap.
KERNEL spread_values(ROWS, global const uchar* dense, const uint width,
                     global const uint* validity, global const uint* before, global uchar* values) {
    FOR_EACH_ROW(row) {
        const uint number = before[row / 32] + popcount(validity[row / 32] & ((1u << row % 32) - 1));
        store(values, width, row, GET_BIT(validity, row) ? load_stored(dense, width, number) : WIDE(0));
    }
}
