// Uses Trino's Node client as applications do, and prints what it saw as JSON. Argument: the server's URL.
const { BasicAuth, Trino } = require("trino-client");

const trino = Trino.create({ server: process.argv[2], catalog: "tpch", schema: "tiny", auth: new BasicAuth("test") });

async function pages(sql) {
  return await (await trino.query(sql)).fold([], (page, all) => [...all, page]);
}

async function rows(sql) {
  const all = await pages(sql);
  const failed = all.find((page) => page.error);
  return failed ? failed.error.errorName : all.flatMap((page) => page.data ?? []);
}

async function cancelled() {
  const { id } = (await (await trino.query("SELECT orderkey FROM sf1000.orders")).next()).value;
  const { queryId, state, query } = await trino.queryInfo(id);
  await trino.cancel(id);
  return [queryId === id, state, query, (await trino.queryInfo(id)).errorCode.name];
}

async function main() {
  await rows("PREPARE by_key FROM SELECT name FROM nation WHERE nationkey = ?");
  const seen = {
    types: await rows("SELECT true, 1e0, -0.50, 'é', X'00ff', TIMESTAMP '2020-01-01 01:02:03.456789', ARRAY[1, NULL]"),
    prepared: await rows("EXECUTE by_key USING 3"),
    paged: (await rows("SELECT orderkey, comment FROM lineitem")).length,
    error: await rows("SELECT nope"),
    cancelled: await cancelled(),
  };
  await rows("USE tpch.sf1");
  console.log(JSON.stringify({ ...seen, schema: await rows("SELECT current_schema") }));
}

main();
