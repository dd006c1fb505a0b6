// PLAIN strings, each after its length, into spans of a heap. A group copies a window of the page to
// local memory, where one work-item goes from length to length. Then each takes one string.

#define WINDOW_WORDS (8 * GROUP_SIZE)

typedef struct {
    Stretch strings;
    uint first_span, heap_at;
} StringsPage;

// The length of the well-formed character at the start of `text`, or 0.
uint utf8_character(global const uchar* text, const uint left) {
    const uint lead = text[0];
    if (lead < 0x80) return 1;
    const uint length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || length > left) return 0;
    uint point = lead & (0x7F >> length);
    for (uint i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        point = point << 6 | (text[i] & 0x3F);
    }
    const uint least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    return point >= least && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF) ? length : 0;
}

bool is_utf8(global const uchar* text, const uint length) {
    for (uint at = 0, step; at < length; at += step) {
        step = utf8_character(text + at, length - at);
        if (!step) return false;
    }
    return true;
}

// Strings of a `fixed` length, if that is not 0, have none before them. The host has checked that
// each page has room for its lengths, and has set the rest aside in the heap.
KERNEL gather_strings(global const StringsPage* pages, global const uchar* restrict bytes, const uint fixed,
                      const uint must_be_utf8, global ulong* spans, global uchar* restrict heap, global uint* damage) {
    local uint window[WINDOW_WORDS + 1], starts[GROUP_SIZE + 1], listed;
    const StringsPage page = pages[get_group_id(0)];
    const uint count = page.strings.count, end = page.strings.end;
    const uint item = get_local_id(0), prefix = fixed ? 0 : 4;
    uint at = page.strings.at, done = 0;
    // The string with this number, whose length would be at `place`, goes here.
#define HEAP_AT(place, number) (page.heap_at + ((place) - page.strings.at) - prefix * (number))

    for (bool goes_on = true; goes_on;) {
        const uint first_word = at / 4;
        FOR_EACH_IN_GROUP(i, min((uint)WINDOW_WORDS + 1, end / 4 + 2 - first_word)) {
            window[i] = ((global const uint*)bytes)[first_word + i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 0) {
            uint next = at, n = 0;
            while (n < GROUP_SIZE && done + n < count && next / 4 - first_word < WINDOW_WORDS) {
                local const uint* words = window + (next / 4 - first_word);
                const uint length = fixed ? fixed : (uint)(upsample(words[1], words[0]) >> next % 4 * 8);
                if (length > end - next - prefix * (count - done - n)) break;
                starts[n++] = next;
                next += prefix + length;
            }
            starts[n] = next;
            listed = n;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < listed) {
            global const uchar* text = bytes + starts[item] + prefix;
            const uint length = starts[item + 1] - starts[item] - prefix, to = HEAP_AT(starts[item], done + item);
            uint any_bits = 0;
            for (uint i = 0; i < length; i++) any_bits |= heap[to + i] = text[i];
            spans[page.first_span + done + item] = SPAN(to, length);
            if (must_be_utf8 && any_bits >= 0x80 && !is_utf8(text, length)) report(damage, BAD_UTF8, page.strings.chunk);
        }
        at = starts[listed];
        done += listed;
        goes_on = listed && done < count;
    }
    // Some writers pad a page, and all of a heap must be text.
    FOR_EACH_IN_GROUP(i, HEAP_AT(end, count) - HEAP_AT(at, done)) heap[HEAP_AT(at, done) + i] = 0;
    if (item == 0 && done < count) report(damage, BAD_LENGTH, page.strings.chunk);
}
