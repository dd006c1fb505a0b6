// Cuts a string into pieces. Follows text.cl and characters.cl.

// A set of characters is a bit for each in ASCII, a count, and that many characters, ascending, at
// which being in the set begins or ends.
bool is_in_set(global const uint* set, const uint character) {
    if (character < 128) return GET_BIT(set, character);
    return count_up_to(set + 5, set[4], 1, character) % 2;
}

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
