//! Walks the current thread's stack with the system's unwinder, which knows where each frame saved which register.

use std::ffi::{c_int, c_void};

use crate::machine::{FRAME_POINTER, STACK_POINTER, backtrace_with_saved_registers};
use crate::{Place, Safepoint, Spot, find};

#[repr(C)]
pub(crate) struct Context([u8; 0]);

pub(crate) type Step = unsafe extern "C" fn(*mut Context, *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_GetIP(frame: *mut Context) -> usize;
    fn _Unwind_GetCFA(frame: *mut Context) -> usize;
    fn _Unwind_GetGR(frame: *mut Context, register: c_int) -> usize;
    fn _Unwind_SetGR(frame: *mut Context, register: c_int, value: usize);
    fn _Unwind_FindEnclosingFunction(address: *mut c_void) -> *mut c_void;
}

pub(crate) fn prepare_unwinder(code: usize) {
    // SAFETY: this only looks the address up.
    unsafe { _Unwind_FindEnclosingFunction(code.wrapping_add(1) as *mut c_void) };
}

/// A managed frame that is stopped at a safepoint.
pub struct Frame<'a> {
    pub return_address: usize,
    pub safepoint: Safepoint<'a>,
    context: *mut Context,
}

impl Frame<'_> {
    fn register(&self, register: u16) -> usize {
        // SAFETY: the frame is being visited, and its map names only registers that the unwinder can recover.
        unsafe {
            if register == STACK_POINTER {
                _Unwind_GetCFA(self.context)
            } else {
                _Unwind_GetGR(self.context, register.into())
            }
        }
    }

    /// The address of a place in memory, or else its register.
    fn locate(&self, place: Place) -> Result<*mut usize, u16> {
        match place {
            Place::Register(register) => Err(register),
            Place::AboveStackPointer(bytes) => {
                Ok(self.register(STACK_POINTER).wrapping_add_signed(bytes) as *mut usize)
            }
            Place::BelowFramePointer(bytes) => {
                Ok(self.register(FRAME_POINTER).wrapping_add_signed(-bytes) as *mut usize)
            }
        }
    }

    fn read(&self, place: Place) -> usize {
        // SAFETY: the place is from this frame's map.
        self.locate(place).map_or_else(|register| self.register(register), |address| unsafe { *address })
    }

    fn write(&mut self, place: Place, value: usize) {
        // SAFETY: the place is from this frame's map, and a register has been saved in memory.
        unsafe {
            self.locate(place)
                .map_or_else(|register| _Unwind_SetGR(self.context, register.into(), value), |address| *address = value)
        }
    }

    /// The first 8 bytes, at most, of each operand of the `deopt` bundle, zero-extended if it is in memory.
    pub fn deopt_values(&self) -> impl Iterator<Item = u64> {
        self.safepoint.deopt_values().map(|(spot, size)| match spot {
            Spot::Constant(value) => value as u64,
            Spot::Register(register) => self.register(register) as u64,
            Spot::Address(register, offset) => (self.register(register) as u64).wrapping_add_signed(offset),
            Spot::Memory(register, offset) => {
                let (mut bytes, address) = ([0; 8], (self.register(register) as u64).wrapping_add_signed(offset));
                // SAFETY: the map says that this many bytes are there.
                unsafe { bytes.as_mut_ptr().copy_from(address as *const u8, size.min(8)) };
                u64::from_ne_bytes(bytes)
            }
        })
    }

    /// Replaces each root that is not null with what `forward` gives for it, and moves derived pointers along.
    ///
    /// # Safety
    /// `forward` must give the object's address as the program is to see it from now on.
    pub unsafe fn update_roots(&mut self, mut forward: impl FnMut(*mut u8) -> *mut u8) {
        // Meanwhile a derived pointer holds its distance from its base, so nothing needs a buffer.
        let safepoint = self.safepoint;
        for (derived, base) in safepoint.derived() {
            self.write(derived, self.read(derived).wrapping_sub(self.read(base)));
        }
        for base in safepoint.bases() {
            let object = self.read(base) as *mut u8;
            if !object.is_null() {
                self.write(base, forward(object) as usize);
            }
        }
        for (derived, base) in safepoint.derived() {
            self.write(derived, self.read(derived).wrapping_add(self.read(base)));
        }
    }
}

/// Visits the managed frames of this thread, from the innermost out. `visit` must not unwind.
pub fn walk(mut visit: impl FnMut(&mut Frame)) {
    unsafe extern "C" fn step(context: *mut Context, visit: *mut c_void) -> c_int {
        // SAFETY: the unwinder gives a live frame.
        let return_address = unsafe { _Unwind_GetIP(context) };
        // SAFETY: this is the argument that is passed below.
        let visit = unsafe { &mut *visit.cast::<&mut dyn FnMut(&mut Frame)>() };
        // SAFETY: this thread is in that code, and `visit` cannot keep the frame or its safepoint.
        if let Some(safepoint) = unsafe { find(return_address) } {
            visit(&mut Frame { return_address, safepoint, context });
        }
        0
    }
    let mut visit: &mut dyn FnMut(&mut Frame) = &mut visit;
    // SAFETY: `step` expects this argument.
    unsafe { backtrace_with_saved_registers(step, (&raw mut visit).cast()) };
}

/// Updates the roots of every managed frame of this thread, always in the same order. Gives the number of frames.
///
/// # Safety
/// As for [`Frame::update_roots`].
pub unsafe fn update_roots(mut forward: impl FnMut(*mut u8) -> *mut u8) -> usize {
    let mut frames = 0;
    walk(|frame| {
        frames += 1;
        // SAFETY: the caller vouches for `forward`.
        unsafe { frame.update_roots(&mut forward) };
    });
    frames
}
