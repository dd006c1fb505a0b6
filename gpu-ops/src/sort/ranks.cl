// The rounds that ranks.rs describes. `tied` lists the places in `order` that a round works on,
// which make up whole runs. Follows keys.cl.

#define FOLLOWING_BYTES 7
#define FOLLOWING_BITS (8 * FOLLOWING_BYTES + 3)

#define ROUND global const ulong* spans, global const uint* validity, global const uint* tied, const uint count, \
              global ulong* words, global uint* order, global uint* depths, global uint* tied_rows

KERNEL start_ranking(ROWS, const uint rows, global uint* order, global uint* ends, global uint* tied) {
    FOR_EACH_ROW(row) {
        order[row] = tied[row] = row;
        ends[row] = row == rows - 1;
    }
}

KERNEL flag_run_ends(ROWS, global const uint* tied, global const uint* ends, global uchar* flags) {
    FOR_EACH_ROW(i) flags[i] = ends[tied[i]];
}

// A NULL ranks as an empty string: a bit of its own puts it in its place.
uint length_of(global const ulong* spans, global const uint* validity, const uint row) {
    return !validity || GET_BIT(validity, row) ? SPAN_LENGTH(spans[row]) : 0;
}

// The first run whose last entry is not before `i`.
uint run_of(global const uint* lasts, const uint runs, const uint i) {
    uint low = 0, high = runs - 1;
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (lasts[middle] < i) low = middle + 1;
        else high = middle;
    }
    return low;
}

// An entry from `first` to `last` that no ordinary pattern in the input makes a poor pivot every time.
uint pivot_between(const uint first, const uint last) {
    uint mixed = (first * 0x9E3779B9u + last) * 0x85EBCA6Bu;
    mixed = (mixed ^ mixed >> 15) * 0xC2B2AE35u;
    return first + mul_hi(mixed, last - first + 1);
}

KERNEL pack_by_pivot(ROWS, ROUND, global const uchar* heap, global const uint* lasts, const uint runs,
                     const uint run_bits, const uint longest, const uint side_bits) {
    FOR_EACH_ROW(i) {
        const uint run = run_of(lasts, runs, i);
        const uint row = order[tied[i]];
        const uint pivot = order[tied[pivot_between(run ? lasts[run - 1] + 1 : 0, lasts[run])]];
        global const uchar* own = heap + SPAN_START(spans[row]);
        global const uchar* theirs = heap + SPAN_START(spans[pivot]);
        const uint length = length_of(spans, validity, row), their_length = length_of(spans, validity, pivot);
        const uint both = min(length, their_length);
        const uint agreed = own == theirs ? both : first_difference(own, theirs, depths[row], both);

        // On either side, the further a string agrees with the pivot the nearer to it is its place.
        const int lead = agreed < both ? own[agreed] - theirs[agreed] : (int)length - (int)their_length;
        const uint side = lead < 0 ? agreed : lead == 0 ? longest : 2 * longest - agreed;
        const ulong following = bytes_between(own, length, agreed, agreed + FOLLOWING_BYTES);
        put_bits(words + i, count, 0, run_bits, run);
        put_bits(words + i, count, run_bits, side_bits, side);
        put_bits(words + i, count, run_bits + side_bits, FOLLOWING_BITS,
                 following << 3 | min(length - agreed, (uint)FOLLOWING_BYTES));
        depths[row] = agreed + FOLLOWING_BYTES;
        tied_rows[i] = row;
    }
}

bool same_words(global const ulong* words, const uint rows, const uint word_count, const uint a, const uint b) {
    for (uint word = 0; word < word_count; word++, words += rows) {
        if (words[a] != words[b]) return false;
    }
    return true;
}

// Puts the rows in their new order, and flags those that have a tie and have not been read to their end.
KERNEL split_runs(ROWS, ROUND, const uint word_count, global const uint* sorted, global uint* ends,
                  global uchar* flags) {
    FOR_EACH_ROW(i) {
        const uint entry = sorted[i], row = tied_rows[entry];
        const bool as_previous = i > 0 && same_words(words, count, word_count, entry, sorted[i - 1]);
        const bool as_next = i + 1 < count && same_words(words, count, word_count, entry, sorted[i + 1]);
        order[tied[i]] = row;
        ends[tied[i]] = !as_next;
        flags[i] = (as_previous || as_next) && depths[row] <= length_of(spans, validity, row);
    }
}

KERNEL hand_out_ranks(ROWS, global const uint* order, global const uint* runs_before, global uint* ranks) {
    FOR_EACH_ROW(place) ranks[order[place]] = runs_before[place];
}
