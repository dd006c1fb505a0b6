// Space for new strings. A record has three words: what has gone wrong, and the units of the heap
// that are taken and that there are. Nothing is added to a count that is seen to be past the end, so
// it does not wrap.

#define UNIT_BYTES 8
#define FULL 1
#define TOO_LONG 2
#define NO_SPACE (~0UL)

// Where a string with this span is written. Nothing is written for a span of zero.
#define SPACE(heap, span) ((span) ? (heap) + SPAN_START(span) : 0)

// The span of `length` bytes that are now this row's, or NO_SPACE.
ulong take_space(global uint* record, const ulong length) {
    if (length == 0) return 0;
    const bool is_too_long = length >> SPAN_LENGTH_BITS;
    const uint units = (length + UNIT_BYTES - 1) / UNIT_BYTES;
    if (!is_too_long && units <= record[2] && PEEK(&record[1]) <= record[2]) {
        const ulong first = atomic_add(&record[1], units);
        if (first + units <= record[2]) return SPAN(first * UNIT_BYTES, length);
    }
    const uint trouble = is_too_long ? TOO_LONG : FULL;
    if (PEEK(&record[0]) < trouble) atomic_max(&record[0], trouble);
    return NO_SPACE;
}
