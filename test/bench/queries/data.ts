// Generates data with the tables, sizes, keys and value ranges of TPC-H at scale 0.1. The rows differ from dbgen's.
const [SUPPLIER_COUNT, PART_COUNT, CUSTOMER_COUNT, ORDER_COUNT] = [1000, 20_000, 15_000, 150_000];

/** Each `build*` function returns SQL text. */
const buildRandomInt = (min: number | string, max: number) => `(${min} + floor(random() * (${max} - ${min} + 1))::int)`;
const buildRandomChoice = (list: string) => `('{${list}}'::text[])[${buildRandomInt(1, list.split(',').length)}]`;
const buildWordList = (count: number, wordSql: string) => `concat_ws(' ', ${Array(count).fill(wordSql).join()})`;
const buildRandomAmount = (min: number, max: number) => `${buildRandomInt(min * 100, max * 100)} / 100.0`;
const buildNumberedName = (prefix: string, number: string) => `'${prefix}#' || lpad(${number}::text, 9, '0')`;
const buildRandomText = (wordCount: number) =>
  buildWordList(
    wordCount,
    buildRandomChoice(
      'special,requests,pending,final,regular,express,quick,slow,bold,even,silent,packages,deposits,accounts,ideas,foxes,sleep,wake,above,along,the,among,boost,haggle,beans,plain,ruthless,idle,thin,close',
    ),
  );
const ADDRESS = `left(md5(random()::text), ${buildRandomInt(10, 32)})`;
const buildPhoneNumber = (nation: string) =>
  `concat_ws('-', ${nation} + 10, ${buildRandomInt(100, 999)}, ${buildRandomInt(100, 999)}, ${buildRandomInt(1000, 9999)})`;
const buildPartPrice = (part: string) => `((90000 + ${part} / 10 % 20001 + 100 * (${part} % 1000)) / 100.0)`;
const buildSupplierKey = (part: string, supplierIndex: string) =>
  `(${part} + ${supplierIndex} * (${SUPPLIER_COUNT / 4} + (${part} - 1) / ${SUPPLIER_COUNT})) % ${SUPPLIER_COUNT} + 1`;
// TPC-H has 92 colours, of which the queries use two.
const COLOUR = buildRandomChoice(['green', 'forest', ...Array.from({ length: 90 }, (_, n) => `shade${n}`)].join());
const NATIONS = `ALGERIA,ARGENTINA,BRAZIL,CANADA,EGYPT,ETHIOPIA,FRANCE,GERMANY,INDIA,INDONESIA,IRAN,IRAQ,JAPAN,JORDAN,KENYA,
  MOROCCO,MOZAMBIQUE,PERU,CHINA,ROMANIA,SAUDI ARABIA,VIETNAM,RUSSIA,UNITED KINGDOM,UNITED STATES`;

/** Creates the tables of the database `crm`: customers, suppliers and parts. */
export const CRM_SQL = `SELECT setseed(0.1);
  CREATE TABLE customers AS SELECT n AS id, 'Customer ' || n AS name, 'Region ' || n % 10 AS region,
    CASE WHEN n % 100 = n / 100 THEN 'gold' ELSE 'plain' END AS tier FROM generate_series(0, 9999) n;
  ALTER TABLE customers ADD PRIMARY KEY (id);

  CREATE TABLE region (r_regionkey int PRIMARY KEY, r_name varchar(25), r_comment varchar(152));
  INSERT INTO region SELECT n - 1, name, ${buildRandomText(8)}
    FROM unnest('{AFRICA,AMERICA,ASIA,EUROPE,MIDDLE EAST}'::text[]) WITH ORDINALITY r (name, n);
  CREATE TABLE nation (n_nationkey int PRIMARY KEY, n_name varchar(25), n_regionkey int, n_comment varchar(152));
  INSERT INTO nation SELECT n - 1, name, substr('0111403322442400012342331', n::int, 1)::int, ${buildRandomText(8)}
    FROM unnest('{${NATIONS}}'::text[]) WITH ORDINALITY r (name, n);
  CREATE TABLE supplier (s_suppkey int PRIMARY KEY, s_name varchar(25), s_address varchar(40), s_nationkey int,
    s_phone varchar(15), s_acctbal numeric(15,2), s_comment varchar(101));
  INSERT INTO supplier SELECT n, ${buildNumberedName('Supplier', 'n')}, ${ADDRESS}, nation, ${buildPhoneNumber('nation')}, ${buildRandomAmount(-999, 9999)},
    CASE WHEN n % 700 = 0 THEN 'Customer sends Complaints' ELSE ${buildRandomText(9)} END
    FROM (SELECT n, ${buildRandomInt(0, 24)} AS nation FROM generate_series(1, ${SUPPLIER_COUNT}) n) s;
  CREATE TABLE customer (c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40), c_nationkey int,
    c_phone varchar(15), c_acctbal numeric(15,2), c_mktsegment varchar(10), c_comment varchar(117));
  INSERT INTO customer SELECT n, ${buildNumberedName('Customer', 'n')}, ${ADDRESS}, nation, ${buildPhoneNumber('nation')}, ${buildRandomAmount(-999, 9999)},
    ${buildRandomChoice('AUTOMOBILE,BUILDING,FURNITURE,MACHINERY,HOUSEHOLD')}, ${buildRandomText(11)}
    FROM (SELECT n, ${buildRandomInt(0, 24)} AS nation FROM generate_series(1, ${CUSTOMER_COUNT}) n) c;
  CREATE TABLE part (p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr varchar(25), p_brand varchar(10),
    p_type varchar(25), p_size int, p_container varchar(10), p_retailprice numeric(15,2), p_comment varchar(23));
  INSERT INTO part SELECT n, ${buildWordList(5, COLOUR)}, 'Manufacturer#' || manufacturer, 'Brand#' || manufacturer || ${buildRandomInt(1, 5)},
    concat_ws(' ', ${buildRandomChoice('STANDARD,SMALL,MEDIUM,LARGE,ECONOMY,PROMO')}, ${buildRandomChoice('ANODIZED,BURNISHED,PLATED,POLISHED,BRUSHED')},
      ${buildRandomChoice('TIN,NICKEL,BRASS,STEEL,COPPER')}), ${buildRandomInt(1, 50)},
    concat_ws(' ', ${buildRandomChoice('SM,LG,MED,JUMBO,WRAP')}, ${buildRandomChoice('CASE,BOX,BAG,JAR,PKG,PACK,CAN,DRUM')}), ${buildPartPrice('n')}, ${buildRandomText(2)}
    FROM (SELECT n, ${buildRandomInt(1, 5)} AS manufacturer FROM generate_series(1, ${PART_COUNT}) n) p;
  CREATE TABLE partsupp (ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15,2), ps_comment varchar(199));
  INSERT INTO partsupp SELECT n, ${buildSupplierKey('n', 'nth')}, ${buildRandomInt(1, 9999)}, ${buildRandomAmount(1, 1000)}, ${buildRandomText(18)}
    FROM generate_series(1, ${PART_COUNT}) n, generate_series(0, 3) nth ORDER BY n;
  ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
  CREATE INDEX ON partsupp (ps_suppkey); CREATE INDEX ON supplier (s_nationkey); CREATE INDEX ON customer (c_nationkey)`;

/** Creates the order tables of the database `sales`. As in TPC-H, a third of the customers have no orders. */
export const SALES_SQL = `SELECT setseed(0.2);
  CREATE TABLE purchases AS SELECT n AS id, ${buildRandomInt(0, 9999)} AS customer_id, (${buildRandomAmount(1, 1000)})::numeric(10,2) AS total,
    ${buildRandomChoice('new,paid,shipped,returned')} AS status, date '2024-01-01' + ${buildRandomInt(0, 729)} AS placed
    FROM generate_series(1, 1000000) n;
  ALTER TABLE purchases ADD PRIMARY KEY (id); CREATE INDEX ON purchases (customer_id);

  CREATE TEMPORARY TABLE heads AS SELECT n / 8 * 32 + n % 8 + 1 AS key, date '1992-01-01' + ${buildRandomInt(0, 2405)} AS day,
    ${buildRandomInt(1, 7)} AS lines FROM generate_series(0, ${ORDER_COUNT - 1}) n;
  CREATE TABLE lineitem (l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int, l_quantity numeric(15,2),
    l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2), l_returnflag varchar(1), l_linestatus varchar(1),
    l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct varchar(25), l_shipmode varchar(10), l_comment varchar(44));
  INSERT INTO lineitem SELECT key, part, ${buildSupplierKey('part', buildRandomInt(0, 3))}, line, quantity, quantity * ${buildPartPrice('part')},
    ${buildRandomInt(0, 10)} / 100.0, ${buildRandomInt(0, 8)} / 100.0, CASE WHEN shipped + transit <= '1995-06-17' THEN ${buildRandomChoice('R,A')} ELSE 'N' END,
    CASE WHEN shipped > '1995-06-17' THEN 'O' ELSE 'F' END, shipped, day + ${buildRandomInt(30, 90)}, shipped + transit,
    ${buildRandomChoice('DELIVER IN PERSON,COLLECT COD,NONE,TAKE BACK RETURN')}, ${buildRandomChoice('REG AIR,AIR,RAIL,SHIP,TRUCK,MAIL,FOB')}, ${buildRandomText(4)}
    FROM (SELECT key, day, line, ${buildRandomInt(1, PART_COUNT)} AS part, ${buildRandomInt(1, 50)} AS quantity, day + ${buildRandomInt(1, 121)} AS shipped,
      ${buildRandomInt(1, 30)} AS transit FROM heads, generate_series(1, lines) line) l;
  ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
  CREATE TABLE orders (o_orderkey int, o_custkey int, o_orderstatus varchar(1), o_totalprice numeric(15,2), o_orderdate date,
    o_orderpriority varchar(15), o_clerk varchar(15), o_shippriority int, o_comment varchar(79));
  INSERT INTO orders SELECT key, ${buildRandomInt(0, CUSTOMER_COUNT / 3 - 1)} * 3 + ${buildRandomInt(1, 2)}, status, total, day,
    ${buildRandomChoice('1-URGENT,2-HIGH,3-MEDIUM,4-NOT SPECIFIED,5-LOW')}, ${buildNumberedName('Clerk', buildRandomInt(1, 100))}, 0, ${buildRandomText(7)}
    FROM heads JOIN (SELECT l_orderkey AS key, sum(l_extendedprice * (1 + l_tax) * (1 - l_discount)) AS total,
      CASE WHEN min(l_linestatus) = max(l_linestatus) THEN min(l_linestatus) ELSE 'P' END AS status
      FROM lineitem GROUP BY 1) sums USING (key) ORDER BY key;
  ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
  CREATE INDEX ON orders (o_custkey); CREATE INDEX ON lineitem (l_partkey, l_suppkey); CREATE INDEX ON lineitem (l_suppkey)`;

export const TABLES_BY_DATABASE = {
  crm: ['customers', 'region', 'nation', 'supplier', 'customer', 'part', 'partsupp'],
  sales: ['purchases', 'lineitem', 'orders'],
};

export const buildEventsTableSql = (name: string, rowCount: number) => `CREATE UNLOGGED TABLE IF NOT EXISTS ${name} AS
  SELECT n AS id, n % 10000 AS customer_id, (n % 99991 / 100.0)::numeric(10,2) AS total, 'The event with the number ' || n AS note
  FROM generate_series(1, ${rowCount}) n`;
