// Snappy and LZ4. Both are sequences of literal bytes and of matches, which repeat earlier output.
//
// Where a sequence starts depends on all before it, and so may what it repeats. A group gets around
// both, a window at a time:
//   1. Each work-item takes a segment of the input and finds, for every byte at which the segment
//      might be entered, where it would be left and with how much output. That is the byte's hop.
//   2. The hops from the first bytes of each leg, which is a run of segments, are joined into leaps.
//      One work-item leaps through the window, and so learns where each leg is truly entered.
//   3. Each work-item notes, in a cell for each byte of its segment's output, where that comes from.
//   4. Cells that point at other cells are followed, twice as far in each round.
//   5. The bytes are fetched and written, all at once.
// A long sequence ends the window, and is copied by the whole group.

// As `Codec` in `chunk.rs`.
enum { STORED, SNAPPY, LZ4 };

typedef struct {
    uint from, length, to, size, codec, chunk;
} Block;

// `literals` bytes from `start`, then `matched` bytes from `distance` back. `next` is 0 if it is unreadable.
typedef struct {
    uint start, literals, matched, distance, next;
} Sequence;

#define SEGMENT 8
#define LEG_SEGMENTS (GROUP_SIZE < 16 ? GROUP_SIZE : 16)
#define LEG (SEGMENT * LEG_SEGMENTS)
#define CELLS_EACH 16
#define FOR_EACH_CELL(k, i) \
    _Pragma("unroll") for (uint k = 0, i = get_local_id(0); k < CELLS_EACH; k++, i += GROUP_SIZE)
#define INPUT_WINDOW (SEGMENT * GROUP_SIZE)
#define OUTPUT_WINDOW (CELLS_EACH * GROUP_SIZE)

// At most four sequences start in a segment, so a window has room for any segment of short ones.
#define SHORT_OUTPUT min(OUTPUT_WINDOW / 4, 256)
#define IS_SHORT(s) ((s).next && (ulong)(s).literals + (s).matched <= SHORT_OUTPUT)

// A hop is its output, whether it ends the window, and its exit. The gaps keep neighbouring
// work-items in different banks of local memory.
#define HOP_AT(position) cells[(position) + (position) / 32]
#define HOP_OUTPUT(hop) ((hop) >> 16)
#define LAST_HOP 0x8000u
#define HOP_EXIT(hop) ((hop) & (LAST_HOP - 1))
#define NOT_ENTERED 0xFFFFFFFFu

// A cell is a position in the output or, with this bit, in the input.
#define LITERAL 0x80000000u

Sequence snappy_sequence(global const uchar* in, const uint at, const uint end) {
    const ulong head = load_bits(in, at * 8UL, 40);
    const uint kind = head & 3, tag = (uchar)head >> 2;
    const uint extra = kind == 0 ? sub_sat(tag, 59u) : kind == 3 ? 4 : kind;
    const uint operand = head >> 8 & ((1UL << 8 * extra) - 1);
    const ulong literals = kind == 0 ? (extra ? operand : tag) + 1UL : 0;
    const ulong next = at + 1 + extra + literals;
    const Sequence sequence = {
        at + 1 + extra,
        literals,
        kind == 0 ? 0 : kind == 1 ? 4 + (tag & 7) : tag + 1,
        kind == 1 ? tag >> 3 << 8 | operand : operand,
        next <= end ? next : 0,
    };
    return sequence;
}

// A length of 15 goes on in the next bytes, of which no more than `patience` are read.
uint lz4_length(global const uchar* in, uint* at, const uint end, uint length, uint patience) {
    for (bool goes_on = length == 15; goes_on; patience--) {
        if (*at == end || !patience) return UINT_MAX;
        goes_on = in[*at] == 255;
        length = add_sat(length, (uint)in[(*at)++]);
    }
    return length;
}

Sequence lz4_sequence(global const uchar* in, uint at, const uint end, const uint patience) {
    const uchar token = in[at++];
    Sequence sequence = {0, lz4_length(in, &at, end, token >> 4, patience), 0, 0, 0};
    sequence.start = at;
    if (sequence.literals > end - at) return sequence;
    at += sequence.literals;
    // The last one has no match.
    if (at < end) {
        if (end - at < 2) return sequence;
        sequence.distance = in[at] | in[at + 1] << 8;
        at += 2;
        sequence.matched = add_sat(lz4_length(in, &at, end, token & 15, patience), 4u);
    }
    sequence.next = at;
    return sequence;
}

// Unless it is `whole`, a long sequence may be given up on.
Sequence sequence_at(const Block* block, global const uchar* in, const uint at, const bool whole) {
    const uint end = block->from + block->length;
    const Sequence rest = {at, end - at, 0, 0, at < end ? end : 0};
    if (at >= end || block->codec == STORED) return rest;
    if (block->codec == SNAPPY) return snappy_sequence(in, at, end);
    return lz4_sequence(in, at, end, whole ? UINT_MAX : 1);
}

// Whether its match starts within the output, of which `done` bytes come before the sequence.
bool reaches_output(const Sequence sequence, const uint done) {
    return !sequence.matched || sequence.distance - 1 < done + sequence.literals;
}

void find_hops(const Block* block, global const uchar* in, const uint at, local uint* cells) {
    const uint first = get_local_id(0) * SEGMENT, end = first + SEGMENT;
    for (uint position = end; position-- > first;) {
        const Sequence sequence = sequence_at(block, in, at + position, false);
        uint hop = LAST_HOP | position;
        if (IS_SHORT(sequence)) {
            const uint next = sequence.next - at;
            hop = ((sequence.literals + sequence.matched) << 16) + (next < end ? HOP_AT(next) : next);
        }
        HOP_AT(position) = hop;
    }
}

// `reached` is a place in the window's output and a position in its input, as a hop is.
uint after_hop(const uint reached, const uint hop) { return reached - HOP_EXIT(reached) + hop; }

bool is_before(const uint reached, const uint position) {
    return HOP_EXIT(reached) < position && !(reached & LAST_HOP);
}

uint hop_to(local const uint* cells, uint reached, const uint position) {
    while (is_before(reached, position)) reached = after_hop(reached, HOP_AT(HOP_EXIT(reached)));
    return reached;
}

// Notes where each leg is entered, and returns where the window ends.
uint find_entries(local const uint* cells, local const uint* leaps, local uint* entries) {
    uint reached = 0;
    for (uint last_leg = NOT_ENTERED; is_before(reached, INPUT_WINDOW);) {
        const uint position = HOP_EXIT(reached), leg = position / LEG;
        if (leg != last_leg) entries[last_leg = leg] = reached;
        uint further = NOT_ENTERED;
        if (position % LEG < LEG_SEGMENTS) further = after_hop(reached, leaps[leg * LEG_SEGMENTS + position % LEG]);
        if (HOP_OUTPUT(further) > OUTPUT_WINDOW) further = after_hop(reached, HOP_AT(position));
        if (HOP_OUTPUT(further) > OUTPUT_WINDOW) break;
        reached = further;
    }
    return reached;
}

void fill_cells(const Block* block, global const uchar* in, const uint at, const uint done,
                const uint entry, const uint reached, local uint* cells, global uint* damage) {
    const uint end = min((uint)(get_local_id(0) + 1) * SEGMENT, HOP_EXIT(reached));
    uint cell = HOP_OUTPUT(entry);
    for (uint position = HOP_EXIT(entry); position < end;) {
        const Sequence sequence = sequence_at(block, in, at + position, false);
        const bool sound = reaches_output(sequence, done + cell);
        if (!sound) report(damage, BAD_COMPRESSION, block->chunk);
        for (uint i = 0; i < sequence.literals; i++) cells[cell++] = LITERAL | (sequence.start + i);
        for (uint i = 0; i < sequence.matched; i++, cell++) {
            cells[cell] = sound ? done + cell - sequence.distance : LITERAL | at;
        }
        position = sequence.next - at;
    }
}

// Gives this work-item's `own` cells, none of which points into the window: the `size` bytes after `done`.
void follow_cells(local uint* cells, const uint done, const uint size, local uint* rounds, uint* own) {
    FOR_EACH_CELL(k, i) own[k] = i < size ? cells[i] : LITERAL;
    uint round = 0;
    do {
        uint changed = 0;
        bool is_unfinished = false;
        FOR_EACH_CELL(k, i) {
            if (own[k] - done < size) own[k] = cells[own[k] - done], changed |= 1 << k;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_EACH_CELL(k, i) {
            if (changed >> k & 1) cells[i] = own[k];
            is_unfinished |= own[k] - done < size;
        }
        if (is_unfinished) atomic_max(rounds, round + 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (round++ < *rounds);
}

KERNEL decompress(global const Block* blocks, global const uchar* restrict in,
                  global uchar* restrict pages, global uint* damage) {
    local uint cells[OUTPUT_WINDOW], leaps[GROUP_SIZE], entries[GROUP_SIZE / LEG_SEGMENTS], window_end, rounds;
    const uint item = get_local_id(0), leg = item / LEG_SEGMENTS;
    const Block block = blocks[get_group_id(0)];
    global uchar* out = pages + block.to;
    const uint end = block.from + block.length;
    uint at = block.from, done = 0;
    ulong size = block.size;
    bool sound = block.codec != SNAPPY || (read_varint(in, &at, end, &size) && size == block.size);

    // Every step is taken by all, if with nothing to do, so that no barrier is under a condition.
    while (sound && at < end) {
        Sequence first = sequence_at(&block, in, at, true);
        sound = first.next && (ulong)first.literals + first.matched <= block.size - done &&
                reaches_output(first, done);
        if (!sound) first.literals = first.matched = 0;
        FOR_EACH_IN_GROUP(i, first.literals) out[done + i] = in[first.start + i];
        barrier(CLK_GLOBAL_MEM_FENCE);
        done += first.literals;
        FOR_EACH_IN_GROUP(i, first.matched) out[done + i] = out[done - first.distance + i % first.distance];
        done += first.matched;
        at = sound ? first.next : end;

        if (item % LEG_SEGMENTS == 0) entries[leg] = NOT_ENTERED;
        find_hops(&block, in, at, cells);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        leaps[item] = hop_to(cells, leg * LEG + item % LEG_SEGMENTS, (leg + 1) * LEG);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 0) {
            window_end = find_entries(cells, leaps, entries);
            rounds = 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        sound &= HOP_OUTPUT(window_end) <= block.size - done;
        const uint reached = sound ? window_end : 0, made = HOP_OUTPUT(reached);
        const uint entry = hop_to(cells, entries[leg], item * SEGMENT);
        barrier(CLK_LOCAL_MEM_FENCE);
        fill_cells(&block, in, at, done, entry, reached, cells, damage);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint own[CELLS_EACH];
        follow_cells(cells, done, made, &rounds, own);
        // All the loads come before the first store, so that they can be in flight together.
        FOR_EACH_CELL(k, i) if (i < made) own[k] = *(own[k] & LITERAL ? in + (own[k] - LITERAL) : out + own[k]);
        FOR_EACH_CELL(k, i) if (i < made) out[done + i] = own[k];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        at += HOP_EXIT(reached);
        done += made;
    }
    if (item == 0 && !(sound && done == block.size)) report(damage, BAD_COMPRESSION, block.chunk);
}
