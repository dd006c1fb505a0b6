//! Generates the TPC-DS tables in parts, for the tests and the benchmarks.

use arrow::array::RecordBatchReader;
use tpcdsgen::config::{SessionBuilder, Table};

/// Of the generator's rows. One of those makes about ten of a table of sales.
const ROWS_PER_PART: u64 = 100_000;
const BATCH_ROWS: usize = 1 << 16;

/// Consecutive rows of a table, which are made as they are read.
pub struct Part {
    pub table: &'static str,
    /// Counts from 0 in each table.
    pub number: u64,
    pub batches: Box<dyn RecordBatchReader + Send>,
}

pub fn parts(scale: f64) -> Result<Vec<Part>, Box<dyn std::error::Error>> {
    let (config, mut parts) = (SessionBuilder::new().with_scale_factor(scale).build()?, Vec::new());
    macro_rules! add {
        ($($name:ident: $source:ident $reader:ident,)*) => {$(
            let rows = *config.get_source_row_range(Table::$source).end();
            for number in 0..rows.div_ceil(ROWS_PER_PART).max(1) {
                let (first, last) = (number * ROWS_PER_PART + 1, rows.min((number + 1) * ROWS_PER_PART));
                let reader = tpcdsgen_arrow::$reader::new(config.clone());
                let batches = reader.with_source_row_range(first, last).with_batch_size(BATCH_ROWS);
                parts.push(Part { table: stringify!($name), number, batches: Box::new(batches) });
            }
        )*};
    }
    add! {
        call_center: CallCenter CallCenterArrow,
        catalog_page: CatalogPage CatalogPageArrow,
        catalog_returns: CatalogReturns CatalogReturnsArrow,
        catalog_sales: CatalogSales CatalogSalesArrow,
        customer: Customer CustomerArrow,
        customer_address: CustomerAddress CustomerAddressArrow,
        customer_demographics: CustomerDemographics CustomerDemographicsArrow,
        date_dim: DateDim DateDimArrow,
        household_demographics: HouseholdDemographics HouseholdDemographicsArrow,
        income_band: IncomeBand IncomeBandArrow,
        inventory: Inventory InventoryArrow,
        item: Item ItemArrow,
        promotion: Promotion PromotionArrow,
        reason: Reason ReasonArrow,
        ship_mode: ShipMode ShipModeArrow,
        store: Store StoreArrow,
        store_returns: StoreReturns StoreReturnsArrow,
        store_sales: StoreSales StoreSalesArrow,
        time_dim: TimeDim TimeDimArrow,
        warehouse: Warehouse WarehouseArrow,
        web_page: WebPage WebPageArrow,
        web_returns: WebReturns WebReturnsArrow,
        web_sales: WebSales WebSalesArrow,
        web_site: WebSite WebSiteArrow,
    }
    Ok(parts)
}
