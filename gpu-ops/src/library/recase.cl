// Changes the case of one string, or of a whole heap block by block. Follows characters.cl.
//
// A character's length may change. So the new start of each block is found first, and from those
// any span of the old heap can be turned into a span of the new.

#define BLOCK_BYTES 16

// `changes` has four words for each character beyond ASCII that changes, in order: itself, and
// the UTF-8 that it becomes, which ends at a zero.
typedef struct {
    global const uchar* heap;
    global const uint* changes;
    uint change_count;
} recasing;

recasing recasing_of(global const uchar* heap, global const uint* changes, const uint change_count) {
    const recasing job = {heap, changes, change_count};
    return job;
}

bool is_ascii_block(global const uchar* heap, const ulong block) {
    const uint4 words = ((global const uint4*)heap)[block];
    return ((words.x | words.y | words.z | words.w) & 0x80808080u) == 0;
}

// The new length of the characters that start from `at` up to `end`. If `out` is given they are
// written there, with the ASCII letters from `first_letter` on changed too.
SHARED uint recase_bytes(const recasing job, ulong at, const ulong end, global uchar* out, const uint first_letter) {
    uint length = 0, width;
    while (at < end && (job.heap[at] & 0xC0) == 0x80) at++;
    ROLLED for (; at < end; at += width) {
        const uint character = read_character(job.heap + at, &width);
        const uint passed = width > 1 ? count_up_to(job.changes, job.change_count, 4, character) : 0;
        const bool changes = passed > 0 && job.changes[4 * (passed - 1)] == character;
        global const uchar* from = changes ? (global const uchar*)(job.changes + 4 * passed - 3) : job.heap + at;
        ROLLED for (uint i = 0; changes ? from[i] != 0 : i < width; i++, length++) {
            if (out) out[length] = from[i] ^ (from[i] - first_letter < 26 && width == 1 ? 0x20 : 0);
        }
    }
    return length;
}

// Puts ς in `out`, which is the string in lower case, for each Σ that follows a letter and precedes none.
void end_sigmas(const recasing job, const uint length, global const uint* ignored, global const uint* cased,
                global uchar* out) {
    uint width, measured = 0, sigma = NO_ROW;
    bool follows_letter = false;
    ROLLED for (uint at = 0; at <= length; at += width) {
        width = 1;
        const uint character = at < length ? read_character(job.heap + at, &width) : 0;
        if (is_in_set(ignored, character)) continue;
        const bool is_letter = is_in_set(cased, character);
        if (sigma != NO_ROW && !is_letter) {
            out += recase_bytes(job, measured, sigma, 0, 0);
            measured = sigma;
            out[1] = 0x82;
        }
        sigma = character == 0x3A3 && follows_letter ? at : NO_ROW;
        follows_letter = is_letter;
    }
}

ulong recased_position(const recasing job, global const uint* starts, const ulong position) {
    const ulong block = position / BLOCK_BYTES;
    if (is_ascii_block(job.heap, block)) return starts[block] + position % BLOCK_BYTES;
    return starts[block] + recase_bytes(job, block * BLOCK_BYTES, position, 0, 0);
}

ulong recased_span(const recasing job, global const uint* starts, const ulong span) {
    const ulong start = recased_position(job, starts, SPAN_START(span));
    return SPAN(start, recased_position(job, starts, SPAN_START(span) + SPAN_LENGTH(span)) - start);
}
