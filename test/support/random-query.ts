import * as fc from 'fast-check';

/**
 * The values of each column, as literals valid in PostgreSQL and T-SQL. The sets are small, so that predicates and
 * joins often match.
 */
const COLUMN_VALUES = {
  n: ['1', '2', '3', '-1'],
  big: ['1', '2', '9007199254740993'],
  price: ['1', '1.5', '2.25', '-0.01'],
  ratio: ['0.1', '1', '2.5'],
  name: ["'bob'", "'Bob'", "'bob '", "'Zoë'", "''", "'a_b'", "'Émile'"],
  loose: ["'bob'", "'Bob'", "'ann'", "'BÖB '", "'ZOË'"],
  code: ["'AB'", "'ab'", "'bob'", "''"],
  mood: ["'sad'", "'glad'", "'bob'"],
  day: ["'2024-02-29'", "'2024-03-01'", "'1999-12-31'"],
  seen: ["'2024-02-29 23:30:00'", "'2024-03-01 00:00:00'", "'2024-03-01 00:00:00.5'"],
  flag: ["'0'", "'1'"],
};
type ColumnName = keyof typeof COLUMN_VALUES;

const COLUMN_NAMES = Object.keys(COLUMN_VALUES) as ColumnName[];
const NUMBER_COLUMNS: ColumnName[] = ['n', 'big', 'price', 'ratio'];
const TEXT_COLUMNS: ColumnName[] = ['name', 'loose', 'code', 'mood'];
const DATE_COLUMNS: ColumnName[] = ['day', 'seen'];

/**
 * Returns the DDL of the PostgreSQL table `things`, whose text ordering, padding and case folding differ from the query
 * engine's.
 */
export function buildThingsTableSql(collation: string) {
  return `SET TimeZone = 'UTC'; ${collation}; CREATE TYPE mood AS ENUM ('sad', 'glad', 'bob');
    CREATE TABLE things (id int PRIMARY KEY, n int, big bigint, price numeric(6,2), ratio float8, name varchar(20),
      loose text COLLATE loose, code char(5), mood mood, day date, seen timestamptz, flag bool)`;
}

/** Returns 24 seeded rows of `things`, with each value as an SQL literal. */
export async function generateThingsRows(seed: number) {
  const row = fc.tuple(
    ...COLUMN_NAMES.map((name) => fc.constantFrom(...COLUMN_VALUES[name], 'NULL').map((value) => [name, value])),
  );
  const rows = await fc.sample(row, { seed, numRuns: 24 });
  return rows.map((cells, id): Record<string, string> => ({ id: String(id), ...Object.fromEntries(cells) }));
}

export async function buildThingsInsertSql(seed: number) {
  const rows = await generateThingsRows(seed);
  return `INSERT INTO things VALUES ${rows.map((row) => `(${Object.values(row).join(', ')})`).join(', ')}`;
}

const pickOneOf = fc.constantFrom;
/** A template tag that builds a string arbitrary by interpolating the values of other arbitraries. */
export const generateSql = (parts: TemplateStringsArray, ...arbitraries: fc.Arbitrary<unknown>[]) =>
  fc.tuple(...arbitraries).map((values) => String.raw({ raw: parts }, ...values));

export function generatePredicate(alias: string) {
  const generateComparison = (names: ColumnName[], extraValues: string[]) => {
    const column = pickOneOf(...names.map((name) => `${alias}.${name}`));
    const value = pickOneOf(...names.flatMap((name) => COLUMN_VALUES[name]), ...extraValues);
    const operator = pickOneOf('=', '=', '<>', '<', '<=', '>', '>=');
    return fc.oneof(
      generateSql`${column} ${operator} ${value}`,
      generateSql`${value} ${operator} ${column}`,
      generateSql`${column} ${pickOneOf('IN', 'NOT IN')} (${value}, ${value})`,
      generateSql`${column} BETWEEN ${value} AND ${value}`,
      generateSql`${column} IS ${pickOneOf('NULL', 'NOT NULL')}`,
    );
  };
  const dateColumn = pickOneOf(...DATE_COLUMNS.map((name) => `${alias}.${name}`));
  const textColumn = pickOneOf(...TEXT_COLUMNS.map((name) => `${alias}.${name}`));
  return fc.oneof(
    generateComparison(NUMBER_COLUMNS, ['NULL', '1.499', '1 + 1', '1e0']),
    generateComparison(TEXT_COLUMNS, ['NULL', "'AB '", "UPPER('ab')"]),
    generateComparison(DATE_COLUMNS, [
      "DATEADD(hour, 5, '2024-02-29')",
      "DATEADD(day, 1, '2024-02-29')",
      "CAST('2024-03-01' AS date)",
    ]),
    generateSql`${textColumn} ${pickOneOf('LIKE', 'NOT LIKE')} ${pickOneOf("'b%'", "'%b'", "'Zo_'", "'a[_]b'", "'__'")}`,
    generateSql`LEFT(${textColumn}, 2) ${pickOneOf("= 'bo'", "<> 'Bo'", "IN ('a_', 'Ém')", "NOT IN ('AB', 'sa')", "= 'b'")}`,
    generateSql`YEAR(${dateColumn}) ${pickOneOf('=', '<>', '<', '<=', '>', '>=')} ${pickOneOf(1999, 2023, 2024)}`,
    pickOneOf(
      `${alias}.flag = 1`,
      `${alias}.n % 2 = 1`,
      `${alias}.name COLLATE Latin1_General_CI_AS = 'BOB'`,
      `${alias}.loose COLLATE Latin1_General_BIN2 = 'Bob'`,
      `ISNULL(${alias}.n, 1) = 1`,
      `${alias}.n < ${alias}.price`,
    ),
  );
}

function generateCondition(...aliases: string[]) {
  const predicate = fc.oneof(...aliases.map(generatePredicate));
  const connective = pickOneOf('AND', 'OR');
  const pair = generateSql`${pickOneOf('', '', 'NOT ')}(${predicate} ${connective} ${predicate})`;
  return fc.oneof(predicate, generateSql`NOT (${predicate})`, pair, generateSql`${pair} ${connective} ${pair}`);
}

const direction = pickOneOf('', ' DESC');
export const pagingClause = generateSql`ORDER BY ${pickOneOf(...COLUMN_NAMES)}${direction}, id${direction} OFFSET ${fc.nat(3)} ROWS FETCH NEXT ${fc.integer({ min: 1, max: 8 })} ROWS ONLY`;
/** Also orders by `name`, so that the order is deterministic when rows share an `id`. */
const pagingClauseWithName = pagingClause.map((order) =>
  order.includes('BY name') ? order : order.replace(' OFFSET', ', name OFFSET'),
);
const buildSelectList = (replacements: Partial<Record<ColumnName | 'id', string>>) =>
  ['id' as const, ...COLUMN_NAMES]
    .map((name) => (replacements[name] ? `${replacements[name]} AS ${name}` : name))
    .join(', ');
const ungroupedColumns = COLUMN_NAMES.filter((name) => name !== 'n' && name !== 'name');
const minAggregates = ungroupedColumns
  .map((name) => `MIN(${name === 'flag' ? 'flag + 0' : name}) AS ${name}`)
  .join(', ');

/** Relations that have the columns of `things`. */
const relation = fc.oneof(
  { weight: 7, arbitrary: fc.constant('#things') },
  generateSql`(SELECT * FROM #things t WHERE ${generateCondition('t')})`,
  generateSql`(SELECT * FROM #things t WHERE ${generateCondition('t')} ${pagingClause})`,
  generateSql`(SELECT * FROM (SELECT * FROM #things ${pagingClause}) t WHERE ${generateCondition('t')} ${pagingClause})`,
  fc.constant(`(SELECT ${buildSelectList({ n: 'n + 1', name: 'code' })} FROM #things)`),
  pickOneOf('n, name', 'ROLLUP (n, name)').map(
    (keys) => `(SELECT COUNT(*) AS id, n, name, ${minAggregates} FROM #things GROUP BY ${keys})`,
  ),
  pickOneOf('n', 'name, day').map(
    (keys) => `(SELECT ${buildSelectList({ id: `COUNT(*) OVER (PARTITION BY ${keys})` })} FROM #things)`,
  ),
  generateSql`(SELECT * FROM #things ${pickOneOf('UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT')} SELECT * FROM #things t WHERE ${generateCondition('t')})`,
);
export const join = pickOneOf('JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN');
export const generateJoinKey = (left: string, right: string) =>
  pickOneOf(
    ['n', 'n'],
    ['id', 'id'],
    ['n', 'price'],
    ['name', 'code'],
    ['loose', 'name'],
    ['day', 'day'],
    ['n', 'id'],
    ['id', 'n'],
    ['n', 'id'],
    ['price', 'id'],
    ['loose', 'loose'],
    ['loose', 'code'],
    ['seen', 'seen'],
    ['n', 'n + 1'],
  ).map(([first, second]) => `${left}.${first} = ${right}.${second}`);
export const generateJoinCondition = (left: string, right: string) =>
  fc.oneof(
    { weight: 3, arbitrary: generateJoinKey(left, right) },
    { weight: 3, arbitrary: generateSql`${generateJoinKey(left, right)} AND (${generateCondition(left, right)})` },
    generateSql`(${generateJoinKey(left, right)} OR ${generateJoinKey(left, right)})`,
  );

export const generateRange = (outer: string, inner: string) =>
  fc
    .tuple(
      pickOneOf('id', 'n', 'price', 'ratio', 'name', 'loose', 'day', 'seen'),
      pickOneOf('<', '<=', '>', '>=', 'BETWEEN'),
    )
    .map(([name, operator]) =>
      operator === 'BETWEEN'
        ? `${inner}.n BETWEEN ${outer}.n AND ${outer}.id`
        : `${inner}.${name} ${operator} ${outer}.${name}`,
    );

export function generateAggregate(alias: string) {
  const generateColumn = (...names: string[]) => pickOneOf(...names.map((name) => `${alias}.${name}`));
  const number = fc.oneof(
    generateColumn('n', 'big', 'price', 'id'),
    generateColumn('n', 'price'),
    generateSql`${generateColumn('n', 'price')} ${pickOneOf('+', '-', '*')} ${fc.oneof(generateColumn('n', 'price'), pickOneOf('2', '0.5'))}`,
    generateSql`CASE WHEN ${generatePredicate(alias)} THEN ${fc.oneof(generateColumn('price'), pickOneOf('1'))} ${pickOneOf('', 'ELSE 2')} END`,
  );
  return fc.oneof(
    fc.constant('COUNT(*)'),
    generateSql`${pickOneOf('SUM', 'AVG')}(${pickOneOf('', '', '', 'DISTINCT ')}${number})`,
    generateSql`${pickOneOf('SUM', 'AVG', 'COUNT', 'MIN', 'MAX')}(${number})`,
    generateSql`COUNT(${pickOneOf('', 'DISTINCT ')}${generateColumn(...COLUMN_NAMES)})`,
    generateSql`${pickOneOf('MIN', 'MAX')}(${generateColumn(...NUMBER_COLUMNS, ...TEXT_COLUMNS, ...DATE_COLUMNS)})`,
    generateSql`ROUND(SUM(${generateColumn('ratio')}), 6)`,
  );
}

const generateGroupKey = (alias: string) =>
  fc.oneof(
    { weight: 5, arbitrary: pickOneOf(...COLUMN_NAMES.map((name) => `${alias}.${name}`)) },
    pickOneOf(`YEAR(${alias}.day)`, `${alias}.n % 2`),
  );
export const generateOptionalWhere = (...aliases: string[]) =>
  fc.oneof(fc.constant(''), generateSql`WHERE ${fc.oneof(...aliases.map(generatePredicate))}`);
const having = pickOneOf(
  '',
  '',
  'HAVING COUNT(*) > 3',
  'HAVING SUM(b.n) <> 2 OR MAX(b.day) IS NULL',
  'HAVING AVG(b.n) = 1',
);
/** Returns an arbitrary for grouped queries over `from`, which aggregate the table aliased `b`. */
const generateGroupedQuery = (from: fc.Arbitrary<string>, key: fc.Arbitrary<string>) =>
  fc
    .tuple(from, key, generateAggregate('b'), generateAggregate('b'), having, fc.nat(5), direction, direction)
    .map(([rows, groupKey, first, second, condition, variant, firstDirection, secondDirection]) => {
      const groups = `SELECT ${groupKey} AS k, ${first} AS x, ${second} AS y FROM ${rows} GROUP BY`;
      if (variant === 0) return `SELECT ${first}, ${second} FROM ${rows} ${condition}`;
      if (variant === 1) return `${groups} ROLLUP (${groupKey}) ${condition}`;
      const topClause = `ORDER BY x${firstDirection}, k${secondDirection} OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY`;
      return `${groups} ${groupKey} ${condition} ${variant === 2 ? topClause : ''}`;
    });
const pairOfTables = generateSql`#things a ${join} #things b ON ${generateJoinCondition('a', 'b')} ${generateOptionalWhere('a', 'b')}`;

const lookupJoin = pickOneOf('JOIN', 'LEFT JOIN');
const lookupInput = fc.oneof(
  { weight: 3, arbitrary: fc.constant('#things') },
  generateSql`(SELECT * FROM #things t ${generateOptionalWhere('t')} ${pagingClause})`,
);
const generateLookupJoinCondition = (left: string, right: string) =>
  generateSql`${generateJoinKey(left, right)} ${fc.oneof(pickOneOf(''), generateSql`AND ${generatePredicate(right)}`, generateSql`AND ${generatePredicate(left)}`)}`;

/** Queries with a total order. Most of them need no DuckDB. */
export const randomLookup = fc.oneof(
  generateSql`SELECT * FROM #things a WHERE ${generateCondition('a')} ${pagingClause}`,
  generateSql`SELECT a.id AS a_id, b.* FROM ${lookupInput} a ${lookupJoin} ${lookupInput} b ON ${generateLookupJoinCondition('a', 'b')} ${generateOptionalWhere('a', 'b')} ORDER BY a.id${direction}, b.id OFFSET ${fc.nat(2)} ROWS FETCH NEXT 30 ROWS ONLY`,
  generateSql`SELECT a.id, b.id, c.id FROM #things a ${lookupJoin} #things b ON ${generateJoinKey('a', 'b')} ${lookupJoin} #things c ON ${generateLookupJoinCondition('b', 'c')} ${generateOptionalWhere('a', 'b', 'c')} ORDER BY 1, 2, 3`,
);

/** Queries with a deterministic set of rows, in any order. Each table name is prefixed with `#`. */
export const randomQuery = fc.oneof(
  generateSql`SELECT * FROM ${relation} a WHERE ${generateCondition('a')}`,
  generateSql`SELECT id, name FROM #things a WHERE ${generateCondition('a')} ${pagingClause}`,
  generateSql`SELECT a.id, b.id, b.price FROM ${relation} a ${join} ${relation} b ON ${generateJoinCondition('a', 'b')} WHERE ${generateCondition('a', 'b')}`,
  generateSql`SELECT a.id, b.id, c.id FROM #things a ${join} #things b ON ${generateJoinCondition('a', 'b')} ${join} ${relation} c ON ${generateJoinCondition('b', 'c')} WHERE ${generateCondition('a', 'b', 'c')}`,
  generateSql`SELECT a.name, COUNT(*), SUM(b.price) FROM ${relation} a, #things b WHERE ${generateJoinCondition('a', 'b')} AND (${generateCondition('a', 'b')}) GROUP BY a.name`,
  generateSql`SELECT a.id FROM #things a WHERE ${pickOneOf('', 'NOT')} EXISTS (SELECT * FROM ${relation} b WHERE ${generateJoinCondition('a', 'b')})`,
  generateSql`SELECT a.id FROM #things a WHERE a.n ${pickOneOf('', 'NOT')} IN (SELECT b.n FROM #things b WHERE ${generateCondition('b')})`,
  generateSql`SELECT a.id, b.id FROM #things a ${pickOneOf('CROSS', 'OUTER')} APPLY (SELECT * FROM #things b WHERE ${generateJoinCondition('a', 'b')} ${pagingClause}) b WHERE ${generateCondition('a', 'b')}`,
  {
    weight: 2,
    arbitrary: generateGroupedQuery(generateSql`#things b ${generateOptionalWhere('b')}`, generateGroupKey('b')),
  },
  { weight: 3, arbitrary: generateGroupedQuery(pairOfTables, fc.oneof(generateGroupKey('a'), generateGroupKey('b'))) },
  generateGroupedQuery(
    generateSql`${relation} a ${join} ${relation} b ON ${generateJoinKey('a', 'b')}`,
    generateGroupKey('a'),
  ),
  generateSql`SELECT ${generateAggregate('a')}, ${generateAggregate('b')} FROM ${pairOfTables}`,
  generateSql`SELECT a.id, b.id FROM #things a, #things b WHERE (a.n = b.id AND ${generatePredicate('a')}) OR (a.n = b.id ${pickOneOf('', 'AND b.n = 1', 'AND a.flag = 1')})`,
  generateSql`SELECT a.id FROM #things a WHERE ${pickOneOf('', 'NOT')} EXISTS (SELECT * FROM #things b WHERE ${generatePredicate('b')} AND ${pickOneOf('a.n < b.price', 'b.name <= a.loose', 'b.n + 1 <> a.n', 'a.seen > b.day')})`,
  generateSql`SELECT DISTINCT ${generateGroupKey('a')}, ${generateGroupKey('b')} FROM ${pairOfTables}`,
  generateSql`SELECT TOP 5 a.id, b.id FROM ${pairOfTables} ORDER BY ${pickOneOf('a.id', 'b.name', 'a.day')}${direction}, a.id, b.id`,
  generateSql`SELECT a.id FROM ${pairOfTables} ORDER BY a.id${direction} OFFSET ${fc.nat(3)} ROWS FETCH NEXT 4 ROWS ONLY`,
  generateSql`SELECT id, name FROM (SELECT * FROM #things UNION ALL SELECT ${fc.constant(buildSelectList({}))} FROM ${relation} t) a ${generateOptionalWhere('a')} ${pagingClauseWithName}`,
  generateSql`SELECT a.id, b.id, c.id FROM #things a ${join} (#things b ${join} #things c ON ${generateJoinKey('b', 'c')}) ON ${generateJoinKey('a', 'b')} ${generateOptionalWhere('a', 'b', 'c')}`,
  generateSql`SELECT a.id, (SELECT ${generateAggregate('b')} FROM #things b WHERE ${generateJoinCondition('a', 'b')}) FROM ${relation} a ${generateOptionalWhere('a')}`,
  generateSql`SELECT a.id FROM ${relation} a WHERE ${generatePredicate('a')} ${pickOneOf('AND', 'AND', 'OR')} ${pickOneOf('', 'NOT')} EXISTS (SELECT 1 FROM #things b WHERE ${generateJoinCondition('a', 'b')})`,
  generateSql`SELECT a.id FROM #things a WHERE ${generatePredicate('a')} AND a.loose ${pickOneOf('', 'NOT')} IN (SELECT b.name FROM ${relation} b ${generateOptionalWhere('b')})`,
  generateSql`SELECT a.value, b.id FROM STRING_SPLIT('bob,Zoë,AB,bob', ',') a ${join} #things b ON a.value = b.${pickOneOf(...TEXT_COLUMNS)}`,
);

/** Queries that would compare every pair of rows if the planner did not rewrite them. */
export const randomQuadraticQuery = fc.oneof(
  generateSql`SELECT a.id, b.* FROM #things a ${pickOneOf('CROSS', 'OUTER')} APPLY (SELECT TOP 1 * FROM #things b WHERE ${generateRange('a', 'b')} ORDER BY ${pickOneOf(...COLUMN_NAMES)}${direction}, id) b`,
  generateSql`SELECT a.id, (SELECT ${generateAggregate('b')} FROM #things b WHERE ${generateRange('a', 'b')} ${fc.oneof(pickOneOf(''), generateSql`AND ${generateJoinCondition('a', 'b')}`)}) FROM ${relation} a`,
  generateSql`SELECT a.id FROM #things a WHERE ${generatePredicate('a')} AND 3 < (SELECT COUNT(*) FROM #things b WHERE ${generateRange('a', 'b')})`,
  generateSql`SELECT a.id FROM #things a WHERE EXISTS (SELECT a.n, a.loose ${pickOneOf('INTERSECT', 'EXCEPT')} SELECT b.price, b.${pickOneOf(...TEXT_COLUMNS)} FROM #things b ${generateOptionalWhere('b')})`,
  generateSql`SELECT a.id, b.id FROM #things a ${join} #things b ON ${fc.array(generateJoinKey('a', 'b'), { minLength: 9, maxLength: 10 }).map((keys) => keys.join(' OR '))}`,
);
