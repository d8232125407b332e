//! Renders two versions of a generated Markdown document, and compares the results.

use std::fmt::Write;

use pulldown_cmark::{Options, Parser, html};
use similar::TextDiff;

fn document(edit_period: u64) -> String {
    let (mut state, mut text) = (1u64, String::new());
    for section in 0..4000u64 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let (a, b) = (state >> 50, (state >> 33) % 1000 + u64::from(section % edit_period == 0));
        writeln!(text, "## Part {section}\n\nSome *text* with **{a}** & `code {b}`, and [a link](/page/{a}).\n").unwrap();
        writeln!(text, "- one {a}\n  - two <{b}>\n\n> quoted ~~{b}~~\n\n| x | y |\n|---|---|\n| {a} | {b} |\n").unwrap();
    }
    text
}

fn render(text: &str) -> String {
    let mut page = String::new();
    html::push_html(&mut page, Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH));
    page
}

#[unsafe(no_mangle)]
pub extern "C" fn main() -> i32 {
    for period in 10..40 {
        let (old, new) = (render(&document(7)), render(&document(period)));
        let patch = TextDiff::from_lines(&old, &new).unified_diff().to_string();
        println!("{} {} {}", old.len(), new.len(), patch.len());
    }
    0
}
