// Kernels that make or read an order: the numbers of rows, in a sequence.

// The 32 bits from `shift` up in one word of the rows' keys, in `order` if there is one.
KERNEL take_half(ROWS, global const ulong* words, const ulong first, const uint shift,
                 global const uint* order, global uint* halves) {
    FOR_EACH_ROW(i) halves[i] = words[first + (order ? order[i] : i)] >> shift;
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
