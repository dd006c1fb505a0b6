// The first row to fail leaves its site and operands for the host.

void record_fault(global wide* fault, const uint site, const wide a, const wide b, const wide c) {
    global uint* first_site = (global uint*)fault;
    if (PEEK(first_site) || atomic_cmpxchg(first_site, 0, site)) return;
    fault[1] = a;
    fault[2] = b;
    fault[3] = c;
}
