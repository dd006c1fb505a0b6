//! Has a device's fixed programs and its full interpreter compiled, without making anyone wait for that.

use std::process::{Command, Stdio};

use lanesql::{Device, DeviceKind, GpuOptions, Mode, Session};

use crate::Result;

/// `lanesql prepare`.
pub async fn run(device: String) -> Result<()> {
    Ok(GpuOptions::default().with_device(device).prepare_full_interpreter().await?)
}

/// When it is dropped, it leaves the programs that its session's device lacks to a process that outlives
/// this one.
pub struct Handover(pub Session);

impl Handover {
    fn unfinished_device(&self) -> Option<Device> {
        let options = GpuOptions::of(self.0.context().copied_config().options());
        let runtime = options.runtime();
        // Where nothing can be kept, every run would compile them in vain.
        let is_wanted = options.mode() == Mode::Auto
            && runtime.has_listed_devices()
            && runtime.can_keep_programs();
        let device = is_wanted.then(|| options.device().ok())??;
        let is_unfinished = runtime.is_preparing() && !device.has_fixed_programs();
        let is_used_card = device.is_started() && device.info().kind != DeviceKind::Cpu;
        (is_unfinished || is_used_card && !device.has_full_interpreter()).then_some(device)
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
