import { defineAggregateTests } from './pushdown/aggregates.ts';
import { defineKeyTests } from './pushdown/keys.ts';
import { defineRandomQueryTests } from './pushdown/random-queries.ts';
import { defineStatementTests } from './pushdown/statements.ts';
import { defineSubqueryTests } from './pushdown/subqueries.ts';

describe('a random query', () => {
  defineRandomQueryTests();
});

describe('a subquery or a join', () => {
  defineSubqueryTests();
});

describe('a statement', () => {
  defineStatementTests();
});

describe('an aggregate', () => {
  defineAggregateTests();
});

describe('a dynamic filter', () => {
  defineKeyTests();
});
