//! The module's allocator, which keeps some memory in reserve.
//!
//! Large buffers are allocated in a way that can fail, but Rust ends the process when any other allocation
//! does. So the allocator then frees a block of its reserve and tries again, and calls stop with a
//! `MemoryError` for as long as that block can't be had back. The reserve is never touched, so it takes only
//! address space.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

// Decoding is quick next to the first touch of fresh memory, so freed memory has to be reused.
use mimalloc::MiMalloc;

const BLOCK: Layout = Layout::new::<[u8; 32 << 20]>();
/// Stands for a block that was freed. One that was never allocated is null.
const SPENT: *mut u8 = ptr::dangling_mut();

static RESERVE: [AtomicPtr<u8>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 16];

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

// SAFETY: each call goes to mimalloc as it came, and is only repeated if it failed and so changed nothing.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        with_reserve(layout.size(), || unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        with_reserve(layout.size(), || unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        with_reserve(size, || unsafe { MiMalloc.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { MiMalloc.dealloc(old, layout) }
    }
}

#[inline]
fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    loop {
        let allocated = allocate();
        if !allocated.is_null() || size > BLOCK.size() || !spend_block() {
            return allocated;
        }
    }
}

/// Returns false if there is none left.
#[cold]
fn spend_block() -> bool {
    let take = |slot: &AtomicPtr<u8>| {
        let spend = |block: *mut u8| (!block.is_null() && block != SPENT).then_some(SPENT);
        slot.fetch_update(AcqRel, Acquire, spend).ok()
    };
    let Some(block) = RESERVE.iter().find_map(take) else { return false };
    // SAFETY: it is from `new_block`, and this thread alone took it out of its slot.
    unsafe { MiMalloc.dealloc(block, BLOCK) };
    true
}

/// Null if there is no memory for one.
fn new_block() -> *mut u8 {
    // SAFETY: the size isn't zero.
    unsafe { MiMalloc.alloc(BLOCK) }
}

/// Sets enough aside for each thread to end the piece of work that it is at.
pub fn create_reserve() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    for slot in RESERVE.iter().take(3 + threads) {
        slot.store(new_block(), Release);
    }
}

/// Replaces the blocks that were spent. Returns false if there is no memory for that.
pub fn refill_reserve() -> bool {
    for slot in RESERVE.iter().filter(|slot| slot.load(Relaxed) == SPENT) {
        let block = new_block();
        if block.is_null() {
            return false;
        }
        if slot.compare_exchange(SPENT, block, Release, Relaxed).is_err() {
            // SAFETY: it is from `new_block`, and another thread has filled the slot.
            unsafe { MiMalloc.dealloc(block, BLOCK) };
        }
    }
    true
}
