//! The attributes of functions, calls, parameters and results.

use planish_ir::{FnFlags, IdVec, ParamFlags, define_id};

use super::TypeId;

define_id!(pub GroupId, "group");
define_id!(pub ListId, "list");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Flag(u32),
    Int(u32, u64),
    Type(u32, TypeId),
    /// Of an integer of at most 64 bits.
    Range(u64, u64),
    String(Box<str>, Box<str>),
}

/// In a list, the place of the function's own attributes. The result's is 0, and the parameters' follow.
pub const FUNCTION_PLACE: u32 = u32::MAX;

#[derive(Default)]
pub struct AttributeTables {
    pub groups: IdVec<GroupId, Vec<Attribute>>,
    /// Groups with their places, in increasing order of place.
    pub lists: IdVec<ListId, Vec<(u32, GroupId)>>,
}

impl AttributeTables {
    pub fn at(&self, list: ListId, place: u32) -> impl Iterator<Item = &Attribute> {
        let entries = self.lists.get(list).map_or(&[][..], |entries| entries);
        let from_place = &entries[entries.partition_point(|entry| entry.0 < place)..];
        from_place.iter().take_while(move |entry| entry.0 == place).flat_map(|entry| &self.groups[entry.1])
    }
}

pub const ALIGN: u32 = 1;
pub const BY_VALUE: u32 = 3;
pub const READ_NONE: u32 = 20;
pub const READ_ONLY: u32 = 21;
pub const ALIGN_STACK: u32 = 25;
pub const RETURN_SLOT: u32 = 29;
pub const UNWIND_TABLE: u32 = 33;
pub const DEREFERENCEABLE: u32 = 41;
pub const WRITE_ONLY: u32 = 52;
pub const ELEMENT_TYPE: u32 = 77;
pub const ALLOC_KIND: u32 = 82;
pub const MEMORY: u32 = 86;
pub const RANGE: u32 = 92;
pub const CAPTURES: u32 = 102;
pub const DEAD_ON_RETURN: u32 = 103;
const NO_IPA: u32 = 109;
/// As of LLVM 23. What a later attribute means is not known, so it is refused.
pub const LAST_KNOWN: u32 = NO_IPA;

/// In the top byte of a `memory` attribute, says that `errno` has bits of its own.
pub const MEMORY_WITH_ERRNO: u64 = 1 << 56;

/// The attributes that are one flag of a function: number, spelling and flag.
pub const FUNCTION_FLAGS: &[(u32, &str, FnFlags)] = &[
    (2, "alwaysinline", FnFlags::ALWAYS_INLINE),
    (4, "inlinehint", FnFlags::INLINE_HINT),
    (6, "minsize", FnFlags::MINIMIZE_SIZE),
    (7, "naked", FnFlags::NAKED),
    (10, "nobuiltin", FnFlags::NO_BUILTIN),
    (12, "noduplicate", FnFlags::NO_DUPLICATE),
    (14, "noinline", FnFlags::NO_INLINE),
    (15, "nonlazybind", FnFlags::NO_LAZY_BIND),
    (16, "noredzone", FnFlags::NO_RED_ZONE),
    (17, "noreturn", FnFlags::NO_RETURN),
    (18, "nounwind", FnFlags::NO_UNWIND),
    (19, "optsize", FnFlags::OPTIMIZE_SIZE),
    (23, "returns_twice", FnFlags::RETURNS_TWICE),
    (26, "ssp", FnFlags::PROTECT_STACK),
    (27, "sspreq", FnFlags::PROTECT_STACK_ALWAYS),
    (28, "sspstrong", FnFlags::PROTECT_STACK_STRONG),
    (UNWIND_TABLE, "uwtable", FnFlags::UNWIND_TABLE),
    (35, "builtin", FnFlags::BUILTIN),
    (36, "cold", FnFlags::COLD),
    (37, "optnone", FnFlags::OPTIMIZE_NONE),
    (43, "convergent", FnFlags::CONVERGENT),
    (48, "norecurse", FnFlags::NO_RECURSE),
    (53, "speculatable", FnFlags::SPECULATABLE),
    (54, "strictfp", FnFlags::STRICT_FP),
    (56, "nocf_check", FnFlags::NO_CF_CHECK),
    (61, "willreturn", FnFlags::WILL_RETURN),
    (62, "nofree", FnFlags::NO_FREE),
    (63, "nosync", FnFlags::NO_SYNC),
    (66, "nomerge", FnFlags::NO_MERGE),
    (67, "null_pointer_is_valid", FnFlags::NULL_IS_VALID),
    (70, "mustprogress", FnFlags::MUST_PROGRESS),
    (71, "nocallback", FnFlags::NO_CALLBACK),
    (72, "hot", FnFlags::HOT),
    (83, "presplitcoroutine", FnFlags::PRESPLIT_COROUTINE),
    (NO_IPA, "noipa", FnFlags::OPAQUE),
];

/// The same for a parameter or result. An entry comes before those whose flags are among its own.
pub const PARAM_FLAGS: &[(u32, &str, ParamFlags)] = &[
    (5, "inreg", ParamFlags::IN_REGISTER),
    (8, "nest", ParamFlags::NEST),
    (9, "noalias", ParamFlags::NO_ALIAS),
    (11, "nocapture", ParamFlags::NO_CAPTURE),
    (READ_NONE, "readnone", ParamFlags::NO_READ.union(ParamFlags::NO_WRITE)),
    (READ_ONLY, "readonly", ParamFlags::NO_WRITE),
    (22, "returned", ParamFlags::RETURNED),
    (24, "signext", ParamFlags::SIGN_EXTEND),
    (34, "zeroext", ParamFlags::ZERO_EXTEND),
    (39, "nonnull", ParamFlags::NONNULL),
    (WRITE_ONLY, "writeonly", ParamFlags::NO_READ),
    (60, "immarg", ParamFlags::IMMEDIATE),
    (62, "nofree", ParamFlags::NO_FREE),
    (68, "noundef", ParamFlags::NOUNDEF),
    (81, "allocptr", ParamFlags::ALLOCATED_POINTER),
    (89, "writable", ParamFlags::WRITABLE),
    (91, "dead_on_unwind", ParamFlags::DEAD_ON_UNWIND),
    (DEAD_ON_RETURN, "dead_on_return", ParamFlags::DEAD_ON_RETURN),
];

/// The attributes that ask for something that Planish does not do. The other known ones are promises and hints.
pub const REFUSED: &[(u32, &str)] = &[
    (13, "noimplicitfloat"),
    (30, "sanitize_address"),
    (31, "sanitize_thread"),
    (32, "sanitize_memory"),
    (38, "inalloca"),
    (44, "safestack"),
    (46, "swiftself"),
    (47, "swifterror"),
    (55, "sanitize_hwaddress"),
    (58, "shadowcallstack"),
    (59, "speculative_load_hardening"),
    (64, "sanitize_memtag"),
    (65, "preallocated"),
    (75, "swiftasync"),
    (84, "fn_ret_thunk_extern"),
    (93, "sanitize_numerical_stability"),
    (96, "sanitize_realtime"),
    (97, "sanitize_realtime_blocking"),
    (101, "sanitize_type"),
    (104, "sanitize_alloc_token"),
];

/// The calling conventions: number, spelling, and ours if we have it.
pub const CONVENTIONS: &[(u16, &str, Option<planish_ir::Convention>)] = {
    use planish_ir::Convention::*;
    &[
        (0, "ccc", Some(C)),
        (8, "fastcc", Some(Fast)),
        (9, "coldcc", Some(Cold)),
        (10, "ghccc", None),
        (13, "anyregcc", None),
        (14, "preserve_mostcc", Some(PreserveMost)),
        (15, "preserve_allcc", Some(PreserveAll)),
        (16, "swiftcc", None),
        (17, "cxx_fast_tlscc", None),
        (18, "tailcc", Some(Tail)),
        (20, "swifttailcc", None),
        (21, "preserve_nonecc", Some(PreserveNone)),
        (64, "x86_stdcallcc", None),
        (65, "x86_fastcallcc", None),
        (70, "x86_thiscallcc", None),
        (78, "x86_64_sysvcc", Some(C)),
        (79, "win64cc", Some(Win64)),
        (80, "x86_vectorcallcc", None),
        (83, "x86_intrcc", None),
        (92, "x86_regcallcc", None),
    ]
};
