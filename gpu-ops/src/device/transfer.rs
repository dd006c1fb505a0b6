//! Moves bytes over the link through a small ring of pinned buffers.

use std::ops::Range;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rayon::prelude::*;

use super::driver::{Driver, Pinned};
use super::{Buffer, Context, Device, Queue, Timing};
use crate::Result;
use crate::tuning::{
    DIRECT_DOWNLOAD_BYTES, DIRECT_UPLOAD_BYTES, STAGING_BUFFERS, STAGING_BYTES,
    TRANSFERS_PER_THREAD,
};

/// The staging buffers. Waiting for a free one is what holds back a producer that outruns the link.
#[derive(Default)]
pub struct Ring {
    state: Mutex<RingState>,
    returned: Condvar,
}

#[derive(Default)]
struct RingState {
    /// Oldest first, so that the one taken has most likely finished its transfer.
    free: std::collections::VecDeque<Pinned>,
    created: usize,
}

impl Ring {
    fn lend<T>(&self, driver: &Driver, work: impl FnOnce(&mut Pinned) -> Result<T>) -> Result<T> {
        let mut pinned = self.take(driver)?;
        let result = work(&mut pinned);
        self.state.lock().free.push_back(pinned);
        self.returned.notify_one();
        result
    }

    fn take(&self, driver: &Driver) -> Result<Pinned> {
        let mut state = self.state.lock();
        loop {
            // With a second buffer, a lone thread fills one while the other is on the link.
            if state.free.len() < 2 && state.created < STAGING_BUFFERS {
                let pinned = driver.pin(STAGING_BYTES)?;
                state.created += 1;
                return Ok(pinned);
            }
            match state.free.pop_front() {
                Some(pinned) => return Ok(pinned),
                None => self.returned.wait(&mut state),
            }
        }
    }
}

impl Device {
    /// Pins all the host memory that transfers pass through, which the first large ones otherwise
    /// take some 50 ms to do.
    pub fn prepare_transfers(&self) -> Result<()> {
        let Context { ring, driver, .. } = &**self.context()?;
        while ring.state.lock().created < STAGING_BUFFERS {
            let pinned = self.evicting(|| driver.pin(STAGING_BYTES))?;
            let mut state = ring.state.lock();
            state.free.push_front(pinned);
            state.created += 1;
            ring.returned.notify_one();
        }
        Ok(())
    }

    /// Fills a new buffer piece by piece, and returns the time spent on the link.
    ///
    /// CPU threads call `write` with each piece's position in `pieces` and the pinned memory for
    /// its bytes, while earlier pieces are being copied. No piece may exceed [`STAGING_BYTES`].
    pub(crate) fn upload(
        &self,
        to: &Buffer,
        pieces: &[Range<usize>],
        write: impl Fn(usize, &mut [u8]) + Sync,
    ) -> Result<Duration> {
        to.wait_for_prerequisites()?;
        self.evicting(|| self.try_upload(to, pieces, &write))
    }

    fn try_upload(
        &self,
        to: &Buffer,
        pieces: &[Range<usize>],
        write: &(impl Fn(usize, &mut [u8]) + Sync),
    ) -> Result<Duration> {
        let Context { ring, driver, .. } = &**self.context()?;
        if let [only] = pieces
            && only.len() == to.len()
            && (1..=DIRECT_UPLOAD_BYTES).contains(&only.len())
        {
            // As aligned as a staging buffer is.
            let mut words = vec![0_u128; only.len().div_ceil(size_of::<u128>())];
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..only.len()];
            write(0, bytes);
            return driver.write(bytes, to.memory())?.duration();
        }
        let queued: Vec<_> = transfers(pieces)
            .into_par_iter()
            .map(|own| {
                let (start, end) = (pieces[own.start].start, pieces[own.end - 1].end);
                ring.lend(driver, |pinned| {
                    let bytes = pinned.bytes()?;
                    for (index, piece) in
                        own.clone().zip(&pieces[own]).filter(|(_, it)| !it.is_empty())
                    {
                        write(index, &mut bytes[piece.start - start..piece.end - start]);
                    }
                    driver.upload(pinned, end - start, (to.memory(), start))
                })
            })
            .collect();
        // Every copy is awaited even if one has failed, or it could land in a recycled buffer.
        let times: Vec<_> = queued.into_iter().map(|copy| copy?.duration()).collect();
        times.into_iter().sum()
    }

    /// Fills `to` from the start of `from`, and returns the time spent on the link if that is timed.
    pub(crate) fn download(
        &self,
        queue: &Queue,
        timing: Timing,
        (from, start): (&Buffer, usize),
        to: &mut [u8],
    ) -> Result<Duration> {
        self.evicting(|| match to.len() {
            0 => Ok(Duration::ZERO),
            _ if start > 0 => Self::download_staged(queue, (from, start), to),
            1..=DIRECT_DOWNLOAD_BYTES if timing == Timing::On => queue.read(from, to)?.duration(),
            1..=DIRECT_DOWNLOAD_BYTES => queue.read(from, to).map(|_| Duration::ZERO),
            _ => Self::download_staged(queue, (from, 0), to),
        })
    }

    fn download_staged(
        queue: &Queue,
        (from, start): (&Buffer, usize),
        to: &mut [u8],
    ) -> Result<Duration> {
        let Context { ring, driver, .. } = &*queue.context;
        from.check_context(&queue.context)?;
        // Waiting here leaves the shared queue, the ring and the threads to other jobs meanwhile.
        queue.finish()?;
        from.wait_for_prerequisites()?;
        to.par_chunks_mut(STAGING_BYTES)
            .enumerate()
            .map(|(index, piece)| {
                ring.lend(driver, |pinned| {
                    let source = (from.memory(), start + index * STAGING_BYTES);
                    let copy =
                        driver.download(driver.beside_kernels(), source, piece.len(), pinned)?;
                    piece.copy_from_slice(&pinned.bytes()?[..piece.len()]);
                    copy.duration()
                })
            })
            .sum()
    }
}

/// The positions of the pieces that each transfer takes. The driver's calls for one take as long as a MiB
/// does on the link, so neighbours share a transfer as long as each thread is left with a few.
fn transfers(pieces: &[Range<usize>]) -> Vec<Range<usize>> {
    let most = pieces.len() / (TRANSFERS_PER_THREAD * rayon::current_num_threads());
    let mut transfers = Vec::<Range<usize>>::new();
    for (index, piece) in pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty()) {
        // A writer may count on memory that is aligned for any value.
        let joins = |own: &Range<usize>| {
            let start = pieces[own.start].start;
            own.len() < most
                && pieces[own.end - 1].end == piece.start
                && piece.end - start <= STAGING_BYTES
                && (piece.start - start).is_multiple_of(size_of::<u128>())
        };
        match transfers.last_mut() {
            Some(own) if joins(own) => own.end = index + 1,
            _ => transfers.push(index..index + 1),
        }
    }
    transfers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_share_a_transfer_that_fits_a_staging_buffer() {
        let (count, bytes) = (1000 * rayon::current_num_threads(), STAGING_BYTES / 4);
        let pieces = Vec::from_iter((0..count).map(|index| index * bytes..(index + 1) * bytes));
        assert_eq!(transfers(&pieces)[..2], [0..4, 4..8]);
        assert_eq!(transfers(&pieces[..3]), [0..1, 1..2, 2..3]);
        let apart = Vec::from_iter(pieces.iter().map(|piece| piece.start..piece.end - 16));
        assert_eq!(transfers(&apart).len(), count);
    }
}
