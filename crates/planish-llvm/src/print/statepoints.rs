//! Operand bundles, explicit statepoints with their results and relocations, and slots that hold references.

use std::fmt::Write;

use planish_ir::{Block, Function, Module, Op, ParamFlags, RELOCATED, Signature, Site, Type, Value};

use super::signature::{group_type, groups, result_type};
use super::{Printer, put};

/// The type of a slot: bytes, with references where it has them.
pub fn slot_type(module: &Module, body: &Function, slot: Value) -> String {
    let (size, reference) = (body[slot].word(), Type::reference(module.pointer_bits));
    let (mut fields, mut end) = (String::new(), 0);
    for &offset in body[slot].reference_offsets(module) {
        _ = write!(fields, "[{} x i8], {reference}, ", u64::from(offset) - end);
        end = u64::from(offset + reference.bytes());
    }
    if fields.is_empty() {
        format!("[{size} x i8]")
    } else {
        format!("<{{ {fields}[{} x i8] }}>", size.saturating_sub(end))
    }
}

/// The attributes that a call which is not a `gc.statepoint` has for its site.
pub fn site_attributes(site: Site) -> String {
    let id = (site.id != Site::default().id).then(|| format!(" \"statepoint-id\"=\"{}\"", site.id));
    let bytes = (site.patch_bytes != 0).then(|| format!(" \"statepoint-num-patch-bytes\"=\"{}\"", site.patch_bytes));
    id.into_iter().chain(bytes).collect()
}

impl Printer<'_> {
    /// The bundles of a call, in brackets, or nothing.
    pub(super) fn bundles(&self, body: &Function, call: Value) -> String {
        let signature = &self.module.signatures[body[call].signature()];
        let Some(site) = signature.site else { return String::new() };
        let kinds = [
            ("deopt", ParamFlags::DEOPT, site.has_deopt),
            ("gc-transition", ParamFlags::TRANSITION, site.has_transition),
            ("gc-live", ParamFlags::GC_LIVE, false),
        ];
        let bundles = kinds.into_iter().filter_map(|(tag, flag, is_present)| {
            let operands = bundle(body, call, signature, flag);
            (is_present || !operands.is_empty()).then(|| format!("\"{tag}\"({})", self.typed_list(body, &operands)))
        });
        let bundles = bundles.collect::<Vec<_>>().join(", ");
        if bundles.is_empty() { bundles } else { format!(" [ {bundles} ]") }
    }

    /// The explicit statepoint that ends the only predecessor of `block`.
    pub(super) fn statepoint_into(&self, body: &Function, block: Block) -> Option<Value> {
        let &[from] = self.cfg.predecessors(block) else { return None };
        Some(body.terminator(from)).filter(|&call| body.site(self.module, call).is_some_and(|site| site.is_explicit))
    }

    /// Prints a statepoint up to its bundles. `arguments` are the operands of the call that it wraps.
    pub(super) fn statepoint(&mut self, body: &Function, call: Value, site: Site, arguments: &[String]) {
        let signature = &self.module.signatures[body[call].signature()];
        let named =
            &signature.params[..signature.variadic_after.map_or(signature.arguments().len(), |named| named as usize)];
        let params = groups(named).map(group_type).chain(signature.variadic_after.map(|_| "...".to_owned()));
        let ty = format!("{} ({})", result_type(signature), params.collect::<Vec<_>>().join(", "));
        let (kind, callee) =
            (if body[call].op == Op::Call { "call" } else { "invoke" }, self.operand(body, body.operands(call)[0]));
        put!(self, "  %{call:?}.token = {kind}");
        let wrapper = Signature { convention: signature.convention, ..Signature::runtime([], &[Type::TOKEN]) };
        self.result(&self.module.signatures[self.module.signatures.intern(&wrapper)]);
        put!(
            self,
            " (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 {}, i32 {}",
            site.id,
            site.patch_bytes
        );
        put!(self, ", ptr elementtype({ty}) {callee}, i32 {}, i32 {}", arguments.len(), u8::from(site.has_transition));
        for (group, argument) in groups(signature.arguments()).zip(arguments) {
            self.text.push_str(", ");
            self.param(group, signature);
            put!(self, " {argument}");
        }
        self.text.push_str(", i32 0, i32 0)");
    }

    /// Prints the line that gives a statepoint's result its name, if it has one.
    pub(super) fn statepoint_result(&mut self, body: &Function, call: Value) {
        if body.ty(call) != Type::VOID {
            let ty = result_type(&self.module.signatures[body[call].signature()]);
            put!(self, "  %{call:?} = call {ty} @llvm.experimental.gc.result(token %{call:?}.token)\n");
        }
    }

    /// Prints `value` as a `gc.relocate`, if it stands for one.
    pub(super) fn relocation(&mut self, body: &Function, block: Block, value: Value) -> bool {
        if !body.intrinsic(self.module, value).is_some_and(|name| name.starts_with(RELOCATED)) {
            return false;
        }
        let source = self.last_statepoint.filter(|&source| body.block_of(source) == Some(block));
        let call = source.filter(|&source| body[source].op == Op::Call).or_else(|| self.statepoint_into(body, block));
        let Some(call) = call else { return false };
        let token = source
            .filter(|&source| body[source].op == Op::LandingPad)
            .map_or(format!("{call:?}.token"), |pad| format!("{pad:?}"));
        let live = bundle(body, call, &self.module.signatures[body[call].signature()], ParamFlags::GC_LIVE);
        let [derived, base] =
            [1, 2].map(|at| live.iter().position(|&listed| listed == body.operands(value)[at]).unwrap_or(0));
        put!(
            self,
            "  %{value:?} = call coldcc {} @llvm.experimental.gc.relocate(token %{token}, i32 {base}, i32 {derived})",
            body.ty(value)
        );
        true
    }
}

fn bundle(body: &Function, call: Value, signature: &Signature, flag: ParamFlags) -> Vec<Value> {
    let operands = body.operands(call)[1..].iter().zip(&signature.params);
    operands.filter(|(_, param)| param.flags.contains(flag)).map(|(&operand, _)| operand).collect()
}
