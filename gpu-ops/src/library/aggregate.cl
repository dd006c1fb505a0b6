// Accumulators that many work-items update at once. Follows wide.cl and runs.cl.
//
// Each update has three forms. global_* goes straight to the totals. Where slots are contended,
// local_* goes to a copy in local memory and flush_* adds the copies to the totals.

// Local cells lie in arrays of `stride` words, one array for each word of each accumulator.
// Either each slot has its own place, or `owners` says which slot has each.
typedef struct {
    local uint *words, *owners;
    uint places, copies, stride;
    bool has_owners;
} local_cells;

// The parameters of a kernel that has local cells.
#define LOCAL_CELLS local ulong* memory, const uint places, const uint copies, const uint stride

local_cells cells_in(LOCAL_CELLS, const bool has_owners) {
    local uint* owners = (local uint*)memory;
    if (has_owners) ROLLED FOR_EACH_IN_GROUP(place, places) owners[place] = NO_ROW;
    const local_cells cells = {owners + (has_owners ? stride : 0), owners, places, copies, stride, has_owners};
    return cells;
}

// For a place that is nobody's this is no slot. Its cells still hold their identities, for which a
// flush must not touch the totals.
uint slot_at(const local_cells cells, const uint place) { return cells.has_owners ? cells.owners[place] : place; }

// Marks the last slot to have asked for a place that is nobody's yet.
#define CANDIDATE 0x80000000u

// The slot's place, or NO_ROW. A place goes for good to the first slot that asks for it twice in a
// row, which a rare one is unlikely to do.
uint place_if_frequent(const local_cells cells, const uint slot) {
    const uint place = mul_hi(slot * 0x9E3779B9u, cells.places), seen = PEEK_LOCAL(cells.owners + place);
    if (seen == slot) return place;
    if (seen & CANDIDATE) atomic_cmpxchg(cells.owners + place, seen, seen == (slot | CANDIDATE) ? slot : slot | CANDIDATE);
    return NO_ROW;
}

local uint* local_array(const local_cells cells, const uint word) { return cells.words + word * cells.stride; }

// Neighbouring work-items use neighbouring copies, which are in different memory banks.
uint own_copy(const local_cells cells, const uint place) {
    return place * cells.copies + (get_local_id(0) & (cells.copies - 1));
}

void local_clear(const local_cells cells, const uint word, const uint words, const uint identity) {
    ROLLED FOR_EACH_IN_GROUP(i, words * cells.stride) local_array(cells, word)[i] = identity;
}

// Adds to an integer of `count` 32-bit words that are `stride` apart. The carry comes from
// atomic_add's return value, and a word that gains nothing is not touched, so that a small value
// takes one atomic operation however wide its sum.
#define ADD_WORDS(words, stride, count, value)                                         \
    uint carry = 0;                                                                    \
    _Pragma("unroll") for (uint w = 0; w < 4; w++) {                                   \
        if (w == (count)) break;                                                       \
        const uint addend = (uint)((w < 2 ? value.x : value.y) >> w % 2 * 32) + carry; \
        carry = carry && addend == 0;                                                  \
        if (addend) carry = atomic_add((words) + w * (stride), addend) > ~addend;      \
    }

void local_add(const local_cells cells, const uint word, const uint words, const uint place, const wide value) {
    ADD_WORDS(local_array(cells, word) + own_copy(cells, place), cells.stride, words, value)
}

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

void global_add(global uint* totals, const uint words, const uint slot, const wide value) {
#ifdef cl_khr_int64_base_atomics
    // With no carry to wait for, the work-item goes on at once.
    if (words == 2) {
        ulong sum = value.x;
        SUM_RUN(ulong, slot, sum)
        if (sum) atom_add((global ulong*)totals + slot, sum);
        return;
    }
#endif
    ADD_WORDS(totals + (ulong)slot * words, 1, words, value)
}

wide sum_copies(const local_cells cells, const uint word, const uint words, const uint place) {
    wide sum = WIDE(0);
    ROLLED for (uint i = place * cells.copies; i < (place + 1) * cells.copies; i++) {
        local const uint* low = local_array(cells, word) + i;
        const uint4 parts = (uint4)(low[0], words > 1 ? low[cells.stride] : 0,
                                    words > 2 ? low[2 * cells.stride] : 0,
                                    words > 2 ? low[3 * cells.stride] : 0);
        sum = wide_add(sum, (wide)(upsample(parts.y, parts.x), upsample(parts.w, parts.z)));
    }
    return sum;
}

// The local cells have fewer `words` than the totals if no work-group adds more than those hold, or anything
// negative.
void flush_add(const local_cells cells, const uint word, const uint words, global uint* totals, const uint total_words) {
    ROLLED FOR_EACH_IN_GROUP(place, cells.places) {
        global_add(totals, total_words, slot_at(cells, place), sum_copies(cells, word, words, place));
    }
}

// The ways to combine single words, each of which has an atomic function. As `Combination` in cell.rs.
enum { BY_MIN, BY_MAX, BY_AND, BY_OR, BY_XOR };

#define COMBINE_ATOMICALLY(way, cell, value)     \
    switch (way) {                               \
    case BY_MIN: atomic_min(cell, value); break; \
    case BY_MAX: atomic_max(cell, value); break; \
    case BY_AND: atomic_and(cell, value); break; \
    case BY_OR: atomic_or(cell, value); break;   \
    default: atomic_xor(cell, value);            \
    }

uint combined(const uint way, const uint a, const uint b) {
    return way == BY_MIN ? min(a, b) : way == BY_MAX ? max(a, b) : way == BY_AND ? a & b : way == BY_OR ? a | b : a ^ b;
}

void local_combine(const local_cells cells, const uint word, const uint way, const uint place, const uint value) {
    local uint* cell = local_array(cells, word) + own_copy(cells, place);
    COMBINE_ATOMICALLY(way, cell, value)
}

void global_combine(global uint* totals, const uint way, const uint slot, const uint value) {
    COMBINE_ATOMICALLY(way, totals + slot, value)
}

void flush_combined(const local_cells cells, const uint word, const uint way, global uint* totals) {
    const uint identity = way == BY_MIN || way == BY_AND ? ~0u : 0;
    ROLLED FOR_EACH_IN_GROUP(place, cells.places) {
        uint total = identity;
        ROLLED for (uint copy = 0; copy < cells.copies; copy++) {
            total = combined(way, total, local_array(cells, word)[place * cells.copies + copy]);
        }
        if (total != identity) global_combine(totals, way, slot_at(cells, place), total);
    }
}
