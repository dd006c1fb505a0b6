// UTF-8 strings.

typedef struct {
    global const uchar* bytes;
    uint length;
} text;

text text_at(global const uchar* heap, const ulong span) {
    const text string = {heap + SPAN_START(span), SPAN_LENGTH(span)};
    return string;
}

// The eight bytes from `at` on, the first lowest, and zeros past the end. Loads are aligned, and
// touch no word that has none of the string's bytes.
ulong text_word(const text string, const uint at) {
    if (at >= string.length) return 0;
    const uint left = string.length - at, skew = (uintptr_t)(string.bytes + at) % 8;
    global const ulong* words = (global const ulong*)(string.bytes + at - skew);
    ulong word = words[0] >> 8 * skew;
    if (skew > 0 && left > 8 - skew) word |= words[1] << (64 - 8 * skew);
    return left < 8 ? word & ((1UL << 8 * left) - 1) : word;
}

SHARED int text_compare(const text a, const text b) {
    for (uint at = 0; at < min(a.length, b.length); at += 8) {
        const ulong ours = text_word(a, at), theirs = text_word(b, at), differing = ours ^ theirs;
        if (!differing) continue;
        const uint shift = (63 - clz(differing & -differing)) / 8 * 8;
        return (int)(uchar)(ours >> shift) - (int)(uchar)(theirs >> shift);
    }
    return (int)a.length - (int)b.length;
}

bool text_equal(const text a, const text b) {
    // After a join, many rows point at the very same bytes.
    return a.length == b.length && (a.bytes == b.bytes || text_compare(a, b) == 0);
}

// Whether `wanted` is one of `count` ascending strings.
bool text_among(const text wanted, global const uchar* heap, global const ulong* spans, uint count) {
    for (; count > 1; count -= count / 2) {
        if (text_compare(text_at(heap, spans[count / 2]), wanted) <= 0) spans += count / 2;
    }
    return text_equal(text_at(heap, *spans), wanted);
}

// The caller mixes the result further. The multiplier is odd, with its bits well mixed.
ulong text_hash(const text string) {
    ulong hash = string.length;
    for (uint at = 0; at < string.length; at += 8) {
        hash = (rotate(hash, 29UL) ^ text_word(string, at)) * 0x9E3779B97F4A7C15UL;
    }
    return hash;
}

// The first position from `at` on whose next four bytes are `start` under `mask`, or the end.
SHARED uint text_seek(const text string, uint at, const uint start, const uint mask) {
    for (ulong near = text_word(string, at); at < string.length; at += 8) {
        const ulong far = text_word(string, at + 8);
        uint hits = 0;
        _Pragma("unroll") for (uint i = 0; i < 8; i++) {
            const uint window = near >> 8 * i | (i > 4 ? far << (64 - 8 * i) : 0);
            hits |= (uint)((window & mask) == start) << i;
        }
        if (hits) return min(at + 31 - clz(hits & -hits), string.length);
        near = far;
    }
    return string.length;
}

// The position that is `characters` on from `at`, or the end.
SHARED uint text_advance(const text string, uint at, uint characters) {
    for (; characters > 0 && at < string.length; characters--) {
        do at++; while (at < string.length && (string.bytes[at] & 0xC0) == 0x80);
    }
    return at;
}

// The span of a part of the string that is at `start` in its heap.
ulong text_substring(const text string, const ulong start, const uint skip, const uint take) {
    const uint first = text_advance(string, 0, skip);
    return SPAN(start + first, text_advance(string, first, take) - first);
}

// A pattern's tokens are bytes, and these.
#define ANY_CHARACTER 256
#define ANY_TEXT 257
#define END 258

// Matches the tokens up to the next ANY_TEXT or END from `at`. Returns where they end, or NO_ROW.
uint match_segment(const text string, uint at, global const ushort* token) {
    for (; *token < ANY_TEXT; token++) {
        if (at == string.length) return NO_ROW;
        if (*token == ANY_CHARACTER) at = text_advance(string, at, 1);
        else if (string.bytes[at++] != *token) return NO_ROW;
    }
    return at;
}

// Each segment between two ANY_TEXTs takes its first match, which leaves the most for the rest.
bool text_like(const text string, global const ushort* token) {
    uint at = match_segment(string, 0, token);
    while (*token < ANY_TEXT) token++;
    while (at != NO_ROW && *token == ANY_TEXT) {
        global const ushort* segment = ++token;
        if (*segment == END) return true;
        uint start = 0, mask = 0;
        for (uint shift = 0; shift < 32 && *token < ANY_CHARACTER; shift += 8) {
            start |= (uint)*token++ << shift;
            mask |= 0xFFu << shift;
        }
        while (*token < ANY_TEXT) token++;
        const bool ends_pattern = *token == END;

        uint end = NO_ROW;
        for (; end == NO_ROW && (at = text_seek(string, at, start, mask)) < string.length; at++) {
            end = match_segment(string, at, segment);
            if (ends_pattern && end != string.length) end = NO_ROW;
        }
        at = end;
    }
    return at == string.length;
}
