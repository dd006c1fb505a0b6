// Parquet's hybrid of run-length encoding and bit packing, which holds levels and dictionary indices.
// One work-item lists a batch of runs, and then all take values from them.

typedef struct {
    // The number of the first value after the run.
    uint end;
    bool is_packed;
    // The value that is repeated, or the bit at which packed value 0 would be.
    ulong source;
} Run;

typedef struct {
    Run runs[GROUP_SIZE];
    uint next_at, end;
} Runs;

// Lists the runs of `width`-bit values from number `done` on, and moves the stretch's start past them.
// It returns the number after their last value, which is `done` if none can be read.
uint list_runs(local Runs* list, global const uchar* bytes, Stretch* stretch, const uint width, const uint done) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint at = stretch->at, end = done, listed = 0;
        ulong header;
        while (listed < GROUP_SIZE && end < stretch->count && width <= 32 &&
               read_varint(bytes, &at, stretch->end, &header) && header) {
            const uint left = stretch->end - at;
            ulong length = min(header >> 1, (ulong)UINT_MAX), taken = (width + 7) / 8;
            Run run = {0, header & 1, at * 8UL - (ulong)end * width};
            if (run.is_packed) {
                // Some writers leave out the padding of the last run.
                taken = length * width;
                length = taken <= left ? length * 8 : left * 8UL / width;
            } else {
                run.source = load_bits(bytes, at * 8UL, 8 * taken);
                if (taken > left || run.source >> width) length = 0, taken = left;
            }
            at += min(taken, (ulong)left);
            end = run.end = min(end + length, (ulong)stretch->count);
            if (length) list->runs[listed++] = run;
        }
        list->next_at = at;
        list->end = end;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    stretch->at = list->next_at;
    return list->end;
}

// The value with this number. The search starts at `run`, which is left at the value's own.
uint run_value(local const Runs* list, uint* run, global const uchar* bytes, const uint width, const uint number) {
    while (list->runs[*run].end <= number) ++*run;
    const ulong source = list->runs[*run].source;
    return list->runs[*run].is_packed ? load_bits(bytes, source + (ulong)number * width, width) : source;
}
