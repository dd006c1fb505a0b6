// Values into a narrow column. Each comes from a table of PLAIN values: its page itself, or a dictionary.

// As `Reading` in `format.rs`.
enum { UNSIGNED, SIGNED, MOST_SIGNIFICANT_FIRST };

// A value takes `stride` bits, of which the low `bits` count.
#define FORMAT const uint stride, const uint bits, const uint reading

// As `Source` in `values.rs`.
enum { IN_ORDER, INDICES, BOOLEAN_RUNS };

typedef struct {
    Stretch values;
    uint source, table_at, table_count, first;
} ValuesPage;

wide plain_value(global const uchar* plain, const uint at, const uint number, FORMAT) {
    const ulong bit = at * 8UL + (ulong)number * stride;
    if (reading == MOST_SIGNIFICANT_FIRST) {
        global const uchar* bytes = plain + bit / 8;
        wide value = WIDE((char)bytes[0]);
        for (uint i = 1; i < bits / 8; i++) value = (wide)(value.x << 8 | bytes[i], value.y << 8 | value.x >> 56);
        return value;
    }
    const ulong low = load_bits(plain, bit, bits);
    return reading == SIGNED ? WIDE((long)(low << (64 - bits)) >> (64 - bits)) : (wide)(low, 0);
}

bool precedes(const wide a, const wide b) {
    return a.y == b.y ? a.x < b.x : (long)a.y < (long)b.y;
}

// The least and the greatest value of each table, none of which is empty.
KERNEL find_ranges(global const Stretch* tables, global const uchar* plain, FORMAT, global wide* ranges) {
    local wide least[GROUP_SIZE], greatest[GROUP_SIZE];
    const Stretch table = tables[get_group_id(0)];
    const uint item = get_local_id(0);
    wide low = plain_value(plain, table.at, 0, stride, bits, reading), high = low;
    FOR_EACH_IN_GROUP(i, table.count) {
        const wide value = plain_value(plain, table.at, i, stride, bits, reading);
        if (precedes(value, low)) low = value;
        if (precedes(high, value)) high = value;
    }
    least[item] = low;
    greatest[item] = high;
    for (uint distance = GROUP_SIZE / 2; distance; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < distance && precedes(least[item + distance], least[item])) least[item] = least[item + distance];
        if (item < distance && precedes(greatest[item], greatest[item + distance])) greatest[item] = greatest[item + distance];
    }
    if (item == 0) {
        ranges[2 * get_group_id(0)] = least[0];
        ranges[2 * get_group_id(0) + 1] = greatest[0];
    }
}

// Writes each value plus `shift`, in `width` bytes.
KERNEL write_values(global const ValuesPage* pages, global const uchar* bytes, global const uchar* plain, FORMAT,
                    const wide shift, global uchar* values, const uint width, global uint* damage) {
    local Runs list;
    const ValuesPage page = pages[get_group_id(0)];
    Stretch runs = page.values;
    uint index_width = 1;
    if (page.source == INDICES && runs.at < runs.end) index_width = bytes[runs.at++];
    if (page.source == BOOLEAN_RUNS) runs = length_prefixed(bytes, runs);
    if (page.source == IN_ORDER) runs.count = 0;

    uint done = 0;
    for (bool goes_on = true; goes_on;) {
        const uint listed = list_runs(&list, bytes, &runs, index_width, done);
        const uint end = page.source == IN_ORDER ? page.values.count : listed;
        for (uint i = done + get_local_id(0), run = 0; i < end; i += GROUP_SIZE) {
            const uint index = page.source == IN_ORDER ? i : run_value(&list, &run, bytes, index_width, i);
            if (page.source == BOOLEAN_RUNS) {
                store(values, width, page.first + i, WIDE(index));
            } else if (index < page.table_count) {
                const wide value = plain_value(plain, page.table_at, index, stride, bits, reading);
                store(values, width, page.first + i, shifted(value, shift));
            } else {
                report(damage, BAD_INDEX, runs.chunk);
                break;
            }
        }
        goes_on = done < end && end < page.values.count;
        done = end;
    }
    if (get_local_id(0) == 0 && done < page.values.count) report(damage, BAD_RUNS, runs.chunk);
}
