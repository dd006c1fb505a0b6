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

// Its low bit says that the run is packed, and the rest counts values, or their eights if it is.
bool is_run_header(const ulong header) {
    return header && header >> 1 <= (header & 1 ? INT_MAX / 8 : INT_MAX);
}

// Lists the runs of `width`-bit values from number `done` on, and moves the stretch's start past them.
// It returns the number after their last value, which is `done` if none can be read.
uint list_runs(local Runs* list, global const uchar* bytes, Stretch* stretch, const uint width, const uint done) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint at = stretch->at, end = done, listed = 0;
        while (listed < GROUP_SIZE && end < stretch->count && width <= 32) {
            ulong header;
            if (!read_varint(bytes, &at, stretch->end, &header) || !is_run_header(header)) {
                at = stretch->end;
                break;
            }
            const uint left = stretch->end - at;
            ulong length = header >> 1, taken = (width + 7) / 8;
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
