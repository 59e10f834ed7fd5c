//! Comments against tpchgen's own, which it cuts from the whole text pool.

use arrow::array::AsArray;
use futures::TryStreamExt;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};

use crate::define;
use crate::definition::{Stretch, Style};
use crate::tables::Scale;

async fn comments(table: &str, scale: f64, part: i32, parts: i32) -> Vec<String> {
    let style = Style { prefixed: false, decimal: false };
    let generated = define(table, Scale(scale)).unwrap();
    let position = generated.columns(style).iter().position(|column| column.name == "comment").unwrap();
    let batches = generated.read(Stretch { scale, part, parts }, vec![position], usize::MAX, style);
    let batches: Vec<_> = batches.try_collect().await.unwrap();
    batches.iter().flat_map(|batch| batch.column(0).as_string_view().iter().flatten().map(String::from)).collect()
}

#[tokio::test]
async fn comments_equal_the_reference_generators() {
    macro_rules! check {
        ($table:literal, $generator:ident, $field:ident, $($stretch:expr),+) => {$(
            let (scale, part, parts) = $stretch;
            let expected: Vec<_> = $generator::new(scale, part, parts).iter().map(|row| row.$field.to_string()).collect();
            assert!(comments($table, scale, part, parts).await == expected, "{} at {:?}", $table, $stretch);
        )+};
    }
    check!("nation", NationGenerator, n_comment, (1.0, 1, 1));
    check!("region", RegionGenerator, r_comment, (1.0, 1, 1));
    check!("customer", CustomerGenerator, c_comment, (0.01, 1, 1), (1.0, 9, 9));
    check!("lineitem", LineItemGenerator, l_comment, (0.01, 1, 1), (100.0, 77, 10_000));
    check!("orders", OrderGenerator, o_comment, (0.01, 1, 1), (1.0, 2, 100));
    check!("part", PartGenerator, p_comment, (0.01, 1, 1), (1.0, 3, 20));
    check!("partsupp", PartSuppGenerator, ps_comment, (0.01, 1, 1), (1.0, 5, 50));
    check!("supplier", SupplierGenerator, s_comment, (1.0, 1, 1), (10.0, 2, 3));
}
