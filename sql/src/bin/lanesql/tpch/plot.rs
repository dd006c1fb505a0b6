//! Draws a benchmark's hot times as SVG.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::report::{QueryReport, Report};
use crate::Result;
use crate::output::printable;

const SIZE: (u32, u32) = (900, 420);
const FONT: &str = "sans-serif";

/// Blue and orange can be told apart with any kind of colour vision.
const OURS: RGBColor = RGBColor(0, 114, 178);
const THEIRS: RGBColor = RGBColor(230, 159, 0);
const FAINT: RGBColor = RGBColor(190, 190, 190);

/// Times differ a hundredfold, so the scale is logarithmic, and so they are dots rather than bars.
pub fn draw(report: &Report) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    area.fill(&WHITE)?;
    let device = printable(report.device.as_deref().unwrap_or("no GPU"));
    let title = format!(
        "TPC-H at scale factor {}, {} tables: {device}, {} CPU threads",
        report.scale_factor,
        report.data.name(),
        report.cpu_threads
    );

    let queries = &report.queries;
    let points = |time: fn(&QueryReport) -> Option<f64>| {
        let placed =
            (0..).zip(queries).filter_map(|(at, query)| Some((at, time(query)?.max(0.001))));
        Vec::from_iter(placed)
    };
    let ours = points(|query| Some(query.times.hot_ms));
    let theirs = points(|query| Some(query.baseline.as_ref()?.hot_ms));
    let decades = || ours.iter().chain(&theirs).map(|(_, time)| time.log10());
    let lowest = 10_f64.powf(decades().fold(f64::MAX, f64::min).floor());
    let highest = 10_f64.powf(decades().fold(f64::MIN, f64::max) + 0.8);

    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 20))
        .margin(14)
        .x_label_area_size(26)
        .y_label_area_size(60)
        .build_cartesian_2d(-1..queries.len() as i32, (lowest..highest).log_scale())?;
    let query_at = |at: &i32| Some(format!("Q{}", queries.get(usize::try_from(*at).ok()?)?.query));
    chart
        .configure_mesh()
        .disable_x_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(FAINT.mix(0.4))
        .label_style((FONT, 15))
        .x_labels(queries.len() + 2)
        .x_label_formatter(&|at| query_at(at).unwrap_or_default())
        .y_label_formatter(&|time| format!("{}", (time * 1e3).round() / 1e3))
        .y_desc("Hot time in ms; lower is better")
        .draw()?;

    let above = TextStyle::from((FONT, 14)).pos(Pos::new(HPos::Center, VPos::Bottom));
    for (&our, &their) in ours.iter().zip(&theirs) {
        let speed_up = their.1 / our.1;
        let label = format!("{speed_up:.*}×", usize::from(speed_up < 10.0));
        let top = EmptyElement::at((our.0, our.1.max(their.1)));
        chart.draw_series([PathElement::new([our, their], FAINT.stroke_width(2))])?;
        chart.draw_series([top + Text::new(label, (0, -9), above.clone())])?;
    }
    for (name, points, colour) in [("DataFusion", &theirs, THEIRS), ("lanesql", &ours, OURS)] {
        if !points.is_empty() {
            let total: f64 = points.iter().map(|(_, time)| time).sum();
            chart
                .draw_series(points.iter().map(|&point| Circle::new(point, 5, colour.filled())))?
                .label(format!("{name}: {total:.0} ms in all"))
                .legend(move |(x, y)| Circle::new((x + 10, y), 5, colour.filled()));
        }
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font((FONT, 16))
        .draw()?;
    area.present()?;
    drop((chart, area));
    Ok(svg)
}

#[cfg(test)]
mod tests {
    use super::super::measure::Times;
    use super::super::tables::Data;
    use super::{QueryReport, Report};

    #[test]
    fn a_name_stays_text() {
        let times = |hot_ms| Times { first_ms: 0.0, hot_ms, runs_ms: Vec::new(), planning_ms: 0.0 };
        let query = QueryReport {
            query: 6,
            rows: 1,
            times: times(2.0),
            programs_compiled: 0,
            shuffled_bytes: 0,
            ran_on: String::new(),
            on_cpu: Vec::new(),
            baseline: Some(times(5.0)),
            answer: "ok",
        };
        let report = Report {
            scale_factor: 1.0,
            data: Data::Cached,
            mode: String::new(),
            device: Some("<script>&\u{1}".to_owned()),
            cpu_threads: 2,
            load_ms: 0.0,
            queries: vec![query],
        };
        let svg = super::draw(&report).unwrap();
        for text in [r"&lt;script&gt;&amp;\u{1}", "Q6", "2.5×", "DataFusion: 5 ms"] {
            assert!(svg.contains(text), "{text} is not in {svg}");
        }
    }
}
