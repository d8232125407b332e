//! The page of `planish explore`, in a real browser.

mod browser;
#[path = "../common/mod.rs"]
mod common;

use browser::Browser;
use common::{Project, assert_has};

#[test]
fn the_panes_follow_the_pointer_and_the_keyboard() {
    let project = Project::new(&[("render.cpp", include_str!("../../../../examples/render.cpp"))]);
    project.run("planish explore render.cpp");
    let page = &mut Browser::open(&project, "render.html");
    page.wait_for_function("render");

    page.point_at("#source .row[data-line='20']");
    assert_has(&page.text(".lit"), &["total += weights[i] * options.height;", "mul nsw i32", "imul"]);
    assert!(!page.text(".lit").contains("draw"));

    page.press("c");
    let is_escape = |_| (page.press("r"), page.text("#chain").starts_with("escape")).1;
    assert!((0..9).any(is_escape), "there is no remark about the escape");
    assert_has(&page.text("#chain .step"), &["options escapes", "render.cpp:11", "watch(&options);"]);
    page.point_at("#source .row[data-line='19']");
    assert_has(&page.text("#clangs .lit"), &["idiv", "draw"]);
    page.screenshot("light.png");

    page.press(&["["; 40].join(" "));
    assert_eq!(page.text("#pass :checked"), "1. input\n");
    page.press("]");
    assert_has(&page.text("#ir .removed"), &["alloca", "load i32"]);
    assert_has(&page.text("#ir .added"), &["phi i32"]);
    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.evaluate(background);
    page.press("d");
    assert_ne!(page.evaluate(background), light);
    page.screenshot("dark.png");

    page.press("/ e x p o");
    page.wait_for_function("exponent");
    assert_eq!(page.text("#functions > :not([hidden]) span"), "exponent\n");
    page.press("Enter Tab Tab Tab ArrowDown ArrowDown");
    assert_has(&page.text("#ours [aria-selected], #source .lit"), &["return bits >> 23 & 0xff;", "%edi"]);
    for (target, instruction) in [("AArch64", "ubfx"), ("RISC-V", "srl"), ("MRISC32", "ebfu")] {
        page.press("t");
        assert_has(&page.text("#targets [aria-pressed=true], #ours"), &[target, instruction]);
    }
    assert_has(&page.text("#clangs"), &["clang has no MRISC32"]);
    assert!(page.complaints.is_empty(), "{:#?}", page.complaints);
}

#[test]
fn names_and_source_stay_text_and_safepoints_show_their_references() {
    const NAME: &str = "</script><!--<img src=x onerror=alert(1)>`<b>é";
    let source = format!("int f(int x) __asm__(\"{NAME}\");\nint f(int x) {{ return x + 1; /* {NAME} */ }}");
    let managed = "declare void @work()\ndefine ptr addrspace(1) @keep(ptr addrspace(1) %x) gc \"statepoint-example\" {
        call void @work()\n ret ptr addrspace(1) %x }";
    let project = Project::new(&[("<i>.c", &source), ("managed.ll", managed)]);
    project.run("planish explore '<i>.c' --also -o names.html; planish explore managed.ll --also --no-clang");

    let mut page = Browser::open(&project, "names.html");
    page.wait_for_function(NAME);
    ["#functions", "#source", "#ours"].into_iter().for_each(|pane| assert_has(&page.text(pane), &[NAME]));
    assert_eq!((page.text("#title"), page.text("img, i, main b, h2 *")), ("<i>.c\n".to_owned(), String::new()));
    assert!(page.complaints.is_empty(), "{:#?}", page.complaints);
    drop(page);

    let mut page = Browser::open(&project, "managed.html");
    page.wait_for_function("keep");
    assert_eq!(page.text("#ours .reference"), "[rsp+0]\n");
    assert_has(&page.text("#source"), &["no debug information"]);
}
