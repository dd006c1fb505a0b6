// Cuts a string into pieces. Follows text.cl and characters.cl.

// The first piece from `at` on of the string that has this `span`. The low half is the piece's own span. The
// high half is where the search for the following piece begins, or zero if there is no piece.
wide next_piece(const text string, const ulong span, uint at, const bool keeps_empty, global const uint* separators) {
    uint start = at, width;
    for (; at < string.length; at += width) {
        if (!is_in_set(separators, read_character(string.bytes + at, &width))) continue;
        if (keeps_empty || at > start) break;
        start = at + width;
    }
    const bool is_found = at <= string.length && (keeps_empty || at > start);
    const ulong next = is_found ? at + (at < string.length ? width : 1) : 0;
    return (wide)(SPAN(SPAN_START(span) + start, at - start), next);
}
