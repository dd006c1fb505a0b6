// Open addressing over entries of (row, low half of the hash). An entry is empty when its row is
// NO_ROW, so no key value is reserved.

#define FIRST_SLOT(hash, mask) ((uint)((ulong)(hash) >> 32) & (mask))
#define NEXT_SLOT(slot, mask) (((slot) + 1) & (mask))

// The multipliers are odd, with their bits well mixed: those of SplitMix64.
ulong hash_in(const ulong hash, const ulong value) {
    ulong mixed = hash + value + 0x9E3779B97F4A7C15UL;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9UL;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBUL;
    return mixed ^ mixed >> 31;
}

// A value that fits a long folds to that long, so a key hashes alike in every class.
ulong fold_wide(const wide value) {
    return value.x ^ (value.y - (ulong)((long)value.x >> 63)) * 0x9E3779B97F4A7C15UL;
}

// The first slot from `slot` on whose entry is empty or has the tag.
uint seek_tag(global const uint2* entries, const uint mask, uint slot, const uint tag) {
    for (;; slot = NEXT_SLOT(slot, mask)) {
        const uint2 entry = entries[slot];
        if (entry.x == NO_ROW || entry.y == tag) return slot;
    }
}

// The row that holds the entry: `row`, if it was empty. Nobody waits for the tag to be written,
// since only later kernels read it.
uint claim_entry(global uint2* entry, const uint tag, const uint row) {
    volatile global uint* words = (volatile global uint*)entry;
    // Most rows of a frequent key need only read it.
    uint owner = PEEK(words);
    if (owner == NO_ROW) owner = atomic_cmpxchg(words, NO_ROW, row);
    if (owner != NO_ROW) return owner;
    words[1] = tag;
    return row;
}

// The entries of a KeyedTable are (row, value, key). A search starts at an even one, so that it can read them in pairs.
ulong keyed_hash(const ulong key) { return hash_in(0, key) & ~(1UL << 32); }

// As claim_entry, for such an entry.
uint claim_keyed(global uint4* entry, const ulong key, const uint value, const uint row) {
    const uint owner = claim_entry((global uint2*)entry, value, row);
    if (owner == row) ((global ulong*)entry)[1] = key;
    return owner;
}

// The row that has the key, or NO_ROW, in the low word, and its value in the high. The first entry of a
// pair is filled first, so the search ends if the second is empty.
ulong find_keyed(global const uint8* pairs, const uint mask, const ulong key) {
    for (uint slot = FIRST_SLOT(keyed_hash(key) >> 1, mask >> 1);; slot = NEXT_SLOT(slot, mask >> 1)) {
        const uint8 pair = pairs[slot];
        const uint4 entry = upsample(pair.s3, pair.s2) == key ? pair.lo : pair.hi;
        if (entry.x == NO_ROW || upsample(entry.w, entry.z) == key) return upsample(entry.y, entry.x);
    }
}
