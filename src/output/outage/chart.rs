//! Draws request rates as SVG. No text of the user's goes into a chart.

use anyhow::Result;
use plotters::prelude::*;

use super::with_commas;

const SIZE: (u32, u32) = (540, 220);
/// A longer outage is drawn with the busiest second of each stretch.
const MOST_POINTS: usize = 600;
/// The page's style sheet has the same two, which differ in lightness as well as in hue.
const WRITTEN: RGBColor = RGBColor(0xe0, 0x6c, 0x2b);
const RECOMMENDED: RGBColor = RGBColor(0x17, 0x4a, 0x8c);
const GRID: RGBColor = RGBColor(0xe6, 0xe8, 0xeb);
const LABELS: RGBColor = RGBColor(0x55, 0x5c, 0x66);

/// Both have the requests of each second. `top` is the most that the chart must hold.
pub(super) fn render(written: &[u64], recommended: &[u64], top: u64) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let (unit, name) = if written.len() > 180 {
        (60.0, "min")
    } else {
        (1.0, "s")
    };
    let mut chart = ChartBuilder::on(&area)
        .margin_top(8)
        .margin_right(24)
        .x_label_area_size(24)
        .y_label_area_size(72)
        .build_cartesian_2d(
            0.0..written.len() as f64 / unit,
            0.0..top.max(5) as f64 * 1.05,
        )?;
    (chart.configure_mesh())
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(LABELS)
        .label_style(("sans-serif", 15, &LABELS))
        .x_labels(7)
        .y_labels(5)
        .x_label_formatter(&|time| format!("{time} {name}"))
        .y_label_formatter(&|requests| with_commas(requests.round() as u64))
        .draw()?;
    let steps = |rate: &[u64]| {
        let width = rate.len().div_ceil(MOST_POINTS);
        let corners = rate.chunks(width).enumerate().flat_map(|(index, stretch)| {
            let most = stretch.iter().copied().max().unwrap_or_default();
            [0, stretch.len()].map(|inside| ((index * width + inside) as f64 / unit, most as f64))
        });
        corners.collect::<Vec<_>>()
    };
    chart.draw_series(AreaSeries::new(steps(written), 0.0, WRITTEN.mix(0.75)))?;
    chart.draw_series(LineSeries::new(
        steps(recommended),
        RECOMMENDED.stroke_width(2),
    ))?;
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
