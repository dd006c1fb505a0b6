// Follows a path through a JSON document, and checks all of the document on the way. Follows search.cl.
//
// A step of a path is the span of a key among `keys`, with its quotes, or an empty span that starts at an index.

// What may come next.
enum { JSON_VALUE = 1, JSON_KEY = 2, JSON_COLON = 4, JSON_COMMA = 8, JSON_CLOSE = 16, JSON_END = 32 };

// The span of the path's value in the document that has this `span`, or an empty one if there is no such value.
// NO_PART if the document is not JSON or is nested too deep, or if a key on the way has an escape.
SHARED ulong json_part(const text document, const ulong span, global const uint* tokens, global const ulong* steps,
                       const uint step_count, global const uchar* keys) {
    // Below a leading one, a bit for each open bracket says whether it is an object's.
    ulong brackets = 1, part = 0;
    // The value that is looked for is `level` brackets deep, until that is NO_ROW. `index` counts the values there.
    uint level = 0, index = 0, start = NO_ROW, allowed = JSON_VALUE;
    bool is_wanted = true;
    ROLLED for (uint at = 0;;) {
        const ulong found = find_part(text_between(document, at, document.length), SPAN(at, 0), tokens);
        if (found == NO_PART) return NO_PART;
        const text token = text_at(document.bytes, found);
        if (token.length == 0) return allowed == JSON_END ? part : NO_PART;
        at = SPAN_START(found) + token.length;

        const uchar first = token.bytes[0];
        const bool in_object = brackets & 1, opens = first == '{' || first == '[';
        const bool is_at_level = 63 - clz(brackets) == level;
        const uint kind = first == ','                           ? JSON_COMMA
                          : first == ':'                         ? JSON_COLON
                          : first == '}' || first == ']'         ? JSON_CLOSE
                          : first == '"' && (allowed & JSON_KEY) ? JSON_KEY
                                                                 : JSON_VALUE;
        if (!(allowed & kind) || (kind == JSON_CLOSE && in_object != (first == '}')) || brackets >> 63) return NO_PART;

        if (is_at_level && kind == JSON_KEY) {
            if (text_seek(token, 0, '\\', 0xFF) < token.length) return NO_PART;
            is_wanted = text_equal(token, text_at(keys, steps[level - 1]));
        } else if (is_at_level && kind == JSON_CLOSE) {
            level = NO_ROW;
        } else if (is_at_level && kind == JSON_VALUE) {
            if (level > 0 && !in_object) is_wanted = steps[level - 1] == SPAN(index++, 0);
            if (is_wanted && level == step_count) {
                start = SPAN_START(found);
            } else if (is_wanted) {
                level = opens ? level + 1 : NO_ROW;
                index = 0;
            }
        }

        if (opens) {
            brackets = brackets << 1 | (first == '{');
            allowed = JSON_CLOSE | (first == '{' ? JSON_KEY : JSON_VALUE);
        } else if (kind & (JSON_VALUE | JSON_CLOSE)) {
            brackets >>= kind == JSON_CLOSE;
            allowed = brackets == 1 ? JSON_END : JSON_COMMA | JSON_CLOSE;
            if (start != NO_ROW && 63 - clz(brackets) == level) {
                part = SPAN(SPAN_START(span) + start, at - start);
                level = NO_ROW;
            }
        } else {
            allowed = kind == JSON_KEY ? JSON_COLON : kind == JSON_COMMA && in_object ? JSON_KEY : JSON_VALUE;
        }
    }
}
