// One round of radix selection. A row's state is odd for as long as it is a candidate.
// Follows radix.cl.

#define BUCKET_BITS 11
#define BUCKETS (1 << BUCKET_BITS)
#define REJECTED 0
#define CHOSEN 1
#define UNDECIDED 3

#define DIGIT global const ulong* words, const uint rows, const uint word_count, const uint position, \
              global uchar* states

// The BUCKET_BITS bits at `position` in a row's key. Without keys they are those of its number,
// and `position` counts from the low end.
uint bucket_of(global const ulong* words, const uint rows, const uint word_count, const uint position,
               const uint row) {
    if (!words) return (row >> position) % BUCKETS;
    global const ulong* key = words + row;
    const uint word = position / 64, used = position % 64;
    ulong top = key[(ulong)word * rows] << used;
    if (used + BUCKET_BITS > 64 && word + 1 < word_count) top |= key[(ulong)(word + 1) * rows] >> (64 - used);
    return top >> (64 - BUCKET_BITS);
}

KERNEL make_undecided(ROWS, global uchar* states, const uint from) {
    FOR_EACH_ROW(row) if (states[row] == from) states[row] = UNDECIDED;
}

void clear_histogram(local uint* histogram) {
    FOR_EACH_IN_GROUP(bucket, BUCKETS) histogram[bucket] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

void flush_histogram(local uint* histogram, global uint* sizes) {
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(bucket, BUCKETS) {
        if (histogram[bucket]) atomic_add(&sizes[bucket], histogram[bucket]);
    }
}

KERNEL count_buckets(ROWS, DIGIT, global uint* sizes) {
    local uint histogram[BUCKETS];
    clear_histogram(histogram);
    FOR_EACH_ROW(row) {
        if (states[row] == UNDECIDED) atomic_inc(&histogram[bucket_of(words, rows, word_count, position, row)]);
    }
    flush_histogram(histogram, sizes);
}

KERNEL decide_by_bucket(ROWS, DIGIT, const uint pivot, const uint keeps_earlier) {
    FOR_EACH_ROW(row) {
        if (states[row] != UNDECIDED) continue;
        const uint bucket = bucket_of(words, rows, word_count, position, row);
        if (bucket != pivot) states[row] = (bucket < pivot) == keeps_earlier ? CHOSEN : REJECTED;
    }
}

// A first round that reads the leading key where it is stored, so that only the rows it leaves are packed.
#define LEADING_KEY NUMBERS, global const uint* validity, const uint nulls_first, const uint descending, const uint bits
#define LEADING_BUCKET(row)                                                                                  \
    (IS_VALID(row) ? ordered_number(values, width, is_float, descending, bits, row).x << (64 - bits) >> (64 - BUCKET_BITS) \
     : nulls_first ? 0 : BUCKETS - 1)

KERNEL count_leading(ROWS, LEADING_KEY, global uint* sizes) {
    local uint histogram[BUCKETS];
    clear_histogram(histogram);
    FOR_EACH_ROW(row) atomic_inc(&histogram[LEADING_BUCKET(row)]);
    flush_histogram(histogram, sizes);
}

KERNEL choose_leading(ROWS, LEADING_KEY, const uint first, const uint last, global uchar* states) {
    FOR_EACH_ROW(row) if (LEADING_BUCKET(row) - first <= last - first) states[row] = CHOSEN;
}
