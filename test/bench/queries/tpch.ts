// The 22 queries of the Transaction Processing Performance Council's TPC-H, restated in T-SQL with its validation
// parameters. Figures from them are not TPC-H results.

const buildDateLiteral = (text: string) => `CAST('${text}' AS date)`;
const buildDateRange = (column: string, startDate: string, endDate: string) =>
  `${column} >= ${buildDateLiteral(startDate)} AND ${column} < ${buildDateLiteral(endDate)}`;
const NET_PRICE = 'l_extendedprice * (1 - l_discount)';
const buildQ19Predicate = (brand: number, size: string, containers: string, minQuantity: number, maxSize: number) =>
  `(p_partkey = l_partkey AND p_brand = 'Brand#${brand}'
    AND p_container IN (${containers.replaceAll(/\w+/g, `'${size} $&'`)})
    AND l_quantity >= ${minQuantity} AND l_quantity <= ${minQuantity} + 10 AND p_size BETWEEN 1 AND ${maxSize}
    AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')`;
const COUNTRY_CODES = `SUBSTRING(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')`;

export const TPCH_QUERIES = [
  `SELECT l_returnflag, l_linestatus, SUM(l_quantity) AS sum_qty, SUM(l_extendedprice) AS sum_base_price,
    SUM(${NET_PRICE}) AS sum_disc_price, SUM(${NET_PRICE} * (1 + l_tax)) AS sum_charge, AVG(l_quantity) AS avg_qty,
    AVG(l_extendedprice) AS avg_price, AVG(l_discount) AS avg_disc, COUNT(*) AS count_order
  FROM lineitem WHERE l_shipdate <= ${buildDateLiteral('1998-09-02')}
  GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus`,

  `SELECT TOP 100 s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
  FROM part, supplier, partsupp, nation, region
  WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND p_size = 15 AND p_type LIKE '%BRASS'
    AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE'
    AND ps_supplycost = (SELECT MIN(ps_supplycost) FROM partsupp, supplier, nation, region
      WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
        AND n_regionkey = r_regionkey AND r_name = 'EUROPE')
  ORDER BY s_acctbal DESC, n_name, s_name, p_partkey`,

  `SELECT TOP 10 l_orderkey, SUM(${NET_PRICE}) AS revenue, o_orderdate, o_shippriority FROM customer, orders, lineitem
  WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
    AND o_orderdate < ${buildDateLiteral('1995-03-15')} AND l_shipdate > ${buildDateLiteral('1995-03-15')}
  GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate`,

  `SELECT o_orderpriority, COUNT(*) AS order_count FROM orders
  WHERE ${buildDateRange('o_orderdate', '1993-07-01', '1993-10-01')}
    AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
  GROUP BY o_orderpriority ORDER BY o_orderpriority`,

  `SELECT n_name, SUM(${NET_PRICE}) AS revenue FROM customer, orders, lineitem, supplier, nation, region
  WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
    AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'ASIA'
    AND ${buildDateRange('o_orderdate', '1994-01-01', '1995-01-01')}
  GROUP BY n_name ORDER BY revenue DESC`,

  `SELECT SUM(l_extendedprice * l_discount) AS revenue FROM lineitem
  WHERE ${buildDateRange('l_shipdate', '1994-01-01', '1995-01-01')}
    AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24`,

  `SELECT supp_nation, cust_nation, l_year, SUM(volume) AS revenue FROM (
    SELECT n1.n_name AS supp_nation, n2.n_name AS cust_nation, YEAR(l_shipdate) AS l_year, ${NET_PRICE} AS volume
    FROM supplier, lineitem, orders, customer, nation n1, nation n2
    WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
      AND s_nationkey = n1.n_nationkey AND c_nationkey = n2.n_nationkey
      AND ((n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY') OR (n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE'))
      AND l_shipdate BETWEEN ${buildDateLiteral('1995-01-01')} AND ${buildDateLiteral('1996-12-31')}) AS shipping
  GROUP BY supp_nation, cust_nation, l_year ORDER BY supp_nation, cust_nation, l_year`,

  `SELECT o_year, SUM(CASE WHEN country = 'BRAZIL' THEN volume ELSE 0 END) / SUM(volume) AS mkt_share FROM (
    SELECT YEAR(o_orderdate) AS o_year, ${NET_PRICE} AS volume, n2.n_name AS country
    FROM part, supplier, lineitem, orders, customer, nation n1, nation n2, region
    WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey AND o_custkey = c_custkey
      AND c_nationkey = n1.n_nationkey AND n1.n_regionkey = r_regionkey AND r_name = 'AMERICA'
      AND s_nationkey = n2.n_nationkey AND o_orderdate BETWEEN ${buildDateLiteral('1995-01-01')} AND ${buildDateLiteral('1996-12-31')}
      AND p_type = 'ECONOMY ANODIZED STEEL') AS all_nations
  GROUP BY o_year ORDER BY o_year`,

  `SELECT country, o_year, SUM(amount) AS sum_profit FROM (
    SELECT n_name AS country, YEAR(o_orderdate) AS o_year, ${NET_PRICE} - ps_supplycost * l_quantity AS amount
    FROM part, supplier, lineitem, partsupp, orders, nation
    WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey AND p_partkey = l_partkey
      AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey AND p_name LIKE '%green%') AS profit
  GROUP BY country, o_year ORDER BY country, o_year DESC`,

  `SELECT TOP 20 c_custkey, c_name, SUM(${NET_PRICE}) AS revenue, c_acctbal, n_name, c_address, c_phone, c_comment
  FROM customer, orders, lineitem, nation
  WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND ${buildDateRange('o_orderdate', '1993-10-01', '1994-01-01')}
    AND l_returnflag = 'R' AND c_nationkey = n_nationkey
  GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment ORDER BY revenue DESC`,

  `SELECT ps_partkey, SUM(ps_supplycost * ps_availqty) AS worth FROM partsupp, supplier, nation
  WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'
  GROUP BY ps_partkey HAVING SUM(ps_supplycost * ps_availqty) > (
    SELECT SUM(ps_supplycost * ps_availqty) * 0.001 FROM partsupp, supplier, nation
    WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY')
  ORDER BY worth DESC`,

  `SELECT l_shipmode,
    SUM(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH' THEN 1 ELSE 0 END) AS high_line_count,
    SUM(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH' THEN 1 ELSE 0 END) AS low_line_count
  FROM orders, lineitem
  WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
    AND l_shipdate < l_commitdate AND ${buildDateRange('l_receiptdate', '1994-01-01', '1995-01-01')}
  GROUP BY l_shipmode ORDER BY l_shipmode`,

  `SELECT c_count, COUNT(*) AS custdist FROM (
    SELECT c_custkey, COUNT(o_orderkey) AS c_count
    FROM customer LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
    GROUP BY c_custkey) AS c_orders
  GROUP BY c_count ORDER BY custdist DESC, c_count DESC`,

  `SELECT 100.00 * SUM(CASE WHEN p_type LIKE 'PROMO%' THEN ${NET_PRICE} ELSE 0 END) / SUM(${NET_PRICE}) AS promo_revenue
  FROM lineitem, part WHERE l_partkey = p_partkey AND ${buildDateRange('l_shipdate', '1995-09-01', '1995-10-01')}`,

  `WITH revenue AS (
    SELECT l_suppkey AS supplier_no, SUM(${NET_PRICE}) AS total_revenue FROM lineitem
    WHERE ${buildDateRange('l_shipdate', '1996-01-01', '1996-04-01')} GROUP BY l_suppkey)
  SELECT s_suppkey, s_name, s_address, s_phone, total_revenue FROM supplier, revenue
  WHERE s_suppkey = supplier_no AND total_revenue = (SELECT MAX(total_revenue) FROM revenue) ORDER BY s_suppkey`,

  `SELECT p_brand, p_type, p_size, COUNT(DISTINCT ps_suppkey) AS supplier_cnt FROM partsupp, part
  WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
    AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
    AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
  GROUP BY p_brand, p_type, p_size ORDER BY supplier_cnt DESC, p_brand, p_type, p_size`,

  `SELECT SUM(l_extendedprice) / 7.0 AS avg_yearly FROM lineitem, part
  WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
    AND l_quantity < (SELECT 0.2 * AVG(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)`,

  `SELECT TOP 100 c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, SUM(l_quantity) AS quantity
  FROM customer, orders, lineitem
  WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING SUM(l_quantity) > 300)
    AND c_custkey = o_custkey AND o_orderkey = l_orderkey
  GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice ORDER BY o_totalprice DESC, o_orderdate`,

  `SELECT SUM(${NET_PRICE}) AS revenue FROM lineitem, part
  WHERE ${buildQ19Predicate(12, 'SM', 'CASE, BOX, PACK, PKG', 1, 5)} OR ${buildQ19Predicate(23, 'MED', 'BAG, BOX, PKG, PACK', 10, 10)}
    OR ${buildQ19Predicate(34, 'LG', 'CASE, BOX, PACK, PKG', 20, 15)}`,

  `SELECT s_name, s_address FROM supplier, nation
  WHERE s_suppkey IN (SELECT ps_suppkey FROM partsupp
      WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
        AND ps_availqty > (SELECT 0.5 * SUM(l_quantity) FROM lineitem
          WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND ${buildDateRange('l_shipdate', '1994-01-01', '1995-01-01')}))
    AND s_nationkey = n_nationkey AND n_name = 'CANADA'
  ORDER BY s_name`,

  `SELECT TOP 100 s_name, COUNT(*) AS numwait FROM supplier, lineitem l1, orders, nation
  WHERE s_suppkey = l1.l_suppkey AND o_orderkey = l1.l_orderkey AND o_orderstatus = 'F'
    AND l1.l_receiptdate > l1.l_commitdate
    AND EXISTS (SELECT * FROM lineitem l2 WHERE l2.l_orderkey = l1.l_orderkey AND l2.l_suppkey <> l1.l_suppkey)
    AND NOT EXISTS (SELECT * FROM lineitem l3
      WHERE l3.l_orderkey = l1.l_orderkey AND l3.l_suppkey <> l1.l_suppkey AND l3.l_receiptdate > l3.l_commitdate)
    AND s_nationkey = n_nationkey AND n_name = 'SAUDI ARABIA'
  GROUP BY s_name ORDER BY numwait DESC, s_name`,

  `SELECT cntrycode, COUNT(*) AS numcust, SUM(c_acctbal) AS totacctbal FROM (
    SELECT SUBSTRING(c_phone, 1, 2) AS cntrycode, c_acctbal FROM customer
    WHERE ${COUNTRY_CODES}
      AND c_acctbal > (SELECT AVG(c_acctbal) FROM customer WHERE c_acctbal > 0.00 AND ${COUNTRY_CODES})
      AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)) AS custsale
  GROUP BY cntrycode ORDER BY cntrycode`,
];
