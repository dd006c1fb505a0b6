// One pass of a stable radix sort, whose digit is a byte of a column: each tile counts its digits, the
// counts are scanned, and each tile sorts itself in local memory and writes its runs out.
// Follows group_sum.cl and payload.cl.

// The rows may be in several parts. Each has its own launches, and its blocks follow `first_block` others.
#define PART const uint rows, const uint block_tiles, const uint first_block, const uint all_blocks

#define DIGITS 256
#define SORT_ITEMS 16
#define SORT_TILE (GROUP_SIZE * SORT_ITEMS)
#define FOR_EACH_ITEM(item) _Pragma("unroll") for (uint item = 0; item < SORT_ITEMS; item++)

// `addend` is the low byte of the keys' shift.
#define DIGIT global const uchar* restrict keys, const uint key_width, const uint byte, const uint addend, \
              const uint is_float, const uint flip

// The digits of this work-item's rows of a tile, at the places that `place` gives for each `item`. Past the
// last row it is the largest, and so stays at the end. Floats order by their bits once those of the
// negative ones are flipped, and the sign of the others.
#define LOAD_DIGITS(digits, place)                                                                        \
    {                                                                                                     \
        global const uchar* tile_keys = keys + (ulong)first * key_width;                                  \
        FOR_EACH_ITEM(item) digits[item] = tile_keys[min((uint)(place), size - 1) * key_width + byte];    \
        if (is_float) FOR_EACH_ITEM(item) {                                                               \
            const bool is_negative = tile_keys[(min((uint)(place), size - 1) + 1) * key_width - 1] >> 7;  \
            digits[item] ^= is_negative ? 0xFF : byte == key_width - 1 ? 0x80 : 0;                        \
        }                                                                                                 \
        FOR_EACH_ITEM(item) digits[item] = (place) < size ? (uchar)(digits[item] + addend) ^ flip : 0xFF; \
    }

// A group counts a block of tiles, which leaves few totals to scan. Those are listed digit by digit and
// then block by block, so that their prefix sums are the places to write to. `earlier` gets the counts
// of the block's tiles before each.
KERNEL count_digits(DIGIT, PART, global uint* totals, global uint* earlier) {
    local uint histogram[DIGITS];
    const uint first_tile = get_group_id(0) * block_tiles;
    const uint end_tile = min(first_tile + block_tiles, (rows + SORT_TILE - 1) / SORT_TILE);
    FOR_EACH_IN_GROUP(digit, DIGITS) histogram[digit] = 0;
    for (uint tile = first_tile; tile < end_tile; tile++) {
        const uint first = tile * SORT_TILE, size = min((uint)SORT_TILE, rows - first);
        uint digits[SORT_ITEMS];
        LOAD_DIGITS(digits, item * GROUP_SIZE + get_local_id(0))
        FOR_EACH_IN_GROUP(digit, DIGITS) earlier[(ulong)tile * DIGITS + digit] = histogram[digit];
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_ITEM(item) if (item * GROUP_SIZE + get_local_id(0) < size) atomic_inc(&histogram[digits[item]]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_EACH_IN_GROUP(digit, DIGITS) totals[digit * all_blocks + first_block + get_group_id(0)] = histogram[digit];
}

// A team is as many work-items as a word has bits, whatever the width of a warp. It takes one stretch
// of the tile, a key for each member at a time.
#define TEAM_SIZE (GROUP_SIZE < 32 ? GROUP_SIZE : 32)
#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define MEMBER (get_local_id(0) % TEAM_SIZE)
#define TEAM (get_local_id(0) / TEAM_SIZE)
#define PLACE_IN_TILE(item) ((TEAM * SORT_ITEMS + (item)) * TEAM_SIZE + MEMBER)

// On NVIDIA's cards a team is a warp, which need not wait for the others.
#ifdef __NV_CL_C_VERSION
#define TEAM_BARRIER asm volatile("bar.warp.sync 0xffffffff;" : : : "memory")
#else
#define TEAM_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#endif

// How many keys with this one's digit the team has had before it. `members` gets a bit for each that
// has the digit now, and is clear again afterwards. That word takes the place of a warp's vote, and
// needs only barriers.
uint rank_in_team(local uint* members, local ushort* count) {
    const uint own = 1u << MEMBER;
    atomic_xor(members, own);
    TEAM_BARRIER;
    const uint peers = *members, rank = *count + popcount(peers & (own - 1));
    TEAM_BARRIER;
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

// A tile that has been ranked. The row at place `i` of its sorted order goes to `offsets[digits[i]] + i`.
typedef struct {
    uint first, size;
    local const uchar* digits;
    local const uint* offsets;
} Tile;

// Moves a column through `staged`, so that neighbouring work-items write neighbouring values. That holds
// four bytes for each row, and so wider values pass a half of the tile at a time. No `from` is the rows' numbers.
void move_column(const Tile tile, const uint* ranks, local ulong* staged,
                 global const uchar* restrict from, global uchar* restrict to, const uint width, const ulong shift) {
#define OWN_ROW(item) (tile.first + min((uint)PLACE_IN_TILE(item), tile.size - 1))
#define CAPACITY(type) (sizeof(type) > 4 ? SORT_TILE / 2 : SORT_TILE)
#define LOAD(type) { FOR_EACH_ITEM(item) own[item] = ((global const type*)from)[OWN_ROW(item)]; }
#define STAGE(type)                                                                                      \
    {                                                                                                    \
        FOR_EACH_ITEM(item) {                                                                            \
            if (ranks[item] - start < CAPACITY(type)) ((local type*)staged)[ranks[item] - start] = own[item]; \
        }                                                                                                \
    }
#define WRITE(type)                                                                                             \
    {                                                                                                           \
        FOR_EACH_ITEM(item) {                                                                                   \
            const uint at = item * GROUP_SIZE + get_local_id(0), i = start + at;                                \
            if (item * GROUP_SIZE < CAPACITY(type) && i < tile.size) {                                              \
                ((global type*)to)[tile.offsets[tile.digits[i]] + i] = ((local const type*)staged)[at] + shift; \
            }                                                                                                   \
        }                                                                                                       \
    }
    ulong own[SORT_ITEMS];
    if (!from) {
        FOR_EACH_ITEM(item) own[item] = OWN_ROW(item);
    } else FOR_WIDTH(width, LOAD)
    for (uint start = 0; start < SORT_TILE; start += width > 4 ? SORT_TILE / 2 : SORT_TILE) {
        FOR_WIDTH(width, STAGE)
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_WIDTH(width, WRITE)
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Writes the payload in the order of its rows' digits.
KERNEL scatter_by_digit(DIGIT, PART, global const uint* block_starts, global const uint* earlier, PAYLOAD) {
    // It holds the teams' members until it takes the tile in sorted order.
    local ulong staged[(SORT_TILE > TEAMS * DIGITS ? SORT_TILE : TEAMS * DIGITS) / 2];
    local ushort counts[TEAMS * DIGITS];
    local ulong scratch[GROUP_SIZE];
    local uchar sorted_digits[SORT_TILE];
    local uint offsets[DIGITS];
    local uint* members = (local uint*)staged;
    const uint number = get_group_id(0), first = number * SORT_TILE, size = min((uint)SORT_TILE, rows - first);
    const uint block = first_block + number / block_tiles;

    uint digits[SORT_ITEMS], ranks[SORT_ITEMS];
    LOAD_DIGITS(digits, PLACE_IN_TILE(item))
    FOR_EACH_IN_GROUP(digit, DIGITS) {
        offsets[digit] = block_starts[digit * all_blocks + block] + earlier[(ulong)number * DIGITS + digit];
    }
    FOR_EACH_IN_GROUP(i, TEAMS * DIGITS) members[i] = counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ITEM(item) {
        const uint cell = TEAM * DIGITS + digits[item];
        ranks[item] = rank_in_team(members + cell, counts + cell);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    start_runs(counts, scratch);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(digit, DIGITS) offsets[digit] -= counts[digit];
    FOR_EACH_ITEM(item) {
        ranks[item] += counts[TEAM * DIGITS + digits[item]];
        sorted_digits[ranks[item]] = digits[item];
    }

    const Tile tile = {first, size, sorted_digits, offsets};
    for (uint n = 0; n < columns; n++) {
        move_column(tile, ranks, staged, PICK(from, n), PICK(to, n), PICK(width, n), PICK(shift, n));
    }
}
