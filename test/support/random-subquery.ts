import * as fc from 'fast-check';
import {
  generateAggregate,
  generateJoinCondition,
  generateJoinKey,
  generateOptionalWhere,
  generatePredicate,
  generateRange,
  join,
  pagingClause,
  generateSql,
} from './random-query.ts';

const pickOneOf = fc.constantFrom;
const optionalNot = pickOneOf('', 'NOT');
/** Returns an arbitrary for a subquery test of the table `outer`, whose own table is aliased `inner`. */
const generateSubqueryTest = (outer: string, inner: string, suffix: fc.Arbitrary<string> = fc.constant('')) =>
  fc.oneof(
    generateSql`${optionalNot} EXISTS (SELECT * FROM #things ${fc.constant(inner)} WHERE ${generateJoinCondition(outer, inner)} ${suffix})`,
    generateSql`${optionalNot} EXISTS (SELECT * FROM #things ${fc.constant(inner)} ${join} #things z ON z.id = ${fc.constant(inner)}.n WHERE ${generateJoinKey(outer, inner)} ${suffix})`,
    generateSql`${pickOneOf(...['n', 'id', 'price'].map((name) => `${outer}.${name}`))} ${optionalNot} IN (SELECT ${pickOneOf('id', 'n', 'big')} FROM #things ${fc.constant(inner)} WHERE ${generatePredicate(inner)} ${suffix})`,
  );
const nestedSubqueryTest = generateSubqueryTest(
  'a',
  'c',
  fc.oneof(
    fc.constant(''),
    generateSql`AND ${generateSubqueryTest('c', 'd')}`,
    generateSql`AND ${generateSubqueryTest('a', 'd')}`,
  ),
);

/** Queries with `EXISTS`, `IN` and `NOT IN` subqueries, many of which a source can run. */
export const randomSubqueryTest = fc.oneof(
  generateSql`SELECT a.id FROM #things a WHERE ${nestedSubqueryTest} AND ${generateSubqueryTest('a', 'e')}`,
  generateSql`SELECT id, name FROM #things a WHERE ${nestedSubqueryTest} ${pagingClause}`,
  generateSql`SELECT a.n, ${generateAggregate('a')} FROM #things a WHERE ${nestedSubqueryTest} GROUP BY a.n`,
  generateSql`SELECT a.id, b.id FROM #things a ${join} #things b ON ${generateJoinKey('a', 'b')} ${pickOneOf('WHERE', 'WHERE', 'AND')} ${nestedSubqueryTest}`,
  generateSql`SELECT a.id, b.id FROM #things b ${join} (SELECT * FROM #things a WHERE ${nestedSubqueryTest}) a ON b.n = a.id`,
);

const operator = pickOneOf('=', '<>', '<', '<=', '>', '>=');
const numberAggregate = fc.oneof(
  pickOneOf('COUNT(*)', 'COUNT(DISTINCT b.n)', 'SUM(b.price) * 0.1', 'MAX(b.id) - MIN(b.n)', 'SUM(b.id) / COUNT(*)'),
  generateSql`${pickOneOf('AVG', 'AVG', 'SUM', 'MIN', 'MAX')}(${pickOneOf('b.n', 'b.id', 'b.price', 'b.big', 'b.n - 3', 'DISTINCT b.price', 'b.price * b.n')})`,
);
const innerRows = generateSql`FROM #things b ${fc.oneof(generateOptionalWhere('b'), generateSql`WHERE ${generateJoinKey('a', 'b')}`)}`;
const scalarComparison = fc.oneof(
  generateSql`${pickOneOf('a.n', 'a.id', 'a.price', 'a.big', 'a.price * 2', 'a.ratio')} ${operator} (SELECT ${numberAggregate} ${innerRows})`,
  generateSql`(SELECT ${pickOneOf('MIN', 'MAX')}(${pickOneOf('b.day', 'b.seen')}) ${innerRows}) ${operator} ${pickOneOf('a.day', 'a.seen')}`,
  generateSql`a.n ${operator} (SELECT ${pickOneOf('b.n', 'b.price', 'b.id + 1')} FROM #things b WHERE b.id = ${pickOneOf('a.n', '3', '99')})`,
  generateSql`a.n ${operator} (SELECT 2 FROM (SELECT COUNT(*) AS n ${innerRows}) counted)`,
);

/** Queries that compare rows or groups with scalar subqueries. */
export const randomScalarComparison = fc.oneof(
  generateSql`SELECT a.id FROM #things a WHERE ${optionalNot} (${scalarComparison})`,
  generateSql`SELECT id, name FROM #things a WHERE ${scalarComparison} AND ${generatePredicate('a')} ${pagingClause}`,
  generateSql`SELECT a.n, ${generateAggregate('a')} FROM #things c ${join} #things a ON a.id = c.n WHERE ${scalarComparison} GROUP BY a.n`,
  generateSql`SELECT a.n FROM #things a GROUP BY a.n HAVING ${pickOneOf('COUNT(*)', 'SUM(a.price)', 'AVG(a.id)', 'MAX(a.big)')} ${operator}
    (SELECT ${numberAggregate} FROM #things b ${generateOptionalWhere('b')})`,
);

const subqueryCondition = fc.oneof(generateSubqueryTest('a', 'c'), generateSubqueryTest('a', 'e'), scalarComparison);
const disjunction = fc.oneof(
  generateSql`${generatePredicate('a')} OR ${subqueryCondition}`,
  generateSql`${subqueryCondition} OR ${optionalNot} (a.id > 5 AND ${subqueryCondition})`,
  generateSql`NOT (${subqueryCondition} ${pickOneOf('AND', 'OR')} a.n < 3)`,
);

/** Queries with subqueries under `OR` and `NOT`. */
export const randomSubqueryDisjunction = fc.oneof(
  generateSql`SELECT a.id FROM #things a WHERE ${disjunction}`,
  generateSql`SELECT id, name FROM #things a WHERE ${disjunction} ${pagingClause}`,
  generateSql`SELECT a.n, ${generateAggregate('a')} FROM #things f ${join} #things a ON a.id = f.n WHERE ${disjunction} GROUP BY a.n`,
);

const nonKeyJoin = generateSql`#things a ${join} #things b ON ${fc.oneof(generateJoinCondition('a', 'b'), generateRange('a', 'b'))}`;

/** Queries with joins that may match several rows on both sides. */
export const randomNonKeyJoin = fc.oneof(
  generateSql`SELECT a.id, b.id FROM ${nonKeyJoin} ${generateOptionalWhere('a', 'b')}`,
  generateSql`SELECT a.id, ${generateAggregate('b')} FROM ${nonKeyJoin} GROUP BY a.id`,
  generateSql`SELECT a.id, b.id, c.id FROM ${nonKeyJoin} ${join} #things c ON ${generateJoinKey('b', 'c')} ${generateOptionalWhere('a', 'c')}`,
  generateSql`SELECT c.id FROM #things c WHERE ${optionalNot} EXISTS (SELECT * FROM ${nonKeyJoin} WHERE a.id = c.n)`,
);
