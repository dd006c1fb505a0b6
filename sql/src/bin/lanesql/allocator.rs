//! The program's allocator. A value that no operator counts, such as one huge string, can use up
//! the memory that the system allows. Rust would abort then; the program ends with an error.

#![expect(unsafe_code, reason = "an allocator is unsafe to implement")]

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};

use mimalloc::MiMalloc;

pub struct Allocator;

#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { run_out() } else { memory }
}

/// It allocates nothing, and keeps other threads that run out from saying so too.
#[cold]
fn run_out() -> ! {
    let mut errors = io::stderr().lock();
    let _ = errors.write_all(b"error: the statement needs more memory than the system allows\n");
    signal_hook::low_level::exit(1)
}

// SAFETY: each method passes its arguments to mimalloc, and gives what that gives or does not return.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller has made the same promises.
        granted(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above, and `memory` is mimalloc's.
        granted(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
