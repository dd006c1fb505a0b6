// Follows characters.cl, for its search.

// For each row, which of `count` runs that begin at `starts` it is in, and that run's bounds.
KERNEL locate_rows(ROWS, global const uint* starts, const uint count, const uint rows,
                   global uint* number, global uint* start, global uint* end) {
    FOR_EACH_ROW(row) {
        const uint begun = count_up_to(starts, count, 1, row);
        number[row] = begun - 1;
        start[row] = starts[begun - 1];
        end[row] = begun < count ? starts[begun] : rows;
    }
}
