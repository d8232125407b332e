//! Draws the first table of `docs/performance.md`, so that the figures are written only once.

use std::fmt::Write;

use crate::{Result, root};

const SIZE: [f64; 2] = [760.0, 380.0];
/// The left, right, top and bottom edges of the plot.
const EDGES: [f64; 4] = [64.0, 730.0, 24.0, 324.0];
/// Compile time, on a logarithmic scale, and run time. Both are over LLVM's.
const COMPILE_TIMES: [f64; 2] = [1.0 / 60.0, 1.25];
const RUN_TIMES: [f64; 2] = [0.0, 1.4];

fn x(compile_time: f64) -> f64 {
    let [low, high] = COMPILE_TIMES;
    EDGES[0] + (EDGES[1] - EDGES[0]) * (compile_time / low).ln() / (high / low).ln()
}

fn y(run_time: f64) -> f64 {
    EDGES[3] + (EDGES[2] - EDGES[3]) * (run_time - RUN_TIMES[0]) / (RUN_TIMES[1] - RUN_TIMES[0])
}

/// The compile time and the run time in a row of the table.
fn point(row: &str) -> Option<[f64; 2]> {
    let mut cells = row.split('|').skip(2).map(|cell| cell.trim_matches([' ', '*', 'x']).parse::<f64>().ok());
    Some([1.0 / cells.next()??, cells.next()??])
}

pub fn run() -> Result<()> {
    let page = std::fs::read_to_string(root().join("docs/performance.md"))?;
    let table = page.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let points: Vec<_> = table.filter_map(point).collect();
    let (&mean, programs) = points.split_last().ok_or("the page has no table of figures")?;

    let ([width, height], [left, right, top, bottom]) = (SIZE, EDGES);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' font-size='14' \
         font-family='sans-serif' text-anchor='middle' fill='#333'>\n<rect width='100%' height='100%' fill='#fff'/>\n"
    );
    let mut texts = vec![
        ([left.midpoint(right), height - 10.0], "Compile time, over LLVM's (logarithmic)".to_owned()),
        ([left + 40.0, top - 8.0], "Run time, over LLVM's".to_owned()),
    ];
    for speedup in [1.0, 2.0, 5.0, 10.0, 20.0, 50.0] {
        let x = x(1.0 / speedup);
        writeln!(svg, "<path d='M{x:.1} {top}V{bottom}' stroke='#ddd'/>")?;
        texts.push(([x, bottom + 20.0], if speedup == 1.0 { "1".into() } else { format!("1/{speedup}") }));
    }
    for run_time in [0.0, 0.25, 0.5, 0.75, 1.0, 1.25] {
        writeln!(svg, "<path d='M{left} {:.1}H{right}' stroke='#ddd'/>", y(run_time))?;
        texts.push(([left - 24.0, y(run_time) + 5.0], format!("{run_time:.2}")));
    }
    let mut dot = |[compile_time, run_time]: [f64; 2], style: &str| {
        writeln!(svg, "<circle cx='{:.1}' cy='{:.1}' {style}/>", x(compile_time), y(run_time))
    };
    programs.iter().try_for_each(|&program| dot(program, "r='4' fill='#1f6feb' opacity='0.4'"))?;
    dot(mean, "r='8' fill='#1f6feb'")?;
    dot([1.0; 2], "r='8' fill='#bc4c00'")?;
    texts.push(([x(mean[0]), y(0.62)], format!("Planish -O2: {} programs and their mean", programs.len())));
    texts.push(([x(0.85), y(0.86)], "LLVM 22 -O2".into()));
    texts.into_iter().try_for_each(|([x, y], text)| writeln!(svg, "<text x='{x:.1}' y='{y:.1}'>{text}</text>"))?;
    Ok(std::fs::write(root().join("docs/performance.svg"), svg + "</svg>\n")?)
}
