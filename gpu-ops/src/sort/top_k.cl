// One round of radix selection. A row's state is odd for as long as it is a candidate.
// Follows radix.cl.

#define BUCKET_BITS 11
#define BUCKETS (1 << BUCKET_BITS)
#define REJECTED 0
#define CHOSEN 1
#define UNDECIDED 3

#define DIGIT global const ulong* words, const uint rows, const uint word_count, const uint position, \
              global uchar* states

// The BUCKET_BITS bits at `position` in a row's key.
uint bucket_of(global const ulong* key, const uint rows, const uint word_count, const uint position) {
    const uint word = position / 64, used = position % 64;
    ulong top = key[(ulong)word * rows] << used;
    if (used + BUCKET_BITS > 64 && word + 1 < word_count) top |= key[(ulong)(word + 1) * rows] >> (64 - used);
    return top >> (64 - BUCKET_BITS);
}

KERNEL start_undecided(ROWS, global uchar* states) {
    FOR_EACH_ROW(row) states[row] = UNDECIDED;
}

KERNEL count_buckets(ROWS, DIGIT, global uint* sizes) {
    local uint histogram[BUCKETS];
    FOR_EACH_IN_GROUP(bucket, BUCKETS) histogram[bucket] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_ROW(row) {
        if (states[row] == UNDECIDED) atomic_inc(&histogram[bucket_of(words + row, rows, word_count, position)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(bucket, BUCKETS) {
        if (histogram[bucket]) atomic_add(&sizes[bucket], histogram[bucket]);
    }
}

KERNEL decide_by_bucket(ROWS, DIGIT, const uint pivot) {
    FOR_EACH_ROW(row) {
        if (states[row] != UNDECIDED) continue;
        const uint bucket = bucket_of(words + row, rows, word_count, position);
        if (bucket != pivot) states[row] = bucket < pivot ? CHOSEN : REJECTED;
    }
}
