// A stable radix sort of 32-bit keys, one digit per pass: each tile counts its digits, the counts are
// scanned, and each tile sorts itself in local memory and writes its runs out. Follows select.cl.

#define DIGITS 256
#define SORT_ITEMS 16
#define SORT_TILE (GROUP_SIZE * SORT_ITEMS)
#define FOR_EACH_ITEM(item) _Pragma("unroll") for (uint item = 0; item < SORT_ITEMS; item++)

// Digit by digit and then tile by tile, so that their prefix sums are the places to write to.
#define COUNT_OF(digit) ((digit) * get_num_groups(0) + get_group_id(0))

// The 32 bits from `shift` up in one word of the rows' keys, in `order` if there is one.
KERNEL take_half(ROWS, global const ulong* words, const ulong first, const uint shift,
                 global const uint* order, global uint* halves) {
    FOR_EACH_ROW(i) halves[i] = words[first + (order ? order[i] : i)] >> shift;
}

KERNEL count_digits(global const uint* keys, const uint rows, const uint shift, global uint* counts) {
    local uint histogram[DIGITS];
    const uint first = get_group_id(0) * SORT_TILE, size = min((uint)SORT_TILE, rows - first);
    uint own[SORT_ITEMS];
    FOR_EACH_ITEM(item) own[item] = keys[first + min(item * GROUP_SIZE + (uint)get_local_id(0), size - 1)];
    FOR_EACH_IN_GROUP(digit, DIGITS) histogram[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) {
        if (item * GROUP_SIZE + get_local_id(0) < size) atomic_inc(&histogram[(own[item] >> shift) % DIGITS]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(digit, DIGITS) counts[COUNT_OF(digit)] = histogram[digit];
}

// A team is as many work-items as a word has bits, whatever the width of a warp. It takes one stretch
// of the tile, a key for each member at a time.
#define TEAM_SIZE (GROUP_SIZE < 32 ? GROUP_SIZE : 32)
#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define MEMBER (get_local_id(0) % TEAM_SIZE)
#define TEAM (get_local_id(0) / TEAM_SIZE)
#define PLACE_IN_TILE(item) ((TEAM * SORT_ITEMS + (item)) * TEAM_SIZE + MEMBER)

// How many keys with this one's digit the team has had before it. `members` gets a bit for each that
// has the digit now, and is clear again afterwards.
uint rank_in_team(local uint* members, local ushort* count) {
    const uint own = 1u << MEMBER;
    atomic_xor(members, own);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint peers = *members, rank = *count + popcount(peers & (own - 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peers >> MEMBER == 1) {
        *count = rank + 1;
        atomic_xor(members, peers);
    }
    return rank;
}

// Turns each team's count of each digit into the place of the first such key in the sorted tile.
void start_runs(local ushort* counts, local ulong* scratch) {
    const uint share = DIGITS / GROUP_SIZE, first = get_local_id(0) * share;
    uint own = 0;
    for (uint i = 0; i < share * TEAMS; i++) own += counts[i % TEAMS * DIGITS + first + i / TEAMS];
    uint place = group_prefix_sum(scratch, own);
    for (uint i = 0; i < share * TEAMS; i++) {
        local ushort* count = counts + i % TEAMS * DIGITS + first + i / TEAMS;
        const uint keys = *count;
        *count = place;
        place += keys;
    }
}

// Without an `order`, the rows are in their first. Without `sorted_keys`, this is their last digit.
KERNEL scatter_by_digit(global const uint* keys, global const uint* order, const uint rows,
                        const uint shift, global const uint* places,
                        global uint* sorted_keys, global uint* sorted_order) {
    // It holds the teams' members until it takes the tile in sorted order.
    local uint staged[SORT_TILE > TEAMS * DIGITS ? SORT_TILE : TEAMS * DIGITS];
    local ushort counts[TEAMS * DIGITS];
    local ulong scratch[GROUP_SIZE];
    local uint run_offsets[DIGITS];
    const uint first = get_group_id(0) * SORT_TILE, size = min((uint)SORT_TILE, rows - first);

    // Past the last row, the largest key stays at the end.
    uint own[SORT_ITEMS], ranks[SORT_ITEMS], targets[SORT_ITEMS];
    FOR_EACH_ITEM(item) own[item] = PLACE_IN_TILE(item) < size ? keys[first + PLACE_IN_TILE(item)] : ~0u;
    FOR_EACH_IN_GROUP(i, TEAMS * DIGITS) staged[i] = counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) {
        const uint cell = TEAM * DIGITS + (own[item] >> shift) % DIGITS;
        ranks[item] = rank_in_team(staged + cell, counts + cell);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    start_runs(counts, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH_IN_GROUP(digit, DIGITS) run_offsets[digit] = places[COUNT_OF(digit)] - counts[digit];
    FOR_EACH_ITEM(item) {
        ranks[item] += counts[TEAM * DIGITS + (own[item] >> shift) % DIGITS];
        staged[ranks[item]] = own[item];
        const uint row = first + min((uint)PLACE_IN_TILE(item), size - 1);
        own[item] = order ? order[row] : row;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) {
        const uint i = item * GROUP_SIZE + get_local_id(0), key = staged[i];
        targets[item] = run_offsets[(key >> shift) % DIGITS] + i;
        if (sorted_keys && i < size) sorted_keys[targets[item]] = key;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) staged[ranks[item]] = own[item];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) {
        const uint i = item * GROUP_SIZE + get_local_id(0);
        if (i < size) sorted_order[targets[item]] = staged[i];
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
