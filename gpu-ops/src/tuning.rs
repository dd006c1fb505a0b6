//! Every size and threshold that trades speed against memory, in one table.

/// Work-items in a group, where the device allows as many.
pub const GROUP_SIZE: usize = 256;

/// Groups launched per compute unit: 8 x 256 work-items fill a unit of a current GPU.
pub const GROUPS_PER_UNIT: usize = 8;

/// Rows per launch and compute unit. A card that drives a display kills kernels that run for seconds.
pub const LAUNCH_ROWS_PER_UNIT: usize = 1 << 20;

/// The most operations in one launch of a kernel with loops. A launch still gets enough rows to fill the device.
pub const OPERATIONS_PER_LAUNCH: u64 = 1 << 37;

/// The neighbouring rows that a work-item takes at a time, in a filter or an aggregate of few groups. It
/// then waits for memory once for all of them, and the kernel takes no longer to compile. On an H100, eight
/// rows were slower, and so was loading the four as one word. Kernels that probe gained nothing.
pub const ITEMS_PER_THREAD: usize = 4;

/// A work-item takes several rows only if it reads no more than this many bytes of each.
pub const NARROW_ROW_BYTES: usize = 16;

/// The most rows that a work-item of the interpreter carries through each instruction.
pub const CARRIED_ROWS: usize = 8;

/// The registers that such a work-item may take, and the groups that then fill a unit. On an H100, 64
/// spilled the accumulator, and 128 left too few work-items to hide latency.
pub const INTERPRETER_REGISTERS: usize = 80;
pub const INTERPRETED_GROUPS_PER_UNIT: usize = 3;

/// About how many times as long a row's loops take when they are interpreted.
pub const INTERPRETER_SLOWDOWN: u64 = 16;

/// About how long one compute unit takes to interpret an instruction for one row.
pub const GPU_INSTRUCTION_SECONDS: f64 = 1e-10;
pub const CPU_INSTRUCTION_SECONDS: f64 = 3e-9;

/// A kernel that has been interpreted for this many seconds is compiled, even in its first job. Compiling takes
/// ten times as long, but takes only one of the host's cores.
pub const COMPILE_WHEN_INTERPRETED_FOR: f64 = 0.02;

/// A kernel that is no longer than this is also compiled once a second job has used it. Longer ones take seconds.
pub const MOST_INSTRUCTIONS_COMPILED_EAGERLY: usize = 2000;

/// A job waits for the compiler rather than interpret one launch for this many seconds.
pub const WAIT_RATHER_THAN_INTERPRET_FOR: f64 = 1.0;

/// Rows per chunk of a resident table. Also bounds the host memory that loading a column takes.
pub const ROWS_PER_CHUNK: usize = 1 << 27;

/// Bytes per pinned staging buffer. PCIe nears its full rate between 1 and 16 MiB a transfer.
pub const STAGING_BYTES: usize = 4 << 20;

/// Staging buffers per device. Pinning costs about 0.5 ms per MiB, so they are few and reused.
pub const STAGING_BUFFERS: usize = 24;

/// Pieces of an upload are joined into larger transfers only while each thread still gets this many.
pub const TRANSFERS_PER_THREAD: usize = 2;

/// Downloads up to this size take the job's own queue, and skip the ring: latency matters more than rate.
pub const DIRECT_DOWNLOAD_BYTES: usize = 64 << 10;

/// Uploads up to this size, such as a kernel's tables, skip the staging buffers too. Behind the uploads of a
/// stream they would wait a millisecond.
pub const DIRECT_UPLOAD_BYTES: usize = 128 << 10;

/// The most distinct strings that become a dictionary. The host matches patterns against each.
pub const DICTIONARY_ENTRIES: usize = 4096;

/// A Parquet column becomes a dictionary only if the host can look at its strings quickly: at no more
/// bytes than this in all, and no more than this many that the file has outside its own dictionaries.
pub const MERGED_STRING_BYTES: usize = 64 << 20;
pub const MERGED_PLAIN_STRINGS: usize = 1 << 17;

/// The least that one thread reads of a file for one upload.
pub const FEWEST_READ_BYTES: usize = 512 << 10;

/// Halvings spent on finding the entries that a function fails on: enough for all of a dictionary's.
pub const MOST_HALVINGS: usize = DICTIONARY_ENTRIES;

/// A dictionary this small is kept however few rows are left to use it.
pub const SMALL_DICTIONARY_ENTRIES: usize = 256;

/// From this many bytes an array, strings are uploaded from where they are rather than gathered first.
pub const IN_ROW_BYTES: usize = 256 << 10;

/// Up to this many constants of an IN list are compared one by one. More are searched.
pub const COMPARED_LIST_ITEMS: usize = 16;

/// The largest automaton of a regular expression, which is uploaded with every launch.
pub const AUTOMATON_BYTES: usize = 2 << 20;

/// The longest format of a date. The host spells it for up to a whole dictionary of dates at each launch.
pub const TIME_FORMAT_BYTES: usize = 256;

/// The most that the lengths of two strings may multiply to, if one work-item is to find their edit distance.
pub const EDIT_DISTANCE_CELLS: i64 = 1 << 22;

/// A kernel that makes strings first gets a heap of this many bytes for each row.
pub const MADE_BYTES_PER_ROW: usize = 32;

/// The smallest heap that such a kernel gets.
pub const FEWEST_MADE_BYTES: usize = 4096;

/// A kernel whose heap fills up is repeated with one that is this many times as large.
pub const MADE_BYTES_GROWTH: usize = 8;

/// Columns written by one kernel, which keeps it within OpenCL's 1,024 bytes of arguments.
pub const COLUMNS_PER_KERNEL: usize = 12;

/// Accumulators updated by one kernel, for the same reason.
pub const ACCUMULATORS_PER_KERNEL: usize = 24;

/// A join key is addressed directly when its range is within this many slots per row scanned.
pub const DIRECT_SLOTS_PER_ROW: u128 = 8;

/// The columns that are read of a join's match move to its key's slot if together they are no wider
/// than this, which is what the number of a row would take there.
pub const INLINE_BYTES: usize = 4;

/// From this many rows for each key of a join's table, the rows that probe it are counted first. To walk such a
/// chain takes a work-item half a millisecond.
pub const LONG_CHAIN_ROWS: usize = 1024;

/// Fewer rows than this leave most of a large card idle if each is one work-item's.
pub const FEW_PROBING_ROWS: usize = 1 << 16;

/// A join table that has kept at most this share of its rows gives a runtime filter to the aggregates and
/// the later tables that have its key.
pub const RUNTIME_FILTER_SHARE: f64 = 0.25;

/// As `DIRECT_SLOTS_PER_ROW`, for group keys. It is lower, since their slots are wider and are all read afterwards.
pub const GROUP_SLOTS_PER_ROW: u128 = 2;

/// A key range this small is addressed directly however few the rows.
pub const DIRECT_SLOTS_ALWAYS: u128 = 1 << 16;

/// Copies of a local accumulator: one per memory bank, so that neighbours do not collide.
pub const LOCAL_COPIES: usize = 32;

/// Local memory that a group spends on copies. More would leave fewer groups resident.
pub const LOCAL_BYTES_FOR_COPIES: usize = 16 << 10;

/// Local memory that a group spends on frequent slots. With the 1 KiB that NVIDIA adds to it, eight
/// groups fill 100 KiB, which is one of the sizes that a unit can take from its cache.
pub const LOCAL_BYTES_FOR_FREQUENT: usize = (11 << 10) + 512;

/// A work-group whose local memory holds fewer frequent slots than this keeps none.
pub const FEWEST_FREQUENT_SLOTS: usize = 64;

/// Local memory that a group spends on accumulators at all.
pub const LOCAL_BYTES: usize = 44 << 10;

/// Partial results of a streamed aggregate that may be gathered before they are merged.
pub const PARTIALS_BEFORE_MERGE: usize = 16;

/// A partial result with no more slots than this keeps its empty ones until it is merged. Counting
/// them would make the host wait for each chunk.
pub const UNCOMPACTED_SLOTS: usize = 4096;

/// Partial results that are in the order of a key stay apart, unless they are more than this.
pub const CLUSTERED_PIECES: usize = 64;

/// Up to this many rows, one kernel that ranks every row beats a radix sort's many launches. This is the figure for
/// two compute units. The kernel's work grows with the square of the rows, so the limit grows with the square root of
/// the units, to some 16,000 rows on a large card.
pub const RANK_SORT_ROWS: usize = 2048;

/// Rows of up to this many bytes move in each pass of a sort. Fetching one value from anywhere in a
/// large column takes as long as moving some 36 bytes.
pub const WHOLE_ROW_BYTES: usize = 16;

/// A sort goes by the leading bytes of a key alone if a sample says that a row ties on those with no
/// more than this many. Ranking it among them then costs about as much as one more pass.
pub const TIED_ROWS: usize = 4;

/// The most tiles of a sort whose digits one group counts.
pub const MOST_BLOCK_TILES: usize = 16;

/// The most bytes of a string that go into a sort key, where each costs every row a pass. Ranking
/// longer ones takes as much memory as this many do, and about as many passes if it takes two rounds.
pub const PACKED_STRING_BYTES: usize = 32;

/// How many times a selection narrows long strings down by some of their bytes, before it ranks the rest.
pub const PREFIX_SELECTIONS: usize = 4;

/// Device memory allowed for each row of a piece: its values, flags, selection and output.
pub const WORKING_BYTES_PER_ROW: usize = 128;

/// The most that a hash table and its chains, or a sort's keys and orders, need for each row. A join
/// takes a larger and faster index only where its budget allows.
pub const INDEX_BYTES_PER_ROW: usize = 36;

/// No operator gathers more than this on the device, which keeps its rows below 2^30.
pub const LARGEST_QUOTA: u64 = 32 << 30;

/// Buckets that spilled rows are divided into at a time: one digit of the radix sort.
pub const BUCKETS: usize = 256;

/// This few groups are not divided further, however large they are.
pub const FEWEST_SPILLED_GROUPS: usize = 32;

/// How many times a join's rows are divided before those that are still too many are taken to have one key.
pub const PARTITION_LEVELS: usize = 5;

/// Blocks that a sorted run is cut into. A merge holds at most this many at once.
pub const BLOCKS_PER_RUN: usize = 32;

/// Runs merged in one pass. Each may leave a block over, so they are well below `BLOCKS_PER_RUN`.
pub const MERGED_RUNS: usize = 16;

/// The rows of a result that the device writes at once. Each such piece costs launches, allocations and waits,
/// and a reader who wants only the first rows waits for all of the first piece.
pub const RESULT_PIECE_ROWS: usize = 1 << 23;

/// Rows in a batch of results, which takes a download for each column.
pub const ROWS_PER_BATCH: usize = 1 << 19;

/// A batch is started for each thread ahead of the consumer, until they take this many bytes as Arrow arrays.
pub const BYTES_DECODED_AHEAD: usize = 1 << 30;

/// A batch of results this small is not counted against the host's memory: it must get through.
pub const UNLEASED_ROWS: usize = 8192;

/// From this many rows on, decoding a result's columns side by side repays waking the threads.
pub const PARALLEL_DECODE_ROWS: usize = 1 << 15;

/// This many gathered chunks in a row, each below this size, are joined into one.
pub const SMALL_CHUNKS: usize = 16;
pub const SMALL_CHUNK_BYTES: usize = 4096;

/// A piece whose needs are in proportion to its rows is not cut smaller than this share of the
/// usual. If even that does not fit, other work holds the memory, and smaller pieces would only be slow.
pub const SMALLEST_PIECE_SHARE: usize = 32;

/// The most rows, for each thread, whose arguments are written out for the host at once. The threads idle
/// while a piece's kernels are launched, so pieces are few.
pub const HOST_PIECE_ROWS: usize = 1 << 21;

/// The rows that one thread downloads of those at once, and whose results it uploads. Each transfer takes a
/// call of the driver, so blocks are as large as still fit a core's cache.
pub const HOST_BLOCK_ROWS: usize = 1 << 17;

/// With so many threads, one is left out of computing those blocks. The driver ends transfers on a thread of its
/// own, and while that waits some 4 ms for a core, all the others wait for it. On 16 cores that saves a third.
pub const THREADS_TO_SPARE_ONE: usize = 8;

/// The rows that a function on the host is given at once. It is DataFusion's usual batch, which fits a core's cache.
pub const HOST_BATCH_ROWS: usize = 8192;

/// The host computes a function for each value and not for each row, if there are this many rows for each
/// value. Every kernel that uses the results has them computed again.
pub const ROWS_PER_HOST_ENTRY: usize = 16;

/// The halvings of a binary search that one kernel makes. Each takes some of the interpreter's buffers.
pub const SEARCH_STEPS_PER_KERNEL: u32 = 8;
