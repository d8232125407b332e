//! The layout of objects: a header word, then references, then raw words. The header has both counts.

use mmtk::Mutator;
use mmtk::util::copy::{CopySemantics, GCWorkerCopyContext};
use mmtk::util::{Address, ObjectReference, VMWorkerThread};
use mmtk::vm::slot::SimpleSlot;
use mmtk::vm::*;

use crate::threads::Thread;
use crate::{Runtime, is_integer};

fn header(object: ObjectReference) -> usize {
    // SAFETY: every object starts with its header.
    unsafe { object.to_raw_address().load() }
}

impl ObjectModel<Runtime> for Runtime {
    const GLOBAL_LOG_BIT_SPEC: VMGlobalLogBitSpec = VMGlobalLogBitSpec::side_first();
    const LOCAL_FORWARDING_POINTER_SPEC: VMLocalForwardingPointerSpec = VMLocalForwardingPointerSpec::in_header(0);
    const LOCAL_FORWARDING_BITS_SPEC: VMLocalForwardingBitsSpec = VMLocalForwardingBitsSpec::side_first();
    const LOCAL_MARK_BIT_SPEC: VMLocalMarkBitSpec =
        VMLocalMarkBitSpec::side_after(Self::LOCAL_FORWARDING_BITS_SPEC.as_spec());
    const LOCAL_LOS_MARK_NURSERY_SPEC: VMLocalLOSMarkNurserySpec =
        VMLocalLOSMarkNurserySpec::side_after(Self::LOCAL_MARK_BIT_SPEC.as_spec());
    const UNIFIED_OBJECT_REFERENCE_ADDRESS: bool = true;
    const OBJECT_REF_OFFSET_LOWER_BOUND: isize = 0;

    fn copy(
        from: ObjectReference,
        semantics: CopySemantics,
        context: &mut GCWorkerCopyContext<Runtime>,
    ) -> ObjectReference {
        let bytes = Self::get_current_size(from);
        let address = context.alloc_copy(from, bytes, 8, 0, semantics);
        let to = Self::get_reference_when_copied_to(from, address);
        Self::copy_to(from, to, address);
        context.post_copy(to, bytes, semantics);
        to
    }

    fn copy_to(from: ObjectReference, to: ObjectReference, _: Address) -> Address {
        let bytes = Self::get_current_size(from);
        // SAFETY: MMTk has made room for the object.
        unsafe { to.to_raw_address().to_mut_ptr::<u8>().copy_from(from.to_raw_address().to_ptr(), bytes) };
        to.to_raw_address() + bytes
    }

    fn get_reference_when_copied_to(_: ObjectReference, to: Address) -> ObjectReference {
        ObjectReference::from_raw_address(to).expect("MMTk has memory left")
    }

    fn get_current_size(object: ObjectReference) -> usize {
        8 * (header(object) >> 32)
    }

    fn get_size_when_copied(object: ObjectReference) -> usize {
        Self::get_current_size(object)
    }

    fn get_align_when_copied(_: ObjectReference) -> usize {
        8
    }

    fn get_align_offset_when_copied(_: ObjectReference) -> usize {
        0
    }

    fn get_type_descriptor(_: ObjectReference) -> &'static [i8] {
        &[]
    }

    fn ref_to_object_start(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    fn ref_to_header(object: ObjectReference) -> Address {
        object.to_raw_address()
    }

    fn dump_object(object: ObjectReference) {
        eprintln!("{object}: header {:#x}", header(object));
    }
}

impl Scanning<Runtime> for Runtime {
    fn scan_object<Visitor: SlotVisitor<SimpleSlot>>(
        _: VMWorkerThread,
        object: ObjectReference,
        visitor: &mut Visitor,
    ) {
        for field in 1..=(header(object) as u32 >> 8) as usize {
            let address = object.to_raw_address() + 8 * field;
            // SAFETY: the header counts this field.
            if !is_integer(unsafe { address.load() }) {
                visitor.visit_slot(SimpleSlot::from_address(address));
            }
        }
    }

    fn scan_roots_in_mutator_thread(
        _: VMWorkerThread,
        mutator: &'static mut Mutator<Runtime>,
        mut factory: impl RootsWorkFactory<SimpleSlot>,
    ) {
        let roots = Thread::of(mutator.mutator_tls).roots.iter_mut().filter(|root| !is_integer(**root));
        factory.create_process_roots_work(
            roots.map(|root| SimpleSlot::from_address(Address::from_mut_ptr(root))).collect(),
        );
    }

    // The programs keep no references in globals, and stacks are scanned whole.
    fn scan_vm_specific_roots(_: VMWorkerThread, _: impl RootsWorkFactory<SimpleSlot>) {}

    fn notify_initial_thread_scan_complete(_: bool, _: VMWorkerThread) {}

    fn prepare_for_roots_re_scanning() {}

    fn supports_return_barrier() -> bool {
        false
    }
}

/// The programs have no weak references, so MMTk is never given one to ask about.
impl ReferenceGlue<Runtime> for Runtime {
    type FinalizableType = ObjectReference;

    fn clear_referent(_: ObjectReference) {}

    fn get_referent(_: ObjectReference) -> Option<ObjectReference> {
        None
    }

    fn set_referent(_: ObjectReference, _: ObjectReference) {}

    fn enqueue_references(_: &[ObjectReference], _: VMWorkerThread) {}
}
