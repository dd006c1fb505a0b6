// Columns whose width is an argument, so that one kernel serves every encoding.

wide load_stored(global const uchar* values, const uint width, const uint row) {
    switch (width) {
        case 1: return (wide)(values[row], 0);
        case 2: return (wide)(((global const ushort*)values)[row], 0);
        case 4: return (wide)(((global const uint*)values)[row], 0);
        case 8: return (wide)(((global const ulong*)values)[row], 0);
        default: return ((global const wide*)values)[row];
    }
}

void store(global uchar* values, const uint width, const uint row, const wide value) {
    switch (width) {
        case 1: values[row] = value.x; break;
        case 2: ((global ushort*)values)[row] = value.x; break;
        case 4: ((global uint*)values)[row] = value.x; break;
        case 8: ((global ulong*)values)[row] = value.x; break;
        default: ((global wide*)values)[row] = value;
    }
}

wide shifted(const wide old, const wide shift) {
    wide value = old + shift;
    value.y += value.x < old.x;
    return value;
}
