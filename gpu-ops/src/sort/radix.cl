// A stable radix sort, one digit per pass: each tile counts its digits, the counts are scanned,
// and each tile sorts itself in local memory and writes its runs out. Follows select.cl.

#define DIGITS 256
#define SORT_ITEMS 8
#define SORT_TILE (GROUP_SIZE * SORT_ITEMS)
#define FOR_EACH_IN_GROUP(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP_SIZE)

// Digit by digit and then tile by tile, so that their prefix sums are the places to write to.
#define COUNT_OF(digit) ((digit) * get_num_groups(0) + get_group_id(0))

KERNEL count_digits(global const ulong* words, const uint rows, const uint shift, global uint* counts) {
    local uint histogram[DIGITS];
    const uint first = get_group_id(0) * SORT_TILE, size = min((uint)SORT_TILE, rows - first);
    FOR_EACH_IN_GROUP(digit, DIGITS) histogram[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(i, size) atomic_inc(&histogram[(words[first + i] >> shift) % DIGITS]);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(digit, DIGITS) counts[COUNT_OF(digit)] = histogram[digit];
}

// Sorts a tile's entries by four of their bits. Each work-item counts a run of entries in counters
// of its own, which is what keeps the sort stable without knowing the width of a warp.
void sort_by_nibble(local uint* entries, const uint shift, local ushort* counters, local ulong* scratch) {
    const uint item = get_local_id(0);
    uint own[SORT_ITEMS];
    for (uint nibble = 0; nibble < 16; nibble++) counters[nibble * GROUP_SIZE + item] = 0;
    for (uint i = 0; i < SORT_ITEMS; i++) {
        own[i] = entries[item * SORT_ITEMS + i];
        counters[(own[i] >> shift) % 16 * GROUP_SIZE + item]++;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint share = 0;
    for (uint i = 16 * item; i < 16 * (item + 1); i++) share += counters[i];
    uint place = group_prefix_sum(scratch, share);
    for (uint i = 16 * item; i < 16 * (item + 1); i++) {
        const uint count = counters[i];
        counters[i] = place;
        place += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = 0; i < SORT_ITEMS; i++) {
        entries[counters[(own[i] >> shift) % 16 * GROUP_SIZE + item]++] = own[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL scatter_by_digit(global const ulong* words, global const uint* order, const uint rows,
                        const uint shift, global const uint* places,
                        global ulong* sorted_words, global uint* sorted_order) {
    // An entry is a row's digit in its upper half and the row's place in the tile in its lower.
    local uint entries[SORT_TILE];
    local ushort counters[16 * GROUP_SIZE];
    local ulong scratch[GROUP_SIZE];
    local uint run_offset[DIGITS];
    const uint first = get_group_id(0) * SORT_TILE, size = min((uint)SORT_TILE, rows - first);

    FOR_EACH_IN_GROUP(i, SORT_TILE) {
        const uint digit = i < size ? (words[first + i] >> shift) % DIGITS : DIGITS - 1;
        entries[i] = digit << 16 | i;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sort_by_nibble(entries, 16, counters, scratch);
    sort_by_nibble(entries, 20, counters, scratch);

    FOR_EACH_IN_GROUP(i, size) {
        const uint digit = entries[i] >> 16;
        if (i == 0 || entries[i - 1] >> 16 != digit) run_offset[digit] = places[COUNT_OF(digit)] - i;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(i, size) {
        const uint from = first + (entries[i] & 0xFFFF), to = run_offset[entries[i] >> 16] + i;
        sorted_words[to] = words[from];
        sorted_order[to] = order[from];
    }
}

KERNEL relabel_rows(ROWS, global uint* order, global const uint* labels) {
    FOR_EACH_ROW(i) order[i] = labels[order[i]];
}

KERNEL find_row(ROWS, global const uint* order, const uint wanted, global uint* place) {
    FOR_EACH_ROW(i) if (order[i] == wanted) *place = i;
}

bool comes_before(global const ulong* words, const uint rows, const uint word_count, const uint a, const uint b) {
    for (uint word = 0; word < word_count; word++, words += rows) {
        if (words[a] != words[b]) return words[a] < words[b];
    }
    return a < b;
}

// For few rows: each group finds one row's place by counting the rows that come before it.
KERNEL rank_sort(global const ulong* words, const uint rows, const uint word_count,
                 global const uint* labels, global uint* order) {
    local uint rank;
    const uint row = get_group_id(0);
    if (get_local_id(0) == 0) rank = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = 0;
    FOR_EACH_IN_GROUP(other, rows) before += comes_before(words, rows, word_count, other, row);
    if (before) atomic_add(&rank, before);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) order[rank] = labels ? labels[row] : row;
}
