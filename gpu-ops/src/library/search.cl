// Regular expressions with groups. Follows text_functions.cl. tagged.rs describes the automaton.
//
// A table has each byte's class, the class of the text's ends, the place of the answers, and a search's first
// state by the class of the byte before it. A state is the place of its transitions, one for each class: the
// next state or an answer, and a bit for each register that is kept, unless none of them moves.
//
// An answer is the two registers in which a part of the text starts and ends. For a replacement, that part is
// the match, and pieces of two words follow: two more registers, or a literal's start and length.

#define ENDS_CLASS 256
#define ANSWERS 257
#define FIRST_STATES 258
#define IS_ANSWER 0x80000000u
#define IS_LITERAL 0x80000000u
#define LAST_PIECE 0xFFFFFFFFu
#define CURRENT_POSITION 31
#define NO_PART (~0UL)

// The answer for the first match from `at` on, or 0. Its registers are left in `positions`.
SHARED global const uint* find_match(const text string, uint at, global const uint* table, uint* positions) {
    uint state = table[FIRST_STATES + table[at > 0 ? string.bytes[at - 1] : ENDS_CLASS]];
    ROLLED for (; state < IS_ANSWER; at++) {
        const uint byte_class = table[at < string.length ? string.bytes[at] : ENDS_CLASS];
        const uint2 transition = ((global const uint2*)(table + state))[byte_class];
        ROLLED for (uint kept = transition.y, to = 0; kept; kept &= kept - 1, to++) {
            const uint from = 31 - clz(kept & -kept);
            positions[to] = from == CURRENT_POSITION ? at : positions[from];
        }
        state = transition.x;
    }
    return state == IS_ANSWER ? 0 : table + table[ANSWERS] + (state - IS_ANSWER);
}

// The span of the answer's part of the string that has this `span`, or NO_PART.
SHARED ulong find_part(const text string, const ulong span, global const uint* table) {
    uint positions[CURRENT_POSITION];
    global const uint* answer = find_match(string, 0, table, positions);
    if (!answer) return NO_PART;
    return SPAN(SPAN_START(span) + positions[answer[0]], positions[answer[1]] - positions[answer[0]]);
}

SHARED ulong replace_matches(global uchar* out, const text string, global const uint* table,
                             global const uchar* literals, const bool replaces_all) {
    uint positions[CURRENT_POSITION], done = 0, last_end = NO_ROW;
    ulong length = 0;
    ROLLED for (uint at = 0; at <= string.length && (replaces_all || last_end == NO_ROW);) {
        global const uint* answer = find_match(string, at, table, positions);
        if (!answer) break;
        // An empty match does not count where the one before it has ended.
        if (positions[answer[1]] == last_end) {
            at++;
            continue;
        }
        length = put_text(out, length, text_between(string, done, positions[answer[0]]));
        ROLLED for (global const uint* piece = answer + 2; *piece != LAST_PIECE; piece += 2) {
            length = put_text(out, length, piece[0] & IS_LITERAL
                                               ? text_at(literals + (piece[0] - IS_LITERAL), piece[1])
                                               : text_between(string, positions[piece[0]], positions[piece[1]]));
        }
        at = done = last_end = positions[answer[1]];
    }
    return put_text(out, length, text_between(string, done, string.length));
}
