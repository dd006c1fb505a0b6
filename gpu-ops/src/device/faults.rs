//! Makes calls to the drivers fail, to test what depends on them. It affects the whole process.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::{Error, Result};

/// The calls made so far, and the numbers of those that fail.
static CALLS: Mutex<(usize, Range<usize>)> = Mutex::new((0, 0..0));

/// Counts calls from 0 again, and fails those with these numbers. Returns the count until now.
pub fn fail_calls(numbers: Range<usize>) -> usize {
    std::mem::replace(&mut *CALLS.lock(), (0, numbers)).0
}

static HIDDEN: Mutex<&[&str]> = Mutex::new(&[]);

/// Makes the devices seem to lack these extensions, provided that they have not been listed yet.
pub fn hide_extensions(names: &'static [&'static str]) {
    *HIDDEN.lock() = names;
}

pub(super) fn without_hidden(extensions: String) -> String {
    HIDDEN.lock().iter().fold(extensions, |rest, name| rest.replace(name, ""))
}

static USES_DICTIONARIES: AtomicBool = AtomicBool::new(true);

/// Sets whether new encoders make dictionaries. Without them, small tables reach the string kernels.
pub fn use_dictionaries(used: bool) {
    USES_DICTIONARIES.store(used, Ordering::Relaxed);
}

pub(crate) fn dictionary_limit(usual: usize) -> usize {
    if USES_DICTIONARIES.load(Ordering::Relaxed) { usual } else { 0 }
}

pub(super) fn check(action: &str) -> Result<()> {
    let (made, failing) = &mut *CALLS.lock();
    *made += 1;
    match failing.contains(&(*made - 1)) {
        true => Err(Error::Driver(format!("cannot {action}: an injected fault"))),
        false => Ok(()),
    }
}

static STAGING_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Makes the buffers that are pinned from now on no larger than `bytes`, which no transfer may then
/// exceed. A race detector goes over every byte of every buffer after each kernel.
pub fn shrink_staging(bytes: usize) {
    STAGING_BYTES.store(bytes, Ordering::Relaxed);
}

pub(super) fn staging_bytes(usual: usize) -> usize {
    usual.min(STAGING_BYTES.load(Ordering::Relaxed))
}

static SHORTAGE: Mutex<Option<&str>> = Mutex::new(None);

/// Makes the next call that is to do `action`, such as "upload", fail for want of resources.
pub fn run_short_once(action: &'static str) {
    *SHORTAGE.lock() = Some(action);
}

pub(super) fn runs_short(action: &str) -> bool {
    SHORTAGE.lock().take_if(|short| *short == action).is_some()
}

static LARGEST_GROUP: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Makes the kernels that are created from now on seem to allow no larger work-groups.
pub fn shrink_groups(items: usize) {
    LARGEST_GROUP.store(items, Ordering::Relaxed);
}

pub(super) fn largest_group(usual: usize) -> usize {
    usual.min(LARGEST_GROUP.load(Ordering::Relaxed))
}
