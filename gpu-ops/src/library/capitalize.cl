// Title case. Follows recase.cl.

// Puts each word's first letter in upper case and the others in lower case, and returns the new length. `changes`
// has those to lower case first.
SHARED ulong capitalize(global uchar* out, global const uchar* bytes, const uint length, global const uint* changes,
                        const uint lower_count, const uint upper_count, global const uint* separators) {
    ulong written = 0;
    bool starts_word = true;
    ROLLED for (uint at = 0, width; at < length; at += width) {
        const recasing job = {bytes, starts_word ? changes + 4 * lower_count : changes,
                              starts_word ? upper_count : lower_count};
        written += recase_bytes(job, at, at + 1, out ? out + written : 0, starts_word ? 'a' : 'A');
        starts_word = is_in_set(separators, read_character(bytes + at, &width));
    }
    return written;
}
