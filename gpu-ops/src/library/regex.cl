// Regular expressions. Follows text.cl.
//
// An automaton is each byte's class, the number of classes, and then for each state the next one
// by class. The last class is the end of the string.

#define REJECTED 0
#define MATCHED 1
#define START 2

bool text_matches(const text string, global const uint* automaton) {
    const uint classes = automaton[256];
    global const uint* next = automaton + 257;
    uint state = START;
    for (uint at = 0; state >= START; at++) {
        state = next[(state - START) * classes + (at < string.length ? automaton[string.bytes[at]] : classes - 1)];
    }
    return state == MATCHED;
}
