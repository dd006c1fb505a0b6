// SQL's functions of strings. Follows text.cl and characters.cl.
//
// One that makes a string writes it to `out`, unless that is 0, and returns its length.

text text_between(const text string, const uint first, const uint end) {
    const text part = {string.bytes + first, end - first};
    return part;
}

ulong span_of_part(const text part, const text whole, const ulong span_of_whole) {
    return SPAN(SPAN_START(span_of_whole) + (part.bytes - whole.bytes), part.length);
}

bool starts_character(const uchar byte) { return (byte & 0xC0) != 0x80; }

// No string has more characters than this gives for any count.
uint at_most_all(const ulong count) { return min(count, 1UL << SPAN_LENGTH_BITS); }

// The position that is `characters` before the end, or 0.
SHARED uint text_retreat(const text string, uint characters) {
    uint at = string.length;
    while (characters > 0 && at > 0) characters -= starts_character(string.bytes[--at]);
    return at;
}

bool stands_at(const text string, const uint at, const text part) {
    return part.length <= string.length - at && text_equal(text_between(string, at, at + part.length), part);
}

// Where `part` first stands from `at` on, or NO_ROW.
SHARED uint text_find(const text string, uint at, const text part) {
    const uint mask = part.length < 4 ? (1u << 8 * part.length) - 1 : ~0u, start = text_word(part, 0);
    ROLLED for (; at <= string.length; at++) {
        at = text_seek(string, at, start, mask);
        if (stands_at(string, at, part)) return at;
    }
    return NO_ROW;
}

// Where `part` last stands, ending by `end`, or NO_ROW.
uint text_find_last(const text string, const uint end, const text part) {
    ROLLED for (int at = end - part.length; at >= 0; at--) {
        if (stands_at(string, at, part)) return at;
    }
    return NO_ROW;
}

SHARED int text_length(const text string) {
    int characters = 0;
    ROLLED for (uint at = 0; at < string.length; at++) characters += starts_character(string.bytes[at]);
    return characters;
}

int text_ascii(const text string) {
    uint width;
    return string.length ? read_character(string.bytes, &width) : 0;
}

int text_strpos(const text string, const text part) {
    const uint at = text_find(string, 0, part);
    return at == NO_ROW ? 0 : text_length(text_between(string, 0, at)) + 1;
}

bool text_starts_with(const text string, const text part) { return stands_at(string, 0, part); }

bool text_ends_with(const text string, const text part) {
    return part.length <= string.length && stands_at(string, string.length - part.length, part);
}

// After a mismatch, the latest % takes one more character.
bool text_is_like(const text string, const text pattern) {
    uint at = 0, token = 0, retry_at = 0, retry_token = NO_ROW;
    while (at < string.length || token < pattern.length) {
        const bool has_both = at < string.length && token < pattern.length;
        const bool is_escaped = token + 1 < pattern.length && pattern.bytes[token] == '\\';
        if (token < pattern.length && pattern.bytes[token] == '%') {
            retry_token = ++token;
            retry_at = at;
        } else if (has_both && pattern.bytes[token] == '_') {
            at = text_advance(string, at, 1);
            token++;
        } else if (has_both && pattern.bytes[token + is_escaped] == string.bytes[at]) {
            at++;
            token += 1 + is_escaped;
        } else if (retry_token != NO_ROW && retry_at < string.length) {
            at = retry_at = text_advance(string, retry_at, 1);
            token = retry_token;
        } else {
            return false;
        }
    }
    return true;
}

text text_from(const text string, const long position) {
    return text_between(string, text_advance(string, 0, at_most_all(max(position, 1L) - 1)), string.length);
}

text text_left(const text string, const long count) {
    const uint characters = at_most_all(abs(count));
    return text_between(string, 0, count < 0 ? text_retreat(string, characters) : text_advance(string, 0, characters));
}

text text_right(const text string, const long count) {
    const uint characters = at_most_all(abs(count));
    const uint first = count < 0 ? text_advance(string, 0, characters) : text_retreat(string, characters);
    return text_between(string, first, string.length);
}

// Positions before the first use up some of the count.
text text_substr(const text string, const long position, const long count) {
    return text_left(text_from(string, position), max(add_sat(count, sub_sat(min(position, 1L), 1L)), 0L));
}

text text_ltrim(text string, const text set) {
    while (string.length > 0) {
        const uint end = text_advance(string, 0, 1);
        if (text_find(set, 0, text_between(string, 0, end)) == NO_ROW) break;
        string = text_between(string, end, string.length);
    }
    return string;
}

text text_rtrim(text string, const text set) {
    while (string.length > 0) {
        const uint first = text_retreat(string, 1);
        if (text_find(set, 0, text_between(string, first, string.length)) == NO_ROW) break;
        string.length = first;
    }
    return string;
}

text text_split_part(text rest, const text separator, const long number) {
    ROLLED for (ulong left = abs(number); left > 0; left--) {
        uint at = NO_ROW;
        if (separator.length > 0) {
            at = number > 0 ? text_find(rest, 0, separator) : text_find_last(rest, rest.length, separator);
        }
        if (at == NO_ROW) return text_between(rest, 0, left == 1 ? rest.length : 0);
        // The piece itself is on the near side of the separator, and later ones on the far side.
        const bool takes_front = (number > 0) == (left == 1);
        rest = takes_front ? text_between(rest, 0, at) : text_between(rest, at + separator.length, rest.length);
    }
    return rest;
}

// Puts `string` at `at`, and returns where it ends.
SHARED ulong put_text(global uchar* out, const ulong at, const text string) {
    ROLLED for (uint i = 0; out && i < string.length; i++) out[at + i] = string.bytes[i];
    return at + string.length;
}

// Puts an item of a list at `at`, and returns where it ends. `at` is negative for the first item, which
// follows no separator.
ulong put_item(global uchar* out, const long at, const text separator, const text item) {
    return put_text(out, at < 0 ? 0 : put_text(out, at, separator), item);
}

ulong text_replace(global uchar* out, const text string, const text old, const text replacement) {
    ulong length = 0;
    uint done = 0;
    ROLLED for (uint at; old.length > 0 && (at = text_find(string, done, old)) != NO_ROW; done = at + old.length) {
        length = put_text(out, put_text(out, length, text_between(string, done, at)), replacement);
    }
    return put_text(out, length, text_between(string, done, string.length));
}

ulong text_reverse(global uchar* out, const text string) {
    ROLLED for (uint at = 0, end; out && at < string.length; at = end) {
        end = text_advance(string, at, 1);
        put_text(out, string.length - end, text_between(string, at, end));
    }
    return string.length;
}
