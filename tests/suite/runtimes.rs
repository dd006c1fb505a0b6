//! For tests of what sessions share by default: device memory, the cache, what routing has learnt.

use std::sync::LazyLock;

use lanesql::{Device, GpuOptions, GpuRuntime, Kernels, Mode, Session, SessionBuilder};

/// A session that compiles no kernel of a query, which would take far longer than a test's run of it.
pub fn interpreting() -> SessionBuilder {
    Session::builder().with_kernels(Kernels::Interpreted)
}

/// The same, as options.
pub fn gpu_options(mode: Mode) -> GpuOptions {
    GpuOptions::default().with_mode(mode).with_kernels(Kernels::Interpreted)
}

/// A session with a runtime that no other test disturbs.
pub fn isolated(mode: Mode) -> SessionBuilder {
    interpreting().with_mode(mode).with_gpu_runtime(GpuRuntime::builder().build())
}

/// A runtime that uploads all strings as text. Small tables never reach the string kernels otherwise.
pub fn without_dictionaries() -> GpuRuntime {
    static RUNTIME: LazyLock<GpuRuntime> = LazyLock::new(|| {
        let runtime = GpuRuntime::builder().build();
        runtime
            .devices()
            .unwrap()
            .iter()
            .for_each(|device| device.faults().use_dictionaries(false));
        runtime
    });
    RUNTIME.clone()
}

pub fn options_of(session: &Session) -> GpuOptions {
    GpuOptions::of(session.context().copied_config().options())
}

/// The device that the session uses in `force` mode.
pub fn device_of(session: &Session) -> Device {
    options_of(session).with_mode(Mode::Force).device().unwrap()
}

/// Waits for something that another thread is about to bring about.
pub async fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        tokio::task::yield_now().await;
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("it never happened that {what}");
}
