//! Has a device's fixed programs compiled for someone whose runs all end sooner than that takes.

use std::process::{Command, Stdio};

use lanesql::{Device, GpuOptions, Mode, Session};

use crate::Result;

/// `lanesql prepare`.
pub async fn run(device: String) -> Result<()> {
    Ok(GpuOptions::default().with_device(device).prepare_device().await?)
}

/// When it is dropped, it leaves the programs that its session is still compiling to a process that
/// outlives this one.
pub struct Handover(pub Session);

impl Handover {
    fn unfinished_device(&self) -> Option<Device> {
        let options = GpuOptions::of(self.0.context().copied_config().options());
        let runtime = options.runtime();
        let is_wanted =
            options.mode() == Mode::Auto && runtime.is_preparing() && runtime.has_listed_devices();
        let device = is_wanted.then(|| options.device().ok())??;
        // Where nothing can be kept, every run would compile them in vain.
        (!device.has_fixed_programs() && runtime.can_keep_programs()).then_some(device)
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        let Some(device) = self.unfinished_device() else { return };
        let Ok(program) = std::env::current_exe() else { return };
        let mut command = Command::new(program);
        command.args(["prepare", &device.index().to_string()]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // Ctrl-C at the terminal is then meant for something else.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // If it cannot start, the next run tries again.
        drop(command.spawn());
    }
}
