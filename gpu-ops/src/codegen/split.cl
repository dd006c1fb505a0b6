// Cuts a string into pieces. Follows text.cl and characters.cl.

typedef struct {
    uint start, end;
    // Where the search for the following piece begins.
    uint next;
} piece;

// Moves `found`, which starts as zeros, to the next piece, and says whether there is one.
bool next_piece(const text string, global const uint* separators, const bool keeps_empty, piece* found) {
    uint at = found->next, start = at, width;
    for (; at < string.length; at += width) {
        if (!is_in_set(separators, read_character(string.bytes + at, &width))) continue;
        if (keeps_empty || at > start) break;
        start = at + width;
    }
    found->start = start;
    found->end = at;
    found->next = at + (at < string.length ? width : 1);
    return at <= string.length && (keeps_empty || at > start);
}
