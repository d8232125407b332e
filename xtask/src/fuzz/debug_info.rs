//! Gives a module debug information: a line for each instruction, and variables for its slots and many of its values.

use super::outline::{Module, definition, operands, type_before};

/// Numbers from here on are free in every generated module.
const FILE: usize = 1000;
const UNIT: usize = FILE + 1;
const VERSION: usize = FILE + 2;
/// How many variables of each size the values of a function take turns in.
const VARIABLES: usize = 3;

pub fn add(module: &mut Module) {
    let Module { globals, functions } = module;
    globals.extend([
        format!("!llvm.dbg.cu = !{{!{UNIT}}}"),
        format!("!llvm.module.flags = !{{!{VERSION}}}"),
        format!("!{FILE} = !DIFile(filename: \"program.c\", directory: \"\")"),
        format!("!{UNIT} = distinct !DICompileUnit(language: DW_LANG_C11, file: !{FILE}, emissionKind: FullDebug)"),
        format!("!{VERSION} = !{{i32 2, !\"Debug Info Version\", i32 3}}"),
    ]);
    let mut number = 0;
    for (scope, function) in (VERSION + 1..).zip(functions) {
        globals.push(format!(
            "!{scope} = distinct !DISubprogram(name: \"f{scope}\", file: !{FILE}, line: {number}, \
             type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !{UNIT})"
        ));
        function.header.insert_str(function.header.len() - 1, &format!("!dbg !{scope} "));
        for block in &mut function.blocks {
            for line in std::mem::take(&mut block.lines) {
                number += 1;
                let location = format!("!DILocation(line: {number}, scope: !{scope})");
                let record = |kind: &str, operand: String, name: String, bits: usize| {
                    let ty = format!("!DIBasicType(name: \"u{bits}\", size: {bits}, encoding: DW_ATE_unsigned)");
                    let variable = format!("!DILocalVariable(name: \"{name}\", scope: !{scope}, type: {ty})");
                    format!("#dbg_{kind}({operand}, {variable}, !DIExpression(), {location})")
                };
                let variable = |bits| format!("v{}_{bits}", number % VARIABLES);
                let value = first_operand(&line).map(|(operand, bits)| record("value", operand, variable(bits), bits));
                block.lines.extend(value);
                block.lines.push(format!("{line}, !dbg {location}"));
                let declared = |(name, bits)| record("declare", format!("ptr {name}"), format!("s{number}"), bits);
                block.lines.extend(slot(&line).map(declared));
            }
        }
    }
}

/// With its type, and its size in bits.
fn first_operand(line: &str) -> Option<(String, usize)> {
    let name = operands(line).next()?;
    let ty = type_before(line, name)?;
    Some((format!("{ty} {name}"), bits(ty)?))
}

/// The name and the size of what an `alloca` makes.
fn slot(line: &str) -> Option<(&str, usize)> {
    let (name, rest) = definition(line);
    Some((name?, bits(rest.strip_prefix("alloca ")?.split(", align ").next()?)?))
}

/// The size of a type, unless it is a structure or a rare float.
fn bits(ty: &str) -> Option<usize> {
    if let Some((count, element)) = ty.strip_prefix(['<', '[']).and_then(|rest| rest.split_once(" x ")) {
        return Some(count.parse::<usize>().ok()? * bits(element.strip_suffix(['>', ']'])?)?);
    }
    match ty {
        "float" => Some(32),
        "double" | "ptr addrspace(1)" => Some(64),
        _ => ty.strip_prefix('i')?.parse().ok().map(|bits: usize| bits.next_multiple_of(8)),
    }
}
