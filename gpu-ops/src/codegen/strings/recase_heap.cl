// Changes the case of a whole heap, block by block. Follows recase.cl.

#define RECASING global const uchar* heap, const ulong bytes, global const uint* changes, const uint change_count

KERNEL measure_recased(ROWS, RECASING, global uint* lengths, global uint* has_sigma) {
    const recasing job = {heap, changes, change_count};
    FOR_EACH_ROW(block) {
        const ulong first = (ulong)block * BLOCK_BYTES, end = min(first + BLOCK_BYTES, bytes);
        if (is_ascii_block(heap, block)) {
            lengths[block] = end - first;
            continue;
        }
        lengths[block] = recase_bytes(job, first, end, 0, 0);
        for (ulong at = first; at < end; at++) {
            if (heap[at] == 0xCE && heap[at + 1] == 0xA3) atomic_or(has_sigma, 1);
        }
    }
}

KERNEL write_recased(ROWS, RECASING, global const uint* starts, const uint first_letter, global uchar* out) {
    const recasing job = {heap, changes, change_count};
    FOR_EACH_ROW(block) {
        const ulong first = (ulong)block * BLOCK_BYTES, end = min(first + BLOCK_BYTES, bytes);
        if (starts[block] % BLOCK_BYTES == 0 && end - first == BLOCK_BYTES && is_ascii_block(heap, block)) {
            // Each sum sets a byte's top bit if the byte has reached that far.
            const uint4 words = ((global const uint4*)heap)[block];
            const uint4 from_first = words + (0x80 - first_letter) * 0x01010101u;
            const uint4 past_last = words + (0x80 - first_letter - 26) * 0x01010101u;
            const uint4 letters = from_first & ~past_last & 0x80808080u;
            ((global uint4*)out)[starts[block] / BLOCK_BYTES] = words ^ letters >> 2;
        } else {
            recase_bytes(job, first, end, out + starts[block], first_letter);
        }
    }
}
