// Padding. Follows text_functions.cl.

// Writes `count` characters, for which the string is repeated, unless `out` is 0. Returns their length.
SHARED ulong text_cycle(global uchar* out, const text string, const long count) {
    const uint wanted = at_most_all(max(count, 0L)), each = max(text_length(string), 1);
    const ulong whole = (ulong)(wanted / each) * string.length;
    ROLLED for (ulong at = 0; out && at < whole;) at = put_text(out, at, string);
    return put_text(out, whole, text_between(string, 0, text_advance(string, 0, wanted % each)));
}
