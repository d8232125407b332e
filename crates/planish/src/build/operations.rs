//! Constants, arithmetic, conversions and memory.

use planish_ir::{self as ir, Align, Flags, Inst, Op};

use super::{Body, FloatCond, IntCond, Ordering, Rmw, Symbol, Type, Value, check_extent};

/// The most references in one slot.
const MAX_REFERENCES: u32 = 1 << 14;

/// Constants.
impl Body<'_> {
    /// An integer or a [`Type::Bool`]. It must fit the type, as a signed or as an unsigned number.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.int_of(self.lower(ty), value)
    }

    #[track_caller]
    pub(super) fn int_of(&mut self, ty: ir::Type, value: i64) -> Value {
        match ty.is_int() && (ty.bits() >= 64 || value >> ty.bits() == 0 || value >> (ty.bits() - 1) == -1) {
            true => self.floating(|ir| ir.int(ty, value)),
            false => self.fail(format_args!("{value} is no integer of type `{ty}`")),
        }
    }

    /// The [`Type::F32`] or [`Type::F64`] that is nearest to `value`.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let (ty, bits) = match ty {
            Type::F32 => (ir::Type::F32, (value as f32).to_bits().into()),
            Type::F64 => (ir::Type::F64, value.to_bits()),
            _ => return self.fail(format_args!("{ty:?} is no floating-point type")),
        };
        self.floating(|ir| ir.function.word_constant(ty, bits))
    }

    /// Zero, false or null.
    pub fn zero(&mut self, ty: Type) -> Value {
        let ty = self.lower(ty);
        self.floating(|ir| ir.int(ty, 0))
    }

    /// The address of a function or of data.
    #[track_caller]
    pub fn address(&mut self, symbol: Symbol) -> Value {
        match self.symbol(symbol) {
            Some(id) => self.floating(|ir| ir.function.symbol_address(ir.module.ptr_type(), id, 0)),
            None => self.zero(Type::Ptr),
        }
    }
}

/// Defines methods whose operands have one type, and whose result has the type that `$result` makes of that.
macro_rules! operations {
    ($result:expr; $($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, $($operand: Value),*) -> Value {
            let operands = [$(self.operand($operand)),*];
            self.emit(|ir| ir.add(Inst::new(Op::$op, $result(ir.ty(operands[0])), operands)))
        }
    )*};
}

macro_rules! conversions {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, value: Value, ty: Type) -> Value {
            let (value, ty) = (self.operand(value), self.lower(ty));
            self.emit(|ir| ir.cast(Op::$op, ty, value))
        }
    )*};
}

/// Arithmetic.
impl Body<'_> {
    operations! { std::convert::identity;
        /// `a + b`.
        add(a, b) = Add;
        /// `a - b`.
        sub(a, b) = Sub;
        /// `a * b`.
        mul(a, b) = Mul;
        /// Signed `a / b`, rounded toward zero. The least integer over -1 is undefined.
        sdiv(a, b) = SDiv;
        /// Unsigned `a / b`.
        udiv(a, b) = UDiv;
        /// The remainder of [`Body::sdiv`].
        srem(a, b) = SRem;
        /// The remainder of [`Body::udiv`].
        urem(a, b) = URem;
        /// `a & b`.
        and(a, b) = And;
        /// `a | b`.
        or(a, b) = Or;
        /// `a ^ b`.
        xor(a, b) = Xor;
        /// `a << b`.
        shl(a, b) = Shl;
        /// `a >> b`, filled with zeroes.
        lshr(a, b) = LShr;
        /// `a >> b`, filled with the sign.
        ashr(a, b) = AShr;
        /// The lesser, as signed numbers.
        smin(a, b) = SMin;
        /// The greater, as signed numbers.
        smax(a, b) = SMax;
        /// The lesser, as unsigned numbers.
        umin(a, b) = UMin;
        /// The greater, as unsigned numbers.
        umax(a, b) = UMax;
        /// `high` and `low` joined and shifted left, by `amount` modulo their width; the high half of that.
        funnel_left(high, low, amount) = FunnelLeft;
        /// How many bits are set.
        count_ones(a) = CountOnes;
        /// How many zeroes are above the highest one; the width, for zero.
        leading_zeros(a) = LeadingZeros;
        /// How many zeroes are below the lowest one; the width, for zero.
        trailing_zeros(a) = TrailingZeros;
        /// The bytes in reverse order.
        swap_bytes(a) = SwapBytes;
        /// Floating-point `a + b`.
        fadd(a, b) = FAdd;
        /// Floating-point `a - b`.
        fsub(a, b) = FSub;
        /// Floating-point `a * b`.
        fmul(a, b) = FMul;
        /// Floating-point `a / b`.
        fdiv(a, b) = FDiv;
        /// C's `fmod`.
        frem(a, b) = FRem;
        /// C's `fmin`.
        fmin(a, b) = FMinNum;
        /// C's `fmax`.
        fmax(a, b) = FMaxNum;
        /// `a * b + c`, rounded once.
        fma(a, b, c) = Fma;
        /// Floating-point `-a`.
        fneg(a) = FNeg;
        /// The floating-point magnitude.
        fabs(a) = FAbs;
        /// The square root.
        sqrt(a) = Sqrt;
        /// Rounds down to a whole number.
        floor(a) = Floor;
        /// Rounds up to a whole number.
        ceil(a) = Ceil;
    }

    operations! { |_| ir::Type::I1;
        /// Whether signed `a + b` overflows.
        sadd_overflows(a, b) = SAddOverflow;
        /// Whether signed `a - b` overflows.
        ssub_overflows(a, b) = SSubOverflow;
        /// Whether signed `a * b` overflows.
        smul_overflows(a, b) = SMulOverflow;
        /// Whether unsigned `a + b` overflows.
        uadd_overflows(a, b) = UAddOverflow;
        /// Whether unsigned `a * b` overflows.
        umul_overflows(a, b) = UMulOverflow;
    }

    /// Compares integers, pointers or references.
    #[track_caller]
    pub fn compare(&mut self, condition: IntCond, a: Value, b: Value) -> Value {
        let (a, b) = (self.operand(a), self.operand(b));
        self.emit(|ir| ir.icmp(condition, a, b))
    }

    /// Compares floating-point numbers.
    #[track_caller]
    pub fn fcompare(&mut self, condition: FloatCond, a: Value, b: Value) -> Value {
        let (a, b) = (self.operand(a), self.operand(b));
        self.emit(|ir| ir.fcmp(condition, a, b))
    }

    /// One of two values, by a [`Type::Bool`].
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let operands = (self.operand(condition), self.operand(if_true), self.operand(if_false));
        self.emit(|ir| ir.select(operands.0, operands.1, operands.2))
    }
}

/// Conversions.
impl Body<'_> {
    conversions! {
        /// The low bits of an integer.
        trunc = Trunc;
        /// A wider integer, filled with zeroes.
        zext = ZExt;
        /// A wider integer, filled with the sign.
        sext = SExt;
        /// [`Type::F64`] to [`Type::F32`].
        fptrunc = FpTrunc;
        /// [`Type::F32`] to [`Type::F64`].
        fpext = FpExt;
        /// To a signed integer, toward zero.
        fptosi = FpToSInt;
        /// To an unsigned integer, toward zero.
        fptoui = FpToUInt;
        /// To a signed integer as Rust's `as` does: the nearest if it does not fit, and 0 for NaN.
        fptosi_saturating = FpToSIntSat;
        /// A signed integer to the nearest floating-point number.
        sitofp = SIntToFp;
        /// An unsigned integer to the nearest floating-point number.
        uitofp = UIntToFp;
        /// To the integer as wide as a pointer. That of a reference is its address until the next safepoint.
        ptrtoint = PtrToInt;
        /// From the integer as wide as a pointer. A reference that is made so is the start of an object, or else a
        /// tagged value that the collector knows to leave alone.
        inttoptr = IntToPtr;
        /// The same bits as another type of their size.
        bitcast = Bitcast;
    }
}

/// Memory. Plain loads and stores may have any alignment; atomic ones need that of their size.
impl Body<'_> {
    /// The address of a piece of this function's frame, which starts undefined. For references, use
    /// [`Body::reference_slot`].
    #[track_caller]
    pub fn slot(&mut self, bytes: u64, align: u32) -> Value {
        match check_extent(bytes, align) {
            Ok(align) => self.floating(|ir| ir.function.add_slot(ir.module.ptr_type(), bytes, align)),
            Err(error) => self.keep(error),
        }
    }

    /// The address of an array of references in this function's frame. Set each before you read it. The collector
    /// finds and updates them.
    #[track_caller]
    pub fn reference_slot(&mut self, count: u32) -> Value {
        if count > MAX_REFERENCES {
            return self.fail(format_args!("a slot can hold at most {MAX_REFERENCES} references"));
        }
        self.module.state.borrow_mut().is_collected = true;
        self.floating(|ir| {
            let word = ir.module.pointer_bits / 8;
            let offsets = ir.module.masks.intern(&(0..count).map(|index| index * word).collect::<Vec<_>>());
            let slot = ir.function.add_slot(ir.module.ptr_type(), (count * word).into(), Align::of(word.into()));
            ir.function[slot] = ir.function[slot].with_payload(offsets.0);
            slot
        })
    }

    /// The address `bytes` past a pointer or a reference. One into an object moves with it.
    #[track_caller]
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        let address = self.operand(address);
        self.emit(|ir| {
            let bytes = ir.int(ir.module.size_type(), bytes);
            ir.op(Op::PtrAdd, [address, bytes])
        })
    }

    /// The address of the element at the signed `index` in an array whose elements are `stride` bytes apart.
    #[track_caller]
    pub fn element(&mut self, array: Value, index: Value, stride: u32) -> Value {
        let (array, index) = (self.operand(array), self.operand(index));
        self.emit(|ir| {
            let index = ir.resize(index, ir.module.size_type(), true);
            let bytes = ir.op_int(Op::Mul, index, stride.into());
            ir.op(Op::PtrAdd, [array, bytes])
        })
    }

    /// Reads memory. A reference that is read is null or the start of an object.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.atomic_load(ty, address, Ordering::NotAtomic)
    }

    /// Writes memory.
    #[track_caller]
    pub fn store(&mut self, address: Value, value: Value) {
        self.atomic_store(address, value, Ordering::NotAtomic);
    }

    /// Reads memory that other threads may write.
    #[track_caller]
    pub fn atomic_load(&mut self, ty: Type, address: Value, ordering: Ordering) -> Value {
        let (ty, address) = (self.lower(ty), self.operand(address));
        self.access(Inst::new(Op::Load, ty, [address]), ty, ordering)
    }

    /// Writes memory that other threads may use.
    #[track_caller]
    pub fn atomic_store(&mut self, address: Value, value: Value, ordering: Ordering) {
        let operands = [self.operand(address), self.operand(value)];
        self.access(Inst::new(Op::Store, ir::Type::VOID, operands), self.function.ty(operands[1]), ordering);
    }

    /// Combines memory with `value` in one step, and gives what it held before.
    #[track_caller]
    pub fn atomic_update(&mut self, operation: Rmw, address: Value, value: Value, ordering: Ordering) -> Value {
        let operands = [self.operand(address), self.operand(value)];
        let ty = self.function.ty(operands[1]);
        self.access(Inst::new(Op::AtomicRmw, ty, operands).with_payload(operation as u32), ty, ordering)
    }

    /// Stores `new` if memory holds `expected`, and gives what it held before.
    #[track_caller]
    pub fn compare_exchange(&mut self, address: Value, expected: Value, new: Value, ordering: Ordering) -> Value {
        let operands = [self.operand(address), self.operand(expected), self.operand(new)];
        let ty = self.function.ty(operands[1]);
        self.access(Inst::new(Op::CompareExchange, ty, operands), ty, ordering)
    }

    #[track_caller]
    fn access(&mut self, inst: Inst, ty: ir::Type, ordering: Ordering) -> Value {
        let is_aligned = ordering != Ordering::NotAtomic || ty.kind() == ir::Kind::Ref;
        let align = if is_aligned { Align::of(ty.bytes().into()) } else { Align::ONE };
        self.emit(|ir| ir.add(inst.with_aux(align.0).with_flags(Flags::from(ordering))))
    }

    /// Orders this thread's accesses, with `Acquire` or anything stronger.
    #[track_caller]
    pub fn fence(&mut self, ordering: Ordering) {
        self.emit(|ir| ir.add(Inst::new(Op::Fence, ir::Type::VOID, []).with_flags(ordering.into())));
    }

    /// C's `memmove`. `bytes` is as wide as a pointer.
    #[track_caller]
    pub fn copy(&mut self, to: Value, from: Value, bytes: Value) {
        let operands = [self.operand(to), self.operand(from), self.operand(bytes)];
        self.emit(|ir| ir.add(Inst::new(Op::MemMove, ir::Type::VOID, operands)));
    }

    /// C's `memset`, with a [`Type::I8`]. `bytes` is as wide as a pointer.
    #[track_caller]
    pub fn fill(&mut self, to: Value, byte: Value, bytes: Value) {
        let operands = [self.operand(to), self.operand(byte), self.operand(bytes)];
        self.emit(|ir| ir.add(Inst::new(Op::MemSet, ir::Type::VOID, operands)));
    }
}
