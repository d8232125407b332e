//! Writes out every safepoint's live references and their relocations, for tools that want LLVM's explicit form.

use planish_ir::{
    Block, Builder, Cfg, Error, Function, Kind, Module, Op, Param, ParamFlags, Program, RELOCATED, Result, Site, Tail,
    Value,
};
use rustc_hash::FxHashMap;

use crate::edit::{edit_call, is_reference, placed};
use crate::lives::{END, Map, Point, Use};
use crate::{Bases, is_collected, is_safepoint};

pub fn make_explicit(program: &mut Program) -> Result<()> {
    let module = &program.module;
    for body in program.bodies.iter_mut().flatten().filter(|body| is_collected(module, body.symbol)) {
        rewrite(module, body).map_err(|error| error.in_function(&module[body.symbol].name))?;
    }
    Ok(())
}

fn rewrite(module: &Module, function: &mut Function) -> Result<()> {
    let is_wrapped = |function: &Function, value: Value| {
        is_safepoint(module, function, value)
            && !(function[value].op == Op::Call && function[value].tail() == Tail::Must)
    };
    let safepoints: Vec<Value> = function.placed().filter(|&value| is_wrapped(function, value)).collect();
    for &call in &safepoints {
        let signature = &module.signatures[function[call].signature()];
        if signature.variadic_after.is_some() && !signature.results.is_empty() {
            return Err(Error::unsupported("in LLVM's explicit form, a variadic safepoint with a result"));
        }
    }
    separate_landing_pads(function, &safepoints)?;
    let mut cfg = Cfg::default();
    cfg.compute(function);
    let mut bases = Bases::default();
    bases.compute(function, cfg.order());
    let live = live_references(function, &bases, &Map::new(function, |value| is_wrapped(function, value)))?;

    // Each relocation, with its statepoint and the original of its reference.
    let mut relocations = Vec::new();
    for &call in &safepoints {
        let references = live.get(&call).map_or(&[][..], |references| references);
        let mut listed: Vec<Value> =
            references.iter().flat_map(|&reference| [reference, bases.of(reference)]).collect();
        listed.sort_unstable();
        listed.dedup();
        let ty = planish_ir::Type::reference(module.pointer_bits);
        edit_call(module, function, call, |signature, operands| {
            signature.site = Some(Site { is_explicit: true, ..signature.site.unwrap_or_default() });
            operands.extend(listed.into_iter().map(|value| (value, Param { flags: ParamFlags::GC_LIVE, ..ty.into() })));
        });
        for next in continuations(function, call) {
            for &reference in references {
                let mut builder = Builder::before(module, function, next);
                let marker =
                    builder.call_runtime(&format!("llvm.{RELOCATED}.0"), &[ty], &[reference, bases.of(reference)]);
                relocations.push((marker, call, reference));
            }
        }
    }
    rename(function, &relocations);
    Ok(())
}

/// The instructions that control goes on to after a call and its results.
fn continuations(function: &Function, call: Value) -> Vec<Value> {
    let after = std::iter::successors(function.next(call), |&value| function.next(value));
    let successors = function
        .block_of(call)
        .filter(|_| function[call].op != Op::Call)
        .into_iter()
        .flat_map(|block| function.successors(block));
    after
        .filter(|&value| function[value].op != Op::Extract)
        .take(1)
        .chain(successors.map(|block| function.body_start(block)))
        .collect()
}

/// Gives each invoke a landing pad of its own, whose value LLVM replaces with a token.
fn separate_landing_pads(function: &mut Function, safepoints: &[Value]) -> Result<()> {
    let unwind_target = |function: &Function, invoke: Value| {
        function.block_of(invoke).map(|from| (from, function.edges(from)[1].target))
    };
    let invokes = safepoints.iter().filter(|&&call| function[call].op == Op::Invoke);
    let shared: FxHashMap<Block, Value> = invokes
        .filter_map(|&invoke| unwind_target(function, invoke))
        .map(|(_, to)| (to, function.landing_pad(to)))
        .collect();
    for value in placed(function) {
        let is_shared_pad =
            |operand: Value| function.block_of(operand).is_some_and(|block| shared.get(&block) == Some(&operand));
        if function.operands(value).iter().copied().any(is_shared_pad) {
            return Err(Error::unsupported(
                "in LLVM's explicit form, a safepoint whose landing pad uses the exception",
            ));
        }
        let edge = (function[value].op == Op::Invoke).then(|| unwind_target(function, value)).flatten();
        if let Some((from, to, &pad)) = edge.and_then(|(from, to)| Some((from, to, shared.get(&to)?))) {
            let (own, clauses) = (function.split_edge(from, to), function.operands(pad).to_vec());
            let copy = function.list_inst(Op::LandingPad, function.ty(pad), &clauses).with_aux(function[pad].aux);
            function.insert_before(function.terminator(own), copy);
        }
    }
    shared.into_values().for_each(|pad| function.remove(pad));
    Ok(())
}

/// The references that are live across each safepoint. A derived pointer keeps its base alive there.
fn live_references(function: &Function, bases: &Bases, map: &Map) -> Result<FxHashMap<Value, Vec<Value>>> {
    let mut uses = map.uses(function, |value| function.ty(value).kind() == Kind::Ref);
    let mut live: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for wants_bases in [false, true] {
        for value in function.values().filter(|&value| (bases.of(value) == value) == wants_bases) {
            let Some(own) = uses.remove(&value) else { continue };
            let defined = map.point(function, value);
            for (call, _) in map.crossings(defined, &map.life(defined, own)) {
                if !is_reference(function, value) {
                    return Err(Error::unsupported(
                        "in LLVM's explicit form, a vector of references across a safepoint",
                    ));
                }
                live.entry(call).or_default().push(value);
                if !wants_bases && !function[bases.of(value)].op.is_constant() {
                    uses.entry(bases.of(value)).or_default().push(Use {
                        user: call,
                        operand: 0,
                        at: map.point(function, call),
                    });
                }
            }
        }
    }
    Ok(live)
}

/// Makes each use of a relocated reference a use of its latest relocation, with phis where paths merge.
fn rename(function: &mut Function, relocations: &[(Value, Value, Value)]) {
    let map = Map::new(function, |_| false);
    let statepoint_of: FxHashMap<Value, Value> = relocations.iter().map(|&(marker, call, _)| (marker, call)).collect();
    let mut versions: FxHashMap<Value, Vec<(Block, u32, Value)>> = FxHashMap::default();
    for &(marker, _, original) in relocations {
        let Point { block, position } = map.point(function, marker);
        versions.entry(original).or_default().push((block, position, marker));
    }
    let mut uses: Vec<_> = map.uses(function, |value| versions.contains_key(&value)).into_iter().collect();
    uses.sort_unstable_by_key(|&(value, _)| value);
    for (original, mut uses) in uses {
        // A relocation names the value that its statepoint was given.
        for at in &mut uses {
            at.at = statepoint_of.get(&at.user).map_or(at.at, |&call| map.point(function, call));
        }
        let defined = map.point(function, original);
        let mut versions = versions.remove(&original).unwrap_or_default();
        versions.push((defined.block, defined.position, original));
        versions.sort_unstable();
        let mut blocks: Vec<Block> =
            map.life(defined, uses.iter().copied()).into_keys().filter(|&block| block != defined.block).collect();
        blocks.sort_unstable_by_key(|&block| map.cfg.position(block));
        let mut on_entry: FxHashMap<Block, Value> = FxHashMap::default();
        let latest = |on_entry: &FxHashMap<Block, Value>, Point { block, position }: Point| {
            let earlier =
                versions[..versions.partition_point(|&(at, index, _)| (at, index) < (block, position))].last();
            earlier.filter(|version| version.0 == block).map_or_else(|| on_entry[&block], |version| version.2)
        };
        for &block in &blocks {
            let value = match *map.cfg.predecessors(block) {
                [from] => latest(&on_entry, Point { block: from, position: END }),
                _ => {
                    let phi = function.phi_inst(function.ty(original), []);
                    function.insert_before(function.first(block).unwrap_or_default(), phi)
                }
            };
            on_entry.insert(block, value);
        }
        for &block in blocks.iter().filter(|&&block| map.cfg.predecessors(block).len() > 1) {
            let incoming = map
                .cfg
                .predecessors(block)
                .iter()
                .map(|&from| (from, latest(&on_entry, Point { block: from, position: END })));
            function.set_incoming(on_entry[&block], incoming);
        }
        for at in uses {
            function.operands_mut(at.user)[at.operand] = latest(&on_entry, at.at);
        }
    }
}
