//! Keeps the compiler's buffers from one module to the next, since growing them is much of a small module's cost.

use planish_opt::Workers;

use crate::Options;
use crate::generate::Backends;

/// Buffers are freed once they have made this many bytes of objects, so those that a large module grew do not stay.
const LIFETIME_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Buffers {
    pub workers: Workers,
    pub backends: Backends,
    bytes_made: usize,
}

/// There is at most one set for each thread that has compiled at the same time.
#[derive(Default)]
pub(super) struct Pool(Vec<Buffers>);

impl Pool {
    /// A back end adds up its times, so a monitor gets new ones.
    pub fn take(&mut self, options: &Options) -> Buffers {
        self.0.pop_if(|_| options.monitor.is_none()).unwrap_or_default()
    }

    /// Only after a compilation that has succeeded, since a failure may leave them in any state.
    pub fn put_back(&mut self, mut buffers: Buffers, object_bytes: usize, options: &Options) {
        buffers.bytes_made += object_bytes;
        if buffers.bytes_made < LIFETIME_BYTES && options.monitor.is_none() {
            self.0.push(buffers);
        }
    }
}
