//! Draws charts side by side, as PNG or SVG.

use std::io::Cursor;
use std::ops::Range;

use anyhow::{Result, anyhow};
use image::{ImageFormat, RgbImage, imageops};
use plotters::coord::Shift;
use plotters::prelude::*;

use super::curves::Point;

const FONT: &str = "sans-serif";
const CHART: [u32; 2] = [640, 420];
const MAX_COLUMNS: usize = 3;
/// Plotters does not antialias thick lines, so a PNG is supersampled by this factor.
const OVERSAMPLING: u32 = 3;
/// Okabe and Ito's colours, which the colour-blind can tell apart, and then a few more.
const COLOURS: [u32; 10] =
    [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x882255, 0x999933, 0x888888];

pub(super) struct Line {
    pub(super) label: String,
    /// Lines of the same number have the same colour.
    pub(super) colour: usize,
    pub(super) points: Vec<Point>,
}

pub(super) struct Chart {
    pub(super) title: String,
    pub(super) lines: Vec<Line>,
}

pub(super) struct Figure {
    pub(super) charts: Vec<Chart>,
    pub(super) axes: [&'static str; 2],
}

impl Figure {
    pub(super) fn svg(&self) -> Result<Vec<u8>> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.size(1)).into_drawing_area(), 1)?;
        Ok(text.into_bytes())
    }

    pub(super) fn png(&self) -> Result<Vec<u8>> {
        let (large, (width, height)) = (self.size(OVERSAMPLING), self.size(1));
        let (mut image, mut png) = (RgbImage::new(large.0, large.1), Cursor::new(Vec::new()));
        self.draw(BitMapBackend::with_buffer(&mut image, large).into_drawing_area(), OVERSAMPLING)?;
        imageops::thumbnail(&image, width, height).write_to(&mut png, ImageFormat::Png)?;
        Ok(png.into_inner())
    }

    /// Rows and columns.
    fn grid(&self) -> (usize, usize) {
        let rows = self.charts.len().div_ceil(MAX_COLUMNS);
        (rows, self.charts.len().div_ceil(rows))
    }

    fn size(&self, scale: u32) -> (u32, u32) {
        let (rows, columns) = self.grid();
        (CHART[0] * scale * columns as u32, CHART[1] * scale * rows as u32)
    }

    fn draw<B: DrawingBackend<ErrorType: 'static>>(&self, page: DrawingArea<B, Shift>, scale: u32) -> Result<()> {
        // Built in, because a server may have no fonts at all.
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the built-in font is damaged"))?;
        page.fill(&WHITE)?;
        for (chart, area) in self.charts.iter().zip(page.split_evenly(self.grid())) {
            chart.draw(&area, self.axes, scale)?;
        }
        Ok(page.present()?)
    }
}

impl Chart {
    fn draw<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<B, Shift>,
        [x_label, y_label]: [&str; 2],
        scale: u32,
    ) -> Result<()> {
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let xs = extent(points().map(|point| point.x).chain([0.0]), 0.0);
        let ys = extent(points().flat_map(|point| point.interval.unwrap_or([point.mean; 2])), 0.04);
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, (FONT, 20 * scale))
            .margin(10 * scale)
            .margin_right(24 * scale)
            .x_label_area_size(44 * scale)
            .y_label_area_size(68 * scale)
            .build_cartesian_2d(xs, ys)?;
        chart
            .configure_mesh()
            .x_desc(x_label)
            .y_desc(y_label)
            .x_labels(8)
            .y_labels(8)
            .x_label_formatter(&|&x| tick_label(x))
            .y_label_formatter(&|&y| tick_label(y))
            .label_style((FONT, 15 * scale))
            .set_all_tick_mark_size(4 * scale)
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 228, 228).stroke_width(scale))
            .axis_style(BLACK.stroke_width(scale))
            .draw()?;
        for Line { label, colour, points } in &self.lines {
            let [_, red, green, blue] = COLOURS[colour % COLOURS.len()].to_be_bytes();
            let colour = RGBColor(red, green, blue);
            let edge = |side: usize| points.iter().filter_map(move |point| Some((point.x, point.interval?[side])));
            chart.draw_series([Polygon::new(edge(0).chain(edge(1).rev()).collect::<Vec<_>>(), colour.mix(0.18))])?;
            // A single evaluation makes no line.
            chart
                .draw_series(points.last().map(|last| Circle::new((last.x, last.mean), 3 * scale, colour.filled())))?;
            let (stroke, key_length) = (colour.stroke_width(2 * scale), 18 * scale as i32);
            chart
                .draw_series(LineSeries::new(points.iter().map(|point| (point.x, point.mean)), stroke))?
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + key_length, y)], stroke));
        }
        Ok(chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .label_font((FONT, 15 * scale))
            .legend_area_size(26 * scale)
            .margin(8 * scale)
            .background_style(WHITE.mix(0.8))
            .draw()?)
    }
}

/// Never empty, even for one value.
fn extent(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let [low, high] =
        values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)]);
    let is_level = high - low <= 1e-9 * high.abs().max(1e-3);
    let margin = if is_level { 0.05 * high.abs().max(1.0) } else { margin * (high - low) };
    low - margin..high + margin
}

/// A tick label, with an SI prefix if it is long.
fn tick_label(number: f64) -> String {
    // The least number that takes each unit. Four digits are short enough as they are.
    const UNITS: [(f64, f64, &str); 3] = [(1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
    let (_, unit, prefix) = UNITS.into_iter().find(|&(least, ..)| number.abs() >= least).unwrap_or((0.0, 1.0, ""));
    // Adding zero turns −0 into 0.
    format!("{}{prefix}", (number / unit * 1e4).round() / 1e4 + 0.0)
}

#[cfg(test)]
mod tests {
    use super::tick_label;

    #[test]
    fn long_numbers_on_an_axis_take_a_unit() {
        let labels = [-0.0, 0.25, 9999.0, -12_500.0, 2e6, 3e9].map(tick_label);
        assert_eq!(labels, ["0", "0.25", "9999", "-12.5k", "2M", "3G"]);
    }
}
