//! `lanesql devices`: the devices, and the rates that routing goes by.

use std::io::Write;

use lanesql::{Calibration, GpuOptions, Mode, Session};

use crate::Result;
use crate::output::{self, Format, note};

pub async fn run(calibrate: bool) -> Result<()> {
    let devices = Session::new().sql("SHOW DEVICES").await?;
    let schema = devices.schema().inner().clone();
    output::print(Format::Table, &schema, &devices.collect().await?)?;
    if let Err(why) = GpuOptions::default().device() {
        note_missing_gpu(&why);
    }

    // Without a GPU, this is whichever device `force` mode would take.
    let options = GpuOptions::default().with_mode(Mode::Force);
    let calibration = match calibrate {
        true => Some(Calibration::measure(&options).await?),
        false => Calibration::stored(&options),
    };
    if let Some(calibration) = calibration {
        let mut table =
            output::table([(calibration.device(), false), ("measured", true), ("unit", false)]);
        table.add_rows(
            calibration.rates().into_iter().map(|(what, value, unit)| {
                [what.to_owned(), format!("{value:.2}"), unit.to_owned()]
            }),
        );
        writeln!(std::io::stdout(), "{table}")?;
    } else if GpuOptions::default().device().is_ok() {
        note!(
            "Its rates will be measured in the background when it is first used, or by --calibrate."
        );
    }
    Ok(())
}

pub fn note_missing_gpu(why: &lanesql::Error) {
    note!(
        "No GPU, so queries run on the CPU ({}): install your card's OpenCL driver and loader \
         (Debian: ocl-icd-libopencl1) until `lanesql devices` lists it.",
        why.message()
    );
}
