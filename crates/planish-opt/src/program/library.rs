//! What the C and C++ standards say about library routines, and what a few intrinsics mean.

use planish_ir::{FnFlags, IdVec, Memory, Module, Op, Param, ParamFlags, Signature, SymbolId, SymbolKind, Type};

/// A routine that some rule knows by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    New,
    /// Allocators that take a size, a count and a size, or a size and an alignment.
    Allocate,
    AllocateArray,
    AllocateAligned,
    Delete,
    Free,
    StringLength,
    StringCompare,
    StringCopy,
    MemoryCompare,
    /// The same as a copy or a fill, and gives its target.
    Bulk(Op),
    /// The same as an operation on its one argument.
    Pure(Op),
    SquareRoot,
    Power,
    IsConstant,
    ObjectSize,
    /// Asks about the frame of the function that calls it.
    OwnFrame,
    /// `gc.alloc`: a new collected object, with a header word and then zeros.
    Collected,
    /// Another of the functions that a collector's runtime supplies, which stay whole until code generation.
    Runtime,
}

/// How the names of the members of libstdc++'s `std::string` start.
const STRING: &str = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";

const HEAP: Memory = Memory::READ_HIDDEN.union(Memory::WRITE_HIDDEN).union(Memory::WRITE_ERRNO);
const READS: Memory = Memory::READ_ARGUMENTS;
const WRITES: Memory = READS.union(Memory::WRITE_ARGUMENTS);

impl Routine {
    /// A program may replace `operator new` and `delete`, but may not rely on the calls that expressions make.
    #[inline]
    pub fn memory_as_builtin(self) -> Option<Memory> {
        match self {
            Routine::New => Some(HEAP),
            Routine::Delete => Some(HEAP | WRITES),
            _ => None,
        }
    }
}

/// The result's letter, then each parameter's: `v` void, `n` an integer, `z` a size, `f` a float or a double, `p` any
/// pointer, `a` a new allocation, `x` one that ends, `r` and `w` a pointer that is only read, or written too, during
/// the call, and `R` and `W` the same where the result may be derived from it.
fn describe(name: &str) -> Option<(&'static str, Memory, FnFlags, Option<Routine>)> {
    let returns = FnFlags::NO_UNWIND | FnFlags::WILL_RETURN;
    let leaf = |letters, memory, routine| (letters, memory, returns | FnFlags::NO_FREE, routine);
    let pure = |op| leaf("ff", Memory::empty(), Some(Routine::Pure(op)));
    let stream = |letters| (letters, Memory::all(), FnFlags::empty(), None);
    Some(match name {
        "malloc" => ("az", HEAP, returns | FnFlags::ALLOCATES, Some(Routine::Allocate)),
        "calloc" => {
            ("azz", HEAP, returns | FnFlags::ALLOCATES | FnFlags::ALLOCATES_ZEROED, Some(Routine::AllocateArray))
        }
        "realloc" => ("axz", HEAP | WRITES, returns | FnFlags::REALLOCATES, None),
        "free" => ("vx", HEAP | WRITES, returns | FnFlags::FREES, Some(Routine::Free)),
        "_Znwm" | "_Znam" => ("pz", Memory::all(), FnFlags::empty(), Some(Routine::New)),
        "_ZdlPv" | "_ZdaPv" => ("vx", Memory::all(), FnFlags::empty(), Some(Routine::Delete)),
        "_ZdlPvm" | "_ZdaPvm" => ("vxz", Memory::all(), FnFlags::empty(), Some(Routine::Delete)),
        "strlen" => leaf("zr", READS, Some(Routine::StringLength)),
        "strnlen" => leaf("zrz", READS, None),
        "strcmp" => leaf("nrr", READS, Some(Routine::StringCompare)),
        "strncmp" => leaf("nrrz", READS, None),
        "strspn" | "strcspn" => leaf("zrr", READS, None),
        "memcmp" | "bcmp" => leaf("nrrz", READS, Some(Routine::MemoryCompare)),
        "strchr" | "strrchr" => leaf("pRn", READS, None),
        "memchr" | "memrchr" => leaf("pRnz", READS, None),
        "strstr" | "strpbrk" => leaf("pRr", READS, None),
        "strcpy" => leaf("pWr", WRITES, Some(Routine::StringCopy)),
        "strcat" | "stpcpy" => leaf("pWr", WRITES, None),
        "strncpy" | "strncat" => leaf("pWrz", WRITES, None),
        "memcpy" => leaf("pWrz", WRITES, Some(Routine::Bulk(Op::MemCopy))),
        "memmove" => leaf("pWrz", WRITES, Some(Routine::Bulk(Op::MemMove))),
        "memset" => leaf("pWnz", WRITES, Some(Routine::Bulk(Op::MemSet))),
        "abs" | "labs" | "llabs" => leaf("nn", Memory::empty(), Some(Routine::Pure(Op::Abs))),
        "fabs" | "fabsf" => pure(Op::FAbs),
        "floor" | "floorf" => pure(Op::Floor),
        "ceil" | "ceilf" => pure(Op::Ceil),
        "trunc" | "truncf" => pure(Op::RoundToZero),
        "sqrt" | "sqrtf" => leaf("ff", Memory::WRITE_ERRNO, Some(Routine::SquareRoot)),
        "pow" => leaf("fff", Memory::WRITE_ERRNO, Some(Routine::Power)),
        "powf" | "fmod" | "fmodf" | "atan2" | "atan2f" | "hypot" | "hypotf" => leaf("fff", Memory::WRITE_ERRNO, None),
        "sin" | "sinf" | "cos" | "cosf" | "tan" | "tanf" | "asin" | "asinf" | "acos" | "acosf" | "atan" | "atanf"
        | "exp" | "expf" | "exp2" | "exp2f" | "log" | "logf" | "log2" | "log2f" | "log10" | "log10f" | "tanh"
        | "tanhf" => leaf("ff", Memory::WRITE_ERRNO, None),
        "ldexp" | "ldexpf" => leaf("ffn", Memory::WRITE_ERRNO, None),
        "frexp" | "frexpf" | "modf" | "modff" => leaf("ffw", WRITES, None),
        "puts" | "printf" => stream("nr"),
        "fputs" => stream("nrp"),
        "fwrite" => stream("zrzzp"),
        "fread" => stream("zwzzp"),
        "snprintf" => stream("nwzr"),
        "sprintf" => stream("nwr"),
        "fprintf" => stream("npr"),
        "sscanf" => stream("nrr"),
        "perror" => stream("vr"),
        "atoi" | "atol" | "atoll" | "remove" | "unlink" => stream("nr"),
        "atof" => stream("fr"),
        "getenv" | "strdup" => stream("pr"),
        "fopen" => stream("prr"),
        "strcasecmp" | "strcoll" | "rename" => stream("nrr"),
        "strncasecmp" => stream("nrrz"),
        "strtol" | "strtoul" | "strtoll" | "strtoull" => stream("npwn"),
        "strtod" | "strtof" => stream("fpw"),
        "read" => stream("znwz"),
        "write" => stream("znrz"),
        "time" => stream("nw"),
        "clock_gettime" | "fstat" => stream("nnw"),
        "stat" | "lstat" => stream("nrw"),
        "_ZSt11_Hash_bytesPKvmm" => leaf("zrzz", READS, None),
        "_ZNKSt8__detail20_Prime_rehash_policy11_M_next_bktEm" => leaf("zwz", WRITES, None),
        "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l" | "_ZNSo5writeEPKcl" => {
            stream("pprz")
        }
        _ if let Some(member) = name.strip_prefix(STRING) => stream(match member {
            "9_M_createERmm" => "pwwz",
            "9_M_appendEPKcm" => "pprz",
            "9_M_assignERKS4_" => "vwr",
            "9_M_mutateEmmPKcm" => "vwzzrz",
            "10_M_replaceEmmPKcm" => "ppzzrz",
            _ => return None,
        }),
        _ => return None,
    })
}

/// Adds what a letter promises to a parameter or a result, if it is of that kind.
fn apply(module: &Module, letter: u8, param: &mut Param) -> Option<()> {
    let fits = match letter {
        b'n' => param.ty.is_int(),
        b'z' => param.ty == module.size_type(),
        b'f' => matches!(param.ty, Type::F32 | Type::F64),
        _ => param.ty == module.ptr_type(),
    };
    param.flags |= match letter {
        b'a' => ParamFlags::NO_ALIAS,
        b'x' => ParamFlags::NO_CAPTURE | ParamFlags::ALLOCATED_POINTER,
        b'r' => ParamFlags::NO_CAPTURE | ParamFlags::NO_WRITE,
        b'R' => ParamFlags::NO_WRITE,
        b'w' => ParamFlags::NO_CAPTURE,
        _ => ParamFlags::empty(),
    };
    fits.then_some(())
}

fn annotated(module: &Module, id: SymbolId) -> Option<(Signature, Option<Routine>)> {
    let (symbol, function) = (&module[id], module[id].as_function()?);
    let (letters, memory, flags, routine) = describe(&symbol.name)?;
    let mut signature = module.signatures[function.signature].clone();
    let attributes = &module.attributes[function.attributes];
    let is_disowned =
        attributes.get("no-builtins").or(attributes.get(&format!("no-builtin-{}", symbol.name))).is_some();
    let (result, params) = letters.as_bytes().split_first()?;
    let has_shape = signature.params.len() == params.len() && signature.results.len() == usize::from(*result != b'v');
    let is_pure = matches!(routine, Some(Routine::Pure(_) | Routine::SquareRoot | Routine::Power));
    (has_shape && (!function.has_body || symbol.name.starts_with(STRING)) && !is_disowned).then_some(())?;
    (!is_pure || signature.params.iter().all(|param| param.ty == signature.results[0].ty)).then_some(())?;
    signature.results.iter_mut().try_for_each(|param| apply(module, *result, param))?;
    signature.params.iter_mut().zip(params).try_for_each(|(param, &letter)| apply(module, letter, param))?;
    if flags.contains(FnFlags::FREES) || routine == Some(Routine::Delete) {
        signature.params[0].flags |= ParamFlags::HIDES_CONTENTS;
    }
    signature.memory &= memory;
    signature.flags |= flags;
    Some((signature, routine))
}

/// Finds the routines that the module declares, and if `annotates`, adds what they promise to their signatures.
pub fn recognize(module: &mut Module, annotates: bool) -> IdVec<SymbolId, Option<Routine>> {
    let mut routines = IdVec::filled(module.symbol_count(), None);
    for id in routines.ids() {
        if let Some(name) = module[id].intrinsic() {
            let has = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
            routines[id] = match () {
                () if has(&["is.constant"]) => Some(Routine::IsConstant),
                () if has(&["objectsize"]) => Some(Routine::ObjectSize),
                () => has(&["localescape", "addressofreturnaddress", "eh.return", "eh.unwind.init", "eh.sjlj"])
                    .then_some(Routine::OwnFrame),
            };
        } else if module[id].name.starts_with("gc.") && module[id].as_function().is_some() {
            routines[id] = Some(if &*module[id].name == "gc.alloc" { Routine::Collected } else { Routine::Runtime });
            if routines[id] == Some(Routine::Collected) && annotates {
                let mut signature = module.signature_of(id).clone();
                signature
                    .results
                    .iter_mut()
                    .filter(|result| result.ty.is_pointer())
                    .for_each(|result| result.flags |= ParamFlags::NONNULL | ParamFlags::NO_ALIAS);
                set_signature(module, id, &signature);
            }
            if module[id].is_defined() {
                module[id].keep = module[id].keep.max(planish_ir::Keep::InObject);
            }
        } else if ["__rust_alloc", "__rust_alloc_zeroed"].iter().any(|name| module[id].name.ends_with(name)) {
            routines[id] = Some(Routine::AllocateAligned);
        } else if let Some((signature, routine)) = annotates.then(|| annotated(module, id)).flatten() {
            routines[id] = routine;
            set_signature(module, id, &signature);
        }
    }
    routines
}

pub fn set_signature(module: &mut Module, id: SymbolId, signature: &Signature) {
    let signature = module.signatures.intern(signature);
    if let SymbolKind::Function(function) = &mut module[id].kind {
        function.signature = signature;
    }
}
