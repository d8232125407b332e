//! Programs for MRISC32, run on the emulator. Clang has no such target, so the references are built for this machine.

#[expect(dead_code)]
mod common;

use common::Project;

const FIELDS: &str = r#"
template <class To, class From> static To same_bits(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}
extern "C" unsigned exponent_of(float value) { return (same_bits<unsigned>(value) >> 23) & 0xff; }
extern "C" float with_exponent(float value, unsigned exponent) {
  constexpr unsigned field = 0xffu << 23;
  return same_bits<float>((same_bits<unsigned>(value) & ~field) | ((exponent << 23) & field));
}
"#;

#[test]
fn a_field_of_a_float_takes_one_instruction() {
    let assembly = Project::new(&[("a.cpp", FIELDS)]).run("planish compile --target mrisc32 --emit asm a.cpp -o -");
    let lines = assembly.lines().filter_map(|line| line.strip_prefix('\t')).filter(|line| !line.starts_with('.'));
    let instructions: Vec<_> = lines.map(|line| line.replace('\t', " ")).collect();
    assert_eq!(instructions, ["ebfu r1, r1, #<23:8>", "ret", "ibf r1, r2, #<23:8>", "ret"]);
}

#[track_caller]
fn agrees_with_clang(name: &str, source: &str) {
    let project = Project::new(&[(name, source)]);
    let finish = "one two || echo status $?";
    let expected =
        project.run(&format!("clang-22 -w -funsigned-char -ffp-contract=off {name} -lm -lstdc++; ./a.out {finish}"));
    assert!(expected.lines().count() > 1, "{expected}");
    for level in ["-O0", "-O2"] {
        let run = format!("planish run --target mrisc32 --verify-each {level}");
        assert_eq!(project.run(&format!("{run} --save saved {name} -- {finish}")), expected, "at {level}");
        assert_eq!(project.run(&format!("{run} saved -- {finish}")), expected, "saved at {level}");
    }
}

#[test]
fn wide_integers_and_floats() {
    agrees_with_clang("numbers.c", include_str!("mrisc32/numbers.c"));
}

#[test]
fn calls_frames_and_the_library() {
    agrees_with_clang("calls.c", include_str!("mrisc32/calls.c"));
}

#[test]
fn classes_and_static_objects() {
    agrees_with_clang("classes.cpp", include_str!("mrisc32/classes.cpp"));
}

#[test]
fn making_room_for_a_call_s_target_loses_no_value() {
    let project = Project::new(&[("a.ll", include_str!("mrisc32/crowded_call.ll"))]);
    project.run("planish compile --target mrisc32 --verify-each -Os a.ll");
}
