// Sums of doubles, in the three forms that aggregate.cl describes. Follows it and float.cl.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#define ADD_BY_EXCHANGE(cell, value)                                               \
    for (ulong expected = 0, seen;; expected = seen) {                             \
        seen = atom_cmpxchg(cell, expected, as_ulong(as_double(expected) + value)); \
        if (seen == expected) break;                                               \
    }

void global_add_double(global uint* totals, const uint slot, double value) {
    SUM_RUN(double, slot, value)
    global ulong* cell = (global ulong*)totals + slot;
#if NVIDIA_GENERATION >= 6
    // From sm_60 on, one instruction that never retries, where a contended exchange retries many times.
    asm volatile("red.global.add.f64 [%0], %1;" : : "l"(cell), "d"(value) : "memory");
#else
    ADD_BY_EXCHANGE(cell, value)
#endif
}

void local_add_double(const local_cells cells, const uint word, const uint place, const double value) {
    ADD_BY_EXCHANGE((local ulong*)local_array(cells, word) + own_copy(cells, place), value)
}

void flush_add_double(const local_cells cells, const uint word, global uint* totals) {
    local const ulong* copies = (local const ulong*)local_array(cells, word);
    ROLLED FOR_EACH_IN_GROUP(place, cells.places) {
        double sum = 0.0;
        ROLLED for (uint copy = 0; copy < cells.copies; copy++) sum += as_double(copies[place * cells.copies + copy]);
        if (sum != 0.0) global_add_double(totals, slot_at(cells, place), sum);
    }
}

// The first value to have reached the slot, which may be this one. Until then it holds a NaN.
double claim_pivot(global uint* pivots, const uint slot, const double value) {
    volatile global ulong* cell = (volatile global ulong*)pivots + slot;
    ulong pivot = PEEK_LONG(cell);
    if (pivot == ~0UL) pivot = atom_cmpxchg(cell, ~0UL, as_ulong(value));
    return pivot == ~0UL ? value : as_double(pivot);
}
