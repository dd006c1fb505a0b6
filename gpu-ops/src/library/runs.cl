// Where rows come in the order of their groups, neighbouring work-items update the same slot, and
// their atomic operations queue up. On NVIDIA's cards a warp adds each such run up first.

#ifdef __NV_CL_C_VERSION

// How many lanes after this one go on with its run. `leads` says whether it is the run's first.
// NO_ROW if there are no runs, or the warp is not all here.
uint rest_of_run(const uint slot, bool* leads) {
    const uint lane = get_local_id(0) % 32;
    uint active, before, starts;
    asm volatile("activemask.b32 %0;" : "=r"(active));
    if (active != ~0u) return NO_ROW;
    asm volatile("shfl.sync.up.b32 %0, %1, 1, 0, 0xffffffff;" : "=r"(before) : "r"(slot));
    *leads = lane == 0 || before != slot;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                 : "=r"(starts) : "r"((uint)*leads));
    if (starts == ~0u) return NO_ROW;
    const uint later = (starts >> 1 | 1u << 31) >> lane;
    return 31 - clz(later & -later);
}

ulong of_later_lane(const ulong value, const uint distance) {
    uint low, high;
    asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(low) : "r"((uint)value), "r"(distance));
    asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(high) : "r"((uint)(value >> 32)), "r"(distance));
    return upsample(high, low);
}

// Returns, unless this work-item is the first of its run. Then `value` becomes the run's sum.
#define SUM_RUN(type, slot, value)                                                      \
    bool leads;                                                                         \
    const uint rest = rest_of_run(slot, &leads);                                        \
    if (rest != NO_ROW) {                                                               \
        _Pragma("unroll") for (uint distance = 1; distance < 32; distance *= 2) {       \
            const type later = as_##type(of_later_lane(as_ulong(value), distance));     \
            if (distance <= rest) value += later;                                       \
        }                                                                               \
        if (!leads) return;                                                             \
    }

#else
#define SUM_RUN(type, slot, value)
#endif
