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
    if (has_owners) FOR_EACH_IN_GROUP(place, places) owners[place] = NO_ROW;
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
    FOR_EACH_IN_GROUP(i, words * cells.stride) local_array(cells, word)[i] = identity;
}

// Adds to an integer of `count` 32-bit words that are `stride` apart. The carry comes from
// atomic_add's return value, and a word that gains nothing is not touched, so that a small value
// takes one atomic operation however wide its sum.
#define ADD_WORDS(words, stride, count, value)                                        \
    uint carry = 0;                                                                   \
    _Pragma("unroll") for (uint w = 0; w < (count); w++) {                            \
        const uint addend = (uint)((w < 2 ? value.x : value.y) >> w % 2 * 32) + carry; \
        carry = carry && addend == 0;                                                 \
        if (addend) carry = atomic_add((words) + w * (stride), addend) > ~addend;     \
    }

#define DEFINE_ADD(name, count, global_name)                                                          \
    void local_##name(const local_cells cells, const uint word, const uint place, const wide value) { \
        ADD_WORDS(local_array(cells, word) + own_copy(cells, place), cells.stride, count, value)      \
    }                                                                                                 \
    void flush_##name(const local_cells cells, const uint word, global uint* totals) {                \
        FOR_EACH_IN_GROUP(place, cells.places) {                                                      \
            global_name(totals, slot_at(cells, place), sum_copies(cells, word, count, place));        \
        }                                                                                             \
    }

wide sum_copies(const local_cells cells, const uint word, const uint words, const uint place) {
    wide sum = WIDE(0);
    for (uint i = place * cells.copies; i < (place + 1) * cells.copies; i++) {
        local const uint* low = local_array(cells, word) + i;
        const uint4 parts = (uint4)(low[0], words > 1 ? low[cells.stride] : 0,
                                    words > 2 ? low[2 * cells.stride] : 0,
                                    words > 2 ? low[3 * cells.stride] : 0);
        sum = wide_add(sum, (wide)(upsample(parts.y, parts.x), upsample(parts.w, parts.z)));
    }
    return sum;
}

void global_add32(global uint* totals, const uint slot, const wide value) {
    ADD_WORDS(totals + slot, 1, 1, value)
}

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
// With no carry to wait for, the work-item goes on at once.
void global_add64(global uint* totals, const uint slot, const wide value) {
    ulong sum = value.x;
    SUM_RUN(ulong, slot, sum)
    if (sum) atom_add((global ulong*)totals + slot, sum);
}
#else
void global_add64(global uint* totals, const uint slot, const wide value) {
    ADD_WORDS(totals + (ulong)slot * 2, 1, 2, value)
}
#endif

void global_add128(global uint* totals, const uint slot, const wide value) {
    ADD_WORDS(totals + (ulong)slot * 4, 1, 4, value)
}

DEFINE_ADD(add32, 1, global_add32)
DEFINE_ADD(add64, 2, global_add64)
DEFINE_ADD(add128, 4, global_add128)
// For 64-bit totals to which no work-group adds 2^32 or more, or anything negative.
DEFINE_ADD(add_short, 1, global_add64)

// An update of one word that has an atomic function of its own. The names are spelt out, since
// drivers define `min` and `max` as macros.
#define DEFINE_WORD(combine, local_name, global_name, flush_name, atomic, identity)                   \
    void global_name(global uint* totals, const uint slot, const uint value) {                        \
        atomic(totals + slot, value);                                                                 \
    }                                                                                                 \
    void local_name(const local_cells cells, const uint word, const uint place, const uint value) {   \
        atomic(local_array(cells, word) + own_copy(cells, place), value);                             \
    }                                                                                                 \
    void flush_name(const local_cells cells, const uint word, global uint* totals) {                  \
        FOR_EACH_IN_GROUP(place, cells.places) {                                                      \
            uint total = identity;                                                                    \
            for (uint copy = 0; copy < cells.copies; copy++) {                                        \
                total = combine(total, local_array(cells, word)[place * cells.copies + copy]);        \
            }                                                                                         \
            if (total != identity) global_name(totals, slot_at(cells, place), total);                 \
        }                                                                                             \
    }

#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))

DEFINE_WORD(min, local_min, global_min, flush_min, atomic_min, 0xFFFFFFFFu)
DEFINE_WORD(max, local_max, global_max, flush_max, atomic_max, 0u)
DEFINE_WORD(AND, local_and, global_and, flush_and, atomic_and, 0xFFFFFFFFu)
DEFINE_WORD(OR, local_or, global_or, flush_or, atomic_or, 0u)
DEFINE_WORD(XOR, local_xor, global_xor, flush_xor, atomic_xor, 0u)
