// The Levenshtein distance, by Myers's bit vectors. Follows text_functions.cl.
//
// The table of distances has a row for each character of `a` and a column for each of `b`. Neighbouring cells
// differ by at most one, so a band of 64 rows of a column is two words: where it rises, and where it falls.

// A bit for each character of `band` that is `wanted`.
ulong places_of(const text band, const uint wanted) {
    ulong places = 0, bit = 1;
    ROLLED for (uint at = 0, width; at < band.length; at += width, bit <<= 1) {
        if (read_character(band.bytes + at, &width) == wanted) places |= bit;
    }
    return places;
}

// If `a` has over 64 characters, `edge` has a byte for each of `b`. There a band leaves for the next one how its
// last row changes from column to column: by one less than the byte.
SHARED int edit_distance(global uchar* edge, const text a, const text b) {
    int distance = text_length(b);
    ROLLED for (uint first = 0, end; first < a.length; first = end) {
        end = text_advance(a, first, 64);
        const text band = text_between(a, first, end);
        ulong rises = ~0UL, falls = 0;
        ROLLED for (uint at = 0, width; at < b.length; at += width) {
            const ulong same = places_of(band, read_character(b.bytes + at, &width));
            const int above = first == 0 ? 1 : edge[at] - 1;
            const ulong seeds = same | (above < 0), across = ((seeds & rises) + rises ^ rises) | seeds;
            const ulong grows = falls | ~(across | rises), shrinks = rises & across;
            if (end < a.length) edge[at] = 1 + (grows >> 63) - (shrinks >> 63);
            const ulong down = same | falls, grown = grows << 1 | (above > 0);
            rises = shrinks << 1 | (above < 0) | ~(down | grown);
            falls = grown & down;
        }
        const uint spare = 64 - text_length(band);
        distance += (int)popcount(rises << spare) - (int)popcount(falls << spare);
    }
    return distance;
}
