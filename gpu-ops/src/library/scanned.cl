// Loads of values that are read once, as their rows pass. They should leave the device's cache first,
// rather than push out a table that is being probed.

#ifdef __NV_CL_C_VERSION
#define DEFINE_SCANNED(type, suffix, holder, constraint)                             \
    type scanned_##type(global const type* place) {                                  \
        holder value;                                                                \
        asm("ld.global.cs.nc." suffix " %0, [%1];" : constraint(value) : "l"(place)); \
        return value;                                                                \
    }
#else
#define DEFINE_SCANNED(type, suffix, holder, constraint) \
    type scanned_##type(global const type* place) { return *place; }
#endif

DEFINE_SCANNED(uchar, "u8", uint, "=r")
DEFINE_SCANNED(ushort, "u16", uint, "=r")
DEFINE_SCANNED(uint, "u32", uint, "=r")
DEFINE_SCANNED(ulong, "u64", ulong, "=l")
