//! The settings, and the statements that lanesql adds.

use lanesql::{Device, Mode, Session};

use crate::results::{assert_fails, prepare, requiring_device, run};

#[tokio::test]
async fn settings_come_from_the_builder_and_from_set() {
    let session = Session::builder()
        .with_mode(Mode::Off)
        .with_cache(false)
        .with_memory_limit(1 << 20)
        .with_kernels(lanesql::Kernels::Compiled)
        .with_parquet(lanesql::ParquetDecoding::Cpu)
        .build();
    let settings = async || {
        run(&session, "SELECT name, value FROM information_schema.df_settings WHERE name LIKE 'gpu.%' ORDER BY 1").await
    };
    assert_eq!(
        settings().await,
        [
            "gpu.cache|false",
            "gpu.device|auto",
            "gpu.kernels|compiled",
            "gpu.memory_limit|1048576",
            "gpu.mode|off",
            "gpu.parquet|cpu",
            "gpu.profile|false"
        ]
    );
    for setting in [
        "cache = true",
        "device = 0",
        "kernels = 'Interpreted'",
        "memory_limit = '2G'",
        "mode = 'AUTO'",
        "parquet = 'device'",
        "profile = true",
    ] {
        run(&session, &format!("SET gpu.{setting}")).await;
    }
    assert_eq!(
        settings().await,
        [
            "gpu.cache|true",
            "gpu.device|0",
            "gpu.kernels|interpreted",
            "gpu.memory_limit|2147483648",
            "gpu.mode|auto",
            "gpu.parquet|device",
            "gpu.profile|true"
        ]
    );
}

#[tokio::test]
async fn reset_restores_a_default() {
    let session = requiring_device();
    run(&session, "RESET gpu.mode").await;
    run(&session, "RESET gpu.kernels").await;
    assert_eq!(
        session.context().copied_config().options().extensions.get(),
        Some(&lanesql::GpuOptions::default())
    );
    assert_fails(&session, "RESET gpu.speed", "there is no setting gpu.speed").await;
}

#[tokio::test]
async fn show_gives_a_setting_even_in_require_mode() {
    assert_eq!(run(&requiring_device(), "SHOW gpu.mode").await, ["gpu.mode|require"]);
}

#[tokio::test]
async fn bad_statements_are_clear_errors() {
    let session = Session::new();
    for (sql, message) in [
        ("SET gpu.mode = 'fast'", "gpu.mode is auto, force, require or off, not 'fast'"),
        ("SET gpu.cache = 'maybe'", "gpu.cache is true or false, not 'maybe'"),
        ("SET gpu.memory_limit = '-1G'", "gpu.memory_limit is a size such as 512M or 8G"),
        ("SET gpu.memory_limit = 'é'", "gpu.memory_limit is a size such as 512M or 8G"),
        ("SET gpu.memory_limit = ''", "gpu.memory_limit is a size such as 512M or 8G"),
        ("SET gpu.device = 'abacus'", "no OpenCL device matches 'abacus'"),
        ("SET gpu.speed = 1", "there is no setting gpu.speed"),
        ("CACHE t", "Expected: TABLE"),
        ("CACHE TABLE t ()", "Expected: identifier"),
        ("SHOW DEVICES now", "Expected: end of statement, found: now"),
        ("SELECT 1; SELECT 2", "one statement can be run at a time"),
        (" ; -- nothing", "there is no SQL statement to run"),
    ] {
        assert_fails(&session, sql, message).await;
    }
}

#[tokio::test]
async fn show_devices_marks_the_one_selected() {
    let (rows, best) = (run(&requiring_device(), "show devices").await, Device::best().unwrap());
    assert_eq!(rows.len(), Device::all().unwrap().len());
    let selected: Vec<_> = rows.iter().filter(|row| row.ends_with("|true")).collect();
    assert!(
        matches!(selected[..], [row] if row.starts_with(&format!("{}|{}|", best.index(), best.info().name))),
        "{rows:?}"
    );
}

#[tokio::test]
async fn a_file_is_a_table() {
    let (session, folder) = (requiring_device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("file.parquet").display().to_string();
    prepare(&session, &[&format!("COPY (SELECT * FROM range(5)) TO '{path}'")]).await;
    assert_eq!(run(&session, &format!("SELECT sum(value) FROM '{path}'")).await, ["10"]);
    assert_fails(&session, "SELECT * FROM 'absent.parquet'", "absent.parquet").await;
}
