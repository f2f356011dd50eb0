import * as fc from 'fast-check';
import { generateSql } from './random-query.ts';

const pickOneOf = fc.constantFrom;
const generateColumn = (...aliases: string[]) => pickOneOf(...aliases.flatMap((alias) => [`${alias}.a`, `${alias}.b`]));
function generateCondition(...aliases: string[]) {
  const column = generateColumn(...aliases);
  const predicate = fc.oneof(
    generateSql`${column} IS ${pickOneOf('NULL', 'NULL', 'NOT NULL')}`,
    generateSql`${column} ${pickOneOf('= 1', '<> 2', '< 3', '> 1', 'IN (1, 3)', 'NOT IN (2)')}`,
    generateSql`${column} = ${fc.oneof(column, generateSql`ISNULL(${column}, 1)`)}`,
  );
  return fc.oneof(
    predicate,
    predicate,
    generateSql`${pickOneOf('', 'NOT ')}(${predicate} ${pickOneOf('AND', 'OR')} ${predicate})`,
  );
}
const generateOptionalClause = (keyword: string, ...aliases: string[]) =>
  fc.oneof(fc.constant(''), generateSql`${fc.constant(keyword)} ${generateCondition(...aliases)}`);
// Scan constraints propagate through the most levels when every level joins on the same column.
const equalityCondition = fc.oneof(
  fc.constant('x.a = y.a'),
  generateSql`${generateColumn('x')} = ${generateColumn('y')}`,
);
const joinCondition = fc.oneof(
  { weight: 4, arbitrary: generateSql`${equalityCondition} ${generateOptionalClause('AND', 'x', 'y')}` },
  generateSql`(${equalityCondition} OR ${fc.oneof(equalityCondition, generateCondition('x', 'y'))})`,
  generateSql`${generateColumn('x')} < ${generateColumn('y')}`,
);
const selectList = generateSql`${fc.oneof(pickOneOf('x.a', 'y.a'), generateColumn('x', 'y'))} AS a, ${generateColumn('x', 'y')} AS b`;
const direction = pickOneOf('', ' DESC');
const pagingClause = generateSql`ORDER BY a${direction}, b${direction} OFFSET ${fc.nat(2)} ROWS FETCH NEXT 3 ROWS ONLY`;
const optionalNot = pickOneOf('', 'NOT');

/**
 * Returns an arbitrary for queries nested up to `depth` levels, with deterministic results. Like `scan`, each query has
 * the integer columns `a` and `b`.
 */
export function generateNestedQuery(scan: fc.Arbitrary<string>, depth: number): fc.Arbitrary<string> {
  if (depth === 0) return scan;
  const innerQuery = fc.oneof(scan, { weight: 2, arbitrary: generateNestedQuery(scan, depth - 1) });
  const join = pickOneOf('', '', '', 'LEFT', 'LEFT', 'RIGHT', 'FULL');
  return fc.oneof(
    {
      weight: 7,
      arbitrary: generateSql`SELECT ${selectList} FROM (${innerQuery}) x ${join} JOIN (${innerQuery}) y ON ${joinCondition} ${generateOptionalClause('WHERE', 'x', 'y')}`,
    },
    {
      weight: 3,
      arbitrary: generateSql`SELECT ${selectList} FROM (${innerQuery}) x LEFT JOIN (${innerQuery}) y ON ${equalityCondition} WHERE ${generateColumn('y')} IS NULL`,
    },
    pickOneOf(['CROSS', ''], ['OUTER', '/* outer */']).chain(
      // `marker` is an SQL comment that shows where the equivalent PostgreSQL query needs an ON clause.
      ([kind, marker]) =>
        generateSql`SELECT ${selectList} FROM (${innerQuery}) x ${pickOneOf(kind)} APPLY (SELECT * FROM (${innerQuery}) y WHERE ${joinCondition}) y ${pickOneOf(marker)} ${generateOptionalClause('WHERE', 'x', 'y')}`,
    ),
    generateSql`SELECT * FROM (${innerQuery}) x WHERE ${optionalNot} EXISTS (SELECT * FROM (${innerQuery}) y WHERE ${joinCondition}) ${generateOptionalClause('AND', 'x')}`,
    generateSql`SELECT * FROM (${innerQuery}) x WHERE ${generateColumn('x')} ${optionalNot} IN (SELECT ${generateColumn('y')} FROM (${innerQuery}) y ${generateOptionalClause('WHERE', 'x', 'y')})`,
    generateSql`SELECT a, (SELECT ${pickOneOf('COUNT(*)', 'MAX(y.b)')} FROM (${innerQuery}) y WHERE ${joinCondition}) AS b FROM (${innerQuery}) x`,
    generateSql`SELECT ${pickOneOf('DISTINCT a, b', 'b AS a, ISNULL(a, 1) AS b', 'a, COUNT(b) OVER (PARTITION BY a) AS b')} FROM (${innerQuery}) x ${generateOptionalClause('WHERE', 'x')}`,
    generateSql`SELECT a, ${pickOneOf('COUNT(*)', 'MIN(b)')} AS b FROM (${innerQuery}) x GROUP BY ${pickOneOf('a', 'ROLLUP (a)')}`,
    generateSql`SELECT * FROM (${innerQuery}) x ${pickOneOf('UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT')} SELECT * FROM (${innerQuery}) y`,
    generateSql`SELECT * FROM (${innerQuery}) x ${generateOptionalClause('WHERE', 'x')} ${pagingClause}`,
  );
}
