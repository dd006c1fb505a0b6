// Prefix sums, and the list of the rows that a mask keeps. Each group takes one tile: first every
// tile is totalled, then the totals are scanned, then each tile goes on from its own start.
// Follows group_sum.cl.

#define TILE_ITEMS 16
#define FIRST_ITEM (get_global_id(0) * TILE_ITEMS)

void write_tile_total(local ulong* scratch, const ulong value, global ulong* totals) {
    const ulong before = group_prefix_sum(scratch, value);
    if (get_local_id(0) == GROUP_SIZE - 1) totals[get_group_id(0)] = before + value;
}

// One group turns the tiles' totals into their starts.
KERNEL scan_totals(global ulong* totals, const uint tiles, global ulong* grand_total) {
    local ulong scratch[GROUP_SIZE];
    const uint share = (tiles + GROUP_SIZE - 1) / GROUP_SIZE;
    const uint first = get_local_id(0) * share, end = min(first + share, tiles);
    ulong own = 0;
    for (uint tile = first; tile < end; tile++) own += totals[tile];
    ulong sum = group_prefix_sum(scratch, own);
    for (uint tile = first; tile < end; tile++) {
        const ulong total = totals[tile];
        totals[tile] = sum;
        sum += total;
    }
    if (get_local_id(0) == GROUP_SIZE - 1) *grand_total = sum;
}

// Follows the tile's own prefix sum. A lone tile has no `starts`, and gives the total itself.
ulong tile_start(local const ulong* scratch, global const ulong* starts, global ulong* grand_total) {
    if (starts) return starts[get_group_id(0)];
    if (get_local_id(0) == 0) *grand_total = scratch[GROUP_SIZE - 1];
    return 0;
}

ulong own_sum(global const uint* values, const uint count) {
    ulong sum = 0;
    for (uint i = FIRST_ITEM; i < FIRST_ITEM + TILE_ITEMS && i < count; i++) sum += values[i];
    return sum;
}

KERNEL total_values(global const uint* values, const uint count, global ulong* totals) {
    local ulong scratch[GROUP_SIZE];
    write_tile_total(scratch, own_sum(values, count), totals);
}

KERNEL scan_values(global uint* values, const uint count, global const ulong* starts, global ulong* grand_total) {
    local ulong scratch[GROUP_SIZE];
    uint sum = group_prefix_sum(scratch, own_sum(values, count));
    sum += tile_start(scratch, starts, grand_total);
    for (uint i = FIRST_ITEM; i < FIRST_ITEM + TILE_ITEMS && i < count; i++) {
        const uint value = values[i];
        values[i] = sum;
        sum += value;
    }
}

// A bit for each of this work-item's 16 flags whose lowest bit is set.
uint own_flags(global const uint4* flags, const uint count) {
    if (FIRST_ITEM >= count) return 0;
    // The multiplication gathers the low bits of a word's four bytes in its top four bits.
    const uint4 nibbles = (flags[get_global_id(0)] & 0x01010101u) * 0x10204080u >> 28;
    const uint within = (1u << min(count - (uint)FIRST_ITEM, (uint)TILE_ITEMS)) - 1;
    return (nibbles.x | nibbles.y << 4 | nibbles.z << 8 | nibbles.w << 12) & within;
}

KERNEL total_flags(global const uint4* flags, const uint count, global ulong* totals) {
    local ulong scratch[GROUP_SIZE];
    write_tile_total(scratch, popcount(own_flags(flags, count)), totals);
}

// Flag i stands for row skip + i, or for that entry of `selection` if there is one.
KERNEL list_rows(global const uint4* flags, const uint count, global const ulong* starts, global ulong* grand_total,
                 global const uint* selection, const uint skip, global uint* rows) {
    local ulong scratch[GROUP_SIZE];
    // The list is put together here first, so that neighbouring work-items write neighbouring entries.
    local ushort listed[GROUP_SIZE * TILE_ITEMS];
    uint bits = own_flags(flags, count), out = group_prefix_sum(scratch, popcount(bits));
    for (uint i = get_local_id(0) * TILE_ITEMS; bits; bits >>= 1, i++) {
        if (bits & 1) listed[out++] = i;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint first = skip + get_group_id(0) * GROUP_SIZE * TILE_ITEMS, total = scratch[GROUP_SIZE - 1];
    rows += tile_start(scratch, starts, grand_total);
    FOR_EACH_IN_GROUP(i, total) rows[i] = selection ? selection[first + listed[i]] : first + listed[i];
}
