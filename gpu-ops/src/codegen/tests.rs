use std::cell::RefCell;

use arrow::array::record_batch;

use crate::backends::fused_source;
use crate::spec::KernelSpec;
use crate::*;

thread_local! {
    /// The spec of each kernel that this thread has run.
    pub static SPECS: RefCell<Vec<KernelSpec>> = const { RefCell::new(Vec::new()) };
}

/// The kernels of `sum(price * (100 - discount))` over sales of parts whose name is like `pattern`.
fn revenue_kernels(pattern: &str, first_day: i32) -> Vec<KernelSpec> {
    let job = Job::new(&Device::best().unwrap()).with_backend(Backend::Interpreted);
    let scan = |batch| Pipeline::scan(Table::upload(&job, &batch).unwrap()).unwrap();
    let parts = scan(
        record_batch!(("id", Int64, [1, 2, 3]), ("name", Utf8, ["bolt", "nut", "bar"])).unwrap(),
    );
    let sales = scan(
        record_batch!(
            ("part", Int64, [3, 1, 2]),
            ("day", Int32, [9000, 9400, 9800]),
            ("price", Int64, [Some(10), None, Some(90_000_000)]),
            ("discount", Int64, [0, 5, 10])
        )
        .unwrap(),
    );
    let sale = |name| sales.column(name).unwrap();
    let kept = Expr::from(100_i64).arithmetic(Arithmetic::Subtract, &sale("discount")).unwrap();
    let paid = sale("price").arithmetic(Arithmetic::Multiply, &kept).unwrap();
    let recent = sale("day").compare(Comparison::GreaterOrEqual, &first_day.into()).unwrap();
    let join = Join::new(JoinKind::Inner).on(&sale("part"), &parts.column("id").unwrap());
    let named = parts.column("name").unwrap().like(pattern).unwrap();
    let mut all = Grouping::new();
    let revenue = all.aggregate(Aggregate::Sum(paid)).unwrap();

    let joined = sales.filter(&recent).unwrap().join(parts.filter(&named).unwrap(), join).unwrap();
    joined.aggregate(all).unwrap().collect(&job, &[revenue]).unwrap();
    SPECS.take()
}

#[test]
fn generated_source_is_readable() {
    let specs = revenue_kernels("b%", 9100);
    let sources = Vec::from_iter(specs.iter().map(|spec| fused_source(spec).generated));
    insta::assert_snapshot!(sources.join("\n"));
}

#[test]
fn constants_and_user_text_stay_out_of_the_spec() {
    let usual = revenue_kernels("b%", 9100);
    assert_eq!(revenue_kernels("%t", -7), usual);
    // Nothing matches this, so the kernels that would have had no rows are not run.
    let hostile = revenue_kernels("\"); #error */ %", 0);
    assert!(!hostile.is_empty() && hostile.iter().all(|spec| usual.contains(spec)));
}

#[test]
fn a_spec_grows_in_step_with_a_chain_of_operations() {
    let job = Job::new(&Device::best().unwrap()).with_backend(Backend::Interpreted);
    let days = record_batch!(("day", Int32, [Some(0), None])).unwrap();
    let rows = Pipeline::scan(Table::upload(&job, &days).unwrap()).unwrap();
    let first = rows.column("day").unwrap().cast(&arrow::datatypes::DataType::Date32).unwrap();
    let [one, none] = [1_i64, 0].map(Expr::from);
    let length = |months: usize| {
        let later = |date: Expr, _| date.add_interval(&one, &none, &none).unwrap();
        let last = (0..months).fold(first.clone(), later);
        rows.collect(&job, &[last]).unwrap();
        SPECS.take().iter().flat_map(KernelSpec::statements).count()
    };
    let (short, long) = (length(1), length(3));
    assert!(long < 4 * short, "{short} statements for one step, and {long} for three");
}
