//! The eight tables. Distinct counts and bounds follow from clause 4.2 of the TPC-H specification.

use tpchgen::dates::TPCHDate;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    Customer, CustomerGenerator, LineItem, LineItemGenerator, Nation, NationGenerator, Order, OrderGenerator, Part,
    PartGenerator, PartSupp, PartSuppGenerator, Region, RegionGenerator, Supplier, SupplierGenerator,
};

use crate::comments::{Draw, STAND_IN};
use crate::definition::Cell::{Cents, Comment, Date, Integer, Key, Text, Word};
use crate::definition::{Definition, Generated};

type Define = fn(Scale) -> Box<dyn Generated>;

pub(crate) const TABLES: [(&str, Define); 8] = [
    ("customer", |scale| Box::new(customer(scale))),
    ("lineitem", |scale| Box::new(lineitem(scale))),
    ("nation", |_| Box::new(nation())),
    ("orders", |scale| Box::new(orders(scale))),
    ("part", |scale| Box::new(part(scale))),
    ("partsupp", |scale| Box::new(partsupp(scale))),
    ("region", |_| Box::new(region())),
    ("supplier", |scale| Box::new(supplier(scale))),
];

const FIRST_ORDER_DAY: i64 = TPCHDate::UNIX_EPOCH_OFFSET as i64;
const LAST_ORDER_DAY: i64 = FIRST_ORDER_DAY + 2405;

#[derive(Clone, Copy)]
pub(crate) struct Scale(pub f64);

impl Scale {
    fn of(self, base: i32) -> i64 {
        (f64::from(base) * self.0) as i64
    }

    fn suppliers(self) -> i64 {
        self.of(10_000)
    }

    fn customers(self) -> i64 {
        self.of(150_000)
    }

    fn parts(self) -> i64 {
        self.of(200_000)
    }

    fn orders(self) -> i64 {
        self.of(1_500_000)
    }
}

macro_rules! scaled {
    ($generator:ident) => {
        |stretch| {
            let (scale, distributions) = (stretch.scale, Distributions::static_default());
            let (part, parts) = (stretch.part, stretch.parts);
            Box::new(
                $generator::new_with_distributions_and_text_pool(scale, part, parts, distributions, &STAND_IN).iter(),
            )
        }
    };
}

fn draw(seed: i64, average_length: u8) -> Draw {
    Draw { seed, average_length, rows_per_number: 1, verdicts: false }
}

/// Order keys use the first 8 of every 32 numbers.
fn order_number(key: i64) -> i64 {
    key / 32 * 8 + key % 8
}

fn customer(scale: Scale) -> Definition<Customer<'static>> {
    type R = Customer<'static>;
    Definition {
        prefix: "c_",
        rows: scale.customers() as f64,
        generate: scaled!(CustomerGenerator),
        row_number: |row| row.c_custkey,
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.c_custkey).named("custkey").between(1, scale.customers()),
            Text(25, |row: &R| &row.c_name).named("name"),
            Text(40, |row: &R| &row.c_address).named("address"),
            Key(|row: &R| row.c_nationkey).named("nationkey").between(0, 24),
            Text(15, |row: &R| &row.c_phone).named("phone"),
            Cents(|row: &R| row.c_acctbal.0).named("acctbal").between(-99_999, 999_999),
            Word(10, |row: &R| row.c_mktsegment).named("mktsegment").distinct(5),
            Comment(117, |row: &R| row.c_comment, draw(1_335_826_707, 73)).named("comment"),
        ],
    }
}

fn lineitem(scale: Scale) -> Definition<LineItem<'static>> {
    type R = LineItem<'static>;
    let comment = Draw { rows_per_number: 7, ..draw(1_095_462_486, 27) };
    Definition {
        prefix: "l_",
        rows: scale.orders() as f64 * 4.0,
        generate: scaled!(LineItemGenerator),
        row_number: |row| order_number(row.l_orderkey),
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.l_orderkey)
                .named("orderkey")
                .between(1, OrderGenerator::make_order_key(scale.orders()))
                .distinct(scale.orders() as f64),
            Key(|row: &R| row.l_partkey).named("partkey").between(1, scale.parts()),
            Key(|row: &R| row.l_suppkey).named("suppkey").between(1, scale.suppliers()),
            Integer(|row: &R| row.l_linenumber).named("linenumber").between(1, 7),
            Cents(|row: &R| row.l_quantity * 100).named("quantity").between(100, 5000).distinct(50),
            Cents(|row: &R| row.l_extendedprice.0).named("extendedprice").between(90_000, 10_495_000),
            Cents(|row: &R| row.l_discount.0).named("discount").between(0, 10),
            Cents(|row: &R| row.l_tax.0).named("tax").between(0, 8),
            Word(1, |row: &R| row.l_returnflag).named("returnflag").distinct(3),
            Word(1, |row: &R| row.l_linestatus).named("linestatus").distinct(2),
            Date(|row: &R| row.l_shipdate).named("shipdate").between(FIRST_ORDER_DAY + 1, LAST_ORDER_DAY + 121),
            Date(|row: &R| row.l_commitdate).named("commitdate").between(FIRST_ORDER_DAY + 30, LAST_ORDER_DAY + 90),
            Date(|row: &R| row.l_receiptdate).named("receiptdate").between(FIRST_ORDER_DAY + 2, LAST_ORDER_DAY + 151),
            Word(25, |row: &R| row.l_shipinstruct).named("shipinstruct").distinct(4),
            Word(10, |row: &R| row.l_shipmode).named("shipmode").distinct(7),
            Comment(44, |row: &R| row.l_comment, comment).named("comment"),
        ],
    }
}

fn nation() -> Definition<Nation<'static>> {
    type R = Nation<'static>;
    Definition {
        prefix: "n_",
        rows: 25.0,
        generate: |_| {
            Box::new(
                NationGenerator::new_with_distributions_and_text_pool(Distributions::static_default(), &STAND_IN)
                    .iter(),
            )
        },
        row_number: |row| row.n_nationkey,
        first_row_number: 0,
        columns: vec![
            Key(|row: &R| row.n_nationkey).named("nationkey").between(0, 24),
            Word(25, |row: &R| row.n_name).named("name"),
            Key(|row: &R| row.n_regionkey).named("regionkey").between(0, 4),
            Comment(152, |row: &R| row.n_comment, draw(606_179_079, 72)).named("comment"),
        ],
    }
}

fn orders(scale: Scale) -> Definition<Order<'static>> {
    type R = Order<'static>;
    Definition {
        prefix: "o_",
        rows: scale.orders() as f64,
        generate: scaled!(OrderGenerator),
        row_number: |row| order_number(row.o_orderkey),
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.o_orderkey).named("orderkey").between(1, OrderGenerator::make_order_key(scale.orders())),
            // Every third customer has no orders.
            Key(|row: &R| row.o_custkey)
                .named("custkey")
                .between(1, scale.customers())
                .distinct(scale.of(100_000) as f64),
            Word(1, |row: &R| row.o_orderstatus.as_str()).named("orderstatus").distinct(3),
            Cents(|row: &R| row.o_totalprice.0).named("totalprice").between(81_000, 79_342_200),
            Date(|row: &R| row.o_orderdate).named("orderdate").between(FIRST_ORDER_DAY, LAST_ORDER_DAY),
            Word(15, |row: &R| row.o_orderpriority).named("orderpriority").distinct(5),
            Text(15, |row: &R| &row.o_clerk).named("clerk").distinct(scale.of(1000).max(1000) as f64),
            Integer(|row: &R| row.o_shippriority).named("shippriority").between(0, 0),
            Comment(79, |row: &R| row.o_comment, draw(276_090_261, 49)).named("comment"),
        ],
    }
}

fn part(scale: Scale) -> Definition<Part<'static>> {
    type R = Part<'static>;
    Definition {
        prefix: "p_",
        rows: scale.parts() as f64,
        generate: scaled!(PartGenerator),
        row_number: |row| row.p_partkey,
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.p_partkey).named("partkey").between(1, scale.parts()),
            Text(55, |row: &R| &row.p_name).named("name"),
            Text(25, |row: &R| &row.p_mfgr).named("mfgr").distinct(5),
            Text(10, |row: &R| &row.p_brand).named("brand").distinct(25),
            Word(25, |row: &R| row.p_type).named("type").distinct(150),
            Integer(|row: &R| row.p_size).named("size").between(1, 50),
            Word(10, |row: &R| row.p_container).named("container").distinct(40),
            Cents(|row: &R| row.p_retailprice.0).named("retailprice").between(90_000, 209_900),
            Comment(23, |row: &R| row.p_comment, draw(804_159_733, 14)).named("comment"),
        ],
    }
}

fn partsupp(scale: Scale) -> Definition<PartSupp<'static>> {
    type R = PartSupp<'static>;
    let comment = Draw { rows_per_number: 4, ..draw(1_961_692_154, 124) };
    Definition {
        prefix: "ps_",
        rows: scale.parts() as f64 * 4.0,
        generate: |stretch| {
            Box::new(
                PartSuppGenerator::new_with_text_pool(stretch.scale, stretch.part, stretch.parts, &STAND_IN).iter(),
            )
        },
        row_number: |row| row.ps_partkey,
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.ps_partkey).named("partkey").between(1, scale.parts()),
            Key(|row: &R| row.ps_suppkey).named("suppkey").between(1, scale.suppliers()),
            Integer(|row: &R| row.ps_availqty).named("availqty").between(1, 9999),
            Cents(|row: &R| row.ps_supplycost.0).named("supplycost").between(100, 100_000),
            Comment(199, |row: &R| row.ps_comment, comment).named("comment"),
        ],
    }
}

fn region() -> Definition<Region<'static>> {
    type R = Region<'static>;
    Definition {
        prefix: "r_",
        rows: 5.0,
        generate: |_| {
            Box::new(
                RegionGenerator::new_with_distributions_and_text_pool(Distributions::static_default(), &STAND_IN)
                    .iter(),
            )
        },
        row_number: |row| row.r_regionkey,
        first_row_number: 0,
        columns: vec![
            Key(|row: &R| row.r_regionkey).named("regionkey").between(0, 4),
            Word(25, |row: &R| row.r_name).named("name"),
            Comment(152, |row: &R| row.r_comment, draw(1_500_869_201, 72)).named("comment"),
        ],
    }
}

fn supplier(scale: Scale) -> Definition<Supplier> {
    type R = Supplier;
    let comment = Draw { verdicts: true, ..draw(1_341_315_363, 63) };
    Definition {
        prefix: "s_",
        rows: scale.suppliers() as f64,
        generate: scaled!(SupplierGenerator),
        row_number: |row| row.s_suppkey,
        first_row_number: 1,
        columns: vec![
            Key(|row: &R| row.s_suppkey).named("suppkey").between(1, scale.suppliers()),
            Text(25, |row: &R| &row.s_name).named("name"),
            Text(40, |row: &R| &row.s_address).named("address"),
            Key(|row: &R| row.s_nationkey).named("nationkey").between(0, 24),
            Text(15, |row: &R| &row.s_phone).named("phone"),
            Cents(|row: &R| row.s_acctbal.0).named("acctbal").between(-99_999, 999_999),
            Comment(101, |row: &R| &row.s_comment, comment).named("comment"),
        ],
    }
}
