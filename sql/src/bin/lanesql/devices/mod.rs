//! `lanesql devices`: the devices, and the rates that routing goes by.

mod diagnosis;

use std::io::Write;

use lanesql::{Calibration, Device, GpuOptions, Mode, Session};

use crate::Result;
use crate::output::{Format, Grid, Layout, Printer, note};

pub async fn run(calibrate: bool) -> Result<()> {
    let devices = Session::new().sql("SHOW DEVICES").await?;
    let layout = Layout { format: Format::Table, most_rows: usize::MAX };
    let mut printer = Printer::new(layout, devices.schema().inner().clone(), false)?;
    for batch in devices.collect().await? {
        let text = printer.encode(&batch)?;
        Printer::print(&text)?;
    }
    printer.finish()?;
    Device::skipped().iter().for_each(|why| note!("Skipped: {why}."));
    if let Err(why) = GpuOptions::default().device() {
        let why = why.message();
        note!("No GPU, so queries run on the CPU: {why}.");
        diagnosis::Machine::here()
            .advice(Device::has_loader())
            .iter()
            .for_each(|step| note!("{step}"));
    }

    // Without a GPU, this is whichever device `force` mode would take.
    let options = GpuOptions::default().with_mode(Mode::Force);
    let calibration = match calibrate {
        true => {
            options.prepare_full_interpreter().await?;
            Some(Calibration::measure(&options).await?)
        }
        false => Calibration::stored(&options),
    };
    if let Some(calibration) = calibration {
        let mut table =
            Grid::new([(calibration.device(), false), ("measured", true), ("unit", false)]);
        for (what, value, unit) in calibration.rates() {
            table.add_row([what, &format!("{value:.2}"), unit]);
        }
        writeln!(std::io::stdout(), "{table}")?;
    } else if GpuOptions::default().device().is_ok() {
        note!(
            "Its rates will be measured in the background when it is first used, or by --calibrate."
        );
    }
    Ok(())
}
