// The characters of UTF-8 strings.

// The character at `bytes`, and in `width` its number of bytes. A heap may have other bytes between its
// strings. Those give any character, but never one that takes in the start of the next string.
uint read_character(global const uchar* bytes, uint* width) {
    const uint first = bytes[0];
    *width = 1;
    if (first < 0x80) return first;
    const uint most = min(clz(~first << 24), 4u);
    uint character = first & 0x7F >> most;
    ROLLED for (; *width < most && (bytes[*width] & 0xC0) == 0x80; ++*width) character = character << 6 | bytes[*width] & 0x3F;
    return character;
}

// How many of `count` ascending values, `stride` words apart, are at most `wanted`.
SHARED uint count_up_to(global const uint* values, uint count, const uint stride, const uint wanted) {
    uint passed = 0;
    while (count > 0) {
        const uint half_count = count / 2;
        const bool is_passed = values[(passed + half_count) * stride] <= wanted;
        passed += is_passed ? half_count + 1 : 0;
        count = is_passed ? count - half_count - 1 : half_count;
    }
    return passed;
}

// A set of characters is a bit for each in ASCII, a count, and that many characters, ascending, at
// which being in the set begins or ends.
bool is_in_set(global const uint* set, const uint character) {
    if (character < 128) return GET_BIT(set, character);
    return count_up_to(set + 5, set[4], 1, character) % 2;
}
