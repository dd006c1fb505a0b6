// Runs the bytecode of any pipeline. Follows the whole library, and the macros that source.rs makes.
//
// A work-item carries up to CARRIED rows through each instruction, so that they share its decoding and
// their loads are in flight together. A bit of `live` says whether each takes part. A row that leaves a block
// waits, by its bit in `waiting`, until the others reach the block's end.
//
// A short operation works on `accumulator` and `second`, which stay in the processor's registers. If its
// result is a boolean, that is a bit of `holds`. Any other operation goes through the live rows one by one, with
// its operands and its result in `registers`, which is memory.

// An instruction is these four words, and then one or two of 64 bits for each operand. See bytecode.rs.
#define OPCODE (header.x & 0xFFF)
#define FETCHES (header.x >> 12 & 3)
#define SPREADS (header.x & 1 << 14)
#define LENGTH (header.x >> 16)
#define SOURCE(word) (header.y >> 2 * (word) & 3)
#define CONTROL (header.y >> 16 & 0xFF)
#define DEPTH (header.y >> 24)
#define RESULT (header.z & 0xFFFF)
#define RESULT_HIGH (header.z >> 16)
#define TARGET header.w

enum { CONSTANT, REGISTER, POSITION, ACCUMULATOR };
enum { GO_ON, LEAVE_IF, LEAVE_UNLESS, JOIN, REPEAT, STOP };

#define EACH_ROW _Pragma("unroll") for (uint r = 0; r < CARRIED; r++)
#define IS_LIVE (live & 1u << r)

#define OWN_POSITION (first + r * GROUP_SIZE)
#define WORD(word) ((word) == 0 ? leading.x : (word) == 1 ? leading.y : words[word])
#define IN_REGISTER(word) registers[(uint)WORD(word) + r]
#define BUFFER(word) (buffers[(uint)WORD(word) & 0xFF] + (WORD(word) >> 8))

// The source of a short operation's operand is decoded once for all rows.
#define FETCH(values, word)                                  \
    {                                                        \
        if (SOURCE(word) == REGISTER) {                      \
            const long* from = registers + (uint)WORD(word); \
            EACH_ROW values[r] = from[r];                    \
        } else if (SOURCE(word) == POSITION) {               \
            const uint skip = WORD(word);                    \
            EACH_ROW values[r] = skip + OWN_POSITION;        \
        } else {                                             \
            EACH_ROW values[r] = WORD(word);                 \
        }                                                    \
    }

// On NVIDIA's cards, a warp jumps only if all of its work-items would. Work-items that were at different
// instructions would otherwise take turns for the rest of their rows.
#ifdef __NV_CL_C_VERSION
bool is_any_live(const uint live) {
    uint any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any) : "r"(live));
    return any;
}
#define KEEP_IN_STEP asm volatile("bar.warp.sync 0xffffffff;")
#else
bool is_any_live(const uint live) { return live; }
#define KEEP_IN_STEP
#endif

text text_of(const ulong address, const uint length) {
    const text string = {(global const uchar*)(uintptr_t)address, length};
    return string;
}

// The size of a group is not declared, since NVIDIA's compiler would then ignore the limit on registers.
//
// `starts` has the first instruction of the setup, of a row and of the finish, and then the number of nested
// blocks. Instructions are counted in 16 bytes from the start of `constants`.
kernel void interpret(ROWS, const uint carried, const uint4 starts, global const uint4* restrict constants,
                      global uchar* flags, LOCAL_CELLS, const uint has_owners, BUFFER_PARAMETERS) {
    global uchar* local buffers[BUFFERS + 1];
    if (get_local_id(0) == 0) {
        buffers[0] = (global uchar*)constants;
        LIST_BUFFERS
    }
    const local_cells cells = cells_in(memory, places, copies, stride, has_owners);
    // The last few take the results that nothing reads.
    long registers[REGISTER_WORDS + CARRIED];
    uchar waiting[MOST_DEPTH + 1];
    ROLLED for (uint depth = 0; depth <= starts.w; depth++) waiting[depth] = 0;

    ROLLED for (uint section = 0; section < 3; section++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const bool has_rows = section == 1;
        const uint start = has_rows ? starts.y : section == 0 ? starts.x : starts.z;
        uint tile = has_rows ? first_row + get_group_id(0) * GROUP_SIZE * carried : end_row - 1;
        for (; tile < end_row; tile += get_global_size(0) * carried) {
            const uint first = tile + get_local_id(0);
            const uint own_rows = min((end_row + GROUP_SIZE - 1 - first) / GROUP_SIZE, carried);
            uint live = has_rows ? (1u << own_rows) - 1 : 1;
            long accumulator[CARRIED];
            EACH_ROW accumulator[r] = 0;

            for (uint next = start;;) {
                KEEP_IN_STEP;
                const uint4 header = constants[next];
                global const long* words = (global const long*)(constants + next + 1);
                const long2 leading = *(global const long2*)words;
                next += LENGTH;
                uint holds = 0;

                // `second` must be set wherever it is in scope, or it takes registers throughout the loop.
                if (FETCHES == 2) {
                    long second[CARRIED];
                    if (SOURCE(1) == ACCUMULATOR) {
                        EACH_ROW second[r] = accumulator[r];
                    } else FETCH(second, 1)
                    if (SOURCE(0) != ACCUMULATOR) FETCH(accumulator, 0)
                    switch (OPCODE) { OPERATIONS_THAT_FETCH_2 }
                } else if (FETCHES == 1) {
                    if (SOURCE(0) != ACCUMULATOR) FETCH(accumulator, 0)
                    switch (OPCODE) { OPERATIONS_THAT_FETCH_1 }
                } else {
                    // With a loop for each operation, the compiler would write each of them twice.
                    ROLLED for (uint rest = live; rest; rest &= rest - 1) {
                        const uint r = 31 - clz(rest & -rest);
                        switch (OPCODE) { OPERATIONS_THAT_FETCH_0 }
                    }
                    // This frees the accumulator's registers for those operations.
                    EACH_ROW accumulator[r] = 0;
                }
                if (SPREADS) EACH_ROW accumulator[r] = holds >> r & 1;
                if (FETCHES && RESULT != REGISTER_WORDS) {
                    long* to = registers + RESULT;
                    EACH_ROW if (IS_LIVE) to[r] = accumulator[r];
                }

                if (CONTROL == GO_ON) continue;
                if (CONTROL == STOP) break;
                if (CONTROL == JOIN) {
                    live |= waiting[DEPTH];
                    waiting[DEPTH] = 0;
                } else if (CONTROL != REPEAT) {
                    const uint leaving = live & (CONTROL == LEAVE_IF ? holds : ~holds);
                    live ^= leaving;
                    if (DEPTH) waiting[DEPTH] |= leaving;
                }
                if (is_any_live(live) == (CONTROL == REPEAT)) next = TARGET;
            }
            if (has_rows && flags) EACH_ROW if (r < own_rows) flags[OWN_POSITION] = live >> r & 1;
        }
    }
}
