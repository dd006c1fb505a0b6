// The sum of `value` over the group's earlier work-items. scratch[GROUP_SIZE - 1] gets the total.
ulong group_prefix_sum(local ulong* scratch, const ulong value) {
    const uint item = get_local_id(0);
    scratch[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 1; distance < GROUP_SIZE; distance *= 2) {
        const ulong earlier = item >= distance ? scratch[item - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[item] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return scratch[item] - value;
}
