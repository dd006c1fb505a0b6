// DELTA_BINARY_PACKED into PLAIN. The differences are bit-packed in miniblocks, each a whole number of
// slices. One work-item lists a batch of slices, then each adds up one, and a prefix sum joins them.

#define SLICE 32

typedef struct {
    Stretch deltas;
    uint to;
} DeltaPage;

typedef struct {
    ulong least;
    uint at, width;
} Slice;

// Where the listing has got to.
typedef struct {
    uint at, end, miniblocks, slices_each;
    // Within the block: its least difference, the place of its widths, and the slices that are taken.
    ulong least;
    uint widths_at, miniblock, slice;
} Cursor;

bool read_zigzag(global const uchar* bytes, uint* at, const uint end, ulong* number) {
    const bool is_read = read_varint(bytes, at, end, number);
    *number = *number >> 1 ^ -(*number & 1);
    return is_read;
}

bool read_header(global const uchar* bytes, const Stretch deltas, Cursor* cursor, ulong* first) {
    uint at = deltas.at;
    ulong block, miniblocks, count;
    if (!read_varint(bytes, &at, deltas.end, &block) || !read_varint(bytes, &at, deltas.end, &miniblocks) ||
        !read_varint(bytes, &at, deltas.end, &count) || !read_zigzag(bytes, &at, deltas.end, first) ||
        !block || block > UINT_MAX || !miniblocks || miniblocks > block || block % (miniblocks * SLICE) ||
        count < deltas.count) {
        return false;
    }
    const Cursor start = {at, deltas.end, miniblocks, block / miniblocks / SLICE, 0, 0, miniblocks, 0};
    *cursor = start;
    return true;
}

// The next slice, if the `needed` first of its differences are there and are no wider than a value.
bool read_slice(global const uchar* bytes, Cursor* cursor, const uint needed, const uint bits, local Slice* slice) {
    if (cursor->miniblock == cursor->miniblocks) {
        if (!read_zigzag(bytes, &cursor->at, cursor->end, &cursor->least)) return false;
        if (cursor->miniblocks > cursor->end - cursor->at) return false;
        cursor->widths_at = cursor->at;
        cursor->at += cursor->miniblocks;
        cursor->miniblock = 0;
    }
    const uint width = bytes[cursor->widths_at + cursor->miniblock], length = (needed * width + 7) / 8;
    if (width > bits || length > cursor->end - cursor->at) return false;
    slice->least = cursor->least;
    slice->at = cursor->at;
    slice->width = width;
    cursor->at += length;
    if (++cursor->slice == cursor->slices_each) cursor->slice = 0, cursor->miniblock++;
    return true;
}

ulong difference(global const uchar* bytes, const Slice slice, const uint i) {
    return slice.least + load_bits(bytes, slice.at * 8UL + i * slice.width, slice.width);
}

// The values, of `width` bytes, go to another part of the same buffer.
KERNEL expand_deltas(global const DeltaPage* pages, global uchar* bytes, const uint width, global uint* damage) {
    local ulong scratch[GROUP_SIZE];
    local Slice slices[GROUP_SIZE];
    local uint listed_end;
    const DeltaPage page = pages[get_group_id(0)];
    const uint count = page.deltas.count, item = get_local_id(0);
    Cursor cursor;
    ulong last = 0;
    const bool has_header = read_header(bytes, page.deltas, &cursor, &last);
    if (item == 0) store(bytes + page.to, width, 0, WIDE(last));

    uint done = 1;
    for (bool goes_on = true; goes_on;) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 0) {
            uint end = done;
            for (uint i = 0; i < GROUP_SIZE && end < count && has_header; i++) {
                const uint needed = min(count - end, (uint)SLICE);
                if (!read_slice(bytes, &cursor, needed, 8 * width, &slices[i])) break;
                end += needed;
            }
            listed_end = end;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint end = listed_end, first = done + item * SLICE, own = min(sub_sat(end, first), (uint)SLICE);
        ulong sum = 0;
        for (uint i = 0; i < own; i++) sum += difference(bytes, slices[item], i);
        ulong value = last + group_prefix_sum(scratch, sum);
        for (uint i = 0; i < own; i++) {
            value += difference(bytes, slices[item], i);
            store(bytes + page.to, width, first + i, WIDE(value));
        }
        last += scratch[GROUP_SIZE - 1];
        goes_on = end - done == GROUP_SIZE * SLICE;
        done = end;
    }
    if (item == 0 && (!has_header || done < count)) report(damage, BAD_DELTAS, page.deltas.chunk);
}
