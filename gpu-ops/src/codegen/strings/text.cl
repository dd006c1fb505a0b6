// UTF-8 strings.

typedef struct {
    global const uchar* bytes;
    uint length;
} text;

text text_at(global const uchar* heap, const ulong span) {
    const text string = {heap + SPAN_START(span), SPAN_LENGTH(span)};
    return string;
}

int text_compare(const text a, const text b) {
    const uint shared = min(a.length, b.length);
    for (uint i = 0; i < shared; i++) {
        if (a.bytes[i] != b.bytes[i]) return a.bytes[i] - b.bytes[i];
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

// FNV-1a. The caller mixes the result further.
ulong text_hash(const text string) {
    ulong hash = 0xCBF29CE484222325UL;
    for (uint i = 0; i < string.length; i++) hash = (hash ^ string.bytes[i]) * 0x100000001B3UL;
    return hash;
}

// The position that is `characters` on from `at`, or the end.
uint text_advance(const text string, uint at, uint characters) {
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
        const ushort first = *segment;
        if (first == END) return true;
        while (*token < ANY_TEXT) token++;
        const bool ends_pattern = *token == END;

        uint end = NO_ROW;
        for (; at < string.length && end == NO_ROW; at++) {
            if (string.bytes[at] != first && first != ANY_CHARACTER) continue;
            end = match_segment(string, at, segment);
            if (ends_pattern && end != string.length) end = NO_ROW;
        }
        at = end;
    }
    return at == string.length;
}
