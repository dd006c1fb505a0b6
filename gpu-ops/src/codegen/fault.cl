// The first row to fail leaves its site and operands for the host. Its work-item takes no more rows.

#define FAIL(site, a, b, c)                                               \
    do {                                                                  \
        if (atomic_cmpxchg((volatile global uint*)fault, 0, site) == 0) { \
            fault[1] = a;                                                 \
            fault[2] = b;                                                 \
            fault[3] = c;                                                 \
        }                                                                 \
        goto failed;                                                      \
    } while (false)
