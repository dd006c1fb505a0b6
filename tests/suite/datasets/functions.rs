//! Users' own OpenCL C.

use std::sync::Arc;

use crate::runtimes::interpreting;
use arrow::array::{ArrayRef, Float32Array, Int8Array, UInt64Array};
use arrow::datatypes::DataType;
use lanesql::Mode;
use lanesql::dataset::{ClFunction, lit};
use lanesql_gpu_ops::{Device, Encoder, Job, Kernel};

use super::check;
use crate::results::{assert_contains, both_ways, run};

const SOURCE: &str = "
#define FOR_EACH_ROW 3
static float row(global const uchar* bytes, uint length, char at, bool halve) {
    return (at < 0 ? FOR_EACH_ROW : bytes[at]) / (halve ? 2.0f : 1.0f);
}";

#[tokio::test]
async fn a_function_is_called_from_closures_and_from_sql() {
    let twin = |(text, at, halve): (String, i8, bool)| {
        f32::from(if at < 0 { 3 } else { text.as_bytes()[at as usize] })
            / if halve { 2.0 } else { 1.0 }
    };
    let function = ClFunction::new("row", SOURCE, twin).unwrap();
    let call = |at| function.call((lit("AB".to_owned()), at, lit(true)));
    check(
        |session| session.range(-1..3_i8).map(|at| at.lt(2).then_some(call(at))),
        [Some(1.5), Some(32.5), Some(33.0), None],
    )
    .await;
    for session in both_ways() {
        session.register_function(&function).unwrap();
        let sql = r#"SELECT "row"('xyz', CASE WHEN value <> 1 THEN value END, false) AS r FROM range(3) ORDER BY r"#;
        assert_eq!(run(&session, sql).await, ["120.0", "122.0", "NULL"]);
    }
}

#[tokio::test]
async fn a_fault_in_a_function_shows_its_line() {
    let session = interpreting().with_mode(Mode::Force).build();
    for (source, message) in [
        (
            "int twice(int x) {\n    return 2 * y;\n}",
            "line 2 of twice: use of undeclared identifier 'y'\n    2 |     return 2 * y;",
        ),
        ("long twice(long x) { return 2 * x; }", "must define `int twice(int x0)`"),
        ("int thrice(int x) { return 3 * x; }", "must define `int twice(int x0)`"),
    ] {
        let twice = ClFunction::new("twice", source, |x: i32| 2 * x).unwrap();
        assert_contains(
            &session
                .range(0..3_i32)
                .map(|x| twice.call(x))
                .collect()
                .await
                .unwrap_err()
                .to_string(),
            message,
        );
    }
    assert_contains(
        &ClFunction::new("a b", "", |x: i32| x).unwrap_err().to_string(),
        "is not a name",
    );
}

#[tokio::test]
async fn a_whole_kernel_sees_plain_arrays() {
    let job = Job::new(&Device::best().unwrap());
    let upload = |values: ArrayRef| {
        Encoder::new(values.data_type()).unwrap().encode(&job, &[values]).unwrap()
    };
    let (small, large) =
        (Int8Array::from(vec![-128, 5]), UInt64Array::from(vec![u64::MAX, u64::MAX - 1]));
    let source = "kernel void blend(uint rows, global const char* a, global const ulong* b, float c, global char* d, global float* e) {
        const uint i = get_global_id(0);
        if (i < rows) d[i] = a[i] + (b[i] & 1), e[i] = c * a[i];
    }";
    let with_arguments = |kernel: Kernel| {
        let inputs =
            kernel.input(&upload(Arc::new(small.clone()))).input(&upload(Arc::new(large.clone())));
        inputs.scalar(0.5_f32).output(&DataType::Int8, 2).output(&DataType::Float32, 3)
    };
    let outputs = with_arguments(Kernel::new(source, "blend")).launch(&job, 2).await.unwrap();
    assert_eq!(*outputs[0].to_arrow(&job).unwrap(), Int8Array::from(vec![-127, 5]));
    assert_eq!(*outputs[1].to_arrow(&job).unwrap(), Float32Array::from(vec![-64.0, 2.5, 0.0]));

    let broken = with_arguments(Kernel::new(&source.replace("(0)", "(zero)"), "blend"))
        .launch(&job, 2)
        .await;
    assert_contains(&broken.unwrap_err().to_string(), "line 2 of blend");
    assert_contains(
        &Kernel::new(source, "blend").launch(&job, 2).await.unwrap_err().to_string(),
        "takes 6 arguments, not 1",
    );
}
